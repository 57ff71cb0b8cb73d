package sim

import (
	"github.com/patchouli/patchouli/internal/data/sm"
	"github.com/patchouli/patchouli/shardctl"
)

// This file brings out stalls: those that a timeout or a new leader would end unseen,
// and what the rest of the cluster does during one.

// blink loses what the victim sends, for so short a time that nobody takes it for dead.
// Only a retry can then make up for the step that it was taking.
func (s strike) blink() {
	s.lasting = s.dice.between(0, s.scenario.tuning.ElectionTimeout()/2)
	s.cut(func(from, _ int) bool { return from == s.victim.index })
}

// setsNoDeadline holds for two clients in half of all seeds.
func (c *client) setsNoDeadline() bool {
	return c.id < 2 && newDice(c.scenario.seed, "patience", 0).percent(50)
}

// avoidStalledHome has every other client follow a health check. Otherwise all soon wait
// at the one node that is stalled, and nothing changes behind its back.
func (c *client) avoidStalledHome() {
	for range c.id % 2 * len(c.machines) {
		if p := c.home.running(); p != nil && p.ready && p.pausedUntil <= c.now {
			return
		}
		c.home = oneOf(c.dice, c.machines...)
	}
}

// moveStalled waits for any fault to hold up a write, and moves its slot meanwhile.
func (s strike) moveStalled() {
	var stalled []int
	for _, m := range s.machines {
		if p := m.running(); p != nil {
			stalled = append(stalled, p.stalledSlots()...)
		}
	}
	switch {
	case s.healed:
	case len(stalled) == 0:
		s.after(pollInterval, s.moveStalled)
	default:
		slot := oneOf(s.dice, stalled...)
		s.change(shardctl.Change{Kind: shardctl.MoveSlots, First: slot, Last: slot, Shard: s.someShard()})
	}
}

func (p *process) stalledSlots() (stalled []int) {
	for _, c := range p.connections {
		x, ok := c.(*exchange)
		if !ok || p.now-x.began < 2*pollInterval {
			continue
		}
		for _, r := range x.requests {
			for _, command := range r.Commands {
				if about, _ := sm.Lookup(command.Args[0]); r.Reply == nil && about.Write && about.FirstKey == 1 {
					stalled = append(stalled, sm.Slot(command.Args[1]))
				}
			}
		}
	}
	return stalled
}
