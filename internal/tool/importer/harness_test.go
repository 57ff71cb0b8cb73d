package importer

import (
	"context"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/door/backend"
	"github.com/patchouli/patchouli/internal/verify/valkeytest"
	patchouli "github.com/patchouli/patchouli/node"
	doors "github.com/patchouli/patchouli/server"
)

var (
	must       = valkeytest.Must
	eventually = valkeytest.Eventually
)

// A cluster is a Patchouli of one node.
type cluster struct {
	*client.Client
	backend    backend.Node
	resp, http string
}

func startPatchouli(t *testing.T, config doors.Config) cluster {
	t.Helper()
	quiet := slog.New(slog.DiscardHandler)
	n, err := patchouli.Start(patchouli.Config{Dir: t.TempDir(), Shards: 2, Logger: quiet})
	must(t, err)
	t.Cleanup(func() { n.Close() })
	config.RESP, config.HTTP, config.Logger, config.RequestTimeout = "0", "0", quiet, time.Minute
	s, err := doors.Start(n, config)
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return cluster{n.Client(), backend.Of(n), s.RESPAddr(), s.HTTPAddr()}
}

func contents(t *testing.T, addr, db string) valkeytest.Contents {
	t.Helper()
	return valkeytest.Read(t, valkeytest.Dial(t, addr, db))
}

// do runs commands that are written as lines.
func do(t *testing.T, c *redis.Client, lines ...string) {
	t.Helper()
	for _, line := range lines {
		var args []any
		for word := range strings.FieldsSeq(line) {
			args = append(args, word)
		}
		if err := c.Do(t.Context(), args...).Err(); err != nil {
			t.Fatalf("%.80s: %v", line, err)
		}
	}
}

// A run is an import under test.
type run struct {
	*Import
	t        *testing.T
	mu       sync.Mutex
	notices  []string
	catchUps atomic.Int32
	cutOver  context.CancelFunc
	followed chan error
}

func open(t *testing.T, to *client.Client, options Options) *run {
	t.Helper()
	r := &run{t: t}
	if options.Patience == 0 {
		options.Patience = time.Minute
	}
	options.Notice = func(text string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.notices = append(r.notices, text)
	}
	var err error
	r.Import, err = Open(t.Context(), to, options)
	must(t, err)
	t.Cleanup(func() {
		if r.Close(); t.Failed() {
			t.Log(strings.Join(r.notices, "\n"))
		}
	})
	return r
}

func from(addr string) Options { return Options{Server: Server{Addr: addr}} }

func (r *run) noticed(words string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.notices, func(notice string) bool { return strings.Contains(notice, words) })
}

// copyAll copies and verifies.
func (r *run) copyAll() Report {
	r.t.Helper()
	must(r.t, r.Copy(r.t.Context()))
	return r.verified()
}

func (r *run) verified() Report {
	r.t.Helper()
	must(r.t, r.Verify(r.t.Context()))
	report := r.Report()
	if report.Different.Count() > 0 {
		r.t.Fatalf("verifying found %v", report.Different)
	}
	return report
}

func (r *run) startFollowing() {
	var cutOver context.Context
	cutOver, r.cutOver = context.WithCancel(context.Background())
	r.followed = make(chan error, 1)
	var follower sync.WaitGroup
	follower.Go(func() { r.followed <- r.Follow(r.t.Context(), cutOver, func() { r.catchUps.Add(1) }) })
	r.t.Cleanup(follower.Wait)
}

// follow returns once the first copy is complete.
func (r *run) follow() *run {
	r.t.Helper()
	r.startFollowing()
	r.awaitCurrent()
	return r
}

// awaitCurrent waits until the import says that the target has every change so far.
func (r *run) awaitCurrent() {
	r.t.Helper()
	now := time.Now()
	eventually(r.t, "the import has caught up", func() bool {
		if len(r.followed) > 0 {
			r.t.Fatalf("following ended with %v", <-r.followed)
		}
		return r.Progress().CurrentAt.After(now)
	})
}

func (r *run) finish() {
	r.t.Helper()
	r.cutOver()
	must(r.t, <-r.followed)
}

// A link is a way to a server that can be cut.
type link struct {
	addr string
	// replyBudget, while positive, is how many more bytes of replies pass before the connections are cut.
	replyBudget atomic.Int64

	mu    sync.Mutex
	to    string
	down  bool
	conns []net.Conn
}

func newLink(t *testing.T, to string) *link {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	l := &link{addr: listener.Addr().String(), to: to}
	t.Cleanup(func() {
		listener.Close()
		l.setDown(true)
	})
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			l.join(conn)
		}
	}()
	return l
}

func (l *link) join(near net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.down {
		near.Close()
		return
	}
	far, err := net.Dial("tcp", l.to)
	if err != nil {
		near.Close()
		return
	}
	l.conns = append(l.conns, near, far)
	pass := func(to io.Writer, from io.Reader) {
		_, _ = io.Copy(to, from)
		near.Close()
		far.Close()
	}
	go pass(far, near)
	go pass(io.MultiWriter(l, near), far)
}

// Write charges a reply to the budget.
func (l *link) Write(reply []byte) (int, error) {
	if l.replyBudget.Load() > 0 && l.replyBudget.Add(-int64(len(reply))) <= 0 {
		l.setDown(false)
	}
	return len(reply), nil
}

// setDown cuts every connection, and says whether new ones are refused.
func (l *link) setDown(down bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.conns {
		conn.Close()
	}
	l.conns, l.down = nil, down
}
