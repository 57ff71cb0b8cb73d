package control

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/phrase"
	"github.com/patchouli/patchouli/internal/cluster/placement"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/shardctl"
)

const (
	// sizesSettle is how long the leader lets reports come in, after taking office and
	// after a plan, before it trusts their sizes.
	sizesSettle = 4 * layout.ReportInterval
	// splitInterval is how often it looks again at shards that it could not split.
	splitInterval = time.Second
)

// A lull is the time since a replica of the controller saw the last plan end.
type lull struct {
	known bool
	plan  uint64
	since time.Duration
}

// Follow lets a replica note when plans end. Call it often, on the leader or not, so that
// an election does not start the pause before a split over.
func (d *Driver) Follow(m *Machine, now time.Duration) {
	switch s := m.state; {
	case s == nil || unfinished(s.plans) != nil:
		d.lull = lull{}
	case !d.lull.known || d.lull.plan != s.lastPlan:
		d.lull = lull{true, s.lastPlan, now}
	}
}

// maySplit reports whether it is time to look for a shard to split.
func (r *review) maySplit() bool {
	d, pause := r.driver, sizesSettle
	if r.draft.lastPlan > 0 {
		pause = max(pause, r.m.Settings.SplitPause)
	}
	return r.m.Settings.SplitSize > 0 && len(r.m.Moves) == 0 && unfinished(r.draft.plans) == nil &&
		d.lull.known && r.now-d.lull.since >= pause && r.now-d.office >= sizesSettle && r.now >= d.nextSplit
}

// splitShards starts to split the largest shard that is due and can be, and records what
// is in the way of those that are larger.
func (r *review) splitShards() {
	if !r.maySplit() {
		return
	}
	r.driver.nextSplit = r.now + splitInterval
	due := slices.DeleteFunc(slices.Clone(r.m.Shards()), func(g layout.Group) bool { return !r.due(&g) })
	if len(due) == 0 {
		return
	}
	slices.SortStableFunc(due, func(a, b layout.Group) int { return cmp.Compare(r.Bytes(b.ID), r.Bytes(a.ID)) })
	o := r.overview()
	board := placement.New(r.m, r)
	for _, g := range due {
		record := r.splitRecord(g.ID)
		plan, err := o.planSplit(&g, board)
		if err == nil {
			added := plan.Steps[0]
			record.Outcome = shardctl.SplitStarted
			record.Reason = fmt.Sprintf("it is past the threshold, so shard %d takes %.0f%% of it", added.Shard, 100*float64(added.Bytes)/float64(o.Groups[g.ID].Report.Half.Total))
			r.do(edit{kind: editSplit, split: record, plan: plan})
			return
		}
		record.Outcome, record.Reason = outcomeOf(err), err.Error()
		if last := lastSplit(r.draft.splits, g.ID); last.Outcome != record.Outcome || last.Threshold != record.Threshold {
			r.do(edit{kind: editSplit, split: record})
		}
	}
}

func (r *review) splitRecord(id wire.GroupID) shardctl.Split {
	return shardctl.Split{Shard: int(id), Bytes: r.Bytes(id), Threshold: r.m.Settings.SplitSize}
}

// due reports whether a shard is past the threshold, by a report that is about the slots
// which it has now, and no operator has said no.
func (r *review) due(g *layout.Group) bool {
	limit, report := r.m.Settings.SplitSize, r.driver.report(g.ID)
	if min(report.Bytes, report.Half.Total) <= limit || g.Retiring || g.Slots.Within(report.Half.Slots).Len() != g.Slots.Len()/2 {
		return false
	}
	last := lastSplit(r.draft.splits, g.ID)
	return last.Outcome != shardctl.SplitCancelled || last.Threshold != limit || report.Bytes/2 >= last.Bytes
}

// planSplit plans a split that nobody has asked for.
func (o *Overview) planSplit(g *layout.Group, board *placement.Board) (shardctl.Plan, error) {
	settings, half := o.Map.Settings, o.Groups[g.ID].Report.Half
	switch most := cmp.Or(settings.SplitMaxShards, layout.MaxShards); {
	case len(o.Map.Shards()) >= most:
		return shardctl.Plan{}, obstaclef(shardctl.SplitMaxShards, "splitting stops at %s", phrase.Count(most, "shard"))
	case min(half.Bytes, half.Total-half.Bytes) < max(1, half.Total/4):
		// Each split takes a quarter off at least, so splitting comes to an end.
		return shardctl.Plan{}, obstaclef(shardctl.SplitIndivisible, "most of shard %d is in one slot, and a slot is never split", g.ID)
	case o.Groups[g.ID].Leader == 0:
		return shardctl.Plan{}, fmt.Errorf("shard %d has no leader", g.ID)
	}
	p := &planner{Overview: o}
	err := p.split(g, half, settings.SplitPool, board)
	change := shardctl.Change{Kind: shardctl.SplitShard, Shard: int(g.ID), Pool: settings.SplitPool}
	return shardctl.Plan{Change: change, Automatic: true, State: shardctl.PlanPlanned, Steps: p.steps}, err
}

// recordCancelledSplit keeps the controller from starting again what an operator has stopped.
func (r *review) recordCancelledSplit(p *shardctl.Plan) {
	if p.State != shardctl.PlanCancelling || p.Change.Kind != shardctl.SplitShard || r.m.Settings.SplitSize == 0 {
		return
	}
	record := r.splitRecord(wire.GroupID(p.Change.Shard))
	// A new leader may have no report yet, and the step knows the size of a half.
	if len(p.Steps) > 0 {
		record.Bytes = max(record.Bytes, 2*p.Steps[0].Bytes)
	}
	record.Outcome, record.Plan = shardctl.SplitCancelled, p.ID
	record.Reason = "an operator cancelled the split, so it waits until the shard has doubled or the threshold is changed"
	r.do(edit{kind: editSplit, split: record})
}

// overview returns what a planner needs of the draft.
func (r *review) overview() *Overview {
	o := &Overview{Map: r.m, Nodes: map[wire.NodeID]NodeHealth{}, Groups: map[wire.GroupID]GroupHealth{}, lastGroup: r.draft.lastGroup}
	for _, n := range r.m.Nodes {
		o.Nodes[n.ID] = NodeHealth{Live: r.Live(n.ID)}
	}
	for _, g := range r.m.Groups {
		o.Groups[g.ID] = GroupHealth{Leader: r.Leader(g.ID), Report: r.driver.report(g.ID)}
	}
	return o
}
