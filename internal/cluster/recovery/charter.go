package recovery

import (
	"cmp"
	"maps"
	"slices"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/internal/data/txn"
)

// maxOutcasts bounds the addresses that a cluster keeps telling. The oldest go first.
const maxOutcasts = 2 * layout.MaxNodes

// A charter is all that the survivors need to rebuild their parts. Without Spreads it is a draft.
type charter struct {
	Ballot ballot
	From   uint64
	// Map is the first of the recovered cluster. The one founder of each group takes its
	// own copy, if it has one.
	Map []byte
	// Exposed are the slots that may have lost writes, and Emptied those that have lost all.
	Exposed, Emptied slots.Set
	// Time is the latest of any group, in Unix milliseconds. The exposed shards catch up with it.
	Time  int64
	Debts []txn.Debt
	// Spreads has one bucket of each spread key that is to remain.
	Spreads []keyspace.Bucket
	Report  Report
}

// draft takes a pledge from each survivor, in their order.
func draft(d decree, pledges []*pledge) (*charter, error) {
	var copies []Copy
	for _, p := range pledges {
		copies = append(copies, p.Copies...)
	}
	base, err := newestMap(pledges, remnantsOf(copies)[layout.Controller])
	if err != nil {
		return nil, err
	}
	a := settle(base, d.Survivors, copies, d.Floors)
	c := &charter{Ballot: d.Ballot, From: d.From, Exposed: union(a.emptied, a.thawed), Emptied: a.emptied, Report: a.report(a.emptied)}
	c.Report.Confirmation = d.Confirmation
	for _, f := range a.shards() {
		if c.Time = max(c.Time, f.source.Time); !f.intact {
			c.Exposed = union(c.Exposed, f.serves)
		}
		if p := pledgeWith(pledges, f.source); p != nil {
			c.Debts = append(c.Debts, p.Debts[f.ID]...)
		}
	}
	c.Map = successor(a, d, pledges).Append(nil)
	return c, nil
}

func pledgeWith(pledges []*pledge, c Copy) *pledge {
	for _, p := range pledges {
		if slices.ContainsFunc(p.Copies, func(own Copy) bool { return own.Replica == c.Replica }) {
			return p
		}
	}
	return nil
}

// newestMap trusts the end of the controller's log only if that is intact. Otherwise it
// may be a deposed leader's, and lack what the maps on disk have.
func newestMap(pledges []*pledge, controller remnant) (newest *layout.Map, err error) {
	var candidates [][]byte
	for _, p := range pledges {
		candidates = append(candidates, p.Map)
	}
	if controller.intact() {
		if encoded := pledgeWith(pledges, controller[len(controller)-1]).Controllers; encoded != nil {
			candidates = append(candidates, encoded)
		}
	}
	for _, encoded := range candidates {
		m, err := layout.DecodeMap(encoded)
		if err != nil {
			return nil, err
		}
		if newest == nil || m.Version > newest.Version {
			newest = m
		}
	}
	return newest, nil
}

// successor returns the first map of the recovered cluster.
func successor(a assessment, d decree, pledges []*pledge) *layout.Map {
	m := *a.base
	m.Cluster, m.Version, m.Moves = d.Ballot.Cluster, m.Version+1, nil
	m.Lineage = layout.Lineage{
		Generation: d.Ballot.Generation, Began: m.Version,
		Predecessors: append(slices.Clone(m.Lineage.Predecessors), d.From), Outcasts: outcastsOf(a.base, d),
	}
	m.Nodes = reopened(d.Survivors)
	var allowances uint64
	for _, p := range pledges {
		m.Lineage.Predecessors, allowances = append(m.Lineage.Predecessors, p.Abandoned...), max(allowances, p.Allowances)
	}
	m.Lineage.Predecessors = slices.Compact(slices.Sorted(slices.Values(m.Lineage.Predecessors)))
	m.Registry = withRevisionBeyond(a.base, layout.Allowances, allowances)
	m.Groups = refounded(a, &m, lastSerial(a.base, pledges))
	dropLostZones(&m)
	return &m
}

func outcastsOf(base *layout.Map, d decree) (outcasts []string) {
	all := slices.Concat(base.Lineage.Outcasts, d.Outcasts)
	for _, n := range base.Nodes {
		if nodeAmong(d.Survivors, n.ID) == nil {
			all = append(all, n.Addr)
		}
	}
	for _, addr := range all {
		outcasts = append(slices.DeleteFunc(outcasts, func(old string) bool { return old == addr }), addr)
	}
	return outcasts[max(0, len(outcasts)-maxOutcasts):]
}

// reopened lets every survivor hold replicas, unless a newer one has its name.
func reopened(survivors []layout.Node) []layout.Node {
	nodes := slices.Clone(survivors)
	for i := range nodes {
		nodes[i].State = layout.Active
		if slices.ContainsFunc(nodes[i+1:], func(newer layout.Node) bool { return newer.Name == nodes[i].Name }) {
			nodes[i].State = layout.Superseded
		}
	}
	return nodes
}

// withRevisionBeyond makes shards adopt the surviving document, if they have a later one.
func withRevisionBeyond(m *layout.Map, name string, adopted uint64) []layout.Document {
	d := m.Document(name)
	if d.Revision >= adopted {
		return m.Registry
	}
	d.Revision = adopted + 1
	return append(slices.DeleteFunc(slices.Clone(m.Registry), func(old layout.Document) bool { return old.Name == name }), d)
}

// lastSerial is beyond that of any replica in a survivor's log.
func lastSerial(base *layout.Map, pledges []*pledge) (last uint32) {
	for _, g := range base.Groups {
		last = max(last, uint32(slices.Max(g.Replicas())>>32))
	}
	for _, p := range pledges {
		for _, c := range p.Copies {
			last = max(last, uint32(c.Replica>>32))
		}
	}
	return last
}

func refounded(a assessment, m *layout.Map, serial uint32) (groups []layout.Group) {
	for _, f := range a.fates {
		if f.Retiring && len(f.serves) == 0 {
			continue
		}
		home := f.source.Replica.Node()
		if len(f.remnant) == 0 {
			home = homeFor(f.Group, m, len(groups))
		}
		serial++
		founders := []wire.ReplicaID{wire.NewReplicaID(home, serial)}
		groups = append(groups, layout.Group{ID: f.ID, Slots: f.serves, Pool: f.Pool, Founders: founders, Voters: founders, Epoch: 1, Settled: 1})
	}
	return groups
}

// homeFor spreads the groups that start empty over the nodes that suit them best.
func homeFor(g *layout.Group, m *layout.Map, turn int) wire.NodeID {
	nodes := slices.DeleteFunc(slices.Clone(m.Nodes), func(n layout.Node) bool { return n.Router })
	for _, unfit := range []func(layout.Node) bool{
		func(n layout.Node) bool { return n.State != layout.Active },
		func(n layout.Node) bool { return g.Pool != "" && n.Pool != g.Pool },
		func(n layout.Node) bool { return n.Zone != "" && n.Zone == m.Settings.StandbyZone },
	} {
		if fit := slices.DeleteFunc(slices.Clone(nodes), unfit); len(fit) > 0 {
			nodes = fit
		}
	}
	return nodes[turn%len(nodes)].ID
}

// dropLostZones ends the preference for a zone that is gone, and the standby of one that takes over.
func dropLostZones(m *layout.Map) {
	s := &m.Settings
	if !slices.ContainsFunc(m.Nodes, func(n layout.Node) bool { return n.Zone == s.PreferredZone && !n.Router }) {
		s.PreferredZone = ""
	}
	if slices.ContainsFunc(m.Groups, func(g layout.Group) bool { return m.Node(g.Voters[0].Node()).Zone == s.StandbyZone }) {
		s.StandbyZone = ""
	}
}

// spreadsOf decides how each key is spread, since shards that have lost different tails
// may disagree. A key goes by its first bucket. If that one's slot has been emptied, it goes
// by the bucket that was spread last.
func spreadsOf(buckets []keyspace.Bucket, emptied slots.Set) (spreads []keyspace.Bucket) {
	byKey := map[string][]keyspace.Bucket{}
	for _, b := range buckets {
		if home := b.Home(); b.Index == 0 || emptied.Has(home.Slot()) {
			byKey[home.ID()] = append(byKey[home.ID()], b)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(byKey)) {
		spreads = append(spreads, slices.MaxFunc(byKey[id], func(a, b keyspace.Bucket) int { return cmp.Compare(a.Base, b.Base) }))
	}
	return spreads
}
