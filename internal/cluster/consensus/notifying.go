package consensus

import (
	"slices"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
)

// noticeDelay is the longest that a follower waits to hear of a commit.
const noticeDelay = 2 * time.Millisecond

// notifying spares a busy group two messages in five. Raft tells each follower of each
// commit by an append with no entries, which is answered too. The next entry brings the
// same news, so such a notice waits a moment for it. No write waits for a notice, since
// the leader sends the results. A follower's read may, so none is held while there are such.
type notifying struct {
	heldNotices []*pb.Message // at most one to each follower
	noticesDue  bool
	readsUntil  time.Duration
}

// holdIfNotice reports whether it has taken over an outgoing message.
func (r *replica) holdIfNotice(m *pb.Message) (held bool) {
	if m.GetType() == pb.MsgReadIndexResp {
		r.readsUntil = r.Loop.Now() + r.Tuning.Tick
		r.sendNotices()
	}
	if m.GetType() != pb.MsgApp {
		return false
	}
	r.heldNotices = slices.DeleteFunc(r.heldNotices, func(old *pb.Message) bool { return old.GetTo() == m.GetTo() })
	if len(m.GetEntries()) > 0 || r.Loop.Now() < r.readsUntil {
		return false
	}
	r.heldNotices = append(r.heldNotices, m)
	return true
}

// scheduleNotices follows a round of work, after which no entry may be coming.
func (r *replica) scheduleNotices() {
	if len(r.heldNotices) == 0 || r.noticesDue {
		return
	}
	r.noticesDue = true
	r.Loop.After(noticeDelay, func() {
		r.noticesDue = false
		r.sendNotices()
	})
}

func (r *replica) sendNotices() {
	for _, m := range r.heldNotices {
		r.sendOnceVoted(m)
	}
	r.heldNotices = nil
}
