package transport

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"time"
)

// frameOverhead is charged for each queued frame, which bounds their number.
const frameOverhead = 128

// A peer is the queue for one address, and the goroutine that empties it.
type peer struct {
	transport *Transport
	addr      string
	wake      chan struct{} // holds a token whenever frames may be waiting

	// Guarded by transport.mu.
	queue  [][]byte
	queued int // bytes

	// Owned by run.
	link        *link // nil unless connected
	unreachable bool  // whether that has been logged
}

// A link is an outgoing connection that has passed the handshake.
type link struct {
	frameWriter
	ctx    context.Context // ends when the connection does
	hangUp context.CancelCauseFunc
}

// push needs transport.mu held. It lets the last frame overshoot the limit, so
// that the largest fits and a stream of small ones cannot starve it.
func (p *peer) push(frame []byte) error {
	if p.queued >= p.transport.limits.queueBytes {
		return errQueueFull
	}
	p.queue = append(p.queue, frame)
	p.queued += len(frame) + frameOverhead
	select {
	case p.wake <- struct{}{}:
	default:
	}
	return nil
}

// take empties the queue, which goes on in the storage of spare.
func (p *peer) take(spare [][]byte) [][]byte {
	p.transport.mu.Lock()
	defer p.transport.mu.Unlock()
	frames := p.queue
	p.queue, p.queued = spare[:0], 0
	select {
	case <-p.wake:
	default:
	}
	return frames
}

// retire removes the peer from the transport, unless a frame has just come.
func (p *peer) retire() bool {
	p.transport.mu.Lock()
	defer p.transport.mu.Unlock()
	if len(p.queue) > 0 {
		return false
	}
	delete(p.transport.peers, p.addr)
	return true
}

func (p *peer) run() {
	t := p.transport
	defer p.disconnect()
	idle := time.NewTimer(t.limits.idle)
	defer idle.Stop()
	backoff := t.limits.minBackoff
	var frames [][]byte
	for {
		select {
		case <-t.ctx.Done():
			return
		case <-idle.C:
			if p.retire() {
				return
			}
		case <-p.wake:
		}
		err := p.connect()
		frames = p.take(frames)
		if err == nil {
			err = p.link.send(frames)
		}
		clear(frames)
		p.report(err)
		if err == nil {
			backoff = t.limits.minBackoff
		} else {
			p.disconnect()
			if !t.sleep(backoff) {
				return
			}
			backoff = min(2*backoff, t.limits.maxBackoff)
		}
		idle.Reset(t.limits.idle)
	}
}

// report logs each outage once, however many attempts it takes.
func (p *peer) report(err error) {
	if p.unreachable == (err != nil) || p.transport.ctx.Err() != nil {
		return
	}
	logger := p.transport.config.Logger
	if p.unreachable = err != nil; p.unreachable {
		logger.Warn("peer is unreachable", "addr", p.addr, "error", err)
	} else {
		logger.Info("peer is reachable again", "addr", p.addr)
	}
}

func (p *peer) disconnect() {
	if p.link != nil {
		p.link.hangUp(nil)
		p.link = nil
	}
}

// connect dials, unless the last connection still stands.
func (p *peer) connect() error {
	if p.link != nil && p.link.ctx.Err() == nil {
		return nil
	}
	t := p.transport
	dialer := net.Dialer{Timeout: t.limits.connect}
	conn, err := dialer.DialContext(t.ctx, "tcp", p.addr)
	if err != nil {
		return err
	}
	l := &link{frameWriter: frameWriter{conn: conn, progress: t.limits.progress}}
	l.ctx, l.hangUp = t.adopt(conn)
	p.link = l
	if err := greet(conn, t.limits.connect); err != nil {
		return err
	}
	t.goroutines.Go(l.watch)
	return nil
}

func greet(conn net.Conn, timeout time.Duration) error {
	if err := conn.SetDeadline(time.Now().Add(timeout)); err != nil {
		return err
	}
	if err := writeGreeting(conn); err != nil {
		return err
	}
	version, err := readGreeting(conn)
	if err != nil {
		return err
	}
	return checkVersion(version)
}

// watch ends the link when the receiver hangs up or its pulses stop, so that the
// next frame is not written into a dead connection.
func (l *link) watch() {
	_, err := io.Copy(io.Discard, &patientReader{conn: l.conn, patience: l.progress})
	l.hangUp(fmt.Errorf("no sign of life: %w", cmp.Or(err, io.EOF)))
}

// send prefers the reason why the link ended to the failed write that follows.
func (l *link) send(frames [][]byte) error {
	if err := l.write(frames); err != nil {
		return cmp.Or(context.Cause(l.ctx), err)
	}
	return nil
}
