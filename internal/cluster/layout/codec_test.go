package layout

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

func drawRange(t *rapid.T) slots.Range {
	start := rapid.IntRange(0, slots.Count).Draw(t, "start")
	return slots.Range{Start: start, End: rapid.IntRange(start, slots.Count).Draw(t, "end")}
}

var maps = rapid.Custom(func(t *rapid.T) *Map {
	m := rapid.Make[Map]().Draw(t, "map")
	m.Settings.Replicas = rapid.IntRange(0, 5).Draw(t, "replicas")
	m.Nodes = append(m.Nodes, Node{})
	for i := range m.Nodes {
		m.Nodes[i].ID = wire.NodeID(i + 1)
		m.Nodes[i].State %= Superseded + 1
	}
	m.Groups = append(m.Groups, Group{}, Group{})
	for i := range m.Groups {
		g := &m.Groups[i]
		g.ID, g.Lead = wire.GroupID(i), g.Lead%wire.NodeID(len(m.Nodes)+1)
		g.Slots, g.FoundingSlots = slots.Set{}.With(drawRange(t)).With(drawRange(t)), drawRange(t)
		g.Voters = append(g.Voters, 0)
		for _, list := range [][]wire.ReplicaID{g.Voters, g.Copies, g.Leaving} {
			for j, id := range list {
				list[j] = wire.NewReplicaID(1+id.Node()%wire.NodeID(len(m.Nodes)), uint32(id>>32))
			}
		}
	}
	for i := range m.Moves {
		move, shards := &m.Moves[i], wire.GroupID(len(m.Shards()))
		move.From, move.To, move.Slots = 1+move.From%shards, 1+move.To%shards, drawRange(t)
	}
	return &m
})

var reports = rapid.Custom(func(t *rapid.T) Report {
	r := rapid.Make[Report]().Draw(t, "report")
	for i := range r.Led {
		r.Led[i].Half.Slots = drawRange(t)
	}
	return r
})

func checkRoundTrip[T interface{ Append([]byte) []byte }](t *testing.T, values *rapid.Generator[T], decode func([]byte) (T, error)) {
	rapid.Check(t, func(t *rapid.T) {
		want := values.Draw(t, "value")
		b := want.Append(nil)
		got, err := decode(b)
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Fatal(err, diff)
		}
		if _, err := decode(b[:rapid.IntRange(0, len(b)-1).Draw(t, "cut")]); err == nil {
			t.Fatal("decoded a part")
		}
		if _, err := decode(append(b, 0)); err == nil {
			t.Fatal("decoded with a byte left over")
		}
		b[0]++
		if _, err := decode(b); err == nil {
			t.Fatal("decoded a later format")
		}
	})
}

func TestMapRoundTrip(t *testing.T)    { checkRoundTrip(t, maps, DecodeMap) }
func TestReportRoundTrip(t *testing.T) { checkRoundTrip(t, reports, DecodeReport) }
func TestJoinRoundTrip(t *testing.T)   { checkRoundTrip(t, rapid.Make[Join](), DecodeJoin) }

func TestADamagedMapIsRefusedOrCanBeLookedUp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := maps.Draw(t, "map").Append(nil)
		for i := range b {
			b[i]++
			m, err := DecodeMap(b)
			b[i]--
			if err != nil {
				continue
			}
			for _, g := range m.Shards() {
				if m.Group(g.ID) == nil || m.Node(g.Voters[0].Node()) == nil {
					t.Fatalf("after a change of byte %d, group %d or its node is not found", i, g.ID)
				}
			}
		}
	})
}
