package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/steward"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/shardctl"
)

// sizeWindow is longer than a size takes to reach the controller while no fault is about.
const sizeWindow = 3 * time.Second

const (
	splitUnderFaults = "growth: an automatic split moved slots under faults"
	shardsMerged     = "growth: a shrink merged shards"
	nodeShrunkAway   = "growth: a shrink removed a node"
	roomJudged       = "growth: a node's room was judged by true sizes"
)

func splitProbe(outcome shardctl.SplitOutcome) string {
	return "growth: a split was recorded as " + string(outcome)
}

var growthProbes = []string{
	splitUnderFaults, shardsMerged, nodeShrunkAway, roomJudged,
	splitProbe(shardctl.SplitStarted), splitProbe(shardctl.SplitCancelled), splitProbe(shardctl.SplitNoRoom),
	splitProbe(shardctl.SplitMaxShards), splitProbe(shardctl.SplitIndivisible),
}

// A surveyor holds what the controller places, splits and shrinks against the shards' true sizes.
type surveyor struct {
	*cluster
	gauges map[wire.GroupID]*gauge
	// What the controller's furthest state has.
	plans  []shardctl.Plan
	splits []shardctl.Split
	// lastPlan has been judged, and lastEnded ended at endedAt.
	lastPlan, lastEnded uint64
	endedAt             time.Duration
	// vetoes holds, by shard, the size that it had at least when its split was cancelled.
	vetoes map[int]int64
	// onSplit, if set, is called at each automatic split.
	onSplit func()
}

func newSurveyor(c *cluster) *surveyor {
	return &surveyor{cluster: c, gauges: map[wire.GroupID]*gauge{}, vetoes: map[int]int64{}}
}

// A gauge follows a shard's size.
type gauge struct {
	store      *steward.Store
	size, peak int64
	// low is the least since a time, and lowBefore the least in the sizeWindow before that.
	low, lowBefore int64
	since          time.Duration
}

func (g *gauge) advance(now time.Duration) {
	for ; now-g.since >= sizeWindow; g.since += sizeWindow {
		g.low, g.lowBefore = g.size, g.low
	}
}

func (s *surveyor) gauge(id wire.GroupID) *gauge {
	if s.gauges[id] == nil {
		s.gauges[id] = &gauge{since: s.now}
	}
	s.gauges[id].advance(s.now)
	return s.gauges[id]
}

func (s *surveyor) measure(id wire.GroupID, store *steward.Store) {
	g := s.gauge(id)
	g.store, g.size = store, store.Size()
	g.low, g.peak = min(g.low, g.size), max(g.peak, g.size)
}

// known returns a size that the controller must know a shard to have at least. Under
// faults its reports may be of any age.
func (s *surveyor) known(id wire.GroupID) int64 {
	if g := s.gauge(id); s.isCalm() {
		return min(g.low, g.lowBefore)
	}
	return 0
}

func (s *surveyor) isCalm() bool {
	return s.now > s.troubledUntil+sizeWindow && !s.inOutage() && !s.missesANode()
}

// bytesOn sums a size over the shards that are on a node.
func bytesOn(m *layout.Map, node wire.NodeID, size func(wire.GroupID) int64) (bytes int64) {
	for _, g := range m.Shards() {
		if g.ReplicaOn(node) != 0 {
			bytes += size(g.ID)
		}
	}
	return bytes
}

// controllerState is what the checks read of the controller.
type controllerState interface {
	Map() *layout.Map
	Plans() []shardctl.Plan
	Splits() []shardctl.Split
}

// survey judges the controller's step from one map to the cluster's present one.
func (s *surveyor) survey(before *layout.Map, controller controllerState) {
	for _, record := range controller.Splits() {
		if !slices.Contains(s.splits, record) {
			s.tracef("split: %+v", record)
			s.count(splitProbe(record.Outcome))
			if record.Outcome != shardctl.SplitCancelled && record.Bytes >= 2*s.vetoes[record.Shard] {
				delete(s.vetoes, record.Shard) // it has doubled, though it may shrink again before there is room
			}
		}
	}
	s.plans, s.splits = controller.Plans(), controller.Splits()
	if before == nil || s.layout == nil {
		return
	}
	if before.Settings.SplitSize != s.layout.Settings.SplitSize {
		clear(s.vetoes)
	}
	s.violate(checkGrowth, s.checkReplicas(before))
	for _, p := range s.plans {
		if id := wire.GroupID(p.Change.Shard); p.Automatic && !p.Finished() && !s.healed && s.layout.Group(id).Slots.Len() < before.Group(id).Slots.Len() {
			s.count(splitUnderFaults)
		}
		if p.ID > s.lastPlan {
			s.lastPlan = p.ID
			s.violate(checkGrowth, s.checkPlan(before, p))
		}
		if p.ID > s.lastEnded && p.Finished() {
			s.lastEnded, s.endedAt = p.ID, s.now
			s.noteEnd(p)
		}
	}
}

func (s *surveyor) noteEnd(p shardctl.Plan) {
	if p.Change.Kind == shardctl.SplitShard && p.State == shardctl.PlanCancelled {
		s.vetoes[p.Change.Shard] = 2 * p.Steps[0].Bytes
	}
	for _, step := range p.Steps {
		switch {
		case step.State != shardctl.StepDone:
		case p.Change.Kind == shardctl.Shrink && step.Kind == shardctl.StepRemoveShard:
			s.count(shardsMerged)
		case p.Change.Kind == shardctl.Shrink && step.Kind == shardctl.StepRemoveNode:
			s.count(nodeShrunkAway)
		}
	}
}

// checkReplicas wants each new replica in its pool, and with room. A new shard's room is
// judged with its plan.
func (s *surveyor) checkReplicas(before *layout.Map) error {
	for _, g := range s.layout.Shards() {
		old := before.Group(g.ID)
		for _, id := range g.Replicas() {
			if old != nil && old.ReplicaOn(id.Node()) != 0 {
				continue
			}
			n := s.layout.Node(id.Node())
			if g.Pool != "" && g.Pool != n.Pool {
				return fmt.Errorf("shard %d of pool %s was given a replica on node %s, outside it", g.ID, g.Pool, n.Name)
			}
			if old == nil || slices.ContainsFunc(old.Voters, func(lost wire.ReplicaID) bool { return before.Node(lost.Node()).Name == n.Name }) {
				continue
			}
			stays := func(id wire.GroupID) int64 {
				if was := before.Group(id); id != g.ID && (was == nil || was.ReplicaOn(n.ID) == 0) {
					return 0
				}
				return s.known(id)
			}
			if err := s.checkRoom(n, bytesOn(s.layout, n.ID, stays), n.Capacity); err != nil {
				return fmt.Errorf("a new replica of shard %d: %w", g.ID, err)
			}
		}
	}
	return nil
}

func (s *surveyor) checkRoom(n *layout.Node, bytes, most int64) error {
	if n.Capacity == 0 {
		return nil
	}
	if s.isCalm() {
		s.count(roomJudged)
	}
	if bytes > most {
		return fmt.Errorf("node %s would hold at least %d bytes, and its capacity is %d", n.Name, bytes, n.Capacity)
	}
	return nil
}

func (s *surveyor) checkPlan(before *layout.Map, p shardctl.Plan) (err error) {
	switch {
	case p.Automatic:
		err = s.checkSplit(p)
	case p.Change.Kind == shardctl.SplitShard:
		delete(s.vetoes, p.Change.Shard)
	case p.Change.Kind == shardctl.Shrink:
		err = s.checkShrink(before, p)
	}
	if err == nil {
		err = s.checkNewShards(before, p)
	}
	if err != nil {
		return fmt.Errorf("%w: %v", err, p)
	}
	return nil
}

func (s *surveyor) checkNewShards(before *layout.Map, p shardctl.Plan) error {
	for _, step := range p.Steps {
		if step.Kind != shardctl.StepAddShard {
			continue
		}
		for _, name := range step.Nodes {
			n := before.NodeNamed(name)
			if n == nil {
				continue
			}
			bytes := bytesOn(before, n.ID, s.known)
			gives := func(move shardctl.Step) bool {
				return move.Kind == shardctl.StepMoveSlots && before.Group(wire.GroupID(move.Shard)).ReplicaOn(n.ID) != 0
			}
			if slices.ContainsFunc(p.Steps, gives) {
				bytes = 0 // The plan may take any of that away.
			}
			if err := s.checkRoom(n, bytes+step.Bytes, n.Capacity); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkSplit holds a split that nobody asked for to the settings.
func (s *surveyor) checkSplit(p shardctl.Plan) error {
	if s.onSplit != nil {
		s.onSplit()
	}
	settings, id := s.layout.Settings, wire.GroupID(p.Change.Shard)
	i := slices.IndexFunc(s.splits, func(r shardctl.Split) bool { return r.Plan == p.ID && r.Outcome == shardctl.SplitStarted })
	if i < 0 {
		return fmt.Errorf("shard %d is split with no record", id)
	}
	moved, record := 0, s.splits[i]
	for _, step := range p.Steps[1:] {
		moved += step.Last - step.First + 1
	}
	switch veto := s.vetoes[p.Change.Shard]; {
	case record.Threshold == 0 || min(record.Bytes, s.gauge(id).peak) <= record.Threshold:
		return fmt.Errorf("shard %d is split although it never had more than %d bytes: %+v", id, s.gauge(id).peak, record)
	case record.Threshold != settings.SplitSize:
		return nil // The same entry has changed the settings since.
	case len(s.layout.Shards()) >= settings.SplitMaxShards:
		return fmt.Errorf("a split passes the bound of %d shards", settings.SplitMaxShards)
	case s.lastEnded > 0 && s.now-s.endedAt < settings.SplitPause:
		return fmt.Errorf("a split comes %v after the last plan, and the pause is %v", s.now-s.endedAt, settings.SplitPause)
	case record.Bytes < 2*veto:
		return fmt.Errorf("shard %d is split at %d bytes, although that was cancelled at %d", id, record.Bytes, veto)
	case moved != s.layout.Group(id).Slots.Len()/2 || 4*(p.Steps[0].Bytes+1) < record.Threshold:
		return fmt.Errorf("shard %d gives away %d slots with %d bytes, which is no half", id, moved, p.Steps[0].Bytes)
	}
	delete(s.vetoes, p.Change.Shard)
	return nil
}
