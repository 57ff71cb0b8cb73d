package pubsub

import (
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/loop"
	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

const (
	// Callers stop waiting for a node that has left so many copies of a batch unanswered,
	// and then nothing more is kept for it.
	triesWaitedFor = 2
	triesKeptFor   = 10
	// maxQueued bounds what waits for one node, in bytes. The links share the memory.
	maxQueued    = 128 << 20
	itemOverhead = 64
	// firstBoot has no predecessor, whose last items could be missing.
	firstBoot = 1
)

// An item is on its way to one node.
type item struct {
	data []byte
	// errand, if set, waits for the answer to its item of that index.
	errand *errand
	index  int
}

func (i *item) size() int { return len(i.data) + itemOverhead }

// settle passes on the node's answer, or with nil that there will be none.
func (i *item) settle(answer []byte) {
	if e := i.errand; e != nil {
		i.errand = nil
		e.settle(i.index, answer)
	}
}

// A link is this node's dealings with one other, in both directions.
type link struct {
	relay *Relay
	peer  wire.NodeID
	boot  uint64 // the peer's, or 0 before first contact
	flush *loop.Trigger

	// queue begins with the inFlight items of the batch that is numbered seq.
	queue    []item
	queued   int // bytes
	inFlight int
	seq      uint64
	// unanswered says that this batch awaits its answer. It may have no items: then it asks
	// whether the peer is there, or tells it of a loss.
	unanswered bool
	sentAt     time.Duration
	sentSize   int
	// silence counts the copies in a row that the peer has not answered in time.
	silence int
	lost    bool

	// heard is the number of the last batch taken from the peer, and answers what it got.
	heard   uint64
	answers wire.List
}

func newLink(r *Relay, peer wire.NodeID) *link {
	l := &link{relay: r, peer: peer}
	l.flush = loop.NewTrigger(r.Loop, func() {
		if !l.unanswered && len(l.queue) > 0 {
			l.sendNext()
		}
	})
	return l
}

func (l *link) add(i item) {
	if l.silence >= triesKeptFor {
		l.drop()
		return
	}
	if l.queued+i.size() > maxQueued {
		l.drop()
		l.send()
	}
	if l.silence >= triesWaitedFor {
		i.errand = nil
	} else if i.errand != nil {
		i.errand.awaited++
	}
	l.queue, l.queued = append(l.queue, i), l.queued+i.size()
	l.flush.Pull()
}

// drop gives up on all that is queued. The batch in flight may yet be taken, so the news
// goes under the next number.
func (l *link) drop() {
	l.relay.Loop.Reach(probe.BroadcastDropped)
	l.release()
	l.queue, l.queued, l.inFlight, l.lost = nil, 0, 0, true
	l.seq, l.unanswered = l.seq+1, true
	l.relay.watch()
}

// release lets the callers go without this node's answers.
func (l *link) release() {
	for i := range l.queue {
		l.queue[i].settle(nil)
	}
}

func (l *link) sendNext() {
	for size, full := 0, false; l.inFlight < len(l.queue) && !full; l.inFlight++ {
		data := l.queue[l.inFlight].data
		size += len(data)
		full = size >= l.relay.Tuning.BatchSize || data[0] == questionItem // whose answer may be large
	}
	l.seq, l.unanswered = l.seq+1, true
	l.send()
}

func (l *link) send() {
	b := batch{fromBoot: l.relay.boot, toBoot: l.boot, seq: l.seq, lost: l.lost}
	for _, i := range l.queue[:l.inFlight] {
		b.items = codec.AppendBytes(b.items, i.data)
	}
	l.sentAt, l.sentSize = l.relay.Loop.Now(), len(b.items)
	l.relay.peers.Tell(wire.Broadcast, l.peer, 0, b.encode())
	l.relay.watch()
}

// chase sends the batch again if its answer is overdue.
func (l *link) chase() {
	if !l.unanswered || l.relay.Loop.Now()-l.sentAt < l.relay.Tuning.Patience(l.sentSize) {
		return
	}
	if l.silence++; l.silence >= triesKeptFor && len(l.queue) > 0 {
		l.drop()
	}
	if l.silence >= triesWaitedFor {
		l.release()
	}
	l.send()
}

// suspect stops anyone from waiting for the peer, until it has answered.
func (l *link) suspect() {
	l.silence = max(l.silence, triesWaitedFor)
	if l.release(); !l.unanswered {
		l.sendNext()
	}
}

func (l *link) receive(kind wire.Kind, b batch) {
	if b.fromBoot > l.boot {
		l.meet(b.fromBoot)
	}
	switch {
	case b.fromBoot < l.boot:
	case kind == wire.Broadcast:
		l.take(b)
	case b.toBoot == l.relay.boot && b.seq == l.seq && l.unanswered:
		l.finish(b.items)
	case l.silence >= triesKeptFor: // each drop outdates the answer that is on its way
		l.silence = triesWaitedFor
		l.send()
	}
}

// meet starts afresh with a boot of the peer.
func (l *link) meet(boot uint64) {
	if boot > firstBoot {
		l.relay.Audience.Miss(Gap{})
	}
	if l.boot != 0 && len(l.queue) > 0 {
		l.drop() // it was for subscribers that are gone
	}
	l.boot, l.silence, l.heard, l.answers = boot, 0, 0, nil
	if l.unanswered {
		l.send()
	}
}

func (l *link) take(b batch) {
	ack := batch{fromBoot: l.relay.boot, toBoot: b.fromBoot}
	if b.toBoot == l.relay.boot {
		if b.seq > l.heard {
			if b.lost {
				l.relay.Audience.Miss(Gap{})
			}
			l.heard, l.answers = b.seq, nil
			for data := range b.items.All() {
				l.answers = codec.AppendBytes(l.answers, l.relay.answer(data))
			}
		}
		ack.seq, ack.items = l.heard, l.answers
	}
	l.relay.peers.Tell(wire.BroadcastAck, l.peer, 0, ack.encode())
}

func (l *link) finish(answers wire.List) {
	each := slices.Collect(answers.All())
	if len(each) != l.inFlight {
		return
	}
	for i, answer := range each {
		l.queued -= l.queue[i].size()
		l.queue[i].settle(answer)
	}
	clear(l.queue[:l.inFlight])
	l.queue, l.inFlight = l.queue[l.inFlight:], 0
	l.unanswered, l.silence, l.lost = false, 0, false
	l.flush.Pull()
}
