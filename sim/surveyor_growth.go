package sim

import (
	"errors"
	"fmt"
	"slices"

	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/shardctl"
)

// checkShrink carries a plan out on paper, and looks at what it keeps.
func (s *surveyor) checkShrink(before *layout.Map, p shardctl.Plan) error {
	holders, sizes := map[int][]string{}, map[int]int64{}
	for _, g := range before.Groups {
		holders[int(g.ID)], sizes[int(g.ID)] = holderNames(before, g.Voters), s.known(g.ID)
	}
	var gaining, removed []string
	grown, into := map[int]bool{}, map[int]int{}
	for _, step := range p.Steps {
		switch step.Kind {
		case shardctl.StepMoveReplica:
			i := slices.Index(holders[step.Shard], step.Node)
			if i < 0 || slices.Contains(holders[step.Shard], step.ToNode) {
				return fmt.Errorf("a shrink would leave group %d short of a replica", step.Shard)
			}
			if holders[step.Shard][i] = step.ToNode; step.Shard != 0 {
				gaining = append(gaining, step.ToNode)
			}
		case shardctl.StepMoveSlots:
			into[step.Shard], grown[step.ToShard] = step.ToShard, true
		case shardctl.StepRemoveShard:
			sizes[into[step.Shard]] += sizes[step.Shard]
			delete(holders, step.Shard)
		case shardctl.StepRemoveNode:
			removed = append(removed, step.Node)
		}
	}
	loads := map[string]int64{}
	for _, g := range before.Groups {
		id := int(g.ID)
		names, stays := holders[id]
		switch limit := before.Settings.SplitSize; {
		case !stays:
			continue
		case slices.ContainsFunc(names, func(name string) bool { return slices.Contains(removed, name) }):
			return fmt.Errorf("a shrink removes a node that holds group %d", id)
		case len(zonesOf(before, names)) < len(zonesOf(before, holderNames(before, g.Voters))):
			return fmt.Errorf("a shrink leaves group %d in fewer zones", id)
		case grown[id] && limit > 0 && 2*sizes[id] > limit:
			return fmt.Errorf("a shrink makes shard %d at least %d bytes, and shards split at %d", id, sizes[id], limit)
		}
		for _, name := range names {
			loads[name] += sizes[id]
		}
	}
	for _, name := range gaining {
		n := before.NodeNamed(name)
		if err := s.checkRoom(n, loads[name], n.Capacity-n.Capacity/4); err != nil {
			return fmt.Errorf("a shrink leaves no headroom: %w", err)
		}
	}
	if shards := len(holders) - 1; shards < min(p.Change.KeepShards, len(before.Shards())) {
		return fmt.Errorf("a shrink leaves %d shards", shards)
	}
	if nodes := len(votingNodes(before)) - len(removed); len(removed) > 0 && nodes < p.Change.KeepNodes {
		return fmt.Errorf("a shrink leaves %d nodes", nodes)
	}
	return nil
}

func holderNames(m *layout.Map, replicas []wire.ReplicaID) (names []string) {
	for _, id := range replicas {
		names = append(names, m.Node(id.Node()).Name)
	}
	return names
}

func zonesOf(m *layout.Map, names []string) (zones []string) {
	for _, n := range m.Nodes {
		if slices.Contains(names, n.Name) && !slices.Contains(zones, n.Zone) {
			zones = append(zones, n.Zone)
		}
	}
	return zones
}

// votingNodes returns the nodes that may be given voters.
func votingNodes(m *layout.Map) []layout.Node {
	return slices.DeleteFunc(slices.Clone(m.Nodes), func(n layout.Node) bool {
		return n.Router || n.State != layout.Active || m.Settings.OnStandby(&n)
	})
}

// overdue complains of a plan under way, and of a shard past the threshold for which the
// record has no reason that is true.
func (s *surveyor) overdue() error {
	if n := len(s.plans); n > 0 && !s.plans[n-1].Finished() {
		return fmt.Errorf("a plan does not end: %v", s.plans[n-1])
	}
	limit := s.layout.Settings.SplitSize
	for _, g := range s.layout.Shards() {
		if size := s.gauge(g.ID).size; limit > 0 && size > limit {
			var last shardctl.Split
			for _, record := range s.splits {
				if record.Shard == int(g.ID) && record.Threshold == limit {
					last = record
				}
			}
			if err := s.checkExcuse(&g, last); err != nil {
				return fmt.Errorf("shard %d stays at %d bytes, past %d: %w (%+v)", g.ID, size, limit, err, last)
			}
		}
	}
	return nil
}

func (s *surveyor) checkExcuse(g *layout.Group, record shardctl.Split) error {
	gauge := s.gauge(g.ID)
	var holds bool
	switch record.Outcome {
	case shardctl.SplitMaxShards:
		holds = len(s.layout.Shards()) >= s.layout.Settings.SplitMaxShards
	case shardctl.SplitIndivisible:
		// Some half is within the heaviest slot of the mean, and within two if the slots are odd.
		holds = 4*slices.Max(gauge.store.Participant().Store.SlotSizes()) > gauge.size
	case shardctl.SplitCancelled:
		holds = gauge.size < 2*(record.Bytes+1)
	case shardctl.SplitNoRoom:
		holds = !s.hasRoomBeside(g)
	default:
		return errors.New("the record gives no lasting reason")
	}
	if !holds {
		return errors.New("the reason in the record is untrue")
	}
	return nil
}

// hasRoomBeside reports whether a second shard as large as g would fit, in all of its zones.
func (s *surveyor) hasRoomBeside(g *layout.Group) bool {
	m, pool := s.layout, s.layout.Settings.SplitPool
	if pool == "" {
		pool = g.Pool
	}
	size := func(id wire.GroupID) int64 { return s.gauge(id).size }
	var roomy []string
	for _, n := range m.Nodes {
		if !n.Router && n.State == layout.Active && (pool == "" || n.Pool == pool) && (n.Capacity == 0 || bytesOn(m, n.ID, size)+size(g.ID) <= n.Capacity) {
			roomy = append(roomy, n.Name)
		}
	}
	voting := votingNodes(m)
	wanted := min(m.Settings.Replicas, len(voting))
	voting = slices.DeleteFunc(voting, func(n layout.Node) bool { return !slices.Contains(roomy, n.Name) })
	lacking := func(zone string) bool { return !slices.Contains(zonesOf(m, roomy), zone) }
	// No new shard may vote in the standby zone, so none is as safe as one that still does.
	votesOnStandby := slices.ContainsFunc(g.Voters, func(id wire.ReplicaID) bool { return m.Settings.OnStandby(m.Node(id.Node())) })
	return len(voting) >= max(1, wanted) && !votesOnStandby && !slices.ContainsFunc(zonesOf(m, holderNames(m, g.Replicas())), lacking)
}
