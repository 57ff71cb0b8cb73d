package node

import (
	"context"
	"errors"
	"fmt"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/cluster/control"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/router"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/door/backend"
	"github.com/patchouli/patchouli/internal/observe/instrument"
)

// inside implements backend.Node.
type inside struct{ *member }

func (n inside) Execute(ctx context.Context, requests []request.Request) {
	sample := n.hotKeys.Choose(requests)
	w := getWaiter()
	if call := router.NewCall(requests, w.finish); call != nil {
		if r := call.Blocking(); r != nil && r.Unblock != nil {
			defer context.AfterFunc(r.Unblock, func() { n.core.Load().Routing().Post(call.Unblock) })()
		}
		n.await(ctx, call, w)
	}
	waiters.Put(w)
	n.hotKeys.Count(ctx, sample)
}

func (n inside) Name() string { return n.name }

func (n inside) Sight(ctx context.Context) (backend.Sighting, error) {
	local, err := n.localStatus(ctx)
	s := backend.Sighting{Leaders: local.Leaders, Reachable: map[wire.NodeID]bool{}}
	for _, peer := range local.Peers {
		s.Reachable[peer.ID] = peer.Reachable
	}
	return s, err
}

func (m *member) setMap(latest *layout.Map) {
	m.instruments.SlowLog.Configure(instrument.SlowLogIn(latest))
	if m.latestMap.Swap(latest) == nil {
		m.idle.Store(false)
		close(m.mapped)
	}
}

func (n inside) Map(ctx context.Context) (*layout.Map, error) {
	if m := n.latestMap.Load(); m != nil {
		return m, nil
	}
	// A request is not kept waiting for a deployment. What runs in the background may be.
	if _, isRequest := ctx.Deadline(); isRequest && n.Idle() {
		return nil, fmt.Errorf("%w: %s", client.ErrNotApplied, whyIdle)
	}
	select {
	case <-n.mapped:
		return n.latestMap.Load(), nil
	case <-n.world.Context().Done():
		return nil, fmt.Errorf("%w: %w", client.ErrNotApplied, n.reason())
	case <-ctx.Done():
		return nil, fmt.Errorf("%w: the node is not a member of a cluster yet", client.ErrNotApplied)
	}
}

func (n inside) CurrentMap(ctx context.Context) (*layout.Map, error) {
	overview, err := n.overview(ctx)
	if err != nil {
		return nil, err
	}
	return overview.Map, nil
}

func (n inside) Revise(ctx context.Context, name string, change func(string) (string, error)) error {
	for {
		overview, err := n.overview(ctx)
		if err != nil {
			return err
		}
		old := overview.Map.Document(name).Data
		data, err := change(old)
		if err != nil {
			return refusal{err}
		}
		if data == old {
			return nil
		}
		if err := n.Admin().do(ctx, overview.Revise(name, data)); !errors.Is(err, control.ErrOutdated) {
			return err
		}
	}
}

func (n inside) AwaitSpread(ctx context.Context) {
	for version := uint64(0); ; pause(ctx) {
		overview, err := n.overview(ctx)
		if err != nil {
			return
		}
		if version == 0 {
			version = overview.Map.Version
		}
		behind := false
		for _, health := range overview.Nodes {
			behind = behind || health.Live && health.MapVersion < version
		}
		if !behind {
			return
		}
	}
}
