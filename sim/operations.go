package sim

import (
	"time"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/control"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/router"
	"github.com/patchouli/patchouli/internal/data/sm"
	"github.com/patchouli/patchouli/shardctl"
)

// adminTimeout is how long an operator waits for the controller.
const adminTimeout = 4 * time.Second

// An operator's commands come at moments as ill-chosen as any other fault's. Many
// make no sense by then, and are refused.
var operationKinds = []*faultKind{
	slotMove, slotMove, slotMove,
	{"move the slot of a stalled request", strike.moveStalled},
	{"add a shard", func(s strike) { s.change(shardctl.Change{Kind: shardctl.AddShards, Count: 1}) }},
	{"remove a shard", func(s strike) { s.change(shardctl.Change{Kind: shardctl.RemoveShard, Shard: s.someShard()}) }},
	{"rebalance", func(s strike) { s.change(shardctl.Change{Kind: shardctl.Rebalance}) }},
	{"transfer leadership", func(s strike) {
		s.change(shardctl.Change{Kind: shardctl.TransferLeadership, Shard: s.someShard(), Node: s.victim.name})
	}},
	{"drain or undrain", func(s strike) {
		s.change(shardctl.Change{Kind: oneOf(s.dice, shardctl.DrainNode, shardctl.UndrainNode), Node: s.victim.name})
	}},
	{"remove or bring back a node", strike.removeOrBringBack},
	{"pause and resume", strike.pausePlan},
	{"cancel", func(s strike) { s.onLastPlan(control.Cancel) }},
}

var plannedChanges = []shardctl.Kind{
	shardctl.MoveSlots, shardctl.AddShards, shardctl.RemoveShard, shardctl.Rebalance, shardctl.TransferLeadership,
	shardctl.DrainNode, shardctl.UndrainNode, shardctl.RemoveNode, shardctl.ReplaceNode, shardctl.SwitchZone, shardctl.StandbyZone,
	shardctl.SplitShard, shardctl.Shrink,
}

var slotMove = &faultKind{"move slots", strike.moveSlots}

func (s strike) someShard() int {
	if s.layout == nil {
		return 1
	}
	return int(oneOf(s.dice, s.layout.Shards()...).ID)
}

// moveSlots aims at a key that is in use; most slots are empty.
func (s strike) moveSlots() {
	slot := s.dice.IntN(slots.Count)
	if keys := s.subject.keys(); len(keys) > 0 {
		slot = sm.Slot([]byte(oneOf(s.dice, keys...)))
	}
	reach := oneOf(s.dice, 0, 500, 3000)
	s.change(shardctl.Change{Kind: shardctl.MoveSlots, First: max(slot-reach, 0), Last: min(slot+reach, slots.Count-1), Shard: s.someShard()})
}

func (s strike) removeOrBringBack() {
	if m := s.victim; m.out && m.dismissed {
		m.wipe()
		m.rejoins, m.dismissed = true, false
		m.join()
		return
	}
	s.change(shardctl.Change{Kind: oneOf(s.dice, shardctl.RemoveNode, shardctl.ReplaceNode), Node: s.victim.name})
}

func (m *machine) join() {
	m.out = false
	m.boot()
}

func (s strike) pausePlan() {
	s.onLastPlan(control.Pause)
	s.after(s.lasting, func() { s.onLastPlan(control.Resume) })
}

func (s strike) onLastPlan(command func(planID uint64) []byte) {
	s.withOverview(s.dice, func(p *process, o *control.Overview) {
		if n := len(o.Plans); n > 0 && !o.Plans[n-1].Finished() {
			s.askController(p, command(o.Plans[n-1].ID), router.Write, func([]byte) {})
		}
	})
}

// change does what node.Admin's Start does, through any node.
func (s strike) change(change shardctl.Change) {
	s.withOverview(s.dice, func(p *process, o *control.Overview) {
		plan, err := o.Plan(change, nil)
		if err != nil || s.healed {
			s.tracef("not planned: %v: %v", change, err)
			return
		}
		s.dismiss(plan)
		s.askController(p, o.Submit(plan), router.Write, func(reply []byte) {
			id, err := control.ParseReply(reply)
			s.tracef("submitted plan %d (error: %v): %v", id, err, plan)
			if err == nil {
				s.count(planProbe(change.Kind))
			}
		})
	})
}

// withOverview calls use only if some node gets an overview in time.
func (c *cluster) withOverview(d dice, use func(*process, *control.Overview)) {
	if p := oneOf(d, c.machines...).running(); p != nil {
		c.askController(p, nil, router.Read, func(reply []byte) {
			if o, err := control.DecodeOverview(reply); err == nil {
				use(p, o)
			}
		})
	}
}

func (c *cluster) askController(p *process, data []byte, mode router.Mode, answered func(reply []byte)) {
	op := &router.Op{Group: layout.Controller, Data: data, Mode: mode, Done: func(reply []byte, failure *router.Failure) {
		if failure == nil {
			answered(reply)
		}
	}}
	p.node.Submit(op)
	c.after(adminTimeout, func() { p.node.Cancel(op, "timed out") })
}
