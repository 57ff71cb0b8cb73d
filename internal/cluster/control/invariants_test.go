package control

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// checkMap checks what must hold of any one map.
func checkMap(m *layout.Map) error {
	if _, err := layout.DecodeMap(m.Append(nil)); err != nil {
		return err
	}
	var served [slots.Count]int
	serials := map[wire.ReplicaID]bool{}
	for _, g := range m.Groups {
		for _, r := range g.Slots {
			for slot := r.Start; slot < r.End; slot++ {
				served[slot]++
			}
		}
		nodes := nodesOf(g.Replicas())
		for i, id := range g.Replicas() {
			if slices.Contains(nodes[:i], id.Node()) || m.Node(id.Node()).Router || serials[id>>32] {
				return fmt.Errorf("a replica is misplaced or its serial used twice in %+v", g)
			}
			serials[id>>32] = true
		}
		if (g.Retiring || g.ID == layout.Controller) && (len(g.Slots) > 0 || moveOf(m, g.ID) != nil) ||
			g.Settled > g.Epoch || settled(&g) && len(g.Leaving) > 0 || len(g.Voters) > m.Settings.Wanted(g.ID) {
			return fmt.Errorf("group %+v contradicts itself", g)
		}
	}
	if slot := slices.IndexFunc(served[:], func(n int) bool { return n != 1 }); slot >= 0 {
		return fmt.Errorf("slot %d has %d owners", slot, served[slot])
	}
	for _, move := range m.Moves {
		if *moveOf(m, move.From) != move || *moveOf(m, move.To) != move || !m.Group(move.From).Slots.Covers(move.Slots) {
			return fmt.Errorf("move %+v shares a shard, or lacks its slots", move)
		}
	}
	for _, n := range m.Nodes {
		if n.State != layout.Superseded && m.NodeNamed(n.Name).ID != n.ID {
			return fmt.Errorf("two nodes are named %s", n.Name)
		}
	}
	return nil
}

// A watch is what the toy remembers of earlier maps.
type watch struct {
	last       *layout.Map
	encoded    []byte
	lastSerial wire.ReplicaID
	retired    map[wire.GroupID]time.Duration
}

// check holds a new map against the last, and against the truth.
func (c *toy) check(m *layout.Map) {
	w := &c.watch
	if m == w.last {
		return
	}
	if err := checkMap(m); err != nil {
		c.t.Fatal(err)
	}
	if w.last == nil {
		w.retired = map[wire.GroupID]time.Duration{}
	} else {
		c.checkSuccession(w.last, m)
	}
	for _, g := range m.Groups {
		truth := c.groups[g.ID]
		for _, id := range slices.Concat(truth.members, truth.learners) {
			if g.ReplicaOn(id.Node()) != id {
				c.t.Fatalf("member %x would be deleted by %+v", id, g)
			}
		}
		if moveOf(m, g.ID) == nil && !slices.Equal(g.Slots, truth.slots) {
			c.t.Fatalf("shard %d serves %v, and the map says %v", g.ID, truth.slots, g.Slots)
		}
		for _, id := range g.Replicas() {
			w.lastSerial = max(w.lastSerial, id>>32)
		}
		if _, known := w.retired[g.ID]; g.Retiring && !known {
			w.retired[g.ID] = c.now
		}
	}
	w.last, w.encoded = m, m.Append(nil)
}

func (c *toy) checkSuccession(last, m *layout.Map) {
	w := &c.watch
	if !bytes.Equal(last.Append(nil), w.encoded) {
		c.t.Fatal("a published map was changed")
	}
	if m.Version != last.Version+1 || len(m.Moves) > 2*maxRunning {
		c.t.Fatalf("version %d, with %d moves, follows %d", m.Version, len(m.Moves), last.Version)
	}
	for _, old := range last.Groups {
		g := m.Group(old.ID)
		if g == nil {
			if !old.Retiring || c.now-w.retired[old.ID] < retireAfter || len(c.groups[old.ID].slots) > 0 {
				c.t.Fatalf("%+v went too soon", old)
			}
			delete(c.groups, old.ID)
			continue
		}
		if g.Epoch < old.Epoch || g.Epoch == old.Epoch && (!slices.Equal(g.Voters, old.Voters) || !slices.Equal(g.Copies, old.Copies)) || !slices.Equal(g.Founders, old.Founders) {
			c.t.Fatalf("%+v became %+v", old, *g)
		}
		for _, id := range g.Replicas() {
			n := m.Node(id.Node())
			refilled := slices.ContainsFunc(old.Voters, func(was wire.ReplicaID) bool { return was.Node() != n.ID && last.Node(was.Node()).Name == n.Name })
			if old.ReplicaOn(n.ID) != id && (id>>32 <= w.lastSerial || n.State == layout.Draining && !refilled) {
				c.t.Fatalf("replica %x has returned, or is new on a draining node", id)
			}
		}
	}
}
