package importer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	invalidations = "__redis__:invalidate"
	// maxBacklog bounds the memory of the names that wait to be copied.
	maxBacklog = 256 << 20
	// backlogOverhead is about what a name takes besides its bytes.
	backlogOverhead = 48
	pongTimeout     = 10 * time.Second
)

// A gap is a reason why some changes may have gone unheard.
type gap struct{ error }

// A tracker hears from each primary which keys change, by CLIENT TRACKING in its broadcast
// mode. That needs no setting and no fork, and misses nothing while its connection lasts.
// It tells no database.
type tracker struct {
	selection Selection
	ears      []*ear
	listeners sync.WaitGroup
	// broken is closed at the first gap.
	broken chan struct{}

	mu      sync.Mutex
	changed map[string]struct{}
	backlog int
	gap     error
}

// An ear is the connection to one node.
type ear struct {
	client *redis.Client
	sub    *redis.PubSub
	pongs  chan struct{}
}

// track returns a refusal of the server as it is, and an outage for anything else.
func (s *server) track(ctx context.Context) (*tracker, error) {
	t := &tracker{selection: s.selection, broken: make(chan struct{}), changed: map[string]struct{}{}}
	for _, n := range s.primaries {
		if err := t.open(ctx, s.config.options(n.addr)); err != nil {
			t.close()
			return nil, sourceError(err)
		}
	}
	return t, nil
}

func (t *tracker) open(ctx context.Context, options *redis.Options) error {
	// In RESP2 the news comes as messages to a subscriber, which here is the same connection.
	options.OnConnect = func(ctx context.Context, conn *redis.Conn) error {
		id, err := conn.ClientID(ctx).Result()
		if err != nil {
			return err
		}
		args := []any{"CLIENT", "TRACKING", "ON", "REDIRECT", id, "BCAST"}
		for _, prefix := range t.selection.prefixes() {
			args = append(args, "PREFIX", prefix)
		}
		return conn.Do(ctx, args...).Err()
	}
	e := &ear{client: redis.NewClient(options), pongs: make(chan struct{}, 1)}
	e.sub = e.client.Subscribe(ctx)
	t.ears = append(t.ears, e)
	if err := e.sub.Subscribe(ctx, invalidations); err != nil {
		return err
	}
	if _, err := e.sub.ReceiveTimeout(ctx, pongTimeout); err != nil {
		return err
	}
	t.listeners.Go(func() { t.listen(ctx, e, options.Addr) })
	return nil
}

func (t *tracker) listen(ctx context.Context, e *ear, addr string) {
	for {
		received, err := e.sub.Receive(ctx)
		if err != nil {
			// A flush is a message without names, which the library gives as an error too.
			t.fail(fmt.Errorf("%s was flushed, or the connection to it broke (%w)", addr, err))
			return
		}
		switch received := received.(type) {
		case *redis.Message:
			t.note(received.PayloadSlice)
		case *redis.Pong:
			select {
			case e.pongs <- struct{}{}:
			default:
			}
		default: // the library has subscribed again, on a new connection
			t.fail(fmt.Errorf("the connection to %s broke", addr))
			return
		}
	}
}

func (t *tracker) note(names []string) {
	t.mu.Lock()
	for _, name := range names {
		if _, known := t.changed[name]; !known && t.gap == nil && t.selection.has(name) {
			t.changed[name] = struct{}{}
			t.backlog += backlogOverhead + len(name)
		}
	}
	full := t.backlog > maxBacklog
	t.mu.Unlock()
	if full {
		t.fail(errors.New("the source changes keys faster than they are copied"))
	}
}

func (t *tracker) fail(cause error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.gap == nil {
		t.gap = gap{cause}
		close(t.broken)
	}
}

// state returns whether the backlog should be worked off soon, and the first gap.
func (t *tracker) state() (crowded bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.backlog > maxBacklog/2, t.gap
}

// take returns the names of all keys that have changed between the last call and this one.
func (t *tracker) take(ctx context.Context) ([]string, error) {
	// A server sends its news at the end of a turn of its loop, perhaps behind a pong of the
	// same turn. A second ping, sent after that pong, comes in a later turn.
	for range 2 {
		for _, e := range t.ears {
			if err := e.sub.Ping(ctx); err != nil {
				t.fail(err)
			}
		}
		for _, e := range t.ears {
			select {
			case <-e.pongs:
			case <-t.broken:
			case <-time.After(pongTimeout):
				t.fail(fmt.Errorf("the source was silent for %v", pongTimeout))
			case <-ctx.Done():
				return nil, context.Cause(ctx)
			}
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	names := slices.Collect(maps.Keys(t.changed))
	t.changed, t.backlog = map[string]struct{}{}, 0
	return names, t.gap
}

func (t *tracker) close() {
	for _, e := range t.ears {
		e.sub.Close()
		e.client.Close()
	}
	t.listeners.Wait()
}
