package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"golang.org/x/sync/semaphore"

	"github.com/patchouli/patchouli/internal/base/loop/live"
	"github.com/patchouli/patchouli/internal/cluster/founding"
	"github.com/patchouli/patchouli/internal/cluster/pubsub"
	"github.com/patchouli/patchouli/internal/cluster/recovery"
	"github.com/patchouli/patchouli/internal/core"
)

// An incarnation is one boot of a member's core. A member has only one, unless a recovery
// restarts it; its port, its doors and the lock on its folder then stay.
type incarnation struct {
	*core.Node
	world   *live.World
	inbound *semaphore.Weighted
}

func (m *member) incarnate(cfg core.Config) *incarnation {
	in := &incarnation{world: m.world.Nested(recovery.ErrRestart), inbound: semaphore.NewWeighted(maxInbound)}
	cfg.World = in.world
	in.Node = core.New(cfg)
	return in
}

// whyEnded is for the callers that it leaves without an answer.
func (in *incarnation) whyEnded() string {
	if errors.Is(context.Cause(in.world.Context()), recovery.ErrRestart) {
		return recovery.ErrRestart.Error()
	}
	return "the node has stopped"
}

// supervise restarts the core until the member stops. It returns the error of closing the last.
func (m *member) supervise(cfg core.Config) error {
	for {
		in := m.core.Load()
		<-in.world.Context().Done()
		err := in.world.Finish(in.Close)
		m.engine.CloseFiles()
		if m.reason() != nil {
			return err
		}
		if err == nil {
			cfg.Folder, err = founding.Open(m.folder, cfg.Plan, rand.Uint64())
		}
		if err != nil {
			m.world.Stop(fmt.Errorf("restarting for a recovery: %w", err))
			return nil
		}
		if m.Ready() {
			m.setReady(false)
		}
		m.audience.Miss(pubsub.Gap{})
		next := m.incarnate(cfg)
		next.Start() // before anyone else can post to it
		m.core.Store(next)
	}
}

// fromCore waits for what ask gives to its callback, and asks again if the core restarts first.
func fromCore[T any](ctx context.Context, m *member, ask func(*core.Node, func(T))) (result T, err error) {
	for ; ; pause(ctx) {
		in, answered := m.core.Load(), make(chan T, 1)
		ask(in.Node, func(result T) { answered <- result })
		select {
		case result = <-answered:
			return result, nil
		case <-in.world.Context().Done():
		case <-ctx.Done():
		}
		if err := cmp.Or(m.reason(), ctx.Err()); err != nil {
			return result, err
		}
	}
}
