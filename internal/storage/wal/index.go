package wal

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Roughly what a summary, and an entry apart from its data, take in a record.
const (
	summaryWeight = 32
	entryWeight   = 8
)

// The index knows which segment holds each thing that is still needed. Appending
// and replaying build it by the same steps.
type index struct {
	segments []segment // in ascending order; the last takes new records
	replicas map[uint64]*replica
	live     int64 // of all segments together
}

type replica struct {
	summary
	summaryAt location
	entriesAt []location // from base.Index+1 to last
}

// A location is the zero value for an entry that replay has not yet come upon.
type location struct{ segment, weight uint32 }

func (x *index) active() *segment { return &x.segments[len(x.segments)-1] }

// segment returns nil if the log has none of that number.
func (x *index) segment(number uint32) *segment {
	if active := x.active(); active.number == number {
		return active
	}
	i, found := slices.BinarySearchFunc(x.segments, number, func(s segment, number uint32) int {
		return cmp.Compare(s.number, number)
	})
	if !found {
		return nil
	}
	return &x.segments[i]
}

func (x *index) replicaIDs() []uint64 { return slices.Sorted(maps.Keys(x.replicas)) }

// resolve works out what an update makes of its replica.
func (x *index) resolve(u Update) (change, error) {
	if u.Forget {
		if u.Installed != nil || u.Compacted != nil || len(u.Entries) > 0 || u.HardState != nil {
			return change{}, errors.New("an update that forgets it also changes it")
		}
		return change{replica: u.Replica, summary: forgotten}, nil
	}
	c := change{replica: u.Replica}
	if r := x.replicas[u.Replica]; r != nil {
		c.summary = r.summary
	}
	if u.Installed != nil {
		c.base, c.last = *u.Installed, u.Installed.Index
	}
	if u.Compacted != nil && u.Compacted.Index > c.base.Index {
		c.base, c.last = *u.Compacted, max(c.last, u.Compacted.Index)
	}
	if len(u.Entries) > 0 {
		first := u.Entries[0].GetIndex()
		if first > c.last+1 {
			return change{}, fmt.Errorf("entry %d leaves a gap after %d", first, c.last)
		}
		c.first = max(first, c.base.Index+1)
		c.entries = make([]entry, 0, len(u.Entries))
		for i, e := range u.Entries {
			if e.GetIndex() != first+uint64(i) {
				return change{}, fmt.Errorf("entry %d follows entry %d", e.GetIndex(), u.Entries[i-1].GetIndex())
			}
			if e.GetIndex() >= c.first {
				c.entries = append(c.entries, entry{term: e.GetTerm(), kind: e.GetType(), data: e.GetData()})
			}
		}
		c.last = c.first + uint64(len(c.entries)) - 1
	}
	if hard := u.HardState; hard != nil {
		c.term, c.vote, c.commit = hard.GetTerm(), hard.GetVote(), hard.GetCommit()
	}
	return c, nil
}

// apply notes a change that is stored in the given segment.
func (x *index) apply(c change, segment uint32) {
	if c.summary == forgotten {
		x.forget(c.replica)
		return
	}
	r := x.replicas[c.replica]
	if r == nil {
		r = &replica{}
		x.replicas[c.replica] = r
	}
	if c.base.Index != r.base.Index {
		passed := uint64(len(r.entriesAt))
		if c.base.Index > r.base.Index {
			passed = min(passed, c.base.Index-r.base.Index)
		}
		x.release(r.entriesAt[:passed])
		r.entriesAt = slices.Clone(r.entriesAt[passed:])
	}
	if count := int(c.last - c.base.Index); count < len(r.entriesAt) {
		x.release(r.entriesAt[count:])
		r.entriesAt = r.entriesAt[:count]
	} else {
		r.entriesAt = append(r.entriesAt, make([]location, count-len(r.entriesAt))...)
	}
	r.summary = c.summary
	x.move(&r.summaryAt, location{segment, summaryWeight})
	for i, e := range c.entries {
		x.move(r.locate(c.first+uint64(i)), location{segment, uint32(entryWeight + len(e.data))})
	}
}

// forget keeps nothing alive, not even the change that says so: segments go oldest
// first, so that change outlasts all that it discards.
func (x *index) forget(id uint64) {
	if r := x.replicas[id]; r != nil {
		x.release(r.entriesAt)
		x.move(&r.summaryAt, location{})
		delete(x.replicas, id)
	}
}

// move points at elsewhere, and keeps the live sizes in step.
func (x *index) move(at *location, to location) {
	if at.weight > 0 {
		x.segment(at.segment).live -= int64(at.weight)
	}
	if to.weight > 0 {
		x.segment(to.segment).live += int64(to.weight)
	}
	x.live += int64(to.weight) - int64(at.weight)
	*at = to
}

func (x *index) release(locations []location) {
	for i := range locations {
		x.move(&locations[i], location{})
	}
}

// locate returns nil for an entry that the replica does not have.
func (r *replica) locate(index uint64) *location {
	if index <= r.base.Index || index > r.last {
		return nil
	}
	return &r.entriesAt[index-r.base.Index-1]
}
