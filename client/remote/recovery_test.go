package remote

import (
	"context"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/pb"
)

func TestAConnFollowsItsClusterThroughARecovery(t *testing.T) {
	members := startCluster(t, "a", "b", "c")
	survivor, conn := members[0], connectTo(t, members[1], 3)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	members[1].stop()
	members[2].stop()
	survivor.deaf.Store(true) // so that no open stream brings the news

	preview, err := survivor.Admin().PreviewRecovery(ctx)
	must(t, err)
	_, err = survivor.Admin().Recover(ctx, preview.Confirmation)
	must(t, err)
	must(t, survivor.WaitReady(ctx))
	survivor.cut()
	survivor.deaf.Store(false)
	_, err = conn.Client().Atom("n").Increment(1).Run(ctx)
	must(t, err)
}

func TestOldMembersAreDroppedOnceTheRecoveredClusterIsKnown(t *testing.T) {
	p := newPool(Config{Addrs: []string{"old.example:1", "survivor.example:1"}})
	defer p.close()
	greet := func(e *endpoint, topology *pb.Topology) *stream {
		s := &stream{endpoint: e}
		s.ctx, s.end = context.WithCancelCause(p.ctx)
		e.streams = append(e.streams, s)
		must(t, p.hear(topology, s))
		return s
	}
	// Old members that have a majority go on changing their map.
	old, recovered := &pb.Topology{Cluster: 1, Version: 9}, &pb.Topology{Cluster: 2, Version: 5, Predecessors: []uint64{1}}
	toOld := greet(p.endpoints[0], old)
	toSurvivor := greet(p.endpoints[1], recovered)
	if toOld.ctx.Err() == nil || len(p.endpoints[0].streams) > 0 || toSurvivor.ctx.Err() != nil {
		t.Errorf("the stream to the old member has ended with %v, and that to the survivor with %v", toOld.ctx.Err(), toSurvivor.ctx.Err())
	}
	if err := p.hear(old, toOld); err == nil || p.topology.Load() != recovered {
		t.Errorf("more from the old member gives %v, and leaves %v", err, p.topology.Load())
	}
}
