package sim

import "time"

// This file brings out stalls: those that a timeout or a new leader would end unseen,
// and what the rest of the cluster does during one.

// blink loses what the victim sends, for so short a time that nobody takes it for dead.
// Only a retry can then make up for the step that it was taking.
func (s strike) blink() {
	s.lasting = s.dice.between(0, s.scenario.tuning.ElectionTimeout()/2)
	s.cut(func(from, _ int) bool { return from == s.victim.index })
}

// waitsOn puts off an exchange's timeout, if its client is one that sets no deadline, as
// two do in half of all seeds. They give up only on a node that does not claim to be ready.
func (x *exchange) waitsOn() bool {
	c := x.client
	waits := c.id < 2 && newDice(c.scenario.seed, "patience", 0).percent(50) && x.process.ready
	if waits {
		c.after(time.Second, x.giveUp)
	}
	return waits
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
