package node

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/core"
)

// HandOver prepares for Close: the node gives away the leadership that it has and
// takes none again, so that the others need not wait out an election. It returns
// once that is done for every shard that another node could lead. The node goes on
// serving, voting and following.
func (m *member) HandOver(ctx context.Context) error {
	m.core.Load().Retire()
	for {
		local, err := m.localStatus(ctx)
		if err != nil {
			return fmt.Errorf("handing over leadership: %w", err)
		}
		if !slices.ContainsFunc(local.Replicas, func(r wire.ReplicaStatus) bool { return awaitsHeir(local, r) }) {
			return nil
		}
		time.Sleep(2 * time.Millisecond)
	}
}

func awaitsHeir(local core.Status, r wire.ReplicaStatus) bool {
	g := local.Map.Group(r.Group)
	if g == nil || !r.Voter || (r.Leader != 0 && r.Leader != local.Self) {
		return false
	}
	return liveVoters(local, g) > max(1, len(g.Voters)/2)
}
