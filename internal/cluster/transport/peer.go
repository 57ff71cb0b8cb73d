package transport

import (
	"cmp"
	"context"
	"errors"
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
	mismatched  bool  // whether a mismatch has, in this outage
}

// A link is an outgoing connection that has passed the handshake.
type link struct {
	conn   net.Conn
	write  func(frames [][]byte) error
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

// report logs each outage once, however many attempts it takes, and once more if a peer
// that was down comes up with settings that do not match.
func (p *peer) report(err error) {
	logger := p.transport.config.Logger
	_, mismatched := errors.AsType[mismatch](err)
	switch {
	case p.transport.ctx.Err() != nil:
	case err == nil && p.unreachable:
		logger.Info("peer is reachable again", "addr", p.addr)
		p.unreachable, p.mismatched = false, false
	case err != nil && !p.unreachable, mismatched && !p.mismatched:
		logger.Warn("peer is unreachable", "addr", p.addr, "error", err)
		p.unreachable, p.mismatched = true, mismatched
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
	raw, err := dialer.DialContext(t.ctx, "tcp", p.addr)
	if err != nil {
		return err
	}
	l := new(link)
	l.ctx, l.hangUp = t.adopt(raw)
	p.link = l
	if l.conn, err = t.greet(raw, p.addr); err != nil {
		return err
	}
	if t.config.TLS == nil {
		l.write = (&frameWriter{conn: l.conn, progress: t.limits.progress}).write
	} else {
		l.write = newRecordWriter(l.conn, t.limits.progress).write
	}
	t.goroutines.Go(func() { l.watch(t.limits.progress) })
	return nil
}

// watch ends the link when the receiver hangs up or its pulses stop, so that the
// next frame is not written into a dead connection.
func (l *link) watch(patience time.Duration) {
	_, err := io.Copy(io.Discard, &patientReader{conn: l.conn, patience: patience})
	l.hangUp(fmt.Errorf("no sign of life: %w", cmp.Or(err, io.EOF)))
}

// send prefers the reason why the link ended to the failed write that follows.
func (l *link) send(frames [][]byte) error {
	if err := l.write(frames); err != nil {
		return cmp.Or(context.Cause(l.ctx), err)
	}
	return nil
}
