package respserver

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/patchouli/patchouli/internal/base/request"
)

func (d *door) goRedis(options redis.Options) *redis.Client {
	options.Addr = d.listener.Addr().String()
	client := redis.NewClient(&options)
	d.t.Cleanup(func() { client.Close() })
	return client
}

func withBudget(size int64) func(*setup) { return func(s *setup) { s.budget = size } }

func TestOversizedValueGetsAnErrorAtOnce(t *testing.T) {
	d := open(t, mirror, withBudget(1<<20))
	p := d.dial()
	p.send(fmt.Sprintf("*2\r\n$6\r\nSTRLEN\r\n$%d\r\n", request.MaxValueSize+1))
	p.expect("-ERR value exceeds the limit of 33554432 bytes")
	p.check(filler(request.MaxValueSize+1)+";PING", "+PONG")

	err := d.goRedis(redis.Options{}).Set(t.Context(), "k", filler(request.MaxValueSize+1), 0).Err()
	if !redis.HasErrorPrefix(err, "value exceeds") {
		t.Errorf("go-redis got %v", err)
	}
}

func TestMemoryFollowsWhatHasArrived(t *testing.T) {
	const sent = 1 << 20
	d := open(t, mirror, func(s *setup) { s.stall = 300 * time.Millisecond })
	p := d.dial()
	p.send(fmt.Sprintf("*1000000\r\n$3\r\nDEL\r\n$%d\r\n", request.MaxValueSize) + filler(sent))
	d.await("the client is dropped", func() bool {
		if used := d.budget.used.Load(); used > 3*sent+sent/2 { // old and new buffer, while it grows
			t.Fatalf("%d bytes are held for %d", used, sent)
		}
		return d.logged("in the middle of a request")
	})
}

func TestLargestValue(t *testing.T) {
	p := open(t, mirror, withBudget(128<<20)).dial()
	p.send(encode("STRLEN", filler(request.MaxValueSize)))
	p.expect(fmt.Sprint(":", request.MaxValueSize))
}

// Both directions carry far more than the kernel buffers.
func TestHugePipelineBeforeAnyRead(t *testing.T) {
	const commands = 200_000
	client := open(t, mirror).goRedis(redis.Options{ReadTimeout: patience, MaxRetries: -1})
	pipe, padding := client.Pipeline(), filler(200)
	for i := range commands {
		pipe.Do(t.Context(), "SET", i, padding)
	}
	results, err := pipe.Exec(t.Context())
	if err != nil || len(results) != commands {
		t.Fatalf("%d results: %v", len(results), err)
	}
	for i, result := range results {
		if got := result.(*redis.Cmd).Val(); got != fmt.Sprintf("0:SET %d %s", i, padding) {
			t.Fatalf("reply %d is %v", i, got)
		}
	}
}

func TestFullBacklogOnlySlowsAClientThatReads(t *testing.T) {
	const commands, backlog = 2000, 4 * chunkSize
	d := open(t, mirror, func(s *setup) { s.backlog = backlog })
	p := d.dial()
	p.check("GET 30000000")
	d.await("the reply is held", func() bool { return d.budget.used.Load() > 0 })
	sent := make(chan error)
	go func() {
		_, err := io.WriteString(p, strings.Repeat(encode("STRLEN", filler(10_000)), commands))
		sent <- err
	}()
	d.await("the backlog is full", func() bool { return d.budget.used.Load() >= 30_000_000+backlog-allowance })
	p.expect("$30000000")
	for range commands {
		p.expect(":10000")
	}
	if err := <-sent; err != nil {
		t.Error(err)
	}
}

func TestClientThatNeverReadsIsDropped(t *testing.T) {
	const backlog = 1 << 20
	d := open(t, mirror, func(s *setup) { s.backlog, s.stall = backlog, 300*time.Millisecond })
	p := d.dial()
	p.check("CLIENT SETNAME deaf", "+OK")
	go func() {
		commands := strings.Repeat("GET 1000\r\n", 1000)
		for err := error(nil); err == nil; {
			_, err = io.WriteString(p, commands)
		}
	}()
	d.await("the client is dropped", func() bool {
		if used := d.budget.used.Load(); used > backlog+2*maxReadSize+maxRoundRequests*1010 {
			t.Fatalf("%d bytes are held", used)
		}
		return d.logged(`name=deaf reason="stalled for 300ms without reading its replies"`)
	})
}

func TestBudgetIsShared(t *testing.T) {
	const full = "-UNAVAILABLE this node's buffers are full..."
	d := open(t, mirror, withBudget(8<<20))
	hog, p := d.dial(), d.dial()
	hog.check("MULTI", "+OK")
	for range 50 {
		hog.send(encode("SET", "k", filler(100_000)))
		hog.expect("+QUEUED")
	}

	large := encode("STRLEN", filler(2<<20))
	p.send(large + encode(strings.Fields("DEL"+strings.Repeat(" k", 70_000))...))
	p.expect(full, full)
	p.check("GET 2000000;GET 20000;PING", full, "$20000", "+PONG")
	p.check("GETDEL 2000000", "$2000000")
	p.check("GETDEL 4000000", "-UNCERTAIN the request ran...")
	p.send("MULTI\n" + large + "EXEC\n")
	p.expect("+OK", full, "-EXECABORT...")

	hog.check("DISCARD", "+OK")
	p.send(large + "GET 2000000\n")
	p.expect(":2097152", "$2000000")
	d.await("the budget is free again", func() bool { return d.budget.used.Load() == 0 })
}

func TestTransactionIsBounded(t *testing.T) {
	const tooLarge = "-ERR transaction exceeds the limit..."
	d := open(t, mirror)
	p := d.dial()
	half := encode("ECHO", filler(request.MaxSize/2))
	p.send("MULTI\n" + half + half + "PING\n")
	p.expect("+OK", "+QUEUED", tooLarge, "+QUEUED")
	d.await("the queue is freed", func() bool { return d.budget.used.Load() == 0 })
	p.check("EXEC", "-EXECABORT...")

	half = encode(strings.Fields("INFO" + strings.Repeat(" k", request.MaxArgs/2))...)
	p.send("MULTI\n" + half + half + "EXEC\n")
	p.expect("+OK", "+QUEUED", tooLarge, "-EXECABORT...")
}

func TestWatchesAreBounded(t *testing.T) {
	p := open(t, mirror).dial()
	args := []string{"WATCH"}
	for i := range maxWatches {
		args = append(args, fmt.Sprint(i))
	}
	p.send(encode(args...))
	p.check("WATCH 0;WATCH another;MULTI;EXEC", "+OK", "+OK", "-ERR watches exceed the limit of 65536 keys...", "+OK", "-EXECABORT...")
}
