package router

import (
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/loop"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

const (
	// A group keeps a result until a later batch acknowledges it. One of this size
	// is worth a batch of its own, should no other follow.
	largeResult = 64 << 10
	// shunFor is how long reads go to the leader after the local replica was slow.
	shunFor = 5 * time.Second
)

var frameKinds = [modeCount]wire.Kind{Write: wire.Proposal, Read: wire.Query, StaleRead: wire.StaleQuery}

// A link is the router's session with one group.
type link struct {
	*Router
	leadership
	group *layout.Group
	lanes [modeCount]lane
	flush *loop.Trigger

	flights []*flight // by ascending Seq
	unacked int       // bytes of logged results since the last batch was formed
	// shunUntil keeps one mode's reads from the local replica. One that is slow
	// for want of its leader can still answer stale reads.
	shunUntil [modeCount]time.Duration
	// standIn picks the voter that gets stale reads while no leader is known.
	standIn         int
	watched, closed bool
}

// A flight is a batch whose result is not known.
type flight struct {
	mode  Mode
	batch wire.Batch
	ops   []*Op
	to    wire.NodeID
	due   time.Duration // when to send it again
	// lingers says that an instalment has come, and attended that one has since the last
	// try. weight is then the footprint of the operations that are left.
	lingers, attended bool
	weight            int
}

func newLink(r *Router, g *layout.Group) *link {
	l := &link{Router: r, group: g}
	l.flush = loop.NewTrigger(r.Loop, l.sendWaiting)
	return l
}

func (l *link) submit(op *Op) {
	lane := &l.lanes[op.Mode]
	if lane.bytes >= l.Tuning.QueueSize && !op.essential {
		op.Abandon("too many requests are waiting on this node")
		return
	}
	op.link = l
	lane.push(op)
	l.flush.Pull()
}

func (l *link) hasWork() bool {
	return len(l.flights) > 0 || !l.lanes[Write].empty() || !l.lanes[Read].empty() || !l.lanes[StaleRead].empty()
}

func (l *link) sendWaiting() {
	if l.closed {
		return
	}
	// With no leader a write stays here, where it is certain not to have run.
	if l.leader == 0 && l.hasWork() {
		l.askForLeader()
	}
	for mode := range modeCount {
		lane := &l.lanes[mode]
		for (l.leader != 0 || mode == StaleRead) && lane.inFlight < l.Tuning.Batches && (!lane.empty() || l.owesAck(mode)) {
			l.launch(mode)
		}
	}
	l.review()
}

func (l *link) owesAck(mode Mode) bool {
	return mode == Write && l.unacked >= largeResult && l.lanes[Write].inFlight == 0
}

func (l *link) launch(mode Mode) {
	l.lastSeq++
	f := &flight{mode: mode, batch: wire.Batch{BatchID: wire.BatchID{Node: l.peers.Self, Boot: l.boot, Seq: l.lastSeq}}}
	f.ops, f.batch.Ops = l.lanes[mode].take(l.Tuning.BatchSize)
	l.flights = append(l.flights, f)
	if mode == Write {
		oldest := slices.IndexFunc(l.flights, func(f *flight) bool { return f.mode == Write })
		f.batch.Floor, l.unacked = l.flights[oldest].batch.Seq, 0
	}
	l.transmit(f)
}

func (l *link) transmit(f *flight) {
	if f.attended = false; f.lingers {
		f.batch.Ops = f.unanswered()
	}
	f.to, f.due = l.destination(f), l.Loop.Now()+l.Tuning.Patience(len(f.batch.Ops))
	if f.to != 0 {
		l.peers.Send(f.to, f.batch.Append(l.peers.NewFrame(frameKinds[f.mode], f.to, l.group.ID, f.batch.Size())))
	}
}

func (l *link) destination(f *flight) wire.NodeID {
	localIsFit := l.local.Current && l.Loop.Now() >= l.shunUntil[f.mode]
	switch {
	case f.mode == Read && localIsFit && l.local.Leader != 0, f.mode == StaleRead && localIsFit:
		return l.peers.Self
	case f.mode == StaleRead && l.leader == 0:
		return l.standInNode()
	default:
		return l.leader
	}
}

func (l *link) standInNode() wire.NodeID {
	return l.group.Voters[l.standIn%len(l.group.Voters)].Node()
}

// passOver picks another stand-in if this one has left a flight unanswered. The choice
// outlasts the flight, since callers may all give up before a second try.
func (l *link) passOver(f *flight) {
	if f.to == l.standInNode() {
		l.standIn++
	}
}

// tick makes up for lost batches and results, and for leaders that have gone.
func (l *link) tick() {
	if l.closed {
		return
	}
	for _, f := range l.flights {
		if l.Loop.Now() < f.due {
			continue
		}
		switch {
		case f.attended:
		case f.mode != Write && f.to == l.peers.Self && l.leader != 0:
			l.shunUntil[f.mode] = l.Loop.Now() + shunFor
		case f.to == l.leader:
			l.doubtLeader()
		}
		if !f.attended {
			l.passOver(f)
		}
		l.transmit(f)
	}
	if l.leader == 0 {
		l.askForLeader()
	}
	l.review()
}

func (l *link) receive(result wire.Result) {
	i := slices.IndexFunc(l.flights, func(f *flight) bool { return f.batch.BatchID == result.BatchID })
	if i < 0 {
		return // a duplicate, or the answer to an earlier boot
	}
	f := l.flights[i]
	l.flights = slices.Delete(l.flights, i, i+1)
	if f.mode == Write {
		l.unacked += len(result.Replies)
	}
	l.release(f)
	l.lanes[f.mode].settle(f.ops, result.Replies)
	l.flush.Pull()
}

// dropUnwanted stops retrying the batches whose every operation has been given up.
func (l *link) dropUnwanted() {
	l.flights = slices.DeleteFunc(l.flights, func(f *flight) bool {
		wanted := len(f.ops)
		for wanted > 0 && f.ops[wanted-1].stage == ended {
			wanted--
		}
		unwanted := wanted == 0 && len(f.ops) > 0
		if f.ops = f.ops[:wanted]; unwanted {
			l.passOver(f)
			l.release(f)
		}
		return unwanted
	})
	l.flush.Pull()
}

// close ends all that waits for a group that is no more.
func (l *link) close() {
	l.closed = true
	l.review()
	var ops []*Op
	for _, f := range l.flights {
		ops = append(ops, f.ops...)
	}
	for _, lane := range l.lanes {
		ops = append(ops, lane.ops...)
	}
	l.flights, l.lanes = nil, [modeCount]lane{}
	for _, op := range ops {
		op.Abandon(shardGone)
	}
}
