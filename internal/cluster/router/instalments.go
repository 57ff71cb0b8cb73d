package router

import (
	"cmp"
	"slices"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// Reads that wait for a replica's disk hold up no others: their batch is answered in
// instalments, and gives up its place among those in flight at the first. One connection's
// requests stay in order, since they are one Op and its call waits for it.

func (l *link) receiveInstalment(in wire.Instalment) {
	i, found := slices.BinarySearchFunc(l.flights, in.Seq, func(f *flight, seq uint64) int { return cmp.Compare(f.batch.Seq, seq) })
	if !found || l.flights[i].batch.BatchID != in.BatchID || l.flights[i].mode == Write {
		return
	}
	f := l.flights[i]
	lane, taken := &l.lanes[f.mode], min(in.Taken, uint64(len(f.ops)))
	lane.requeue(slices.Clone(f.ops[taken:]))
	f.ops, f.attended = f.ops[:taken], true
	l.release(f)
	f.lingers, f.weight = true, 0
	l.flush.Pull()

	ops := f.ops
	for _, a := range in.Answers {
		if a.Place < taken && ops[a.Place].stage != ended {
			ops[a.Place].end(a.Reply, nil)
		}
	}
	// The callers that were answered may have cancelled the rest, and with it the flight.
	if i = slices.Index(l.flights, f); i < 0 {
		return
	}
	for _, op := range f.ops {
		if op.stage != ended {
			f.weight += op.footprint()
		}
	}
	if lane.bytes += f.weight; f.weight == 0 {
		l.flights = slices.Delete(l.flights, i, i+1)
	}
}

// release gives back what a flight takes of its lane. One that lingers counts as queued.
func (l *link) release(f *flight) {
	if f.lingers {
		l.lanes[f.mode].bytes -= f.weight
	} else {
		l.lanes[f.mode].inFlight--
	}
}

// unanswered lists the operations of a flight that lingers, each in its place.
func (f *flight) unanswered() (list wire.List) {
	for _, op := range f.ops {
		list = codec.AppendBytes(list, op.Data)
	}
	return list
}
