package respserver

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/patchouli/patchouli/internal/base/request"
)

func TestConnectionLimit(t *testing.T) {
	d := open(t, mirror, func(s *setup) { s.MaxConnections = 1 })
	first := d.dial()
	first.check("PING", "+PONG")
	second := d.dial()
	second.check("PING", "-ERR max number of clients reached")
	second.expectEnd()
	d.awaitLog("too many connections")
	if first.check("INFO stats"); !strings.Contains(first.receive(), "\r\ntotal_connections_received:1\r\nrejected_connections:1\r\n") {
		t.Error("INFO does not count one connection of each kind")
	}

	first.Close()
	d.await("the first connection is gone", func() bool { return len(d.connections()) == 0 })
	d.dial().check("PING", "+PONG")
}

type failingOnce struct {
	net.Listener
	failed atomic.Bool
}

func (l *failingOnce) Accept() (net.Conn, error) {
	if !l.failed.Swap(true) {
		return nil, syscall.EMFILE
	}
	return l.Listener.Accept()
}

func TestAcceptSurvivesAnError(t *testing.T) {
	d := open(t, mirror, func(s *setup) { s.Listener = &failingOnce{Listener: s.Listener} })
	d.dial().check("PING", "+PONG")
	d.awaitLog("too many open files")
}

func TestShutdownFinishesRepliesInFlight(t *testing.T) {
	started, finish := make(chan struct{}), make(chan struct{})
	d := open(t, func(ctx context.Context, requests []request.Request) {
		close(started) // a second call would panic, and lose its replies
		<-finish
		mirror(ctx, requests)
	})
	idle, busy := d.dial(), d.dial()
	idle.check("PING", "+PONG")
	busy.check("GETDEL 20000000")
	<-started

	result := make(chan error)
	go func() { result <- d.Shutdown(t.Context()) }()
	idle.expectEnd()
	close(finish)
	// Input that is never run must neither block the reply nor reset it away.
	busy.send(strings.Repeat("INCR n\r\n", 2<<20))
	busy.expect("$20000000")
	busy.expectEnd()
	if err := <-result; err != nil || d.logged("dropping") {
		t.Errorf("Shutdown: %v; log: %s", err, d.log.String())
	}
}

func TestShutdownOutOfTimeStillAnswers(t *testing.T) {
	started := make(chan struct{})
	d := open(t, uncertain(started))
	p := d.dial()
	p.check("INCR n")
	<-started
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := d.Shutdown(ended); !errors.Is(err, context.Canceled) {
		t.Errorf("Shutdown: %v", err)
	}
	p.expect("-UNCERTAIN no quorum")
	p.expectEnd()
}

func TestCloseCutsOffAClientThatDoesNotRead(t *testing.T) {
	t.Parallel()
	d := open(t, mirror)
	d.dial().check("GET 30000000")
	d.await("the reply is held", func() bool { return d.budget.used.Load() > 0 })
	if d.Close(); len(d.connections()) > 0 || d.logged("stalled") {
		t.Error("Close waited for the client to stall, or left it open")
	}
}
