package consensus

import (
	"maps"
	"slices"

	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// sessions is the replicated record of which batches have run. It has one session
// for each node, replaced by that node's next boot. So it is bounded with no
// expiry, and no clock can make a group forget a router that is still retrying.
type sessions map[wire.NodeID]*session

type session struct {
	boot uint64
	// floor is the lowest sequence number whose result the router may still want.
	floor uint64
	// highest is the last one run. A lower one that has not run never will, so a
	// batch that was given up on cannot take effect after its successors.
	highest uint64
	results []keptResult // by ascending seq, none below floor
}

type keptResult struct {
	seq     uint64
	replies wire.List
}

// once returns the replies to a batch, calling run only if this is its turn. It
// returns false if nobody can be waiting for them.
func (ss sessions) once(b wire.Batch, run func() wire.List) (wire.List, bool) {
	s := ss[b.Node]
	if s == nil || s.boot < b.Boot {
		s = &session{boot: b.Boot}
		ss[b.Node] = s
	}
	if b.Boot < s.boot || b.Seq < s.floor {
		return nil, false
	}
	s.floor = max(s.floor, b.Floor)
	s.results = slices.DeleteFunc(s.results, func(kept keptResult) bool { return kept.seq < s.floor })
	if b.Seq <= s.highest {
		return s.repliesTo(b.Seq), true
	}
	replies := run()
	s.highest = b.Seq
	s.results = append(s.results, keptResult{b.Seq, replies})
	return replies, true
}

// repliesTo returns none for a batch that was overtaken, which tells its router
// that nothing in it ran.
func (s *session) repliesTo(seq uint64) wire.List {
	for _, kept := range s.results {
		if kept.seq == seq {
			return kept.replies
		}
	}
	return nil
}

func (ss sessions) bytes() (sum int64) {
	for _, node := range slices.Sorted(maps.Keys(ss)) {
		for _, kept := range ss[node].results {
			sum += int64(len(kept.replies))
		}
	}
	return sum
}

// clone shares only the replies, which never change.
func (ss sessions) clone() sessions {
	copied := make(sessions, len(ss))
	for node, s := range ss {
		c := *s
		c.results = slices.Clone(s.results)
		copied[node] = &c
	}
	return copied
}
