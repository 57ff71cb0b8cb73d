package recovery

import (
	"fmt"
	"slices"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// A council is what the convener has gathered, by survivor. It is not stored: asked again,
// they give the same answers.
type council struct {
	pledges  []*pledge
	draft    *charter // once all have pledged
	censuses []*census
}

func newCouncil(survivors int) *council {
	return &council{pledges: make([]*pledge, survivors), censuses: make([]*census, survivors)}
}

func (c *council) awaits(survivor int) bool {
	return c.pledges[survivor] == nil || c.draft != nil && c.censuses[survivor] == nil
}

func (a *Agent) awaited() (names []string) {
	for i, n := range a.vow.Survivors {
		if a.halt.council.awaits(i) {
			names = append(names, n.Name)
		}
	}
	return names
}

func (a *Agent) askSurvivors() {
	c := a.halt.council
	if c.draft != nil && !slices.Contains(c.censuses, nil) {
		var buckets []keyspace.Bucket
		for _, census := range c.censuses {
			buckets = append(buckets, census.Buckets...)
		}
		final := *c.draft
		final.Spreads = spreadsOf(buckets, final.Emptied)
		a.send(a.self.Addr, message{Charter: &final})
		return
	}
	request := a.newCall()
	request.WantsPledge, request.Draft = c.draft == nil, c.draft
	for i, survivor := range a.halt.book {
		if c.awaits(i) {
			a.send(survivor.Addr, message{Call: request})
		}
	}
}

func (a *Agent) hearSurvivor(m message) {
	c := a.halt.council
	i := slices.IndexFunc(a.vow.Survivors, func(n layout.Node) bool { return n.Store == m.Store })
	switch {
	case i < 0 || !c.awaits(i):
		return
	case m.Pledge != nil && m.Pledge.Ballot == a.vow.Ballot && c.draft == nil:
		if c.pledges[i] = m.Pledge; slices.Contains(c.pledges, nil) {
			return
		}
		var err error
		if c.draft, err = draft(a.vow.decree, c.pledges); err != nil {
			a.World.Stop(fmt.Errorf("recovering the cluster: %w", err))
			return
		}
		a.Loop.Reach(probe.Drafted)
	case m.Census != nil && m.Census.Ballot == a.vow.Ballot && c.draft != nil:
		if c.censuses[i] = m.Census; slices.Contains(c.censuses, nil) {
			return
		}
	default:
		return
	}
	a.askSurvivors()
}
