package raftnode

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
	"maps"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/patchouli/patchouli/internal/codec"
	"github.com/patchouli/patchouli/internal/wal"
	"github.com/patchouli/patchouli/internal/wire"
)

// A snapshot's rows belong to one of these tables, named by their first byte.
const (
	// sessionTable has, by node and sequence number, each kept result; and under
	// number zero, which no batch has, the session itself.
	sessionTable = iota
	machineTable
)

// A view is a state at one index, which stays as it is while the state moves on.
type view struct {
	summary
	sessions    sessions
	machineRows iter.Seq2[[]byte, []byte]
}

func (s *state) view() view {
	return view{summary: s.summary, sessions: s.sessions.clone(), machineRows: s.machine.Snapshot()}
}

// rows yields all but the summary, in ascending order of key.
func (v view) rows(yield func(key, value []byte) bool) {
	for _, node := range slices.Sorted(maps.Keys(v.sessions)) {
		s := v.sessions[node]
		if !yield(sessionKey(node, 0), codec.AppendUvarints(nil, s.boot, s.floor, s.highest)) {
			return
		}
		for _, kept := range s.results {
			if !yield(sessionKey(node, kept.seq), kept.replies) {
				return
			}
		}
	}
	prefixed := []byte{machineTable}
	for key, value := range v.machineRows {
		prefixed = append(prefixed[:1], key...)
		if !yield(prefixed, value) {
			return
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
