package consensus

import (
	"math"
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/storage/wal"
)

// A change of members takes effect when it is applied, and only a leader says what is
// committed. So if the leader fails, the replica with the longest log may hold itself a
// learner, while the others hold it a voter and need its vote: nobody can be elected.
// Pre-votes and their refusals therefore carry a reminder of what their sender has applied.

func carriesReminder(m *pb.Message) bool {
	return m.GetType() == pb.MsgPreVote || m.GetType() == pb.MsgPreVoteResp && m.GetReject()
}

// remind uses a message's context, which Raft leaves empty in these.
func (r *replica) remind(m *pb.Message) {
	if carriesReminder(m) {
		m.Context = codec.AppendUvarints(nil, r.hard.GetTerm(), r.state.applied.Index, r.state.applied.Term)
	}
}

// heedReminder commits what another replica has applied, if that changes the members.
func (r *replica) heedReminder(m *pb.Message) error {
	if !carriesReminder(m) {
		return nil
	}
	in := codec.NewReader(m.GetContext())
	term, applied := in.Uvarint(), wal.Position{Index: in.Uvarint(), Term: in.Uvarint()}
	s := r.raft.BasicStatus()
	if err := in.Finish(); err != nil || s.Lead != raft.None || !r.hasChangeBetween(s.GetCommit(), applied) {
		return err
	}
	// Raft has no other way to be told than an append, here from nobody. It brings the
	// sender's term, since a leader of an earlier one may have other entries there.
	return r.raft.Step(&pb.Message{
		Type: pb.MsgApp.Enum(), To: m.To, Term: new(max(term, s.GetTerm())),
		Index: &applied.Index, LogTerm: &applied.Term, Commit: &applied.Index,
	})
}

// hasChangeBetween reports whether the log has the entry at last, and a change of members
// after the index given and no later than that.
func (r *replica) hasChangeBetween(after uint64, last wal.Position) bool {
	if term, err := r.entries.Term(last.Index); err != nil || term != last.Term || last.Index <= after {
		return false
	}
	entries, err := r.entries.Entries(after+1, last.Index+1, math.MaxUint64)
	return err == nil && slices.ContainsFunc(entries, func(e *pb.Entry) bool { return e.GetType() != pb.EntryNormal })
}
