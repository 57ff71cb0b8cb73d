package transport

import (
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// forever is how long a test waits for something that must happen.
const forever = 30 * time.Second

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(time.Millisecond) {
		if time.Since(start) > forever {
			t.Fatal("timed out waiting until", what)
		}
	}
}

func listen(t testing.TB, addr string) net.Listener {
	listener, err := net.Listen("tcp", addr)
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

// An endpoint is a transport whose frames and log a test can look at.
type endpoint struct {
	*Transport
	t      testing.TB
	addr   string
	frames chan []byte // Deliver blocks until the test takes the frame

	logMu sync.Mutex
	log   strings.Builder
}

const freePort = "127.0.0.1:0"

func newEndpoint(t testing.TB, addr string, tune ...func(*limits)) *endpoint {
	return newEndpointWith(t, nil, addr, tune...)
}

func newEndpointWith(t testing.TB, security *tls.Config, addr string, tune ...func(*limits)) *endpoint {
	listener, limits, done := listen(t, addr), defaultLimits, make(chan struct{})
	for _, f := range tune {
		f(&limits)
	}
	e := &endpoint{t: t, addr: listener.Addr().String(), frames: make(chan []byte)}
	e.Transport = start(Config{
		Listener: listener,
		TLS:      security,
		Logger:   slog.New(slog.NewTextHandler(e, nil)),
		Deliver: func(frame []byte) {
			select {
			case e.frames <- frame:
			case <-done:
			}
		},
	}, limits)
	t.Cleanup(func() {
		close(done)
		must(t, e.Close())
	})
	return e
}

func (e *endpoint) Write(line []byte) (int, error) {
	e.logMu.Lock()
	defer e.logMu.Unlock()
	return e.log.Write(line)
}

func (e *endpoint) timesLogged(text string) int {
	e.logMu.Lock()
	defer e.logMu.Unlock()
	return strings.Count(e.log.String(), text)
}

func (e *endpoint) awaitLog(text string) {
	e.t.Helper()
	eventually(e.t, "the log says "+text, func() bool { return e.timesLogged(text) > 0 })
}

func (e *endpoint) next() []byte {
	e.t.Helper()
	select {
	case frame := <-e.frames:
		return frame
	case <-time.After(forever):
		e.t.Fatal("no frame came")
		return nil
	}
}

// reach sends until a frame gets through.
func (e *endpoint) reach(to *endpoint) {
	e.t.Helper()
	eventually(e.t, "a frame arrives", func() bool {
		e.Send(to.addr, []byte("probe"))
		select {
		case <-to.frames:
			return true
		case <-time.After(10 * time.Millisecond):
			return false
		}
	})
}

// dial makes a bare connection and writes the given bytes.
func (e *endpoint) dial(text string) net.Conn {
	conn, err := net.Dial("tcp", e.addr)
	must(e.t, err)
	e.t.Cleanup(func() { conn.Close() })
	_, err = io.WriteString(conn, text)
	must(e.t, err)
	return conn
}

func awaitHangUp(t testing.TB, conn net.Conn) {
	t.Helper()
	must(t, conn.SetReadDeadline(time.Now().Add(forever)))
	if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal("the connection stayed open")
	}
}

// acceptBare plays a listener that answers with the given bytes, and no more.
func acceptBare(t testing.TB, from *endpoint, answer string) net.Conn {
	listener := listen(t, freePort)
	from.Send(listener.Addr().String(), []byte("frame"))
	conn, err := listener.Accept()
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	_, err = io.WriteString(conn, answer)
	must(t, err)
	return conn
}
