package pubsub

import (
	"encoding/binary"
	"slices"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/loop"
	"github.com/patchouli/patchouli/internal/base/tuning"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// Config connects a Relay to its node.
type Config struct {
	Loop     loop.Loop
	Tuning   tuning.Tuning
	Audience Audience
}

// A Relay is one node's part. It runs on the configured loop, and so do the functions
// that it is given.
type Relay struct {
	Config
	peers    *wire.Peers // nil until Connect
	boot     uint64
	links    []*link
	watching bool
	// used says that a node which we learn of only now may have missed something.
	used bool
	// positions holds, for each shard, the index up to which its events are accounted for.
	positions map[wire.GroupID]uint64
}

// NewRelay returns a relay that takes nothing until it is connected.
func NewRelay(cfg Config) *Relay { return &Relay{Config: cfg, positions: map[wire.GroupID]uint64{}} }

// Connect greets the other nodes.
func (r *Relay) Connect(peers *wire.Peers, boot uint64) {
	r.peers, r.boot = peers, boot
	r.SetPeers(peers.All)
}

// Connected reports whether the relay can publish and ask.
func (r *Relay) Connected() bool { return r.peers != nil }

// SetPeers takes a new address book. A node that has fallen silent or left may never say
// what it has dropped, so that is a gap.
func (r *Relay) SetPeers(all []wire.Peer) {
	before, gap := *r.peers, false
	r.peers.All = all
	inTouch := func(p wire.Peer) bool { return p.Reachable || p.Via != 0 }
	r.links = slices.DeleteFunc(r.links, func(l *link) bool {
		now := r.peers.Find(l.peer)
		if now.ID == 0 {
			l.release()
		}
		gap = gap || now.ID == 0 || inTouch(before.Find(l.peer)) && !inTouch(now)
		return now.ID == 0
	})
	if gap {
		r.Audience.Miss(Gap{})
	}
	for _, p := range all {
		if p.ID != r.peers.Self && r.linkTo(p.ID) == nil {
			l := newLink(r, p.ID)
			l.lost, r.links = r.used, append(r.links, l)
			l.sendNext()
		}
	}
}

func (r *Relay) linkTo(peer wire.NodeID) *link {
	if i := slices.IndexFunc(r.links, func(l *link) bool { return l.peer == peer }); i >= 0 {
		return r.links[i]
	}
	return nil
}

// Receive handles a Broadcast or a BroadcastAck.
func (r *Relay) Receive(h wire.Header, body []byte) {
	b, err := decodeBatch(body)
	if l := r.linkTo(h.From); l != nil && err == nil && r.peers.Accepts(h) {
		l.receive(h.Kind, b)
	}
}

// Suspect says that the process which sent a frame has probably died.
func (r *Relay) Suspect(last wire.Header) {
	if l := r.linkTo(last.From); l != nil && last.Cluster == r.peers.Cluster {
		l.suspect()
	}
}

// watch keeps a timer going for as long as a batch is unanswered.
func (r *Relay) watch() {
	if r.watching {
		return
	}
	r.watching = true
	r.Loop.After(r.Tuning.Tick, func() {
		r.watching = false
		for _, l := range r.links {
			if l.chase(); l.unanswered {
				r.watch()
			}
		}
	})
}

// An errand gathers the other nodes' answers to some items.
type errand struct {
	awaited int
	take    func(index int, answer *codec.Reader)
	done    func()
}

func (e *errand) settle(index int, answer []byte) {
	if len(answer) > 0 {
		in := codec.NewReader(answer)
		e.take(index, &in)
	}
	if e.awaited--; e.awaited == 0 {
		e.done()
	}
}

// broadcast ends the errand once each node has answered or been given up on.
func (r *Relay) broadcast(e *errand, count int, encode func(index int) []byte) {
	e.awaited++ // so that it outlasts this loop
	for i := 0; i < count && len(r.links) > 0; i++ {
		data := encode(i)
		for _, l := range r.links {
			l.add(item{data, e, i})
		}
	}
	e.settle(0, nil)
}

// Publish delivers messages on every node, and tells done how many subscriptions each has reached.
func (r *Relay) Publish(messages []Message, done func(receivers []int)) {
	r.used = true
	receivers := make([]int, len(messages))
	for i, m := range messages {
		receivers[i] = r.Audience.Deliver(m)
	}
	e := &errand{
		take: func(i int, answer *codec.Reader) { receivers[i] += int(answer.Uvarint()) },
		done: func() { done(receivers) },
	}
	r.broadcast(e, len(messages), func(i int) []byte {
		return messages[i].appendTo(append(make([]byte, 0, 16+messages[i].Size()), messageItem))
	})
}

// Ask gives done the sum of every node's answer.
func (r *Relay) Ask(q Question, done func(Census)) {
	census := r.Audience.Count(q)
	e := &errand{take: func(_ int, answer *codec.Reader) { census.add(answer) }, done: func() { done(census) }}
	r.broadcast(e, 1, func(int) []byte { return q.appendTo([]byte{questionItem}) })
}

// Announce passes a leader's notice to every node.
func (r *Relay) Announce(n Notice) {
	r.used = true
	if r.hear(n); len(r.links) > 0 {
		data := n.appendTo([]byte{noticeItem})
		for _, l := range r.links {
			l.add(item{data: data})
		}
	}
}

// answer acts on another node's item.
func (r *Relay) answer(data []byte) []byte {
	in := codec.NewReader(data)
	switch in.Byte() {
	case messageItem:
		if m := readMessage(&in); in.Finish() == nil {
			return binary.AppendUvarint(nil, uint64(r.Audience.Deliver(m)))
		}
	case questionItem:
		if q := readQuestion(&in); in.Finish() == nil {
			census := r.Audience.Count(q)
			return census.appendTo(nil)
		}
	case noticeItem:
		if n := readNotice(&in); in.Finish() == nil {
			r.hear(n)
			return nil
		}
	}
	r.Audience.Miss(Gap{})
	return nil
}
