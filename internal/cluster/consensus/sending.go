package consensus

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"go.etcd.io/raft/v3"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/storage/snapshot"
)

// sending is a leader's side of snapshot transfers.
type sending struct {
	outgoing  []*outgoing
	transfers uint64
}

// outgoing streams a view of the state.
type outgoing struct {
	current chunk
	view    view
	next    func() (snapshot.Block, error, bool)
	stop    func()
	// reading says that a job is inside next, so stop must wait for it.
	reading bool
	ended   bool
	sent    time.Duration
	tries   int
}

func (r *replica) startSending(to wire.ReplicaID) {
	if !r.leading() || r.removed {
		return // the request waited for a sync and has outlived the term
	}
	if term := r.hard.GetTerm(); r.midEntry {
		r.betweenEntries(func() {
			if r.hard.GetTerm() == term {
				r.startSending(to)
			}
		})
		return
	}
	if previous := r.outgoingTo(to); previous != nil {
		r.endSending(previous)
	}
	v := r.state.view()
	r.transfers++
	out := &outgoing{view: v, current: chunk{
		chunkID: chunkID{from: r.ID, to: to, transfer: transferID{r.hard.GetTerm(), r.transfers}},
		summary: v.summary,
	}}
	out.next, out.stop = iter.Pull2(v.blocks(r.Tuning.ChunkSize))
	r.outgoing = append(r.outgoing, out)
	r.Loop.Reach(probe.SnapshotOffered)
	r.log.Info("sending a snapshot", "to", r.Peers.Find(to.Node()).Name, "index", v.applied.Index)
	r.readChunk(out, 0)
}

func (r *replica) outgoingTo(to wire.ReplicaID) *outgoing {
	for _, out := range r.outgoing {
		if out.current.to == to && !out.ended {
			return out
		}
	}
	return nil
}

func (r *replica) readChunk(out *outgoing, number uint64) {
	out.reading = true
	var block snapshot.Block
	var err error
	r.Loop.Go(func(context.Context) error {
		block, err, _ = out.next()
		return nil
	}, func() {
		if out.reading = false; err != nil {
			r.host.ReadFailed(fmt.Errorf("sending a snapshot: %w", err))
		}
		if out.ended || err != nil {
			r.endSending(out)
			return
		}
		out.current.number, out.current.block, out.tries = number, block, 0
		r.sendChunk(out)
	})
}

func (r *replica) sendChunk(out *outgoing) {
	out.sent = r.Loop.Now()
	out.tries++
	to := out.current.to.Node()
	const summaryRoom = 128
	frame := r.newFrame(wire.SnapshotChunk, to, maxChunkIDSize+summaryRoom+len(out.current.block))
	r.Peers.Send(to, out.current.append(frame))
}

func (r *replica) receiveChunkAck(body []byte) error {
	ack, err := decodeChunkAck(body)
	if err != nil {
		return err
	}
	out := r.outgoingTo(ack.to)
	if out == nil || out.reading || ack.chunkID != out.current.chunkID {
		return nil // a duplicate
	}
	switch ack.verdict {
	case sendNext:
		r.readChunk(out, out.current.number+1)
	case stillStoring:
		out.tries = 0
	case transferDone:
		r.finishSending(out, raft.SnapshotFinish)
	default:
		r.finishSending(out, raft.SnapshotFailure)
	}
	return nil
}

func (r *replica) tickSending() {
	for _, out := range slices.Clone(r.outgoing) {
		switch {
		case r.Loop.Now()-out.sent < r.Tuning.Patience(len(out.current.block)):
		case out.reading:
			// The next rows may lie behind any amount of dead ones. A repeat keeps the receiver waiting.
			if len(out.current.block) > 0 && !out.ended {
				r.sendChunk(out)
			}
		case out.tries < maxSilentRounds:
			r.sendChunk(out)
		default:
			r.finishSending(out, raft.SnapshotFailure)
		}
	}
}

// finishSending tells Raft, which sends that follower nothing until it is told.
func (r *replica) finishSending(out *outgoing, status raft.SnapshotStatus) {
	r.raft.ReportSnapshot(uint64(out.current.to), status)
	r.endSending(out)
}

func (r *replica) stopSending() {
	for _, out := range slices.Clone(r.outgoing) {
		r.endSending(out)
	}
}

func (r *replica) endSending(out *outgoing) {
	out.ended = true
	if !out.reading {
		out.stop()
		out.view.release()
		r.outgoing = slices.DeleteFunc(r.outgoing, func(o *outgoing) bool { return o == out })
	}
}
