// Package peercall lets a node put a small question to the others over the peer port, so that
// one node's door can speak for the whole cluster.
//
// It needs no quorum and touches no log. A question is sent once, and may be lost. Nodes trust
// each other, so the door that asks must have checked its caller's rights.
package peercall

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

const (
	// MaxSize bounds a question and an answer, which share a connection with Raft.
	MaxSize = 4 << 20
	// maxServing is how many questions a node works on at once.
	maxServing = 64
	// A call waits until shortly before its context's deadline, so that its caller has the time
	// to use the other nodes' answers. Without a deadline it waits for defaultWait.
	defaultWait = 2 * time.Second
	maxWait     = time.Minute
)

// Why a node has given no answer.
var (
	ErrUnreachable = errors.New("the node cannot be reached")
	errSilent      = errors.New("the node has not answered in time")
	errBusy        = errors.New("the node is busy with other such questions")
	errNotServed   = errors.New("the node does not answer that: it runs no server, or another release")
)

type handler func(ctx context.Context, question []byte) (answer []byte, err error)

// An Exchange is one node's end. It is safe for concurrent use.
type Exchange struct {
	ctx       context.Context
	name      string
	withPeers func(func(*wire.Peers))
	serving   chan struct{}

	mu       sync.Mutex
	handlers map[string]handler
	waiting  map[uint64]chan outcome
}

type outcome struct {
	answer []byte
	err    error
}

// NewExchange returns that of the named node, which lives until ctx ends. withPeers runs a
// function on the loop that owns the node's address book, with nil while there is none.
func NewExchange(ctx context.Context, name string, withPeers func(func(*wire.Peers))) *Exchange {
	return &Exchange{
		ctx: ctx, name: name, withPeers: withPeers, serving: make(chan struct{}, maxServing),
		handlers: map[string]handler{}, waiting: map[uint64]chan outcome{},
	}
}

// Deliver takes over a frame if it is of this package, and reports whether it was.
func (x *Exchange) Deliver(frame []byte, handled func()) bool {
	if len(frame) == 0 || wire.Kind(frame[0]) != wire.PeerQuestion && wire.Kind(frame[0]) != wire.PeerAnswer {
		return false
	}
	x.withPeers(func(peers *wire.Peers) {
		defer handled()
		switch h, body := wire.Split(frame); {
		case peers == nil || !peers.Accepts(h):
		case h.Kind == wire.PeerQuestion:
			x.receiveQuestion(h.From, codec.NewReader(body))
		default:
			x.receiveAnswer(codec.NewReader(body))
		}
	})
	return true
}

func (x *Exchange) receiveQuestion(from wire.NodeID, in codec.Reader) {
	id, wait, topic := in.Uvarint(), time.Duration(in.Uvarint()), in.Text()
	if in.Err() != nil {
		return
	}
	select {
	case x.serving <- struct{}{}:
	default:
		x.sendAnswer(from, id, outcome{err: errBusy})
		return
	}
	go func() {
		defer func() { <-x.serving }()
		ctx, cancel := context.WithTimeout(x.ctx, min(wait, maxWait))
		defer cancel()
		x.sendAnswer(from, id, x.answer(ctx, topic, in.Rest()))
	}()
}

func (x *Exchange) answer(ctx context.Context, topic string, question []byte) (o outcome) {
	x.mu.Lock()
	handle := x.handlers[topic]
	x.mu.Unlock()
	if handle == nil {
		return outcome{err: errNotServed}
	}
	defer func() {
		if cause := recover(); cause != nil { // a node never ends its host
			o = outcome{err: fmt.Errorf("panic: %v", cause)}
		}
	}()
	if o.answer, o.err = handle(ctx, question); len(o.answer) > MaxSize {
		return outcome{err: fmt.Errorf("the answer has %d bytes, and the limit is %d", len(o.answer), MaxSize)}
	}
	return o
}

func (x *Exchange) sendAnswer(to wire.NodeID, id uint64, o outcome) {
	if o.err != nil {
		o.answer = []byte(o.err.Error())
	}
	x.send(wire.PeerAnswer, to, append(codec.AppendBool(codec.AppendUvarints(nil, id), o.err != nil), o.answer...))
}

func (x *Exchange) send(kind wire.Kind, to wire.NodeID, body []byte) {
	x.withPeers(func(peers *wire.Peers) {
		if peers != nil {
			peers.Tell(kind, to, 0, body)
		}
	})
}

func (x *Exchange) receiveAnswer(in codec.Reader) {
	id, failed := in.Uvarint(), in.Bool()
	o := outcome{answer: in.Rest()}
	if failed {
		o = outcome{err: errors.New(string(o.answer))}
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if waiter := x.waiting[id]; waiter != nil && in.Err() == nil {
		delete(x.waiting, id)
		waiter <- o
	}
}

// members returns one peer for each name. This node has the ID 0, since it may have no other yet.
func (x *Exchange) members(ctx context.Context) map[string]wire.Peer {
	book := make(chan []wire.Peer, 1)
	x.withPeers(func(peers *wire.Peers) {
		if peers == nil {
			peers = new(wire.Peers)
		}
		book <- peers.All
	})
	members := map[string]wire.Peer{}
	select {
	case all := <-book:
		for _, peer := range all { // a folder that has taken over a name has the greater ID
			members[peer.Name] = peer
		}
	case <-ctx.Done():
	case <-x.ctx.Done():
	}
	members[x.name] = wire.Peer{Name: x.name}
	return members
}

func (x *Exchange) call(ctx context.Context, to wire.Peer, topic string, question []byte) outcome {
	wait := defaultWait
	if deadline, ok := ctx.Deadline(); ok {
		wait = min(max(time.Until(deadline), 0), maxWait) / 8 * 7
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	switch {
	case len(question) > MaxSize:
		return outcome{err: fmt.Errorf("the question has %d bytes, and the limit is %d", len(question), MaxSize)}
	case to.ID == 0:
		return x.answer(ctx, topic, question)
	case !to.Reachable && to.Via == 0:
		return outcome{err: ErrUnreachable}
	}

	id, answered := rand.Uint64(), make(chan outcome, 1) // so that no answer to an earlier boot fits
	x.mu.Lock()
	x.waiting[id] = answered
	x.mu.Unlock()
	defer func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		delete(x.waiting, id)
	}()
	x.send(wire.PeerQuestion, to.ID, append(codec.AppendBytes(codec.AppendUvarints(nil, id, uint64(wait)), topic), question...))
	select {
	case o := <-answered:
		return o
	case <-ctx.Done():
		return outcome{err: errSilent}
	case <-x.ctx.Done():
		return outcome{err: context.Cause(x.ctx)}
	}
}
