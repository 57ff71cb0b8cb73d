package consensus

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/base/tuning"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// A replica holds at most maxColdReads, of Tuning.EntrySize bytes together. It fetches for
// maxFetchingReads of them at once, and runs maxForkedReads in jobs.
const (
	maxColdReads     = 1 << 14
	maxFetchingReads = 32
	maxForkedReads   = 4
)

// coldReading holds the reads that have met a gap. Each was confirmed before its first try, so
// any later state will do for it. Like the network it may drop one, which its router sends again.
type coldReading struct {
	coldReads map[coldReadID]*coldRead
	coldBytes int
	// A read waits in toFetch for its turn at the disk, and in fetched for its next try.
	// When that has failed too often it waits in toFork.
	toFetch, fetched, toFork []*coldRead
	fetchingReads            int
	forked                   []*coldRead
}

type coldReadID struct {
	batch wire.BatchID
	place uint64
}

type coldRead struct {
	coldReadID
	op     []byte
	rounds int
	heard  time.Duration
	// interrupt ends the job of its fork early.
	interrupt func()
}

// answerTiered answers those of a batch's reads at once whose rows are in memory.
func (r *replica) answerTiered(b wire.Batch, now int64) {
	var replies wire.List
	var putOff []uint64
	place, answered := uint64(0), false
	for op := range b.Ops.All() {
		var reply []byte
		if len(op) > 0 {
			var ok bool
			if reply, ok = r.readOrPutOff(coldReadID{b.BatchID, place}, op, now); !ok {
				reply, putOff = nil, append(putOff, place)
			}
			answered = answered || ok
		}
		if replies, place = codec.AppendBytes(replies, reply), place+1; len(replies) >= tuning.ResultSize {
			break
		}
	}
	switch {
	case len(putOff) == 0:
		r.sendResult(wire.Result{BatchID: b.BatchID, Replies: replies})
	case answered || !r.diskStalled(): // silence sends the router to another replica
		in := wire.Instalment{BatchID: b.BatchID}
		for reply := range replies.All() {
			if _, found := slices.BinarySearch(putOff, in.Taken); !found {
				in.Answers = append(in.Answers, wire.Answer{Place: in.Taken, Reply: reply})
			}
			in.Taken++
		}
		r.sendInstalment(in)
	}
}

func (r *replica) readOrPutOff(id coldReadID, op []byte, now int64) (reply []byte, ok bool) {
	if known := r.coldReads[id]; known != nil {
		known.heard = r.Loop.Now()
		return nil, false
	}
	if reply, ok = r.state.tiered.TryRead(op, now, r.Loop.Rand().Uint64()); ok {
		return reply, true
	}
	if len(r.coldReads) >= maxColdReads || r.coldBytes >= r.Tuning.EntrySize {
		forgo(r.state.tree.Fetch())
		return nil, false
	}
	if r.coldReads == nil {
		r.coldReads = map[coldReadID]*coldRead{}
	}
	rd := &coldRead{coldReadID: id, op: bytes.Clone(op), heard: r.Loop.Now()}
	r.coldReads[id], r.coldBytes = rd, r.coldBytes+len(op)
	r.Loop.Reach(probe.ReadPutOff)
	if r.fetchingReads < maxFetchingReads && len(r.toFetch) == 0 {
		r.fetchFor(rd)
	} else {
		forgo(r.state.tree.Fetch())
		r.toFetch = append(r.toFetch, rd)
	}
	return nil, false
}

// fetchFor follows a try that has missed. A read that keeps missing, because it is long or the
// budget small, gets a fork, which cannot.
func (r *replica) fetchFor(rd *coldRead) {
	if rd.rounds++; rd.rounds > maxRounds {
		forgo(r.state.tree.Fetch())
	} else if r.state.tiered.Foresee(rd.op); r.fetchWanted(readJobs, func() { r.fetched = append(r.fetched, rd) }) {
		r.fetchingReads++
		return
	}
	r.toFork = append(r.toFork, rd)
	r.advance.Pull()
}

// retryColdReads must come before the next eviction, or what was fetched might be gone again.
func (r *replica) retryColdReads() {
	if len(r.coldReads) == 0 {
		return
	}
	now, _ := r.now() // it was known at the first try
	now = max(now, r.state.time)
	due := r.fetched
	r.fetched, r.fetchingReads = nil, r.fetchingReads-len(due)
	for _, rd := range due {
		r.retry(rd, now)
	}
	for len(r.toFetch) > 0 && r.fetchingReads < maxFetchingReads {
		r.retry(takeFirst(&r.toFetch), now)
	}
	for len(r.toFork) > 0 && len(r.forked) < maxForkedReads {
		r.readForked(takeFirst(&r.toFork), now)
	}
}

func takeFirst(queue *[]*coldRead) *coldRead {
	first := (*queue)[0]
	(*queue)[0], *queue = nil, (*queue)[1:]
	return first
}

func (r *replica) retry(rd *coldRead, now int64) {
	if r.dropIfForsaken(rd) {
		return
	}
	if reply, ok := r.state.tiered.TryRead(rd.op, now, r.Loop.Rand().Uint64()); ok {
		r.answerCold(rd, reply)
	} else {
		r.fetchFor(rd)
	}
}

func (r *replica) readForked(rd *coldRead, now int64) {
	if r.dropIfForsaken(rd) {
		return
	}
	fork, seed := r.state.tiered.Fork(rd.op), r.Loop.Rand().Uint64()
	wanted, interrupt := context.WithCancel(context.Background())
	r.forked, rd.interrupt = append(r.forked, rd), interrupt
	r.counted.ColdReads++
	r.Loop.Reach(probe.ReadForked)
	var reply []byte
	var err error
	r.Loop.Go(func(ctx context.Context) error {
		reply, err = fork.Read(rd.op, now, seed, func() error { return cmp.Or(ctx.Err(), wanted.Err()) })
		return nil
	}, func() {
		fork.Release()
		interrupt()
		r.forked = slices.DeleteFunc(r.forked, func(other *coldRead) bool { return other == rd })
		switch {
		case err == nil:
			r.answerCold(rd, reply)
		case errors.Is(err, context.Canceled):
			r.forgetCold(rd)
		default:
			r.host.ReadFailed(err)
		}
		r.advance.Pull()
	})
}

// dropIfForsaken spares a disk that is behind the reads whose routers have stopped asking.
func (r *replica) dropIfForsaken(rd *coldRead) (dropped bool) {
	if dropped = r.isForsaken(rd); dropped {
		r.forgetCold(rd)
	}
	return dropped
}

func (r *replica) isForsaken(rd *coldRead) bool {
	return r.Loop.Now()-rd.heard > 3*r.Tuning.Patience(r.Tuning.BatchSize)
}

// interruptForsaken frees the forks of such reads, which might otherwise go through all the files.
func (r *replica) interruptForsaken() {
	for _, rd := range r.forked {
		if r.isForsaken(rd) {
			rd.interrupt()
		}
	}
}

func (r *replica) forgetCold(rd *coldRead) {
	delete(r.coldReads, rd.coldReadID)
	r.coldBytes -= len(rd.op)
}

func (r *replica) answerCold(rd *coldRead, reply []byte) {
	r.forgetCold(rd)
	r.sendInstalment(wire.Instalment{BatchID: rd.batch, Taken: math.MaxUint32, Answers: []wire.Answer{{Place: rd.place, Reply: reply}}})
}

func (r *replica) sendInstalment(in wire.Instalment) {
	r.Peers.Send(in.Node, in.Append(r.newFrame(wire.PartOutcome, in.Node, in.Size())))
}
