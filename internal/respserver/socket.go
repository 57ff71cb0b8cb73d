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

	backlog     [][]byte // only the last chunk has room to spare
	backlogSize int
	timedRead   bool // a read deadline is set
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
		n := copy(s.in.space(), s.backlog[0])
		s.in.filled(n)
		if s.backlog[0] = s.backlog[0][n:]; len(s.backlog[0]) == 0 {
			s.backlog[0], s.backlog = nil, s.backlog[1:]
			s.backlogSize -= chunkSize
			s.account.release(chunkSize)
		}
	}
}

func (s *socket) interruptRead() { _ = s.SetReadDeadline(time.Unix(1, 0)) }

// Write writes all of p, however long that takes, while the client keeps reading.
func (s *socket) Write(p []byte) (int, error) {
	written := s.direct.write(p)
	if written == len(p) {
		return written, nil
	}
	defer s.startReadAhead()()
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
// stop has returned.
func (s *socket) startReadAhead() (stop func()) {
	var stopped atomic.Bool
	done := make(chan struct{})
	timer := time.AfterFunc(readAheadDelay, func() {
		defer close(done)
		for {
			_ = s.SetReadDeadline(time.Time{})
			if stopped.Load() || !s.readAhead() {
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
func (s *socket) readAhead() bool {
	last := len(s.backlog) - 1
	if last < 0 || len(s.backlog[last]) == cap(s.backlog[last]) {
		if s.backlogSize >= s.server.limits.backlog || !s.trusted() || !s.account.take(chunkSize) {
			return false
		}
		s.backlog, last = append(s.backlog, make([]byte, 0, chunkSize)), last+1
		s.backlogSize += chunkSize
	}
	chunk := s.backlog[last]
	n, err := s.Read(chunk[len(chunk):cap(chunk)])
	s.backlog[last] = chunk[:len(chunk)+n]
	return err == nil || errors.Is(err, os.ErrDeadlineExceeded)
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
