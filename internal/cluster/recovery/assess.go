package recovery

import (
	"cmp"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/storage/wal"
)

// A fate is what becomes of one group.
type fate struct {
	*layout.Group
	remnant remnant
	intact  bool
	// source is the copy to take, and basis one whose state it will have reached by then.
	// Both are zero if none has survived.
	source, basis Copy
	serves        slots.Set
}

// An assessment is the fate of each group of a map.
type assessment struct {
	base      *layout.Map
	survivors []layout.Node
	fates     []*fate
	// emptied are the slots that no copy serves. The thawed are served by one that was
	// handing them to a shard which has lost its majority.
	emptied, thawed slots.Set
}

// floors are the entries that a preview has promised to keep.
type floors map[wire.GroupID]wal.Position

// foresee assesses copies that have applied only what they know to be committed.
func foresee(base *layout.Map, survivors []layout.Node, copies []Copy) assessment {
	return assess(base, survivors, copies, func(r remnant) (source, basis Copy) {
		return r.source(r.furthest().Applied), r.furthest()
	})
}

// settle assesses copies that have applied their whole logs.
func settle(base *layout.Map, survivors []layout.Node, copies []Copy, promised floors) assessment {
	return assess(base, survivors, copies, func(r remnant) (source, basis Copy) {
		source = r.source(promised[r[0].Group])
		return source, source
	})
}

func assess(base *layout.Map, survivors []layout.Node, copies []Copy, choose func(remnant) (source, basis Copy)) assessment {
	a, remnants := assessment{base: base, survivors: survivors}, remnantsOf(copies)
	for i := range base.Groups {
		f := &fate{Group: &base.Groups[i], remnant: remnants[base.Groups[i].ID]}
		if len(f.remnant) > 0 {
			f.intact = f.remnant.intact()
			f.source, f.basis = choose(f.remnant)
		}
		a.fates = append(a.fates, f)
	}
	a.divideSlots()
	return a
}

func (a *assessment) shards() []*fate { return a.fates[1:] }

func (a *assessment) fateOf(id wire.GroupID) *fate {
	if i := slices.IndexFunc(a.fates, func(f *fate) bool { return f.ID == id }); i >= 0 {
		return a.fates[i]
	}
	return &fate{}
}

// divideSlots gives each slot to the shard with the latest title to it. One that nobody
// serves goes, empty, to where the map has it.
func (a *assessment) divideSlots() {
	free := slots.Set{slots.All}
	give := func(f *fate, wanted slots.Set) (given slots.Set) {
		given = free.Intersect(wanted)
		f.serves, free = union(f.serves, given), free.Without(given...)
		return given
	}
	claimants := slices.Clone(a.shards())
	slices.SortStableFunc(claimants, func(f, g *fate) int { return g.basis.Title.Compare(f.basis.Title) })
	for _, f := range claimants {
		if title := f.basis.Title; f.intact { // and so is the truth
			give(f, title.Served.Without(title.Frozen))
		}
	}
	for _, f := range claimants {
		title := f.basis.Title
		if given := give(f, title.Served); !a.fateOf(wire.GroupID(title.To)).intact {
			a.thawed = union(a.thawed, given.Within(title.Frozen))
		}
	}
	a.emptied = free
	for _, f := range a.shards() {
		give(f, f.Slots)
	}
}

func union(a, b slots.Set) slots.Set {
	for _, r := range b {
		a = a.With(r)
	}
	return a
}

func (a *assessment) isWhole() bool {
	return !slices.ContainsFunc(a.fates, func(f *fate) bool { return !f.intact })
}

func (a *assessment) floors() floors {
	promised := floors{}
	for _, f := range a.fates {
		if !f.intact {
			promised[f.ID] = f.basis.Applied
		}
	}
	return promised
}

func (a *assessment) report(lostSlots slots.Set) Report {
	r := Report{LostSlots: lostSlots}
	for _, n := range a.survivors {
		r.Survivors = append(r.Survivors, n.Name)
	}
	for _, n := range a.base.Nodes {
		if nodeAmong(a.survivors, n.ID) == nil && n.State != layout.Superseded {
			r.Lost = append(r.Lost, n.Name)
		}
	}
	for _, f := range a.fates {
		g := a.reportOn(f)
		if r.Groups = append(r.Groups, g); g.Loss == LossOfAll {
			r.LostSlots = union(r.LostSlots, g.Slots)
		}
	}
	return r
}

func (a *assessment) reportOn(f *fate) GroupReport {
	g := GroupReport{Group: f.ID, Voters: len(f.Voters), Slots: f.serves, Loss: LossOfAll}
	for _, c := range f.remnant {
		g.Copies = append(g.Copies, nodeAmong(a.survivors, c.Replica.Node()).Name)
	}
	if slices.Sort(g.Copies); len(f.remnant) > 0 {
		g.Source = nodeAmong(a.survivors, f.source.Replica.Node()).Name
	}
	switch {
	case f.intact:
		g.Loss = NoLoss
	case f.ID == layout.Controller: // what counts is the survivors' maps
		g.Loss = RecentLoss
	case f.basis.Time > 0:
		g.Loss, g.KeptUntil = RecentLoss, time.UnixMilli(f.basis.Time).UTC()
	}
	return g
}

func nodeAmong(nodes []layout.Node, id wire.NodeID) *layout.Node {
	if i, ok := slices.BinarySearchFunc(nodes, id, func(n layout.Node, id wire.NodeID) int { return cmp.Compare(n.ID, id) }); ok {
		return &nodes[i]
	}
	return nil
}
