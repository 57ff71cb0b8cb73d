package router

import (
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/loop"
	"github.com/patchouli/patchouli/internal/wire"
)

// A group keeps a result until a later batch acknowledges it. One of this size is
// worth a batch of its own, should no other follow.
const largeResult = 64 << 10

// A link is the router's session with one group.
type link struct {
	*Router
	group  wire.GroupID
	leader wire.NodeID
	lanes  [modeCount]lane
	flush  *loop.Trigger

	lastSeq  uint64
	flights  []*flight // by ascending Seq
	unacked  int       // bytes of results since the last batch was formed
	watching bool      // a timer is set to look at the flights

	// A link is ready once a read has been confirmed under the present leader.
	// reign counts changes of leader, and probed is the last in which one was sent.
	ready, wasReady bool
	reign, probed   int
}

// A flight is a write batch whose result is not known.
type flight struct {
	batch wire.Batch
	ops   []*Op
	due   time.Duration // when to send it again
}

func newLink(r *Router, group wire.GroupID) *link {
	l := &link{Router: r, group: group}
	l.flush = loop.NewTrigger(r.Loop, l.sendWaiting)
	return l
}

func (l *link) submit(op *Op) {
	lane := &l.lanes[op.Mode]
	if lane.bytes >= l.Tuning.QueueSize {
		op.Abandon("too many requests are waiting on this node")
		return
	}
	lane.push(op)
	l.flush.Pull()
}

func (l *link) setLeader(leader wire.NodeID) {
	l.leader = leader
	l.reign++
	l.setReady(false)
	for _, f := range l.flights {
		l.transmit(f)
	}
	l.flush.Pull()
}

func (l *link) setReady(ready bool) {
	if ready != l.ready {
		l.ready, l.wasReady = ready, true
		l.OnReady(ready)
	}
}

func (l *link) sendWaiting() {
	if l.peers == nil {
		return
	}
	// A restarted replica is behind where it was, and would show again what had expired.
	for l.wasReady && l.mayForm(StaleRead, false) {
		l.sendReads(StaleRead)
	}
	// With no leader a write stays here, where it is certain not to have run.
	if l.leader == 0 {
		return
	}
	for l.mayForm(Write, l.unacked >= largeResult && len(l.flights) == 0) {
		l.sendWrites()
	}
	for l.mayForm(Read, l.probed != l.reign) {
		l.probed = l.reign
		l.sendReads(Read)
	}
}

func (l *link) mayForm(mode Mode, evenEmpty bool) bool {
	lane := &l.lanes[mode]
	return lane.inFlight < l.Tuning.Window && (evenEmpty || !lane.empty())
}

func (l *link) sendReads(mode Mode) {
	ops, queries := l.lanes[mode].take(l.Tuning.BatchSize)
	reign := l.reign
	l.Read(l.group, queries, mode == StaleRead, func(replies wire.List) {
		l.lanes[mode].settle(ops, replies)
		if mode == Read && reign == l.reign {
			l.setReady(true)
		}
		l.flush.Pull()
	})
}

func (l *link) sendWrites() {
	l.lastSeq++
	f := &flight{batch: wire.Batch{BatchID: wire.BatchID{Node: l.peers.Self, Boot: l.Boot, Seq: l.lastSeq}}}
	f.ops, f.batch.Ops = l.lanes[Write].take(l.Tuning.BatchSize)
	l.flights = append(l.flights, f)
	f.batch.Floor = l.flights[0].batch.Seq
	l.unacked = 0
	l.transmit(f)
	l.watchFlights()
}

func (l *link) transmit(f *flight) {
	f.due = l.Loop.Now() + l.Tuning.Patience(len(f.batch.Ops))
	if l.leader != 0 {
		l.peers.Send(l.leader, f.batch.Append(l.peers.NewFrame(wire.Proposal, l.leader, l.group, f.batch.Size())))
	}
}

// watchFlights makes up for lost batches and results. An idle link sets no timer.
func (l *link) watchFlights() {
	if l.watching || len(l.flights) == 0 {
		return
	}
	l.watching = true
	l.Loop.After(l.Tuning.Tick, func() {
		l.watching = false
		for _, f := range l.flights {
			if l.Loop.Now() >= f.due {
				l.transmit(f)
			}
		}
		l.watchFlights()
	})
}

func (l *link) receive(result wire.Result) {
	i := slices.IndexFunc(l.flights, func(f *flight) bool { return f.batch.BatchID == result.BatchID })
	if i < 0 {
		return // a duplicate, or the answer to an earlier boot
	}
	f := l.flights[i]
	l.flights = slices.Delete(l.flights, i, i+1)
	l.unacked += len(result.Replies)
	l.lanes[Write].settle(f.ops, result.Replies)
	l.flush.Pull()
}

// dropUnwanted stops retrying the batches whose every operation has been given up.
func (l *link) dropUnwanted() {
	l.flights = slices.DeleteFunc(l.flights, func(f *flight) bool {
		for len(f.ops) > 0 && f.ops[len(f.ops)-1].stage == ended {
			f.ops = f.ops[:len(f.ops)-1]
		}
		if len(f.ops) > 0 {
			return false
		}
		l.lanes[Write].inFlight--
		return true
	})
	l.flush.Pull()
}
