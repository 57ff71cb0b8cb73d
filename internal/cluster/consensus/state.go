package consensus

import (
	"math/rand/v2"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/base/tuning"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/data/rows"
	"github.com/patchouli/patchouli/internal/storage/tiered"
	"github.com/patchouli/patchouli/internal/storage/wal"
	"github.com/patchouli/patchouli/raftnode"
)

// state is everything that a group replicates: a function of its log alone.
type state struct {
	summary
	sessions sessions
	machine  raftnode.StateMachine
	// tiered and its tree are set if the machine keeps to a memory budget.
	tiered tiered.Machine
	tree   *rows.Tree
}

// summary is the part of the state that is small, and a snapshot's metadata.
type summary struct {
	group   wire.GroupID
	members members
	applied wal.Position
	// time is the greatest stamp applied, in Unix milliseconds.
	time int64
	// stampTerm is the term of the last stamped entry.
	stampTerm uint64
	// replyHash chains the hashes of all replies so far.
	replyHash uint64
}

// A timeCarrier is a machine that takes in data from other groups, and with it their
// time, in Unix milliseconds. The group's own must not stay behind that.
type timeCarrier interface {
	Time() int64
}

func newState(machine raftnode.StateMachine) *state {
	return &state{sessions: sessions{}, machine: machine}
}

// apply runs the entry at s.applied and reports the result of each batch whose
// router may be waiting.
func (s *state) apply(e entry, report func(wire.Result), reach func(*probe.Probe)) {
	s.time, s.stampTerm = max(s.time, e.stamp), s.applied.Term
	now := utc(s.time)
	if timed, ok := s.machine.(raftnode.Timed); ok {
		timed.Advance(now)
	}
	seeds := rand.NewPCG(e.seed, s.applied.Index)
	for _, b := range e.batches {
		ran := false
		replies, wanted := s.sessions.once(b, func() wire.List {
			ran = true
			replies := runOps(s.machine.Apply, b.Ops, now, seeds)
			s.replyHash = mix(s.replyHash, xxhash.Sum64(replies))
			return replies
		})
		if !wanted {
			reach(probe.BatchRefused)
			continue
		}
		if !ran {
			reach(probe.RetryAnswered)
		}
		report(wire.Result{BatchID: b.BatchID, Replies: replies})
	}
	if carrier, ok := s.machine.(timeCarrier); ok {
		s.time = max(s.time, carrier.Time())
	}
}

// runOps runs operations in order until their replies fill a result.
func runOps(run func(raftnode.Op) []byte, ops wire.List, now time.Time, seeds rand.Source) wire.List {
	var replies []byte
	for data := range ops.All() {
		replies = codec.AppendBytes(replies, run(raftnode.Op{Data: data, Time: now, Seed: seeds.Uint64()}))
		if len(replies) >= tuning.ResultSize {
			break
		}
	}
	return replies
}

func (s *state) checkpoint() checkpoint {
	hash := mix(s.replyHash, uint64(s.time))
	if hashed, ok := s.machine.(raftnode.Hashed); ok {
		hash = mix(hash, hashed.Hash())
	}
	return checkpoint{index: s.applied.Index, hash: hash}
}

// hasWork reports whether the machine wants to advance by now. What it wants done at
// time 0 is a backlog.
func (s *state) hasWork(now int64) bool {
	timed, ok := s.machine.(raftnode.Timed)
	if !ok {
		return false
	}
	deadline, ok := timed.NextDeadline()
	return ok && !deadline.After(utc(now))
}

// size is zero for a machine that does not know its own.
func (s *state) size() int64 {
	if sized, ok := s.machine.(raftnode.Sized); ok {
		return sized.Size()
	}
	return 0
}

// mix folds b into a, such that a difference in either one shows.
func mix(a, b uint64) uint64 { return a*0x9e3779b97f4a7c15 + b }

func utc(unixMilli int64) time.Time { return time.UnixMilli(unixMilli).UTC() }
