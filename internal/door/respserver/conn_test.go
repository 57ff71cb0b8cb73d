package respserver

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
)

func TestPipelineIsOneCall(t *testing.T) {
	var calls atomic.Int32
	p := open(t, func(ctx context.Context, requests []request.Request) {
		calls.Add(1)
		mirror(ctx, requests)
	}).dial()
	p.check(`SET a "b c";;PING;SELECT x;GET a;MULTI;INCR n;EXEC;ECHO`,
		"+0:SET a b c", "+PONG", "+OK", "+x:GET a", "+OK", "+QUEUED", "*1 +x:INCR n", "-ERR wrong number of arguments for 'echo' command")
	p.check("PING", "+PONG")
	if calls.Load() != 1 {
		t.Errorf("%d calls of the backend, want 1", calls.Load())
	}
}

func TestPartialReturnsKeepTheOrder(t *testing.T) {
	var ran atomic.Int32
	lastOnly := func(_ context.Context, requests []request.Request) {
		for i := range slices.Backward(requests) {
			if r := &requests[i]; r.Reply == nil {
				r.Reply = reflect(r)
				ran.Add(1)
				return
			}
		}
	}
	open(t, lastOnly).dial().check("GET a;PING;GET b;WATCH c d;GET e", "+0:GET a", "+PONG", "+0:GET b", "+OK", "+0:GET e")
	if ran.Load() != 5 {
		t.Errorf("%d requests ran, want 5", ran.Load())
	}
}

// With several shards, any of the requests may be the ones that are answered.
func TestAnySubsetMayBeAnswered(t *testing.T) {
	const commands = 3 * maxRoundRequests
	var ran atomic.Int32
	random := rand.New(rand.NewPCG(1, 2))
	some := func(_ context.Context, requests []request.Request) {
		for before := ran.Load(); ran.Load() == before; {
			for i := range requests {
				if r := &requests[i]; r.Reply == nil && random.IntN(4) == 0 {
					r.Reply = reflect(r)
					ran.Add(1)
				}
			}
		}
	}
	var lines, wants []string
	for i := range commands / 3 {
		lines = append(lines, fmt.Sprintf("INCR k%d;PING;GET %d;MULTI;INCR t%[1]d;EXEC", i, 1000+i))
		wants = append(wants, fmt.Sprint("+0:INCR k", i), "+PONG", fmt.Sprint("$", 1000+i), "+OK", "+QUEUED", fmt.Sprint("*1 +0:INCR t", i))
	}
	open(t, some).dial().check(strings.Join(lines, ";"), wants...)
	if ran.Load() != commands {
		t.Errorf("%d requests ran, want %d", ran.Load(), commands)
	}
}

func TestAReplyThatWaitsItsTurnStaysInTheBudget(t *testing.T) {
	const size = 1 << 20
	var d atomic.Pointer[door]
	d.Store(open(t, func(ctx context.Context, requests []request.Request) {
		if last := len(requests) - 1; requests[last].Reply == nil {
			mirror(ctx, requests[last:])
			return
		}
		if used := d.Load().budget.used.Load(); used < size-allowance {
			t.Errorf("%d bytes of the budget are in use", used)
		}
		mirror(ctx, requests)
	}))
	d.Load().dial().check(fmt.Sprint("GET a;GETDEL ", size), "+0:GET a", fmt.Sprint("$", size))
}

func TestCommandsOfEverySize(t *testing.T) {
	for name, option := range map[string]func(*setup){"direct": func(*setup) {}, "plain": hideDescriptors} {
		t.Run(name, func(t *testing.T) {
			p := open(t, mirror, option).dial()
			var pipeline strings.Builder
			var wants []string
			for size := 1; size < 3<<20; size += size/3 + 1 {
				pipeline.WriteString(encode("STRLEN", filler(size)) + encode("GET", fmt.Sprint(size+1000)))
				wants = append(wants, fmt.Sprint(":", size), fmt.Sprint("$", size+1000))
			}
			p.send(pipeline.String())
			p.expect(wants...)
			p.check("STRLEN "+filler(60_000), ":60000")
		})
	}
}

// hideDescriptors makes the server take the way of systems without direct access.
func hideDescriptors(s *setup) { s.Listener = plainListener{s.Listener} }

type plainListener struct{ net.Listener }

func (l plainListener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	return struct{ net.Conn }{c}, err
}

// uncertain is a backend without a quorum. It reports each call's start.
func uncertain(started chan<- struct{}) backendFunc {
	return func(ctx context.Context, requests []request.Request) {
		started <- struct{}{}
		<-ctx.Done()
		for i := range requests {
			if requests[i].Reply == nil {
				requests[i].Reply = failure(request.Uncertain + " no quorum")
			}
		}
	}
}

func TestUnknownOutcomeIsAnError(t *testing.T) {
	d := open(t, uncertain(make(chan struct{}, 1)), func(s *setup) { s.RequestTimeout = 20 * time.Millisecond })
	d.dial().check("INCR n;PING", "-UNCERTAIN no quorum", "+PONG")
}

func TestOnlyALoneSpreadGetsLongerThanTheTimeout(t *testing.T) {
	for timeout, want := range map[time.Duration]time.Duration{time.Second: request.MaxDuration, time.Hour: time.Hour} {
		p := open(t, func(ctx context.Context, requests []request.Request) {
			deadline, _ := ctx.Deadline()
			for i := range requests {
				if requests[i].Reply == nil {
					requests[i].Reply = reply.AppendInt(nil, deadline.UnixNano())
				}
			}
		}, func(s *setup) { s.RequestTimeout = timeout }).dial()
		nextDeadline := func() time.Time {
			n, _ := parseInt([]byte(p.receive()[1:]))
			return time.Unix(0, n)
		}

		sent := time.Now()
		p.check("GET a;Spread s SET 4;GET a")
		before, spread, after := nextDeadline(), nextDeadline(), nextDeadline()
		if spread.Sub(sent) < want || time.Until(spread) > want {
			t.Errorf("SPREAD got %v, want %v", spread.Sub(sent), want)
		}
		if time.Until(before) > timeout || time.Until(after) > timeout {
			t.Errorf("its neighbours got %v and %v, want %v", before.Sub(sent), after.Sub(sent), timeout)
		}
		p.check("MULTI;SPREAD s SET 4;EXEC", "+OK", "+QUEUED")
		if exec := nextDeadline(); time.Until(exec) > timeout {
			t.Errorf("a transaction got %v, want %v", exec.Sub(sent), timeout)
		}
	}
}

func TestEachCallGetsMostOfTheTimeout(t *testing.T) {
	const timeout = 80 * time.Millisecond
	p := open(t, func(ctx context.Context, requests []request.Request) {
		deadline, _ := ctx.Deadline()
		requests[0].Reply = reply.AppendInt(nil, deadline.UnixNano())
	}, func(s *setup) { s.RequestTimeout = timeout }).dial()
	for range 20 {
		sent := time.Now()
		p.check("GET k")
		n, _ := parseInt([]byte(p.receive()[1:]))
		if deadline := time.Unix(0, n); deadline.Sub(sent) < timeout/16*15 || time.Until(deadline) > timeout {
			t.Fatalf("the deadline came %v after the request", deadline.Sub(sent))
		}
		time.Sleep(time.Millisecond)
	}
}

func TestProtocolErrorIsReadable(t *testing.T) {
	p := open(t, mirror).dial()
	p.send("GET a\r\n*1\r\n\n" + filler(8<<20))
	p.expect("+0:GET a", "-ERR Protocol error: expected '$', got ' '")
	p.expectEnd()
}

func TestQuitEndsThePipeline(t *testing.T) {
	p := open(t, mirror).dial()
	p.check("GET a;QUIT;GET b", "+0:GET a", "+OK")
	p.expectEnd()
}

func TestHalfClosedClientGetsItsReplies(t *testing.T) {
	p := open(t, mirror).dial()
	p.check("GET 20000000;GET b")
	if err := p.CloseWrite(); err != nil {
		t.Fatal(err)
	}
	p.expect("$20000000", "+0:GET b")
	p.expectEnd()
}

func TestHTTPIsDropped(t *testing.T) {
	d := open(t, func(ctx context.Context, requests []request.Request) {
		t.Errorf("ran %s", describe(requests[0].Commands[0]))
		mirror(ctx, requests)
	})
	for _, start := range []string{"POST / HTTP/1.1", "PUT / HTTP/1.1;host: localhost"} {
		p := d.dial()
		p.check(start + ";;FLUSHALL")
		p.expectEnd()
	}
	d.awaitLog("sent HTTP")
}

func TestBrokenBackendEndsOneConnection(t *testing.T) {
	d := open(t, func(_ context.Context, requests []request.Request) {
		if string(requests[0].Commands[0].Args[1]) == "panic" {
			panic("broken")
		}
		requests[0].Reply = []byte{0xff}
	})
	for key, logged := range map[string]string{"panic": "panic=broken", "garbage": "malformed"} {
		p := d.dial()
		p.check("GET " + key)
		p.expectEnd()
		d.awaitLog(logged)
	}
	d.dial().check("PING", "+PONG")
}

// constant is a backend that allocates nothing.
func constant(answer []byte) backendFunc {
	return func(_ context.Context, requests []request.Request) {
		for i := range requests {
			requests[i].Reply = answer
		}
	}
}

// getter returns a function that sends a pipeline of GETs and reads the replies.
func getter(t testing.TB, depth int) func() {
	p := open(t, constant(reply.AppendBulk(nil, filler(100)))).dial()
	out := []byte(strings.Repeat(encode("GET", "key:000000012345"), depth))
	in := make([]byte, depth*len("$100\r\n"+filler(100)+"\r\n"))
	return func() {
		if _, err := p.Write(out); err != nil {
			t.Fatal(err)
		}
		if _, err := io.ReadFull(p.TCPConn, in); err != nil {
			t.Fatal(err)
		}
	}
}

func BenchmarkRound(b *testing.B) {
	for _, depth := range []int{1, 16, 256} {
		b.Run(fmt.Sprint("pipeline=", depth), func(b *testing.B) {
			round := getter(b, depth)
			b.ReportAllocs()
			for b.Loop() {
				round()
			}
			b.ReportMetric(float64(b.N*depth)/b.Elapsed().Seconds(), "commands/s")
		})
	}
}
