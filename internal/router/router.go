// Package router takes requests on any node to the group that serves them, and
// brings back the one honest answer.
//
// It batches whatever is waiting, and sends a batch to the same group, under the
// same number, until a result comes out of the log; the group runs each number at
// most once. Nothing else is proof of anything: a node that is not the leader now
// may have logged an earlier copy. So a write that is given up on was not applied
// only if it was never sent, or if the log said that it did not run.
//
// The router has no deadlines. Whoever starts a Task cancels it.
package router

import (
	"github.com/patchouli/patchouli/internal/codec"
	"github.com/patchouli/patchouli/internal/loop"
	"github.com/patchouli/patchouli/internal/tuning"
	"github.com/patchouli/patchouli/internal/wire"
)

// Config connects a Router to its node.
type Config struct {
	Loop   loop.Loop
	Tuning tuning.Tuning
	// Boot is greater at each start of the node. It names the router's sessions.
	Boot uint64
	// Group serves every slot.
	Group wire.GroupID
	// Read has the local replica answer queries, and runs done on the router's loop.
	Read func(group wire.GroupID, queries wire.List, stale bool, done func(replies wire.List))
	// OnReady is told when the node becomes able to serve, and when it ceases to be.
	OnReady func(ready bool)
}

// A Router runs on one loop, from which all its methods must be called.
type Router struct {
	Config
	peers *wire.Peers // nil until Connect
	link  *link
}

// A Task is work for a Router: an *Op or a *Call. It ends exactly once.
type Task interface {
	start(*Router)
	cancel(r *Router, reason string)
	// Abandon ends the task, unless it has ended, after its router has stopped.
	Abandon(reason string)
}

// New returns a Router. Tasks wait in it until Connect.
func New(cfg Config) *Router {
	r := &Router{Config: cfg}
	r.link = newLink(r, cfg.Group)
	return r
}

// Connect says that the node is a member and that its replicas run.
func (r *Router) Connect(peers *wire.Peers) {
	r.peers = peers
	r.link.flush.Pull()
}

// Start begins a task.
func (r *Router) Start(t Task) { t.start(r) }

// Cancel ends a started task now, unless it has ended.
func (r *Router) Cancel(t Task, reason string) { t.cancel(r, reason) }

// SetLeader passes on what the local replica knows; zero is no leader.
func (r *Router) SetLeader(group wire.GroupID, leader wire.NodeID) {
	if group == r.link.group {
		r.link.setLeader(leader)
	}
}

// Receive handles an Outcome frame.
func (r *Router) Receive(h wire.Header, body []byte) {
	if r.peers == nil || !r.peers.Accepts(h) || h.Group != r.link.group {
		return
	}
	reader := codec.NewReader(body)
	if result := wire.ReadResult(&reader); reader.Finish() == nil {
		r.link.receive(result)
	}
}
