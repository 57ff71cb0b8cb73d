package respserver

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/pubsub"
	"github.com/patchouli/patchouli/internal/door/access"
	"github.com/patchouli/patchouli/internal/door/audience"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience is how long a test waits for what must happen.
const patience = time.Minute

type backendFunc func(ctx context.Context, requests []request.Request)

func (f backendFunc) Execute(ctx context.Context, requests []request.Request) { f(ctx, requests) }

var noUsers = new(layout.Map)

func (backendFunc) Map(context.Context) (*layout.Map, error) { return noUsers, nil }

// A loneNode has pub/sub among its own connections.
type loneNode struct {
	backendFunc
	loneBroker
}

type loneBroker struct {
	audience.Broker
	table *audience.Table
}

func (b loneBroker) Audience() *audience.Table { return b.table }

func (b loneBroker) Census(_ context.Context, q pubsub.Question) (pubsub.Census, error) {
	return b.table.Count(q), nil
}

func (b loneBroker) Publish(_ context.Context, messages []pubsub.Message) (receivers []int, _ error) {
	for _, m := range messages {
		receivers = append(receivers, b.table.Deliver(m))
	}
	return receivers, nil
}

// mirror is a backend that shows what it was asked: it answers a command with
// its namespace and arguments. "GET n" and "GETDEL n" give n bytes, and
// "STRLEN v" the length of v.
func mirror(_ context.Context, requests []request.Request) {
	for i := range requests {
		if r := &requests[i]; r.Reply == nil {
			r.Reply = reflect(r)
		}
	}
}

func reflect(r *request.Request) (out []byte) {
	if r.Transaction {
		out = reply.AppendHeader(out, reply.Array, len(r.Commands))
	}
	for _, c := range r.Commands {
		name, last := string(c.Args[0]), c.Args[len(c.Args)-1]
		size, isSize := parseInt(last)
		switch {
		case isSize && (name == "GET" || name == "GETDEL"):
			out = reply.AppendBulk(out, make([]byte, size))
		case name == "STRLEN":
			out = reply.AppendInt(out, int64(len(last)))
		case r.Stale:
			out = reply.AppendStatus(out, "stale "+describe(c))
		default:
			out = reply.AppendStatus(out, describe(c))
		}
	}
	return out
}

func describe(c request.Command) string {
	return c.Namespace + ":" + string(bytes.Join(c.Args, []byte(" ")))
}

// A door is a server under test.
type door struct {
	*Server
	t testing.TB

	logMu sync.Mutex
	log   strings.Builder
}

type setup struct {
	Config
	limits
	net.Listener
}

func open(t testing.TB, backend backendFunc, options ...func(*setup)) *door {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	d := &door{t: t}
	s := setup{Config{RequestTimeout: patience, MaxConnections: 1000, Logger: slog.New(slog.NewTextHandler(d, nil)), Node: threeNodes()}, defaultLimits, listener}
	for _, option := range options {
		option(&s)
	}
	d.Server = start(s.Listener, access.NewGate(loneNode{backend, loneBroker{table: audience.NewTable()}}, false), s.Config, s.limits)
	t.Cleanup(func() {
		d.Close()
		if used := d.budget.used.Load(); used != 0 {
			t.Errorf("%d bytes of the budget were never released", used)
		}
	})
	return d
}

func (d *door) Write(line []byte) (int, error) {
	d.logMu.Lock()
	defer d.logMu.Unlock()
	return d.log.Write(line)
}

func (d *door) logged(text string) bool {
	d.logMu.Lock()
	defer d.logMu.Unlock()
	return strings.Contains(d.log.String(), text)
}

func (d *door) await(what string, happened func() bool) {
	d.t.Helper()
	for end := time.Now().Add(patience); !happened(); time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			d.t.Fatal("gave up waiting until " + what)
		}
	}
}

func (d *door) awaitLog(text string) {
	d.t.Helper()
	d.await("the log says "+text, func() bool { return d.logged(text) })
}

// A peer is a client that deals in the protocol's own lines.
type peer struct {
	*net.TCPConn
	t  testing.TB
	in *bufio.Reader
}

func (d *door) dial() *peer {
	c, err := net.Dial("tcp", d.listener.Addr().String())
	if err != nil {
		d.t.Fatal(err)
	}
	d.t.Cleanup(func() { c.Close() })
	_ = c.SetDeadline(time.Now().Add(patience))
	return &peer{c.(*net.TCPConn), d.t, bufio.NewReader(c)}
}

func (p *peer) send(text string) {
	p.t.Helper()
	if _, err := io.WriteString(p, text); err != nil {
		p.t.Fatal(err)
	}
}

// receive returns a reply's lines, joined by spaces. A string stands without its
// length, unless it is long: then only the length does.
func (p *peer) receive() string {
	p.t.Helper()
	line, err := p.in.ReadString('\n')
	if err != nil {
		p.t.Fatalf("after %q: %v", line, err)
	}
	line = strings.TrimSuffix(line, "\r\n")
	n, _ := strconv.Atoi(line[1:])
	switch line[0] {
	case '$', '=':
		if n < 0 {
			return line
		}
		text := make([]byte, n+2)
		if _, err := io.ReadFull(p.in, text); err != nil {
			p.t.Fatal(err)
		}
		if n < 900 {
			return string(text[:n])
		}
	case '%':
		n *= 2
		fallthrough
	case '*', '~', '>':
		for range n {
			line += " " + p.receive()
		}
	}
	return line
}

// expect checks the next replies. A want that ends in "..." is a prefix.
func (p *peer) expect(wants ...string) {
	p.t.Helper()
	for _, want := range wants {
		got := p.receive()
		if prefix, isPrefix := strings.CutSuffix(want, "..."); got != want && (!isPrefix || !strings.HasPrefix(got, prefix)) {
			p.t.Fatalf("got  %.300q\nwant %q", got, want)
		}
	}
}

// check sends inline commands, separated by semicolons, in one write.
func (p *peer) check(commands string, wants ...string) {
	p.t.Helper()
	p.send(strings.ReplaceAll(commands, ";", "\r\n") + "\r\n")
	p.expect(wants...)
}

// expectEnd checks that the server closes the connection, and does not reset it.
func (p *peer) expectEnd() {
	p.t.Helper()
	if rest, err := io.ReadAll(p.in); len(rest) > 0 || err != nil {
		p.t.Fatalf("got %.100q, %v; want the end of the connection", rest, err)
	}
	p.Close()
}

func encode(args ...string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "*%d\r\n", len(args))
	for _, arg := range args {
		fmt.Fprintf(&b, "$%d\r\n%s\r\n", len(arg), arg)
	}
	return b.String()
}

func filler(size int) string { return strings.Repeat("x", size) }
