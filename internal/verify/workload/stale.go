package workload

import (
	"slices"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/linearizability"
)

// maxGlances limits a family's glances, each of which the check may try at every instant.
const maxGlances = 24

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
	return staleRequest(commands), true
}

func staleRequest(commands []request.Command) request.Request {
	return request.Request{Commands: commands, Transaction: len(commands) > 1, Stale: true}
}

// Glance returns a stale read of keys that share a slot and are being written. Sent between
// two steps of the write, it finds a replica that shows half of it. Any client with nothing
// outstanding may send it, and must Record it.
func (w *Workload) Glance(client int) (read request.Request, ok bool) {
	for _, f := range w.active {
		if !w.opts.StaleReads || f.inFlight == 0 || f.glances == maxGlances || f.pattern.spreads() {
			continue
		}
		all := f.pieces()
		if together := slices.DeleteFunc(all, apartFrom(all[0])); len(together) > 1 {
			f.glances++
			return w.client(client).issue(ticket{family: f, role: reading}, staleRequest(together)), true
		}
	}
	return read, false
}

func apartFrom(first request.Command) func(request.Command) bool {
	return func(c request.Command) bool { return slotOf(string(c.Args[1])) != slotOf(string(first.Args[1])) }
}

// fromThePast turns a stale read into what it promises: a linearizable read that was
// called before anything else. Pieces that may lie on different shards may be from
// different instants, so each of those is a read of its own.
func (f *family) fromThePast(r *request.Request, op linearizability.Operation) []linearizability.Operation {
	var beginning Moment
	op.Call, op.CallTime = beginning.Order, beginning.Time
	commands := op.Request.Commands
	oneSlot := !f.pattern.spreads() && !slices.ContainsFunc(r.Commands, apartFrom(r.Commands[0]))
	if oneSlot || !op.Request.Transaction || len(op.Reply.Items) != len(commands) {
		return []linearizability.Operation{op}
	}
	reads := make([]linearizability.Operation, len(commands))
	for i := range commands {
		reads[i] = op
		reads[i].Request, reads[i].Reply = linearizability.Request{Commands: commands[i : i+1]}, op.Reply.Items[i]
	}
	return reads
}
