package remote

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/pb"
)

const (
	anySlot = -1
	// redialPause is the least time between two attempts to reach one address.
	redialPause = 100 * time.Millisecond
)

var (
	errClosed  = errors.New("the connection is closed")
	errForeign = errors.New("the node is of another cluster")
)

// A pool holds the streams to a cluster's nodes. It dials in the background, so a caller
// waits for a connection only if there is none at all.
type pool struct {
	config   Config
	ctx      context.Context // ends at close
	cancel   context.CancelCauseFunc
	running  sync.WaitGroup
	topology atomic.Pointer[pb.Topology] // never changed

	mu        sync.Mutex  // guards the endpoints' fields too
	endpoints []*endpoint // those of the configuration first
	byName    map[string]*endpoint
	home      *endpoint     // takes what is for no node in particular
	dialled   chan struct{} // closed and replaced when an attempt has ended
}

// An endpoint is one address.
type endpoint struct {
	pool *pool
	addr string

	streams []*stream
	turn    int
	dialing bool
	nextTry time.Time
	err     error // of the last attempt
	// shunned is until when any other is better: it answers, but may be cut off from the rest.
	shunned time.Time
}

func newPool(cfg Config) *pool {
	cfg.Addrs = slices.Compact(slices.Clone(cfg.Addrs))
	p := &pool{config: cfg, dialled: make(chan struct{})}
	p.ctx, p.cancel = context.WithCancelCause(context.Background())
	for _, addr := range cfg.Addrs {
		p.endpoints = append(p.endpoints, &endpoint{pool: p, addr: addr})
	}
	return p
}

func (p *pool) close() {
	p.mu.Lock()
	p.cancel(errClosed)
	p.mu.Unlock()
	p.running.Wait()
}

// first tries each address once.
func (p *pool) first(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, e := range p.endpoints {
		e.fill()
	}
	for p.topology.Load() == nil && ctx.Err() == nil && slices.ContainsFunc(p.endpoints, func(e *endpoint) bool { return e.dialing }) {
		p.await(ctx)
	}
	if p.topology.Load() != nil {
		return nil
	}
	kind, err := client.ErrUnavailable, p.failure()
	if _, denied := errors.AsType[deniedError](err); denied {
		kind = client.ErrDenied
	}
	return errors.Join(fmt.Errorf("%w: %w", kind, err), ctx.Err())
}

// await lets go of mu until there may be news.
func (p *pool) await(ctx context.Context) {
	dialled := p.dialled
	p.mu.Unlock()
	defer p.mu.Lock()
	select {
	case <-dialled:
	case <-time.After(redialPause):
	case <-ctx.Done():
	}
}

// failure says why there is no stream.
func (p *pool) failure() error {
	failure := errors.New("no node has answered")
	for _, e := range slices.Backward(p.endpoints) {
		if _, denied := errors.AsType[deniedError](e.err); denied {
			return e.err
		} else if e.err != nil {
			failure = fmt.Errorf("%s: %w", e.addr, e.err)
		}
	}
	return failure
}

// choose returns a stream to the leader of a slot, or else to any node.
func (p *pool) choose(ctx context.Context, slot int) (*stream, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for waited := false; ; waited = true {
		if err := context.Cause(p.ctx); err != nil {
			return nil, err
		}
		if e := p.best(slot); e != nil {
			e.turn++
			return e.streams[e.turn%len(e.streams)], nil
		}
		err := p.failure()
		if _, denied := errors.AsType[deniedError](err); denied && waited || ctx.Err() != nil {
			return nil, err
		}
		p.await(ctx)
	}
}

func (p *pool) best(slot int) *endpoint {
	now := time.Now()
	good := func(e *endpoint) bool { return len(e.streams) > 0 && now.After(e.shunned) }
	for _, e := range [...]*endpoint{p.leaderOf(slot), p.home} {
		if e != nil && e.fill() && good(e) {
			return e
		}
	}
	if i := slices.IndexFunc(p.endpoints, good); i >= 0 {
		p.home = p.endpoints[i]
		return p.home
	}
	// Look for a better one, and meanwhile take the one that failed longest ago.
	var least *endpoint
	for _, e := range p.endpoints {
		if e.fill() && (least == nil || e.shunned.Before(least.shunned)) {
			least = e
		}
	}
	return least
}

func (p *pool) leaderOf(slot int) *endpoint {
	ranges := p.topology.Load().Ranges
	i, _ := slices.BinarySearchFunc(ranges, slot, func(r *pb.SlotRange, slot int) int { return int(r.End) - 1 - slot })
	if slot == anySlot || i == len(ranges) {
		return nil
	}
	return p.byName[ranges[i].Leader]
}

func (p *pool) size() int { return max(1, int(p.topology.Load().GetConnections())) }

// fill dials if the endpoint has too few streams, and reports whether it has any. It needs mu held.
func (e *endpoint) fill() bool {
	if len(e.streams) < e.pool.size() && !e.dialing && e.pool.ctx.Err() == nil && time.Now().After(e.nextTry) {
		e.dialing = true
		e.pool.running.Go(e.connect)
	}
	return len(e.streams) > 0
}

// connect dials a stream, and serves it for as long as it lasts.
func (e *endpoint) connect() {
	p := e.pool
	s, topology, err := dial(e)
	p.mu.Lock()
	if err == nil {
		e.streams = append(e.streams, s)
		err = p.hear(topology, s)
	}
	if e.dialing, e.err = false, err; err != nil {
		e.nextTry = time.Now().Add(redialPause)
	}
	close(p.dialled)
	p.dialled = make(chan struct{})
	p.mu.Unlock()
	if s != nil {
		s.serve()
	}
}

func (e *endpoint) drop(s *stream) {
	e.pool.mu.Lock()
	defer e.pool.mu.Unlock()
	e.streams = slices.DeleteFunc(e.streams, func(other *stream) bool { return other == s })
}

func (e *endpoint) shun(d time.Duration) {
	e.pool.mu.Lock()
	defer e.pool.mu.Unlock()
	e.shunned = time.Now().Add(d)
	for _, other := range e.pool.endpoints {
		if len(other.streams) == 0 {
			other.fill()
		}
	}
}

// hear takes a topology that has come on a stream. The pool keeps to one cluster, and moves
// on only to one that was recovered from it: old members may still be serving, but their
// writes are lost. It needs mu held.
func (p *pool) hear(t *pb.Topology, from *stream) error {
	switch known := p.topology.Load(); {
	case known == nil:
	case t.Cluster == known.Cluster:
		if t.Version < known.Version {
			return nil
		}
	case slices.Contains(t.Predecessors, known.Cluster):
		for _, e := range p.endpoints {
			e.disown(func(s *stream) bool { return s != from })
		}
	default:
		from.endpoint.disown(func(s *stream) bool { return s == from })
		return errForeign
	}
	p.learn(t, from.endpoint)
	return nil
}

// disown ends the streams that lead to another cluster. It needs mu held.
func (e *endpoint) disown(isForeign func(*stream) bool) {
	for _, s := range e.streams {
		if isForeign(s) {
			s.end(errForeign)
		}
	}
	e.streams = slices.DeleteFunc(e.streams, isForeign)
}

// learn takes the newest topology, which has come from an endpoint. It needs mu held.
func (p *pool) learn(t *pb.Topology, from *endpoint) {
	p.topology.Store(t)
	old := p.endpoints
	p.endpoints, p.byName = slices.Clone(old[:len(p.config.Addrs)]), map[string]*endpoint{}
	for name, addr := range t.Addresses {
		// Another machine's loopback is not ours, and must not be sent our secret.
		if isLoopback(addr) && !isLoopback(from.addr) {
			continue
		}
		e := &endpoint{pool: p, addr: addr}
		if i := slices.IndexFunc(old, func(e *endpoint) bool { return e.addr == addr }); i >= 0 {
			e = old[i]
		}
		if p.byName[name] = e; !slices.Contains(p.endpoints, e) {
			p.endpoints = append(p.endpoints, e)
		}
	}
	for _, e := range old {
		keep := p.size()
		if !slices.Contains(p.endpoints, e) {
			if keep = 0; p.home == e {
				p.home = nil
			}
		}
		if len(e.streams) > keep {
			for _, s := range e.streams[keep:] {
				s.retire()
			}
			e.streams = slices.Clone(e.streams[:keep])
		}
	}
}

func isLoopback(addr string) bool {
	host, _, _ := net.SplitHostPort(addr)
	ip, _ := netip.ParseAddr(host)
	return host == "" || host == "localhost" || ip.IsLoopback()
}
