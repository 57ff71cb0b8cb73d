package workload

import (
	"slices"

	"github.com/patchouli/patchouli/internal/request"
	"github.com/patchouli/patchouli/linearizability"
)

// staleRead reads one piece of a family, or all of them in a transaction. It returns
// false for a spread family that has no probes, since only its elements are of one piece.
func (w *Workload) staleRead(f *family) (request.Request, bool) {
	if f.pattern.spreads() && f.pattern.probes == nil {
		return request.Request{}, false
	}
	commands := f.pieces()
	if w.rng.IntN(3) == 0 {
		commands = commands[w.rng.IntN(len(commands)):][:1]
	}
	return request.Request{Commands: commands, Transaction: len(commands) > 1, Stale: true}, true
}

// fromThePast turns a stale read into what it promises: a linearizable read that was
// called before anything else. Pieces that may lie on different shards may be from
// different instants, so each of those is a read of its own.
func (f *family) fromThePast(op linearizability.Operation) []linearizability.Operation {
	var beginning Moment
	op.Call, op.CallTime = beginning.Order, beginning.Time
	commands := op.Request.Commands
	if f.staysTogether() || !op.Request.Transaction || len(op.Reply.Items) != len(commands) {
		return []linearizability.Operation{op}
	}
	reads := make([]linearizability.Operation, len(commands))
	for i := range commands {
		reads[i] = op
		reads[i].Request, reads[i].Reply = linearizability.Request{Commands: commands[i : i+1]}, op.Reply.Items[i]
	}
	return reads
}

func (f *family) staysTogether() bool {
	elsewhere := func(key string) bool { return slotOf(key) != slotOf(f.keys[0]) }
	return !f.pattern.spreads() && !slices.ContainsFunc(f.keys, elsewhere)
}
