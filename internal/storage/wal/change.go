package wal

import (
	"bytes"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/patchouli/patchouli/internal/base/codec"
)

// A summary is all that the log holds for a replica, but for its entries.
type summary struct {
	base               Position
	last               uint64 // the index of the last entry, or of the base
	term, vote, commit uint64
}

// maxEntries is more than a replica could hold in memory, so a change that claims more is
// malformed. The log's own size is no bound: the entries may have been in dropped segments.
const maxEntries = 1 << 32

// forgotten stands in for the summary of a replica that is gone. No real one has
// its last index below its base.
var forgotten = summary{base: Position{Index: 1}}

// A change is the stored form of an Update; a record's payload is a run of them.
// It gives the outcome and not the operation: the replica's whole summary, and
// the contents of some entries between its base and its last. So replay needs no
// earlier change to understand it, and old entries can be written again without
// disturbing those that follow them.
type change struct {
	replica uint64
	summary
	first   uint64 // the index of entries[0]
	entries []entry
}

type entry struct {
	term uint64
	kind raftpb.EntryType
	data []byte
}

func (e entry) toRaft(index uint64) *raftpb.Entry {
	out := &raftpb.Entry{Index: new(index), Term: new(e.term), Type: new(e.kind)}
	if len(e.data) > 0 {
		out.Data = bytes.Clone(e.data) // or it would pin the contents of a segment
	}
	return out
}

func (c *change) appendTo(dst []byte) []byte {
	dst = codec.AppendUvarints(dst, c.replica, c.base.Index, c.base.Term, c.last,
		c.term, c.vote, c.commit, c.first, uint64(len(c.entries)))
	for _, e := range c.entries {
		dst = codec.AppendBytes(codec.AppendUvarints(dst, e.term, uint64(e.kind)), e.data)
	}
	return dst
}

// readChange returns a change whose entries alias the input of r.
func readChange(r *codec.Reader) change {
	c := change{
		replica: r.Uvarint(),
		summary: summary{
			base: Position{Index: r.Uvarint(), Term: r.Uvarint()},
			last: r.Uvarint(),
			term: r.Uvarint(), vote: r.Uvarint(), commit: r.Uvarint(),
		},
		first:   r.Uvarint(),
		entries: make([]entry, r.Count()),
	}
	for i := range c.entries {
		c.entries[i] = entry{term: r.Uvarint(), kind: raftpb.EntryType(r.Uvarint()), data: r.Bytes()}
	}
	count := uint64(len(c.entries))
	if c.summary != forgotten && (c.last < c.base.Index || c.last-c.base.Index > maxEntries) ||
		count > 0 && (c.first <= c.base.Index || c.first > c.last || count-1 > c.last-c.first) {
		r.Fail()
	}
	return c
}
