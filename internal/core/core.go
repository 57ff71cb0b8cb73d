// Package core assembles one node from its loops: all of Patchouli that can
// affect its guarantees, with the world left out. Packages node and sim run this
// same assembly.
//
//	supervisor  founding, recovery and the exchange of clock readings
//	router      batches and retries
//	worker      the replicas
//	disk        the log
//
// A Node's methods only post to those loops, so any goroutine may call them.
package core

import (
	"log/slog"

	"github.com/patchouli/patchouli/internal/clock"
	"github.com/patchouli/patchouli/internal/founding"
	"github.com/patchouli/patchouli/internal/loop"
	"github.com/patchouli/patchouli/internal/router"
	"github.com/patchouli/patchouli/internal/snapshot"
	"github.com/patchouli/patchouli/internal/tuning"
	"github.com/patchouli/patchouli/internal/vfs"
	"github.com/patchouli/patchouli/internal/wal"
	"github.com/patchouli/patchouli/internal/wire"
	"github.com/patchouli/patchouli/raftnode"
)

// firstShard is the group that a cluster is founded with.
const firstShard wire.GroupID = 1

// Config is a node's world and settings.
type Config struct {
	World  loop.World
	Folder vfs.FS
	Engine snapshot.Engine
	Plan   founding.Plan
	// Identity is what founding.Boot returned for this start.
	Identity founding.Identity
	Tuning   tuning.Tuning
	Logger   *slog.Logger
	// NewMachine returns an empty state machine for a cluster founded with the quota.
	NewMachine func(quota int64) raftnode.StateMachine
	// OnReady is told when the node becomes able to serve, and when it ceases to be.
	OnReady func(ready bool)
	// OnState and OnTime, if set, let a simulator watch the replicas' states and
	// the node's knowledge of the time.
	OnState func(group wire.GroupID, index, hash uint64)
	OnTime  func(clock.Agreed)
}

// A Node is one boot of one node.
type Node struct {
	cfg   Config
	files *snapshot.Store

	supervisor loop.Loop
	founding   *founding.Protocol
	clock      *clock.Exchange // nil until the replicas are recovered
	log        *wal.Log

	routing loop.Loop
	router  *router.Router

	worker loop.Loop
	host   *raftnode.Host // nil until the replicas are recovered

	disk loop.Loop
}

// New makes a node's loops. It sends nothing until Start.
func New(cfg Config) *Node {
	n := &Node{
		cfg:        cfg,
		files:      snapshot.NewStore(cfg.Folder, cfg.Engine),
		supervisor: cfg.World.NewLoop(),
		routing:    cfg.World.NewLoop(),
		worker:     cfg.World.NewLoop(),
		disk:       cfg.World.NewDiskLoop(),
	}
	n.router = router.New(router.Config{
		Loop:    n.routing,
		Tuning:  cfg.Tuning,
		Boot:    cfg.Identity.Boot,
		Group:   firstShard,
		Read:    n.readLocally,
		OnReady: cfg.OnReady,
	})
	return n
}

// Start sets the node going.
func (n *Node) Start() { n.supervisor.Post(n.boot) }

// Routing returns the loop that tasks run on. Once it has ended they may be abandoned.
func (n *Node) Routing() loop.Loop { return n.routing }

// Submit starts a task.
func (n *Node) Submit(t router.Task) {
	n.routing.Post(func() { n.router.Start(t) })
}

// Cancel ends a submitted task soon, unless it has ended.
func (n *Node) Cancel(t router.Task, reason string) {
	n.routing.Post(func() { n.router.Cancel(t, reason) })
}

// Retire makes the node hand over what it leads, and lead nothing again.
func (n *Node) Retire() {
	n.worker.Post(func() {
		if n.host != nil {
			n.host.Retire()
		}
	})
}

// Deliver takes over a frame, and calls handled, if set, once that has been dealt
// with. What arrives before the node can use it is lost, as on the way.
func (n *Node) Deliver(frame []byte, handled func()) {
	h, body, err := wire.Split(frame)
	if err != nil {
		h = wire.Header{}
	}
	target, receive := n.worker, (*Node).toWorker
	switch h.Kind {
	case wire.FoundingQuestion, wire.FoundingAnswer, wire.ClockPing, wire.ClockPong:
		target, receive = n.supervisor, (*Node).toSupervisor
	case wire.Outcome:
		target, receive = n.routing, (*Node).toRouter
	default:
	}
	target.Post(func() {
		receive(n, h, body)
		if handled != nil {
			handled()
		}
	})
}

func (n *Node) toSupervisor(h wire.Header, body []byte) {
	isFounding := h.Kind == wire.FoundingQuestion || h.Kind == wire.FoundingAnswer
	switch {
	case isFounding && n.founding != nil:
		n.founding.Receive(h, body)
	case !isFounding && n.clock != nil && n.clock.Peers.Accepts(h):
		n.clock.Receive(h, body)
	}
}

func (n *Node) toRouter(h wire.Header, body []byte) { n.router.Receive(h, body) }

func (n *Node) toWorker(h wire.Header, body []byte) {
	if n.host != nil {
		n.host.Receive(h, body)
	}
}

func (n *Node) readLocally(group wire.GroupID, queries wire.List, stale bool, done func(wire.List)) {
	n.worker.Post(func() {
		n.host.Read(group, queries, stale, func(replies wire.List) {
			n.routing.Post(func() { done(replies) })
		})
	})
}

// Close releases the node's files. Its loops and jobs must have ended.
func (n *Node) Close() error {
	if n.host != nil {
		n.host.Close()
	}
	if n.log == nil {
		return nil
	}
	return n.log.Close()
}
