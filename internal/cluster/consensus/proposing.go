package consensus

import (
	"errors"
	"slices"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

var errQueueFull = errors.New("too many batches are waiting")

// proposing is a leader's queue. It lasts for one term: what a deposed leader had
// not logged, the routers send to its successor.
type proposing struct {
	queue      []wire.Batch
	queueBytes int
	// accepted holds the batches that are queued or logged and not yet applied, so
	// that an impatient router's copies do not fill the log.
	accepted map[wire.BatchID]bool
}

func (r *replica) receiveBatch(body []byte) error {
	reader := codec.NewReader(body)
	b := wire.ReadBatch(&reader)
	switch {
	case reader.Finish() != nil:
		return reader.Err()
	case !r.leading():
		r.sendClaim(b.Node)
		return nil
	case r.accepted[b.BatchID]:
		return nil
	case r.queueBytes >= r.Tuning.QueueSize:
		return errQueueFull
	}
	if r.accepted == nil {
		r.accepted = map[wire.BatchID]bool{}
	}
	r.accepted[b.BatchID] = true
	r.queue = append(r.queue, b)
	r.queueBytes += b.Size()
	return nil
}

// sendClaim tells a router whether it can send its batches here.
func (r *replica) sendClaim(to wire.NodeID) {
	r.Peers.Tell(wire.LeaderClaim, to, r.Group, wire.Claim{Leading: r.leading(), Term: r.hard.GetTerm()}.Append(nil))
}

func (r *replica) mayPropose() bool {
	inFlight := r.lastIndex() - r.state.applied.Index
	// Reads would have to wait for an entry that was committed and could not be applied.
	if !r.inOffice() || inFlight >= uint64(r.Tuning.Window) || r.changesFull() {
		return false
	}
	now, ok := r.now()
	return ok && (len(r.queue) > 0 || (inFlight == 0 && r.stampDue(now)))
}

// propose logs one entry with all that is waiting, if the window has room.
func (r *replica) propose() {
	if !r.leading() || !r.mayPropose() {
		return
	}
	r.wake()
	now, _ := r.now()
	count, bytes := 0, 0
	for ; count < len(r.queue) && bytes < r.Tuning.EntrySize; count++ {
		bytes += r.queue[count].Size()
	}
	e := entry{stamp: now, seed: r.Loop.Rand().Uint64(), check: r.lastCheckpoint(), batches: r.queue[:count]}
	if r.raft.Propose(e.encode()) != nil {
		return // leadership is changing hands; if it stays here, so does the queue
	}
	r.queue = slices.Delete(r.queue, 0, count)
	r.queueBytes -= bytes
}

// stampDue reports whether the log needs an entry for the time's sake alone.
func (r *replica) stampDue(now int64) bool {
	return r.state.stampTerm != r.hard.GetTerm() || r.state.hasWork(now)
}
