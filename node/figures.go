package node

import (
	"context"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/cluster/peercall"
	"github.com/patchouli/patchouli/internal/core"
	"github.com/patchouli/patchouli/internal/observe/figures"
	"github.com/patchouli/patchouli/internal/observe/instrument"
)

// embedded is the door by which the program that hosts a node reaches it.
type embedded struct{ inside }

func (e embedded) Execute(ctx context.Context, requests []request.Request) {
	e.instruments.Measure(figures.Embedded, requests,
		func() { e.inside.Execute(ctx, requests) },
		func() figures.Caller { return figures.Caller{Door: figures.Embedded} })
}

func (n inside) Instruments() *instrument.Set { return n.instruments }

func (n inside) Peers() *peercall.Exchange { return n.peers }

func (n inside) Reading(ctx context.Context) (figures.Reading, error) {
	r := n.instruments.Read()
	r.Node, r.Ready, r.Host = n.name, n.Ready(), n.instruments.Host(n.dir)
	r.Events = figures.Events{
		Elections:          n.world.Reached(probe.Elected),
		SnapshotsWritten:   n.world.Reached(probe.SnapshotSaved),
		SnapshotsInstalled: n.world.Reached(probe.SnapshotInstalled),
	}
	var err error
	r.Core, err = fromCore(ctx, n.member, (*core.Node).Figures)
	return r, err
}
