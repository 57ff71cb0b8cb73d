package pool

import (
	"slices"
	"strings"
	"testing"

	"github.com/patchouli/patchouli/internal/cluster/control"
	"github.com/patchouli/patchouli/internal/cluster/layout"
)

func idle(name, zone, pool string, gibibytes int64) Card {
	return Card{Join: layout.Join{Name: name, Addr: name + ":1", Zone: zone, Pool: pool}, Machine: layout.StoreMachine, FreeMemory: gibibytes << 30}
}

func TestProposals(t *testing.T) {
	held, twin, overbooked := idle("held", "west", "", 99), idle("e1", "east", "", 1), idle("w1", "west", "", 4)
	held.Stage, twin.Addr, overbooked.Capacity = Enlisted, "twin:1", 6<<30
	machines := []Card{
		idle("e1", "east", "", 16), twin, idle("e2", "east", "", 32), idle("e3", "east", "ssd", 64), held,
		idle("n1", "north", "", 8), idle("old", "south", "", 2), overbooked,
	}
	cluster, err := control.Found(1, layout.StoreMachine,
		[]layout.Join{{Name: "a", Zone: "east"}, {Name: "b", Zone: "north"}, {Name: "old", Zone: "south"}}, 1, 0, layout.Settings{Replicas: 3})
	if err != nil {
		t.Fatal(err)
	}
	standby, upgraded := *cluster, *cluster
	standby.Settings.StandbyZone, upgraded.Level = "west", cluster.Level+1
	const tight = "w1 has 4.0 GiB of memory free, which is less than its capacity of 6.0 GiB"
	for name, c := range map[string]struct {
		wish     Wish
		chosen   string
		shards   int
		warnings []string
		refusal  string
	}{
		"zones before room":    {wish: Wish{Replicas: 3}, chosen: "e2 n1 w1", shards: 1, warnings: []string{tight}},
		"one zone":             {wish: Wish{Replicas: 3, Zone: "east"}, chosen: "e2 e1:1 e3", shards: 1, warnings: []string{"3 of 3 nodes are in zone east", "e2 and e3 have different pool labels"}},
		"two of three":         {wish: Wish{Replicas: 3, Named: []string{"twin:1", "e2", "n1"}}, chosen: "twin:1 e2 n1", shards: 1, warnings: []string{"2 of 3 nodes are in zone east"}},
		"a pool":               {wish: Wish{Replicas: 1, Pool: "ssd"}, chosen: "e3", shards: 1, warnings: []string{"one replica"}},
		"too few to be safe":   {wish: Wish{Replicas: 3, Nodes: 2}, chosen: "e2 n1", shards: 1, warnings: []string{"fewer than 3 nodes"}},
		"a new zone":           {wish: Wish{Cluster: cluster}, chosen: "w1", shards: 1, warnings: []string{tight}},
		"a large zone":         {wish: Wish{Cluster: cluster, Named: []string{"e2", "twin:1"}}, chosen: "e2 twin:1", shards: 2},
		"not the standby zone": {wish: Wish{Cluster: &standby}, chosen: "e2", shards: 1},
		"the standby zone":     {wish: Wish{Cluster: &standby, Zone: "west"}, chosen: "w1", warnings: []string{"only copies", tight}},
		"no more shards":       {wish: Wish{Cluster: cluster, Zone: "north", Shards: new(0)}, chosen: "n1", warnings: []string{"only 3 of 4 nodes will hold data"}},
		"a member's name":      {wish: Wish{Cluster: cluster, Named: []string{"old"}}, chosen: "old", warnings: []string{"old takes the place of the member"}},

		"members are not chosen": {wish: Wish{Cluster: cluster, Zone: "south"}, refusal: `too few free machines in zone "south": 0, of 1`},
		"an old release":         {wish: Wish{Cluster: &upgraded, Named: []string{"e2"}}, refusal: "e2 cannot join"},
		"only old releases":      {wish: Wish{Cluster: &upgraded}, refusal: "too few free machines"},
		"too many":               {wish: Wish{Replicas: 3, Nodes: 7}, refusal: "too few free machines: 6, of 7"},
		"a negative number":      {wish: Wish{Replicas: 3, Nodes: -1}, refusal: "1 to 32 machines, not -1"},
		"even replicas":          {wish: Wish{Replicas: 2}, refusal: "1, 3 or 5 replicas"},
		"no shard":               {wish: Wish{Replicas: 3, Shards: new(0)}, refusal: "1 to 1024 shards, not 0"},
		"unknown":                {wish: Wish{Replicas: 3, Named: []string{"x"}}, refusal: `no machine "x"`},
		"ambiguous":              {wish: Wish{Replicas: 3, Named: []string{"e1"}}, refusal: "give the address"},
		"twice":                  {wish: Wish{Replicas: 3, Named: []string{"e2", "e2:1"}}, refusal: "twice"},
		"enlisted":               {wish: Wish{Replicas: 3, Named: []string{"held"}}, refusal: "another deployment holds held"},
		"names and a number":     {wish: Wish{Replicas: 3, Named: []string{"e2"}, Nodes: 1}, refusal: "not both"},
	} {
		t.Run(name, func(t *testing.T) {
			p, err := Propose(machines, c.wish)
			if (err != nil) != (c.refusal != "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
				t.Fatalf("got the error %v, want %q", err, c.refusal)
			}
			var chosen []string
			for _, choice := range p.Choices {
				chosen = append(chosen, choice.Handle)
			}
			if strings.Join(chosen, " ") != c.chosen || p.Shards != c.shards || !slices.EqualFunc(p.Warnings, c.warnings, strings.Contains) {
				t.Errorf("got %q with %d shards and the warnings %q", chosen, p.Shards, p.Warnings)
			}
		})
	}
}

func TestEachChoiceHasItsReason(t *testing.T) {
	p, err := Propose([]Card{idle("a", "east", "ssd", 8), idle("b", "east", "ssd", 4), idle("c", "west", "ssd", 2)}, Wish{Replicas: 3})
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{
		"zone east has no node yet; of pool ssd; none has more room: 8.0 GiB",
		"zone west has no node yet; of pool ssd; room for 2.0 GiB",
		"zone east has 1 so far, and no emptier one has a machine; of pool ssd; none has more room: 4.0 GiB",
	} {
		if got := p.Choices[i].Reason; got != want {
			t.Errorf("%s: %q", p.Choices[i].Name, got)
		}
	}
}

func TestAMachineWithABudgetNeedsOnlyThatMuchMemory(t *testing.T) {
	roomy, tiered := idle("roomy", "", "", 64), idle("tiered", "", "", 4)
	for budget, want := range map[int64]string{2 << 30: "", 6 << 30: "tiered has 4.0 GiB of memory free, which is less than its memory budget of 6.0 GiB"} {
		tiered.Capacity, tiered.MemoryBudget = 100<<30, budget
		p, err := Propose([]Card{roomy, tiered}, Wish{Replicas: 1})
		if err != nil || p.Choices[0].Name != "tiered" || strings.Join(p.Warnings[1:], "") != want {
			t.Errorf("with a budget of %d: %+v, %v", budget, p, err)
		}
	}
}
