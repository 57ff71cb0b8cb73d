package sim

import (
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/base/request"
)

const (
	maxLookouts     = 12
	lookoutPatience = 4 * time.Second
)

// lookouts read a write back through other nodes as soon as it is acknowledged. The
// ordinary clients seldom do: at a node that has fallen behind, they are soon all waiting.
type lookouts struct {
	chance dice
	// writes counts those acknowledged since the last of so many elections.
	writes, elections int
}

// lookOut gives the nth write after an election one chance in n.
func (c *client) lookOut(asked *process) {
	read, wrote := c.workload.ReadBack(c.id)
	if !wrote || c.healed {
		return
	}
	l := &c.lookouts
	if elections := c.reached[probe.Elected]; elections != l.elections {
		l.writes, l.elections = 0, elections
	}
	if l.writes++; l.chance.IntN(l.writes) > 0 {
		return
	}
	for _, m := range c.machines {
		if p := m.running(); p != nil && p != asked {
			if lookout := c.idleLookout(); lookout != nil {
				lookout.send(p, []request.Request{read}, lookoutPatience, func() {})
			}
		}
	}
}

// watch has a lookout glance at a write while it is being carried out, through any node.
func (s *storeSubject) watch(at *probe.Probe) {
	if at != probe.TxnApply || s.healed {
		return
	}
	l := &s.lookouts
	s.after(l.chance.between(0, 2*s.scenario.latency+s.scenario.syncTime), func() {
		p, lookout := oneOf(l.chance, s.machines...).running(), s.idleLookout()
		if p == nil || lookout == nil || s.healed {
			return
		}
		if read, ok := s.workload.Glance(lookout.id); ok {
			lookout.send(p, []request.Request{read}, lookoutPatience, func() {})
		}
	})
}

// idleLookout returns nil if they are all busy. They follow the ordinary clients, and
// their IDs the auditor's.
func (s *storeSubject) idleLookout() *client {
	hired := s.clients[s.scenario.clients:]
	if i := slices.IndexFunc(hired, func(c *client) bool { return !c.busy }); i >= 0 {
		return hired[i]
	}
	if len(hired) == maxLookouts {
		return nil
	}
	lookout := newClient(s, len(s.clients)+1)
	s.clients = append(s.clients, lookout)
	return lookout
}
