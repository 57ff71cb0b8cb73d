package consensus

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
	"maps"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/storage/snapshot"
	"github.com/patchouli/patchouli/internal/storage/tiered"
	"github.com/patchouli/patchouli/internal/storage/wal"
)

// A snapshot's rows belong to one of these tables, named by their first byte.
const (
	// sessionTable has, by node and sequence number, each kept result; and under
	// number zero, which no batch has, the session itself.
	sessionTable = iota
	machineTable
)

// isRestated picks the rows that every file of a snapshot has all of.
func isRestated(key []byte) bool { return len(key) > 0 && key[0] == sessionTable }

// A view is a state at one index, which stays as it is while the state moves on. It must be
// released, on the loop.
type view struct {
	summary
	sessions sessions
	// A tiered machine is forked, and any other gives its rows.
	fork        tiered.Fork
	machineRows iter.Seq2[[]byte, []byte]
}

func (s *state) view() view {
	v := view{sessions: s.sessions.clone(), summary: s.summary}
	if s.tiered != nil {
		v.fork = s.tiered.Fork(nil)
	} else {
		v.machineRows = s.machine.Snapshot()
	}
	return v
}

func (v view) release() {
	if v.fork != nil {
		v.fork.Release()
	}
}

// blocks yields all but the summary, in ascending order of key. It may wait for the disk.
func (v view) blocks(size int) iter.Seq2[snapshot.Block, error] {
	return func(yield func(snapshot.Block, error) bool) {
		var readErr error
		for block, err := range snapshot.Blocks(func(visit func(key, value []byte) bool) { readErr = v.rows(visit) }, size) {
			if !yield(block, err) || err != nil {
				return
			}
		}
		if readErr != nil {
			yield(nil, readErr)
		}
	}
}

func (v view) rows(yield func(key, value []byte) bool) error {
	for key, value := range v.sessions.rows {
		if !yield(key, value) {
			return nil
		}
	}
	prefixed := []byte{machineTable}
	yieldPrefixed := func(key, value []byte) bool {
		prefixed = append(prefixed[:1], key...)
		return yield(prefixed, value)
	}
	if v.fork != nil {
		return v.fork.Rows(yieldPrefixed)
	}
	for key, value := range v.machineRows {
		if !yieldPrefixed(key, value) {
			break
		}
	}
	return nil
}

func (ss sessions) rows(yield func(key, value []byte) bool) {
	for _, node := range slices.Sorted(maps.Keys(ss)) {
		s := ss[node]
		if !yield(sessionKey(node, 0), codec.AppendUvarints(nil, s.boot, s.floor, s.highest)) {
			return
		}
		for _, kept := range s.results {
			if !yield(sessionKey(node, kept.seq), kept.replies) {
				return
			}
		}
	}
}

func sessionKey(node wire.NodeID, seq uint64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte{sessionTable}, uint64(node)), seq)
}

// restore takes in one of the rows that a view yielded.
func (s *state) restore(key, value []byte) error {
	k := codec.NewReader(key)
	switch table := k.Byte(); table {
	case machineTable:
		return s.machine.Restore(k.Rest(), value)
	case sessionTable:
		node, seq := wire.NodeID(k.Uint64()), k.Uint64()
		if err := k.Finish(); err != nil {
			return err
		}
		return s.sessions.restore(node, seq, value)
	default:
		return fmt.Errorf("snapshot table %d is unknown to this release", table)
	}
}

func (ss sessions) restore(node wire.NodeID, seq uint64, value []byte) error {
	if seq == 0 {
		r := codec.NewReader(value)
		ss[node] = &session{boot: r.Uvarint(), floor: r.Uvarint(), highest: r.Uvarint()}
		return r.Finish()
	}
	s := ss[node]
	if s == nil {
		return codec.ErrMalformed
	}
	s.results = append(s.results, keptResult{seq, bytes.Clone(value)})
	return nil
}

func (s summary) encode() []byte {
	data := codec.AppendUvarints(nil, uint64(s.group), s.applied.Index, s.applied.Term, uint64(s.time), s.stampTerm, s.replyHash)
	return s.members.append(data)
}

func decodeSummary(data []byte) (summary, error) {
	r := codec.NewReader(data)
	s := summary{
		group:     wire.GroupID(r.Uvarint()),
		applied:   wal.Position{Index: r.Uvarint(), Term: r.Uvarint()},
		time:      int64(r.Uvarint()),
		stampTerm: r.Uvarint(),
		replyHash: r.Uvarint(),
	}
	s.members = readMembers(&r)
	return s, r.Finish()
}

// raftSnapshot describes the state to Raft, which never sees the data.
func (s summary) raftSnapshot() *pb.Snapshot {
	return &pb.Snapshot{Metadata: &pb.SnapshotMetadata{
		Index:     new(s.applied.Index),
		Term:      new(s.applied.Term),
		ConfState: s.members.confState(),
	}}
}
