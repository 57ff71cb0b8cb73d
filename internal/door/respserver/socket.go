package respserver

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"time"
)

const (
	// readAheadDelay is how long a write may block before input is read ahead.
	readAheadDelay = 2 * time.Millisecond
	// chunkSize is the unit of the backlog, and of progress in a blocked write.
	chunkSize = 64 << 10
	// The first chunk is small, since every blocked client has one.
	firstChunkSize = 512

	// A closing connection waits for the client to finish sending: until it has
	// been quiet for lingerQuiet, and for lingerLimit at most.
	lingerQuiet = 200 * time.Millisecond
	lingerLimit = 5 * time.Second
)

// errStalled is why a client that holds memory and does nothing is dropped.
var errStalled = errors.New("stalled")

// A socket moves one connection's bytes.
//
// Many clients write a whole pipeline before they read. If the replies fill the
// kernel's buffers first, both ends would wait for ever. So while a write is
// blocked, a second goroutine reads ahead into a bounded backlog. Nothing runs
// meanwhile: input is cheaper to hold than the replies that it would bring.
type socket struct {
	net.Conn
	direct  direct
	server  *Server
	account *account
	in      input
	trusted func() bool // to have a backlog

	backlog     []chunk // only the last has room to spare
	backlogSize int
	timedRead   bool // a read deadline is set
}

type chunk struct {
	unread []byte
	size   int // in the account
}

// read waits for input and adds it to s.in, which must have room.
func (s *socket) read() error {
	if large := s.in.size() > freeInputSize; large || s.timedRead {
		var deadline time.Time
		if s.timedRead = large; large {
			deadline = time.Now().Add(s.server.limits.stall)
		}
		_ = s.SetReadDeadline(deadline)
	}
	// The server sets this before it interrupts reads, so test it after each
	// change of the deadline.
	if s.server.stopping.Load() {
		return net.ErrClosed
	}
	defer func(before int) { s.server.instruments.RESP.Received.Add(uint64(len(s.in.pending()) - before)) }(len(s.in.pending()))
	if len(s.backlog) > 0 {
		s.readBacklog()
		return nil
	}
	err := s.direct.read(s)
	if errors.Is(err, os.ErrDeadlineExceeded) && !s.server.stopping.Load() {
		return fmt.Errorf("%w for %v in the middle of a request", errStalled, s.server.limits.stall)
	}
	return err
}

// readPlainly is how to read without direct access to the descriptor.
func (s *socket) readPlainly() error {
	n, err := s.Read(s.in.space())
	if s.in.filled(n); n > 0 {
		return nil
	}
	return err
}

func (s *socket) readBacklog() {
	for len(s.backlog) > 0 && len(s.in.space()) > 0 {
		first := &s.backlog[0]
		n := copy(s.in.space(), first.unread)
		s.in.filled(n)
		if first.unread = first.unread[n:]; len(first.unread) == 0 {
			s.backlogSize -= first.size
			s.account.release(first.size)
			*first, s.backlog = chunk{}, s.backlog[1:]
		}
	}
}

func (s *socket) interruptRead() { _ = s.SetReadDeadline(time.Unix(1, 0)) }

// Write writes all of p, however long that takes, while the client keeps reading.
func (s *socket) Write(p []byte) (int, error) {
	s.server.instruments.RESP.Sent.Add(uint64(len(p)))
	written := s.direct.write(p)
	if written == len(p) {
		return written, nil
	}
	defer s.startReadAhead(func() {})()
	return s.writeFrom(p, written)
}

// writeFrom writes the rest of p, and does not read ahead.
func (s *socket) writeFrom(p []byte, written int) (int, error) {
	defer s.SetWriteDeadline(time.Time{}) //nolint:errcheck // a broken connection fails its next call too
	for written < len(p) {
		_ = s.SetWriteDeadline(time.Now().Add(s.server.limits.stall))
		n, err := s.Conn.Write(p[written:min(written+chunkSize, len(p))])
		written += n
		if errors.Is(err, os.ErrDeadlineExceeded) {
			err = fmt.Errorf("%w for %v without reading its replies", errStalled, s.server.limits.stall)
		}
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// startReadAhead lends the backlog and the account to another goroutine until
// stop has returned. That calls hungUp if it finds the connection closed.
func (s *socket) startReadAhead(hungUp func()) (stop func()) {
	var stopped atomic.Bool
	done := make(chan struct{})
	timer := time.AfterFunc(readAheadDelay, func() {
		defer close(done)
		for {
			_ = s.SetReadDeadline(time.Time{})
			if stopped.Load() || !s.readAhead(hungUp) {
				return
			}
		}
	})
	return func() {
		if !timer.Stop() {
			stopped.Store(true)
			s.interruptRead()
			<-done
			s.timedRead = true
		}
	}
}

// readAhead reads once into the backlog, and reports whether to go on. A full
// backlog is no error: a client that also reads is only slowed down by it.
func (s *socket) readAhead(hungUp func()) bool {
	if n := len(s.backlog); n == 0 || len(s.backlog[n-1].unread) == cap(s.backlog[n-1].unread) {
		size := chunkSize
		if n == 0 {
			size = firstChunkSize
		}
		if s.backlogSize >= s.server.limits.backlog || !s.trusted() || !s.account.take(size) {
			return false
		}
		s.backlog = append(s.backlog, chunk{make([]byte, 0, size), size})
		s.backlogSize += size
	}
	last := &s.backlog[len(s.backlog)-1].unread
	n, err := s.Read((*last)[len(*last):cap(*last)])
	*last = (*last)[:len(*last)+n]
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		hungUp()
		return false
	}
	return true
}

// closeGently closes without losing what was written. Closing a socket that has
// unread input resets it, and a reset discards replies still on their way.
func closeGently(c net.Conn, limit time.Duration) {
	defer c.Close()
	half, ok := c.(interface{ CloseWrite() error })
	if !ok || half.CloseWrite() != nil {
		return
	}
	discard := make([]byte, minReadSize)
	for end := time.Now().Add(limit); time.Now().Before(end); {
		quiet := time.Now().Add(lingerQuiet)
		_ = c.SetReadDeadline(quiet)
		_, err := c.Read(discard)
		interrupted := errors.Is(err, os.ErrDeadlineExceeded) && time.Now().Before(quiet)
		if err != nil && !interrupted {
			return
		}
	}
}
