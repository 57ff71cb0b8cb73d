package transport

import (
	"context"
	"errors"
	"io"
	"net"
	"syscall"
	"time"
)

var errTooManyConnections = errors.New("too many incoming connections")

func (t *Transport) accept() {
	slots := make(chan struct{}, t.limits.incoming)
	for {
		conn, err := t.config.Listener.Accept()
		if err != nil {
			if t.ctx.Err() != nil {
				return
			}
			t.refusals.warn("cannot accept peers' connections", t.config.Listener.Addr().String(), err)
			// Other causes, such as running out of descriptors, can pass.
			if errors.Is(err, net.ErrClosed) || !t.sleep(t.limits.maxBackoff) {
				return
			}
			continue
		}
		select {
		case slots <- struct{}{}:
			t.goroutines.Go(func() {
				t.serve(conn)
				<-slots
			})
		default:
			t.refusals.warn("refused a connection", conn.RemoteAddr().String(), errTooManyConnections)
			_ = conn.Close()
		}
	}
}

func (t *Transport) serve(raw net.Conn) {
	ctx, hangUp := t.adopt(raw)
	defer hangUp(nil)
	message := "refused a connection"
	conn, err := t.admit(raw)
	if err == nil {
		t.goroutines.Go(func() { t.pulse(ctx, conn) })
		message, err = "lost an incoming connection", t.receive(conn)
	}
	// A plain hang-up is a peer that has no more to say, or a health check.
	if t.ctx.Err() == nil && !errors.Is(err, io.EOF) {
		t.refusals.warn(message, raw.RemoteAddr().String(), err)
	}
}

func (t *Transport) receive(conn net.Conn) error {
	// A sender that is alive hangs up well before twice its idle time.
	frames := newFrameReader(conn, 2*t.limits.idle, t.limits.progress)
	var last []byte
	for {
		frame, err := frames.read()
		switch {
		case t.ctx.Err() != nil:
			return t.ctx.Err()
		case err == nil:
			t.config.Deliver(frame)
			last = frame
			continue
		case last != nil && t.config.HungUp != nil && isHangUp(err):
			t.config.HungUp(last)
		}
		return err
	}
}

func isHangUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET)
}

// pulse lets the sender notice a dead link, into which its kernel would go on
// accepting small writes for many minutes.
func (t *Transport) pulse(ctx context.Context, conn net.Conn) {
	ticker := time.NewTicker(t.limits.pulse)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if writePulse(conn) != nil {
				return
			}
		}
	}
}
