package recovery

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/cluster/founding"
	"github.com/patchouli/patchouli/internal/cluster/layout"
)

// fencePatience is how long a node that has heard of its fencing waits for its disk, and
// so may go on serving.
const fencePatience = 500 * time.Millisecond

func (a *Agent) tellOutcasts() {
	m := a.Map()
	members := a.addressesOf(m.Nodes)
	others := slices.DeleteFunc(slices.Concat(m.Lineage.Outcasts, a.Plan.Contacts()), func(addr string) bool { return slices.Contains(members, addr) })
	a.sendToAll(others, message{Tidings: tidingsOf(m)})
}

func tidingsOf(m *layout.Map) *tidings {
	t := &tidings{Ballot: ballot{m.Lineage.Generation, m.Cluster}, Predecessors: m.Lineage.Predecessors, Founders: m.Founders, Outcasts: m.Lineage.Outcasts}
	for _, n := range m.Nodes {
		t.Stores = append(t.Stores, n.Store)
	}
	return t
}

// Overhear is told of gossip from a node of some cluster. That finds old members at new
// addresses, and gives a halted node a way to those that have been rebuilt.
func (a *Agent) Overhear(cluster uint64, addr string) {
	if a.halt != nil {
		a.halt.meet(addr)
	}
	a.answerStranger(cluster, message{Sender: address{Addr: addr}})
}

func (a *Agent) answerStranger(cluster uint64, m message) {
	if !slices.Contains(a.Map().Lineage.Predecessors, cluster) {
		return
	}
	if c := a.charter; c != nil && m.Call != nil && cluster == c.From && slices.Contains(tidingsOf(a.Map()).Stores, m.Store) {
		a.send(m.Sender.Addr, message{Charter: c})
	} else {
		a.send(m.Sender.Addr, message{Tidings: tidingsOf(a.Map())})
	}
}

func (a *Agent) hearTidings(m message) {
	t := m.Tidings
	if !slices.Contains(t.Predecessors, a.Map().Cluster) || !a.yieldsTo(t.Ballot, m.Store) {
		return
	}
	if slices.Contains(t.Stores, a.Folder.Identity.Store) || a.busy {
		return
	}
	a.Loop.Reach(probe.Fenced)
	a.work(func(context.Context) error { return founding.Fence(a.Folder.FS) }, a.stopFenced)
	a.Loop.After(fencePatience, a.stopFenced)
}

func (a *Agent) stopFenced() {
	a.busy = true
	a.World.Stop(founding.ErrFenced)
}

// ReadTidings is for a node that has no cluster. It reports whether a Recovery frame has any.
func ReadTidings(body []byte) (founding.Warning, bool) {
	var m message
	if json.Unmarshal(body, &m) != nil || m.Tidings == nil {
		return founding.Warning{}, false
	}
	return founding.Warning{Addr: m.Sender.Addr, Founders: m.Tidings.Founders, Outcasts: m.Tidings.Outcasts}, true
}
