package core

import (
	"cmp"
	"slices"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/internal/observe/figures"
)

// WithPeers runs use on the supervisor's loop, with nil until the node has an address book.
func (n *Node) WithPeers(use func(*wire.Peers)) {
	n.supervisor.Post(func() {
		if n.directory == nil {
			use(nil)
		} else {
			use(n.directory.Peers)
		}
	})
}

// Figures gathers them loop by loop, and calls done on the last. It passes the disk's loop by,
// which may be stuck just when figures are wanted.
func (n *Node) Figures(done func(figures.Core)) {
	n.supervisor.Post(func() {
		if n.directory == nil {
			done(figures.Core{})
			return
		}
		g := &gathering{layout: n.folder.Map, usage: map[string]keyspace.Usage{}, done: done}
		g.Member, g.Quota, g.ClockAlarm = true, g.layout.Quota.Bytes, n.clock.Alarm()
		_, g.ClockAhead = n.clock.Observe(n.folder.Identity.Node)
		for _, peer := range n.clock.Peers.All {
			if listed := g.layout.Node(peer.ID); listed == nil || listed.State == layout.Superseded {
				continue
			}
			if g.Nodes++; !peer.Reachable {
				g.Unreachable++
			}
		}
		n.routing.Post(func() {
			leaders := n.router.Leaders()
			for _, shard := range g.layout.Shards() {
				if len(shard.Slots) > 0 && leaders[shard.ID] == 0 {
					g.Leaderless++
				}
			}
			g.Commits, g.Conflicts = n.router.Coordinated()
			g.visit(n.workers)
		})
	})
}

// A gathering belongs to the loop that it has come to.
type gathering struct {
	figures.Core
	layout *layout.Map
	usage  map[string]keyspace.Usage
	done   func(figures.Core)
}

func (g *gathering) visit(workers []*worker) {
	workers[0].loop.Post(func() {
		if workers[0].steward.AddFigures(&g.Core, g.usage); len(workers) > 1 {
			g.visit(workers[1:])
			return
		}
		slices.SortFunc(g.Replicas, func(a, b figures.Replica) int { return cmp.Compare(a.Shard, b.Shard) })
		in := codec.NewReader([]byte(g.layout.Document(layout.Allowances).Data))
		g.Namespaces = chiefNamespaces(g.usage, keyspace.ReadAllowances(&in))
		g.done(g.Core)
	})
}

// chiefNamespaces keeps to figures.MaxNamespaces.
func chiefNamespaces(usage map[string]keyspace.Usage, allowances keyspace.Allowances) []figures.Namespace {
	all := make([]figures.Namespace, 0, len(usage))
	for name, u := range usage {
		a := allowances[name]
		all = append(all, figures.Namespace{Name: name, Keys: u.Keys, Bytes: u.Bytes, Quota: a.Bytes, Fill: u.Fill, Evicts: a.Eviction != keyspace.NoEviction})
	}
	slices.SortFunc(all, func(a, b figures.Namespace) int {
		return cmp.Or(cmp.Compare(min(b.Quota, 1), min(a.Quota, 1)), cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Name, b.Name))
	})
	if len(all) <= figures.MaxNamespaces {
		return all
	}
	var rest figures.Namespace
	for _, n := range all[figures.MaxNamespaces:] {
		rest.Keys, rest.Bytes = rest.Keys+n.Keys, rest.Bytes+n.Bytes
	}
	return append(slices.Clip(all[:figures.MaxNamespaces]), rest)
}
