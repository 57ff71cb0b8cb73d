package fallback

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/fallback/breaker"
	"github.com/patchouli/patchouli/internal/fallback/saved"
)

// A guard is the part of a wrapped function that does not depend on its types.
type guard struct {
	settings
	name   string
	client *client.Client
	writer uint64
	queue  *saved.Queue

	dropLog rate.Sometimes

	// checked is closed once the watcher has judged the shapes and read the switch.
	checked chan struct{}
	// refusal is why the function is disabled, and trouble why the store has last failed it.
	refusal, trouble atomic.Pointer[error]
	// life ends in Close, after which the watcher closes stopped.
	life    context.Context
	endLife context.CancelFunc
	stopped chan struct{}

	mu      sync.Mutex
	circuit *breaker.Breaker
	flights map[string]*flight
	calls   uint64 // made so far
	running int    // those that have not returned, even if they have timed out
}

// newGuard starts a guard. It calls bind in the background, and reads or saves only while that approves.
func newGuard(c *client.Client, name string, s settings, bind func(context.Context, *client.Client) error) *guard {
	life, endLife := context.WithCancel(context.Background())
	g := &guard{
		settings: s, name: name, client: c, writer: rand.Uint64(), dropLog: rate.Sometimes{Interval: time.Minute},
		checked: make(chan struct{}), life: life, endLife: endLife, stopped: make(chan struct{}),
		circuit: breaker.New(s.breaker), flights: map[string]*flight{},
	}
	g.logger = s.logger.With("fallback", name)
	g.queue = saved.NewQueue(g.save)
	go g.watch(life, bind)
	return g
}

// State returns the state of this instance.
func (g *guard) State() State {
	g.mu.Lock()
	defer g.mu.Unlock()
	return State(g.circuit.State())
}

// steer runs change under the lock, and announces the new state if there is one.
func (g *guard) steer(change func()) {
	g.mu.Lock()
	before := g.circuit.State()
	change()
	after := g.circuit.State()
	g.mu.Unlock()
	if after != before {
		g.logger.Info("changed state", "from", before, "to", after)
		g.emit(Event{Kind: StateChanged, State: State(after)})
	}
}

// Ready waits until this instance has checked its types against those in the store, and
// has read the operator's switch. Calls need not wait for that: until then they go to the
// backend, and their answers are queued.
//
// An error that matches [ErrIncompatible] means that the function is disabled: it asks
// its backend, but neither saves answers nor reads them.
func (g *guard) Ready(ctx context.Context) error {
	if err := g.usable(ctx); err != nil {
		return named(g.name, err)
	}
	return nil
}

// usable waits for the watcher's first verdict, and returns its latest.
func (g *guard) usable(ctx context.Context) error {
	select {
	case <-g.checked:
	case <-g.stopped:
	case <-ctx.Done():
	}
	switch {
	case isClosed(g.checked):
		return errorIn(&g.refusal)
	case isClosed(g.stopped):
		return saved.ErrClosed
	case errorIn(&g.trouble) != nil:
		return fmt.Errorf("%w; the store last said: %w", ctx.Err(), errorIn(&g.trouble))
	default:
		return ctx.Err()
	}
}

// Close waits for the backend calls under way, and until all answers are saved. If ctx ends
// first it drops the rest, and says how many. Give ctx a deadline, since the store may be down.
//
// Later calls are still answered, but save nothing and no longer follow the switch.
func (g *guard) Close(ctx context.Context) error {
	g.mu.Lock()
	flights := slices.Collect(maps.Values(g.flights))
	g.mu.Unlock()
	dropped := 0
	for _, f := range flights {
		if !f.wait(ctx) {
			dropped++
		}
	}
	dropped += g.queue.Close(ctx)
	g.endLife()
	<-g.stopped
	if dropped > 0 && ctx.Err() != nil {
		return named(g.name, fmt.Errorf("closed with %d answers unsaved: %w", dropped, ctx.Err()))
	}
	return nil
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func errorIn(p *atomic.Pointer[error]) error {
	if err := p.Load(); err != nil {
		return *err
	}
	return nil
}
