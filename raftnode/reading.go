package raftnode

import (
	"bytes"
	"slices"
	"time"

	"go.etcd.io/raft/v3"

	"github.com/patchouli/patchouli/internal/codec"
	"github.com/patchouli/patchouli/internal/wire"
)

// reading holds the linearizable reads in progress. The router's window bounds them.
type reading struct {
	reads []*read
	// readNonce keeps a late answer to an earlier boot from confirming a new read.
	readNonce uint64
	readCount uint64
}

// A read is a batch of queries with a ReadIndex round of its own. No query joins
// it later, so whichever try is answered began after all of them.
type read struct {
	queries wire.List
	done    func(wire.List)
	context []byte
	asked   time.Duration
	// Once confirmed, the read waits for this index and a stamp of this term.
	confirmed   bool
	index, term uint64
}

func (r *replica) startRead(queries wire.List, done func(wire.List)) {
	r.readCount++
	rd := &read{queries: queries, done: done, context: codec.AppendUvarints(nil, r.readNonce, r.readCount)}
	r.reads = append(r.reads, rd)
	r.ask(rd)
}

func (r *replica) ask(rd *read) {
	rd.asked = r.Loop.Now()
	r.raft.ReadIndex(rd.context)
	r.advance.Pull()
}

// retryReads makes up for requests that Raft or the network dropped in silence.
func (r *replica) retryReads() {
	r.askAgain(r.Tuning.ElectionTimeout() / 2)
}

// reaskReads turns to a new leader at once.
func (r *replica) reaskReads() { r.askAgain(0) }

func (r *replica) askAgain(after time.Duration) {
	for _, rd := range r.reads {
		if !rd.confirmed && r.leader != 0 && r.Loop.Now()-rd.asked >= after {
			r.ask(rd)
		}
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
		rd.done(r.query(rd.queries, now))
		return true
	})
}

func (r *replica) query(queries wire.List, now int64) wire.List {
	return runOps(r.state.machine.Read, queries, utc(now), r.Loop.Rand())
}
