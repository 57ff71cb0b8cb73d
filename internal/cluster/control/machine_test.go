package control

import (
	"bytes"
	"encoding/json"
	"errors"
	"iter"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/shardctl"
)

var three = layout.Settings{Replicas: 3}

// busyToy has a finished plan, a removed node, and a plan in mid-move.
func busyToy(t *testing.T) *toy {
	c := newToy(t, 1, founders(5, 2), 3, three)
	c.change(shardctl.Change{Kind: shardctl.RemoveNode, Node: "n5"})
	c.submit(shardctl.Change{Kind: shardctl.AddShards, Count: 2})
	c.until("slots move", time.Minute, func() bool { return len(c.machine.Map().Moves) > 0 })
	return c
}

func restore(rows iter.Seq2[[]byte, []byte]) (*Machine, error) {
	m := NewMachine()
	var last []byte
	for key, value := range rows {
		if bytes.Compare(key, last) <= 0 {
			return nil, errors.New("keys out of order")
		}
		if err := m.Restore(key, value); err != nil {
			return nil, err
		}
		last = slices.Clone(key)
	}
	return m, nil
}

func TestASnapshotHoldsTheStateOfItsMoment(t *testing.T) {
	c := busyToy(t)
	want, hash, rows := c.machine.state, c.machine.Hash(), c.machine.Snapshot()
	c.finish()
	m, err := restore(rows)
	if err != nil {
		t.Fatal(err)
	}
	if m.Hash() != hash || c.machine.Hash() == hash {
		t.Errorf("hash %x was restored as %x, and later was %x", hash, m.Hash(), c.machine.Hash())
	}
	if got := m.state; got.counters != want.counters || !slices.Equal(got.departed, want.departed) || !reflect.DeepEqual(got.plans, want.plans) {
		t.Errorf("restored %+v, want %+v", got, want)
	}
	if empty, err := restore(NewMachine().Snapshot()); err != nil || empty.Map() != nil {
		t.Errorf("an empty machine was restored as %v, %v", empty, err)
	}
}

func drawEdit(t *rapid.T) edit {
	node := rapid.Map(rapid.IntRange(0, 7), func(n int) wire.NodeID { return wire.NodeID(n) })
	group := rapid.Map(rapid.IntRange(0, 7), func(n int) wire.GroupID { return wire.GroupID(n) })
	start := rapid.IntRange(0, slots.Count-10).Draw(t, "start")
	return edit{
		kind: editKind(rapid.IntRange(0, int(editCancelMove)+1).Draw(t, "kind")), group: group.Draw(t, "group"), to: group.Draw(t, "to"),
		node: node.Draw(t, "node"), nodes: rapid.SliceOfN(node, 0, 4).Draw(t, "nodes"),
		slots: slots.Range{Start: start, End: start + 10}, moved: rapid.Bool().Draw(t, "moved"),
		join:  rapid.SampledFrom(founders(8, 2)).Draw(t, "join"),
		index: rapid.IntRange(0, 20).Draw(t, "index"),
		step:  shardctl.Step{Kind: rapid.SampledFrom(stepKinds).Draw(t, "step"), State: rapid.SampledFrom(stepStates).Draw(t, "state")},
	}
}

func TestNoOperationBreaksTheMap(t *testing.T) {
	c := busyToy(t)
	o := c.overview()
	rapid.Check(t, func(t *rapid.T) {
		m := &Machine{state: c.machine.state}
		for range 40 {
			edits := drawEdit(t).append(codec.AppendUvarints([]byte{opEdits}, m.state.revision))
			op := rapid.SampledFrom([][]byte{
				edits, edits, edits, edits, Pause(2), Resume(2), Cancel(2), Configure(new(int64(5)), nil), o.Submit(o.Plans[1]),
				c.first.Append([]byte{opFound}), rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"),
			}).Draw(t, "op")
			if len(op) > 0 && rapid.IntRange(0, 3).Draw(t, "damage") == 0 {
				op[rapid.IntRange(0, len(op)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
			}
			twin, err := restore(m.Snapshot())
			if err != nil {
				t.Fatal(err)
			}
			before, reply := m.state, m.Apply(op)
			if _, err := ParseReply(reply); err != nil && m.state != before {
				t.Fatalf("the state changed despite %v", err)
			}
			if !bytes.Equal(twin.Apply(op), reply) || twin.Hash() != m.Hash() {
				t.Fatal("a restored machine went another way")
			}
			if err := checkMap(m.Map()); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func TestArbitraryBytesAreRefused(t *testing.T) {
	c := busyToy(t)
	overview := c.groups[layout.Controller].leader.driver.Overview(c.machine, c.now)
	rapid.Check(t, func(t *rapid.T) {
		b := rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")
		if _, err := ParseReply(NewMachine().Apply(b)); err == nil {
			t.Fatal("an empty machine took them")
		}
		if NewMachine().Restore(rapid.SliceOfN(rapid.ByteMax(4), 0, 2).Draw(t, "key"), b) == nil {
			t.Fatal("they were restored")
		}
		if _, err := DecodeOverview(overview[:rapid.IntRange(0, len(overview)-1).Draw(t, "cut")]); err == nil {
			t.Fatal("a part of an overview was decoded")
		}
	})
}

func TestOnlyAChangeOfLayoutOutdatesAPlan(t *testing.T) {
	c := newToy(t, 1, founders(3, 1), 2, three)
	o := c.overview()
	p, err := o.Plan(shardctl.Change{Kind: shardctl.AddShards, Count: 1}, nil)
	if err != nil {
		t.Fatal(err)
	}
	c.restart(c.nodes[2])
	c.groups[1].quota = layout.Quota{Serial: 1, Bytes: 99}
	c.must(Configure(new(int64(1000)), new(time.Hour)))
	c.run(2 * time.Second)
	if m := c.machine.Map(); m.Nodes[2].Addr != "host2" || m.Quota.Bytes != 99 || m.Settings != (layout.Settings{Replicas: 3, MoveRate: 1000, ReplaceAfter: time.Hour}) {
		t.Fatalf("the map is %+v", m)
	}
	c.must(o.Submit(p))
	_, err = c.apply(o.Submit(p))
	wantError(t, err, "plan 1 (add 1 shard) is still running")
	c.finish()
	if _, err := c.apply(o.Submit(p)); !errors.Is(err, ErrOutdated) {
		t.Errorf("a plan that came again got %v", err)
	}

	o = c.overview()
	c.join("n4")
	if _, err := c.apply(o.Submit(p)); !errors.Is(err, ErrOutdated) {
		t.Errorf("after a join, got %v", err)
	}
}

func TestTheMapChangesOnlyWhenNodesMustSeeIt(t *testing.T) {
	c := newToy(t, 1, founders(3, 1), 2, three)
	m := c.machine.Map()
	c.must(Configure(nil, new(time.Duration(0))))
	c.change(shardctl.Change{Kind: shardctl.Rebalance})
	c.groups[layout.Controller].term++
	c.run(5 * time.Second)
	if c.machine.Map() != m || m.Version != 1 {
		t.Errorf("version %d became %d", m.Version, c.machine.Map().Version)
	}
}

func TestAPlanReadsWellAndSurvivesJSON(t *testing.T) {
	c := newToy(t, 1, founders(3, 1), 8, three)
	c.submit(shardctl.Change{Kind: shardctl.MoveSlots, First: 0, Last: 2100, Shard: 2})
	c.until("a second piece is on its way", time.Minute, func() bool { return c.plan().Steps[1].Copied > 0 })
	p := c.plan()
	p.Steps[1].Copied = 2
	want := `plan 1, move slots 0-2100 to shard 2: running, 1 of 2 steps done
  move slots 0-1023 from shard 1 to shard 2 (done)
  move slots 1024-2047 from shard 1 to shard 2 (running, 25%)`
	if p.String() != want {
		t.Errorf("got\n%v\nwant\n%v", p, want)
	}
	var back shardctl.Plan
	if b, err := json.Marshal(p); err != nil || json.Unmarshal(b, &back) != nil || !reflect.DeepEqual(p, back) {
		t.Errorf("%+v came back as %+v (%v)", p, back, err)
	}
}
