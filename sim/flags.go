package sim

import (
	"slices"

	"github.com/patchouli/patchouli/internal/cluster/layout"
)

// redirectFrom gives new flags to the nodes that are stranded by one that leaves after
// the faults have ended.
func (c *cluster) redirectFrom(addr string) {
	for _, m := range c.machines {
		if c.healed && m.stranded() && slices.Contains(m.process.contacts, addr) {
			m.redirect()
		}
	}
}

// redirect restarts a stranded node with the flags of the day.
func (m *machine) redirect() {
	m.renewFlags()
	m.link()
}

func (m *machine) renewFlags() {
	m.redirections++
	m.crash(false)
	m.boot()
}

// link makes another node's flags name this one, if its own name no member. A founder's
// can name only founders.
func (m *machine) link() {
	others := slices.DeleteFunc(m.members(), func(other *machine) bool { return other == m })
	linked := slices.ContainsFunc(others, func(other *machine) bool {
		return slices.Contains(m.plan().Contacts(), other.addr) || other.process != nil && slices.Contains(other.process.contacts, m.addr)
	})
	if i := slices.IndexFunc(others, func(other *machine) bool { return other.plan().Join == m.addr }); !linked && i >= 0 {
		others[i].renewFlags()
	}
}

// undisturbed runs a demand again if it failed while a node was given new flags, since
// that restart drops the node's connections.
func (c *cluster) undisturbed(demand func() error) error {
	for {
		before := c.redirections
		if err := demand(); err == nil || c.redirections == before {
			return err
		}
	}
}

// stranded reports whether a node does not serve, and its flags name no member's address.
// It may be known to nobody either. A member that is broken for good is no help in that.
func (m *machine) stranded() bool {
	p := m.process // one that is still opening its folder has read its flags too
	return p != nil && !p.dead && p.contacts != nil && !p.ready && !slices.ContainsFunc(m.members(), func(member *machine) bool {
		return slices.Contains(p.contacts, member.addr) && (!member.broken || m.isWhereTheMapSays())
	})
}

func (c *cluster) strandsANode() bool { return slices.ContainsFunc(c.machines, (*machine).stranded) }

// isLostFounder reports whether a node that has no flags to renew is at an address that the
// others do not know.
func (m *machine) isLostFounder() bool {
	p := m.process
	return p != nil && !p.dead && !p.ready && len(m.plan().Contacts()) == 0 && m.layout != nil && !m.isWhereTheMapSays()
}

func (m *machine) isWhereTheMapSays() bool {
	return slices.ContainsFunc(m.layout.Nodes, func(n layout.Node) bool { return n.Addr == m.addr })
}
