package consensus

import (
	"context"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/storage/snapshot"
)

// receiving is a follower's side of snapshot transfers.
type receiving struct {
	incoming *incoming
	// newest is the latest transfer begun, so that no stray chunk restarts it.
	newest transferID
	// dropped are the transfers whose files are yet to be cleaned up.
	dropped []*incoming
}

// incoming writes each chunk to a file and to a new state, beside the live one.
type incoming struct {
	next  chunkID
	heard time.Duration
	// received counts the bytes of the chunks so far.
	received int64
	// busy says that a job owns the fields below.
	busy  bool
	file  *snapshot.Writer // nil before the first chunk and after the last
	state *state
	base  base // after the last
}

func (r *replica) receiveChunk(body []byte) error {
	c, err := decodeChunk(body)
	in := r.incoming
	switch {
	case err != nil:
		return err
	case c.to != r.ID:
		return errOtherReplica
	case in != nil && in.busy:
		r.ackChunk(c, stillStoring) // and the sender will repeat itself
	case c.transfer.term < r.hard.GetTerm():
		r.ackChunk(c, transferRefused)
	case c.summary.applied.Index <= r.hard.GetCommit():
		// We have all that it holds. Raft will ignore it, and say how far we are.
		r.offerSnapshot(c)
	case in != nil && c.chunkID == in.next:
		r.storeChunk(in, c)
	case in != nil && c.transfer == in.next.transfer:
		in.heard = r.Loop.Now()
		r.ackChunk(c, sendNext) // our answer was lost, or the sender waits for its disk
	case c.number == 0 && r.newest.before(c.transfer):
		r.dropIncoming()
		r.newest = c.transfer
		r.incoming = &incoming{state: newState(r.NewMachine()).tier(r.Budget, r.Tuning)}
		r.storeChunk(r.incoming, c)
	default:
		r.ackChunk(c, transferRefused)
	}
	return nil
}

func (r *replica) storeChunk(in *incoming, c chunk) {
	in.busy, in.received = true, in.received+int64(len(c.block))
	if tree := in.state.tree; tree != nil {
		tree.SetBudget(r.budget / 2) // the live state keeps the whole until it is replaced
	}
	r.queueFileJob(func(context.Context) error { return in.store(r.Files, c) }, func() {
		in.busy, in.heard, in.next = false, r.Loop.Now(), c.chunkID
		in.next.number++
		r.Loop.Reach(probe.ChunkStored)
		switch {
		case len(c.block) > 0 && r.removed:
			r.dropIncoming()
		case len(c.block) > 0:
			r.ackChunk(c, sendNext)
		case !r.removed:
			r.offerSnapshot(c)
		}
		if len(c.block) == 0 && r.incoming == in { // Raft had no use for it after all
			r.incoming = nil
			r.letGo(in.base)
		}
	})
}

func (in *incoming) store(files *snapshot.Store, c chunk) (err error) {
	if c.number == 0 {
		in.state.summary = c.summary
		if in.file, err = files.Create(wholeFile(c.to, c.summary.applied.Index)); err != nil {
			return err
		}
	}
	if len(c.block) == 0 {
		return in.commit(files, wholeFile(c.to, c.summary.applied.Index))
	}
	if err := in.file.Append(c.block); err != nil {
		return err
	}
	return c.block.Rows(in.state.restore)
}

func (in *incoming) commit(files *snapshot.Store, id snapshot.ID) error {
	w := in.file
	in.file, in.base = nil, base{Position: in.state.applied, bytes: in.received}
	if err := w.Commit(in.state.encode()); err != nil {
		return err
	}
	if in.state.tiered == nil {
		in.base.closed = []snapshot.ID{id}
		return nil
	}
	file, err := files.Open(id)
	if err == nil {
		in.base.chain = snapshot.Chain{}.With(file)
	}
	return err
}

// offerSnapshot shows Raft the snapshot. If Raft takes it, it is installed before
// this returns.
func (r *replica) offerSnapshot(c chunk) {
	must(r.step(&pb.Message{
		Type:     pb.MsgSnap.Enum(),
		From:     new(uint64(c.from)),
		To:       new(uint64(c.to)),
		Term:     new(c.transfer.term),
		Snapshot: c.summary.raftSnapshot(),
	}))
	r.handleReady()
	r.advance.Pull()
	r.ackChunk(c, transferDone)
}

// install swaps in the received state, and returns what is left to do once the
// log has recorded that.
func (r *replica) install() (afterSync func()) {
	in, previous := r.incoming, r.base
	r.incoming = nil
	r.retireState()
	if r.adopt(in.state, in.base); r.isTiered() {
		r.setBudget(r.budget)
	}
	r.Loop.Reach(probe.SnapshotInstalled)
	r.log.Info("installed a snapshot", "index", r.base.Index, "bytes", in.received)
	return func() { r.baseSynced(in.base.Index, previous) }
}

func (r *replica) ackChunk(c chunk, verdict chunkVerdict) {
	to := c.from.Node()
	r.Peers.Send(to, chunkAck{c.chunkID, verdict}.append(r.newFrame(wire.SnapshotAck, to, maxChunkIDSize+1)))
}

// tickReceiving does not wait for a deposed sender, since no file is cut during a transfer.
func (r *replica) tickReceiving() {
	in := r.incoming
	if in == nil || in.busy {
		return
	}
	if in.next.transfer.term < r.hard.GetTerm() || r.Loop.Now()-in.heard > maxSilentRounds*r.Tuning.Patience(r.Tuning.ChunkSize) {
		r.dropIncoming()
	}
}

// dropIncoming gives up the transfer, if any. It must not be busy.
func (r *replica) dropIncoming() {
	in := r.incoming
	if in == nil {
		return
	}
	r.incoming = nil
	r.Loop.Reach(probe.TransferDropped)
	r.dropped = append(r.dropped, in)
	r.queueFileJob(func(context.Context) error {
		in.abort()
		return nil
	}, func() { r.dropped = r.dropped[1:] })
}

func (in *incoming) abort() {
	if in.file != nil {
		in.file.Abort()
		in.file = nil
	}
}

// abandonTransfers cleans up after the loop and its jobs have ended.
func (r *replica) abandonTransfers() {
	for _, out := range r.outgoing {
		out.stop()
	}
	for _, in := range r.dropped {
		in.abort()
	}
	if r.incoming != nil {
		r.incoming.abort()
	}
}
