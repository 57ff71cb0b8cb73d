package consensus

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"go.etcd.io/raft/v3"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// A replica holds at most maxReads, each until its router has been silent for
// readLife.
const (
	maxReads = 4096
	readLife = 10 * time.Second
)

var errTooManyReads = errors.New("too many reads are waiting")

// reading holds the linearizable reads in progress.
type reading struct {
	reads []*read
	// readNonce keeps a late answer to an earlier boot from confirming a new read.
	readNonce uint64
	readCount uint64
	// caughtUp says that a read has been served since the replica started. Before
	// that it is behind where it once was, and would show again what had expired.
	caughtUp bool
}

// A read is a batch of queries with a ReadIndex round of its own. No query joins
// it later, so whichever try is answered began after all of them.
type read struct {
	batch        wire.Batch // from no node, if the replica only wants to catch up
	context      []byte
	asked, heard time.Duration
	// Once confirmed, the read waits for this index and a stamp of this term.
	confirmed   bool
	index, term uint64
}

func (r *replica) receiveQuery(body []byte, stale bool) error {
	reader := codec.NewReader(body)
	b := wire.ReadBatch(&reader)
	known := slices.IndexFunc(r.reads, func(rd *read) bool { return rd.batch.BatchID == b.BatchID })
	switch {
	case reader.Finish() != nil:
		return reader.Err()
	case stale && r.caughtUp && !r.midEntry:
		r.answer(b, r.state.time)
	case known >= 0:
		r.reads[known].heard = r.Loop.Now()
	case len(r.reads) >= maxReads:
		return errTooManyReads
	default:
		r.startRead(b)
	}
	return nil
}

func (r *replica) startRead(b wire.Batch) {
	r.readCount++
	rd := &read{batch: b, context: codec.AppendUvarints(nil, uint64(r.ID), r.readNonce, r.readCount), heard: r.Loop.Now()}
	r.reads = append(r.reads, rd)
	r.ask(rd)
}

func (r *replica) ask(rd *read) {
	rd.asked = r.Loop.Now()
	r.raft.ReadIndex(rd.context)
	r.wake()
	r.advance.Pull()
}

func (r *replica) tickReads() {
	if len(r.reads) > 0 {
		r.reads = slices.DeleteFunc(r.reads, func(rd *read) bool { return r.Loop.Now()-rd.heard > readLife })
	}
	r.interruptForsaken()
	r.askAgain(r.Tuning.ElectionTimeout() / 2)
}

// askAgain makes up for requests that Raft or the network dropped in silence.
func (r *replica) askAgain(after time.Duration) {
	if r.leader == 0 {
		return
	}
	for _, rd := range r.reads {
		if !rd.confirmed && r.Loop.Now()-rd.asked >= after {
			r.ask(rd)
		}
	}
	if !r.caughtUp && len(r.reads) == 0 {
		r.startRead(wire.Batch{})
	}
}

func (r *replica) confirmRead(answer raft.ReadState) {
	for _, rd := range r.reads {
		if !rd.confirmed && bytes.Equal(rd.context, answer.RequestCtx) {
			rd.confirmed, rd.index, rd.term = true, answer.Index, r.hard.GetTerm()
		}
	}
}

// serveReads answers the reads whose wait is over. Waiting for the term's stamp
// also covers a lone voter, which confirms reads from whatever commit index it
// restarted with.
func (r *replica) serveReads() {
	if len(r.reads) == 0 {
		return
	}
	now, ok := r.now()
	if !ok {
		return
	}
	r.reads = slices.DeleteFunc(r.reads, func(rd *read) bool {
		if !rd.confirmed || r.state.applied.Index < rd.index || r.state.stampTerm < rd.term {
			return false
		}
		r.caughtUp = true
		r.answer(rd.batch, now)
		return true
	})
}

func (r *replica) answer(b wire.Batch, now int64) {
	switch {
	case b.Node == 0:
	case r.isTiered():
		r.answerTiered(b, now)
	default:
		r.sendResult(wire.Result{BatchID: b.BatchID, Replies: runOps(r.state.machine.Read, b.Ops, utc(now), r.Loop.Rand())})
	}
}
