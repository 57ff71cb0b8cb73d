package wal

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"go.etcd.io/raft/v3/raftpb"
	"pgregory.net/rapid"
)

// A model is the documented meaning of a run of updates.
type model map[uint64]modelReplica

type modelReplica struct {
	Base    Position
	Hard    [3]uint64
	Entries []modelEntry
}

type modelEntry struct {
	Position
	Type raftpb.EntryType
	Data string
}

func (e modelEntry) String() string {
	return fmt.Sprintf("%d/%d:%.8q*%d", e.Index, e.Term, e.Data, len(e.Data))
}

func modelEntries(entries []*raftpb.Entry) (out []modelEntry) {
	for _, e := range entries {
		out = append(out, modelEntry{Position{e.GetIndex(), e.GetTerm()}, e.GetType(), string(e.GetData())})
	}
	return out
}

func modelHardState(h *raftpb.HardState) [3]uint64 {
	return [3]uint64{h.GetTerm(), h.GetVote(), h.GetCommit()}
}

func modelOf(states map[uint64]*State) model {
	m := model{}
	for id, s := range states {
		m[id] = modelReplica{s.Base, modelHardState(s.HardState), modelEntries(s.Entries)}
	}
	return m
}

func (m model) after(updates ...Update) model {
	next := model{}
	maps.Copy(next, m)
	for _, u := range updates {
		if u.Forget {
			delete(next, u.Replica)
			continue
		}
		r := next[u.Replica]
		r.Entries = slices.Clone(r.Entries)
		if u.Installed != nil {
			r.Base, r.Entries = *u.Installed, nil
		}
		if u.Compacted != nil && u.Compacted.Index > r.Base.Index {
			r.Base = *u.Compacted
		}
		if len(u.Entries) > 0 {
			r.Entries = slices.DeleteFunc(r.Entries, func(e modelEntry) bool { return e.Index >= u.Entries[0].GetIndex() })
			r.Entries = append(r.Entries, modelEntries(u.Entries)...)
		}
		r.Entries = slices.DeleteFunc(r.Entries, func(e modelEntry) bool { return e.Index <= r.Base.Index })
		if u.HardState != nil {
			r.Hard = modelHardState(u.HardState)
		}
		next[u.Replica] = r
	}
	return next
}

func (m model) equal(other model) bool {
	return maps.EqualFunc(m, other, func(a, b modelReplica) bool {
		return a.Base == b.Base && a.Hard == b.Hard && slices.Equal(a.Entries, b.Entries)
	})
}

// A chooser returns a number below n.
type chooser func(n int) int

func rapidChooser(t *rapid.T) chooser {
	return func(n int) int { return rapid.IntRange(0, n-1).Draw(t, "choice") }
}

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

// drawBatch returns updates that are valid after m. Replica 1 is busy and
// replica 3 mostly idle, so old segments come to be pinned. Replica 4 only ever
// votes. Any may be forgotten, and begun again.
func (m model) drawBatch(choose chooser) []Update {
	updates := make([]Update, 1+choose(3))
	for i := range updates {
		replicas := [...]uint64{1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 3, 4}
		switch replica := replicas[choose(len(replicas))]; {
		case choose(20) == 19:
			updates[i] = Update{Replica: uint64(1 + choose(5)), Forget: true}
		case replica == 4:
			updates[i] = vote(replica, uint64(choose(1000)))
		default:
			updates[i] = m.drawUpdate(choose, replica)
		}
		m = m.after(updates[i])
	}
	return updates
}

func (m model) drawUpdate(choose chooser, replica uint64) Update {
	u := Update{Replica: replica}
	last := func() int {
		r := m.after(u)[replica]
		return int(r.Base.Index) + len(r.Entries)
	}
	nearEnd := func(below, above int) uint64 { return uint64(max(1, last()+above-choose(below+above+1))) }
	term := uint64(1 + choose(1000))
	if choose(12) == 11 {
		u.Installed = &Position{nearEnd(6, 6), term}
	}
	if choose(4) == 3 {
		u.Compacted = &Position{nearEnd(4, 1), term}
	}
	first := uint64(last() + 1)
	if choose(4) == 3 {
		first = nearEnd(5, 0)
	}
	for i := range choose(4) {
		sizes := [...]int{0, 3, 20, 20, 100, 480, 1500}
		e := newEntry(first+uint64(i), term, bytes.Repeat([]byte{byte(choose(256))}, sizes[choose(len(sizes))]))
		e.Type = new(raftpb.EntryType(choose(3)))
		u.Entries = append(u.Entries, e)
	}
	if choose(3) == 2 {
		u.HardState = &raftpb.HardState{Term: &term, Vote: new(uint64(choose(4))), Commit: &first}
	}
	return u
}

func vote(replica, term uint64) Update {
	return Update{Replica: replica, HardState: &raftpb.HardState{Term: &term, Vote: new(uint64(3))}}
}

func newEntry(index, term uint64, data []byte) *raftpb.Entry {
	return &raftpb.Entry{Index: &index, Term: &term, Data: data}
}
