package control

import (
	"errors"
	"fmt"
	"slices"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/phrase"
	"github.com/patchouli/patchouli/internal/cluster/placement"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/shardctl"
)

// maxRunning is how many steps run at once.
const maxRunning = 32

// advance records a step's next state. An error is the reason to skip it.
func (r *review) advance(index int, step shardctl.Step, next shardctl.StepState, err error) {
	if err != nil {
		next, step.Reason = shardctl.StepSkipped, err.Error()
	}
	if next != step.State {
		step.State = next
		r.do(edit{kind: editStep, index: index, step: step})
	}
}

// endSteps looks at how the running steps have fared.
func (r *review) endSteps() {
	p := unfinished(r.draft.plans)
	if p == nil {
		return
	}
	for i := range p.Steps {
		step := &p.Steps[i]
		if step.State != shardctl.StepRunning {
			continue
		}
		ended := *step
		next, err := r.outcome(&ended)
		if p.State == shardctl.PlanCancelling {
			if next == shardctl.StepWaiting || err != nil || next == shardctl.StepRunning && r.abandoned(step) {
				err = errors.New(reasonCancelled)
			}
		}
		r.advance(i, ended, next, err)
	}
}

// abandoned reports whether a cancelled plan should stop waiting for a step, so that a
// dead group cannot keep all later plans out. The map still says what the group is to do.
func (r *review) abandoned(step *shardctl.Step) bool {
	return step.Kind == shardctl.StepAddShard || step.Kind == shardctl.StepCopy || step.Kind != shardctl.StepRemoveShard && slices.ContainsFunc(groupsOf(*step), func(id wire.GroupID) bool {
		return r.Leader(id) == 0 && r.waited(wait{reason: forLeader, group: id}) >= giveUpAfter
	})
}

func (r *review) outcome(step *shardctl.Step) (shardctl.StepState, error) {
	g := r.m.Group(wire.GroupID(step.Shard))
	switch {
	case g == nil && step.Kind == shardctl.StepRemoveShard:
		return shardctl.StepDone, nil
	case step.Kind == shardctl.StepAddShard:
		return r.foundingOutcome(g)
	case g == nil:
		return shardctl.StepSkipped, errNoShard(step.Shard)
	case step.Kind == shardctl.StepMoveSlots && moveOf(r.m, g.ID) == nil:
		if g.Slots.Has(step.First) {
			return shardctl.StepSkipped, fmt.Errorf("%s gave the move up", phrase.Group(g.ID))
		}
		return shardctl.StepDone, nil
	case step.Kind == shardctl.StepMoveSlots:
		if err := r.checkNotLost(step); err != nil {
			r.do(edit{kind: editCancelMove, group: g.ID})
			return shardctl.StepSkipped, err
		}
	case step.Kind == shardctl.StepCopy:
		return r.copyOutcome(step, g)
	case step.Kind == shardctl.StepLead && g.Lead == 0:
		if r.Leader(g.ID) != r.idOf(step.Node) {
			return shardctl.StepSkipped, fmt.Errorf("node %s did not take over in time", step.Node)
		}
		return shardctl.StepDone, nil
	case (step.Kind == shardctl.StepMoveReplica || step.Kind == shardctl.StepDropReplica || step.Kind == shardctl.StepPromote) && settled(g):
		if votes(g, r.idOf(step.Node)) || step.Kind != shardctl.StepDropReplica && !votes(g, r.idOf(step.ToNode)) {
			return shardctl.StepWaiting, nil // The change was turned back.
		}
		return shardctl.StepDone, nil
	}
	return shardctl.StepRunning, nil
}

// foundingOutcome waits for a new shard's first leader, or deletes the shard if too few of
// its nodes are left to elect one. The step lasts until it is gone, so no plan counts on it.
func (r *review) foundingOutcome(g *layout.Group) (shardctl.StepState, error) {
	switch {
	case g == nil:
		return shardctl.StepSkipped, errors.New("too many of its nodes failed before it could start")
	case g.Retiring:
	case r.Leader(g.ID) != 0:
		return shardctl.StepDone, nil
	case noMajorityWithout(g, r.gone):
		r.do(edit{kind: editRetire, group: g.ID})
	}
	return shardctl.StepRunning, nil
}

// checkNotLost fails if a step needs a group that has lost the folders of too many voters.
// A group that is merely silent is waited for.
func (r *review) checkNotLost(step *shardctl.Step) error {
	wiped := func(id wire.NodeID) bool { return r.m.Node(id).State == layout.Superseded && !r.Live(id) }
	for _, id := range groupsOf(*step) {
		if g := r.m.Group(id); g != nil && settled(g) && noMajorityWithout(g, wiped) {
			return fmt.Errorf("%s has lost its majority for good", phrase.Group(id))
		}
	}
	return nil
}

func noMajorityWithout(g *layout.Group, failed func(wire.NodeID) bool) bool {
	return 2*len(slices.DeleteFunc(nodesOf(g.Voters), failed)) <= len(g.Voters)
}

// idOf returns the node that has a name, or zero.
func (r *review) idOf(name string) wire.NodeID {
	if n := r.m.NodeNamed(name); n != nil {
		return n.ID
	}
	return 0
}

// startSteps starts what can start. A step waits for all earlier ones on its shard, except
// that moves of slots, which never depend on each other, do not wait for their kind.
func (r *review) startSteps() {
	p := unfinished(r.draft.plans)
	if p == nil || p.State != shardctl.PlanRunning {
		return
	}
	busy, awaited, running := map[wire.GroupID]bool{}, map[wire.GroupID]bool{}, 0
	occupy := func(step *shardctl.Step) {
		if step.State == shardctl.StepRunning {
			running++
			for _, id := range groupsOf(*step) {
				busy[id] = true
			}
		}
	}
	for i := range p.Steps {
		occupy(&p.Steps[i])
	}
	allEnded, adding, relocating := true, false, map[wire.GroupID]bool{}
	var gate *shardctl.Step // the last one that sets a zone
	for i := 0; i < len(p.Steps) && running < maxRunning; i++ {
		step := &p.Steps[i]
		if gate != nil && gate.State == shardctl.StepSkipped && step.State == shardctl.StepWaiting {
			r.advance(i, *step, shardctl.StepSkipped, errors.New("the zones stay as they were"))
		} else if gate != nil && !hasEnded(*gate) {
			return
		}
		if setsZone(*step) {
			gate = step
		}
		if hasEnded(*step) {
			continue
		}
		groups := groupsOf(*step)
		blocked := slices.ContainsFunc(groups, func(id wire.GroupID) bool {
			return busy[id] || awaited[id] && (step.Kind != shardctl.StepMoveSlots || r.m.Group(id) == nil || relocating[id])
		})
		// Shards are added in the order of their numbers, and a node is removed last.
		blocked = blocked || step.Kind == shardctl.StepAddShard && adding || (step.Kind == shardctl.StepRemoveNode || setsZone(*step)) && !allEnded
		if step.State == shardctl.StepWaiting && !blocked {
			started := *step
			next, err := r.start(&started)
			r.advance(i, started, next, err)
			occupy(step)
		}
		if !hasEnded(*step) {
			allEnded, adding = false, adding || step.Kind == shardctl.StepAddShard && step.State == shardctl.StepWaiting
			for _, id := range groups {
				awaited[id], relocating[id] = true, relocating[id] || step.Kind == shardctl.StepMoveReplica
			}
		}
	}
}

// start starts a step if it can run now. It may choose other nodes for it.
func (r *review) start(step *shardctl.Step) (shardctl.StepState, error) {
	switch step.Kind {
	case shardctl.StepAddShard:
		return r.startShard(step)
	case shardctl.StepRemoveNode:
		return r.removeNode(step)
	case shardctl.StepPrefer, shardctl.StepStandby:
		return r.startZone(step)
	}
	for _, id := range groupsOf(*step) {
		if g := r.m.Group(id); g == nil {
			return shardctl.StepSkipped, errNoShard(id)
		} else if step.Kind != shardctl.StepRemoveShard && !r.working(g) {
			return shardctl.StepWaiting, r.checkNotLost(step)
		}
	}
	g := r.m.Group(wire.GroupID(step.Shard))
	switch step.Kind {
	case shardctl.StepRemoveShard:
		return shardctl.StepRunning, r.try(edit{kind: editRetire, group: g.ID})
	case shardctl.StepMoveSlots:
		return shardctl.StepRunning, r.try(edit{kind: editStartMove, group: g.ID, to: wire.GroupID(step.ToShard), slots: slotsOf(*step)})
	case shardctl.StepPromote:
		return r.startPromotion(step, g)
	case shardctl.StepCopy:
		return shardctl.StepRunning, nil
	}
	node := r.idOf(step.Node)
	switch {
	case !settled(g):
		return shardctl.StepWaiting, nil
	case !votes(g, node):
		return shardctl.StepSkipped, errNoReplica(step.Node, g)
	case step.Kind == shardctl.StepMoveReplica:
		return r.startReplica(step, g, node)
	case step.Kind == shardctl.StepDropReplica:
		if rest := without(nodesOf(g.Voters), node); 2*countLive(rest, r) <= len(rest) {
			return r.awaitNodes(fmt.Errorf("%s would lose its majority", phrase.Group(g.ID)), rest...)
		}
		return shardctl.StepRunning, r.moveReplica(g, node, 0)
	case r.Leader(g.ID) == node:
		return shardctl.StepDone, nil
	case !r.Live(node):
		return r.awaitNodes(errSilent(step.Node), node)
	}
	return shardctl.StepRunning, r.try(edit{kind: editLead, group: g.ID, node: node})
}

// awaitNodes keeps a step waiting while one of those nodes may yet come back, and then
// skips it for that reason.
func (r *review) awaitNodes(reason error, nodes ...wire.NodeID) (shardctl.StepState, error) {
	if slices.ContainsFunc(nodes, func(id wire.NodeID) bool { return id != 0 && !r.Live(id) && r.silence(id) < giveUpAfter }) {
		return shardctl.StepWaiting, nil
	}
	return shardctl.StepSkipped, reason
}

func (r *review) startShard(step *shardctl.Step) (shardctl.StepState, error) {
	id, board := wire.GroupID(step.Shard), r.board()
	var planned []wire.NodeID
	for _, name := range step.Nodes {
		planned = append(planned, r.idOf(name))
	}
	if r.m.Group(id) != nil {
		return shardctl.StepSkipped, fmt.Errorf("%s exists", phrase.Group(id))
	}
	if next, _ := r.awaitNodes(nil, planned...); next == shardctl.StepWaiting {
		return shardctl.StepWaiting, nil
	}
	board.Place(id, len(planned), placement.Need{Pool: step.Pool, Bytes: step.Bytes}, planned...)
	holders := board.Holders(id)
	if len(holders) < len(planned) {
		return shardctl.StepSkipped, errors.New("too few nodes are left to hold it")
	}
	step.Nodes = namesOf(r.m, holders)
	return shardctl.StepRunning, r.try(edit{kind: editAddShard, group: id, nodes: holders, pool: step.Pool})
}

func (r *review) startReplica(step *shardctl.Step, g *layout.Group, from wire.NodeID) (shardctl.StepState, error) {
	to := r.idOf(step.ToNode)
	if closed := !r.board().Open(to) || votes(g, to); closed || !r.board().Suits(g.ID, to) {
		next, err := r.awaitNodes(fmt.Errorf("node %s can no longer take the replica", step.ToNode), to)
		if !closed {
			next, err = r.awaitRoom(step, g, to)
		}
		if next == shardctl.StepWaiting || r.m.Node(from).State != layout.Draining && !r.m.Settings.OnStandby(r.m.Node(from)) {
			return next, err
		}
		// What matters is that the replica leaves, not where it goes.
		if to = r.board().Pick(g.ID, from); to == 0 {
			return shardctl.StepSkipped, errors.New("no node is left to take the replica")
		}
	}
	if !r.mayCopy(g, to) {
		return shardctl.StepWaiting, nil
	}
	step.ToNode = r.m.Node(to).Name
	return shardctl.StepRunning, r.moveReplica(g, from, to)
}

func (r *review) removeNode(step *shardctl.Step) (shardctl.StepState, error) {
	id := r.idOf(step.Node)
	leaving := func(g layout.Group) bool { return slices.Contains(nodesOf(g.Leaving), id) }
	if slices.ContainsFunc(r.m.Groups, leaving) {
		return shardctl.StepWaiting, nil
	}
	if id != 0 && slices.ContainsFunc(r.m.Groups, func(g layout.Group) bool { return inherits(r.m, &g, id) }) {
		return shardctl.StepSkipped, errRefilling(step.Node)
	}
	return shardctl.StepDone, r.try(edit{kind: editRemoveNode, node: id})
}

// endPlan finishes a plan that has no step left. One that was cancelled first gets rid
// of the shards that it made and never filled.
func (r *review) endPlan() {
	p := unfinished(r.draft.plans)
	if p == nil || slices.ContainsFunc(p.Steps, func(step shardctl.Step) bool { return !hasEnded(step) }) {
		return
	}
	retiring := false
	for _, step := range p.Steps {
		if g := r.m.Group(wire.GroupID(step.Shard)); g != nil && step.Kind == shardctl.StepAddShard && p.State == shardctl.PlanCancelling {
			if !g.Retiring {
				r.do(edit{kind: editRetire, group: g.ID})
			}
			retiring = retiring || g.Retiring
		}
	}
	if !retiring {
		r.recordCancelledSplit(p)
		r.do(edit{kind: editFinishPlan})
	}
}

func hasEnded(s shardctl.Step) bool {
	return s.State == shardctl.StepDone || s.State == shardctl.StepSkipped
}

func slotsOf(s shardctl.Step) slots.Range { return slots.Range{Start: s.First, End: s.Last + 1} }
