// Package core assembles one node from its loops: all of Patchouli that can
// affect its guarantees, with the world left out. Packages node and sim run this
// same assembly.
//
//	supervisor  founding, the pool, recovery, the map, clock readings and reports
//	router      batches and retries
//	workers     the replicas, and what their leaders have to do
//	relay       published messages and keyspace events
//	disk        the log
//
// A Node's methods only post to those loops, so any goroutine may call them.
package core

import (
	"log/slog"
	"time"

	"github.com/patchouli/patchouli/internal/base/loop"
	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/base/tuning"
	"github.com/patchouli/patchouli/internal/cluster/clock"
	"github.com/patchouli/patchouli/internal/cluster/directory"
	"github.com/patchouli/patchouli/internal/cluster/founding"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/pool"
	"github.com/patchouli/patchouli/internal/cluster/pubsub"
	"github.com/patchouli/patchouli/internal/cluster/recovery"
	"github.com/patchouli/patchouli/internal/cluster/router"
	"github.com/patchouli/patchouli/internal/cluster/steward"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/storage/snapshot"
	"github.com/patchouli/patchouli/internal/storage/wal"
	"github.com/patchouli/patchouli/raftnode"
)

// The kinds of state machine that a cluster can run.
const (
	StoreMachine  = "a store"
	CustomMachine = "a custom state machine"
)

// Config is a node's world and settings.
type Config struct {
	World loop.World
	Plan  founding.Plan
	// Folder is what founding.Open returned for this start.
	Folder  founding.Folder
	Engine  snapshot.Engine
	Workers int
	Tuning  tuning.Tuning
	Logger  *slog.Logger
	// MemoryBudget is how many bytes the shards' replicas may keep in memory together. With
	// zero they keep everything there.
	MemoryBudget int64
	// NewShard returns the state that a shard is founded with.
	NewShard func(quota int64, served slots.Range) raftnode.StateMachine
	// Audience is the node's subscribers.
	Audience pubsub.Audience
	// FreeMemory, if set, says how much the machine has. Only an idle node asks.
	FreeMemory func() int64
	// OnReady is told when the node becomes able to serve, and when it ceases to be.
	OnReady func(ready bool)
	// OnMap, if set, is given each map that the node has on its disk.
	OnMap func(*layout.Map)
	// OnSync, if set, is told on the disk's loop how long each write to the log took.
	OnSync func(time.Duration)
	// OnRecovery and OnWrite, if set, let a simulator hold the log to what it was given.
	OnRecovery func(self wire.NodeID, logged map[uint64]*wal.State)
	OnWrite    func(wal.Update) (acknowledged func())
	// OnState, if set, lets a simulator watch the replicas' states.
	OnState func(group wire.GroupID, index, hash uint64, machine raftnode.StateMachine)
}

// A Node is one boot of one node. Each group of fields belongs to the loop that heads it.
type Node struct {
	cfg   Config
	files *snapshot.Store
	disk  loop.Loop

	supervisor loop.Loop
	folder     founding.Folder
	founding   *founding.Protocol
	pool       *pool.Pool
	log        *wal.Log
	// These are nil until the replicas are read, and all but the first while a recovery halts the node.
	recovery  *recovery.Agent
	directory *directory.Directory
	clock     *clock.Exchange
	reporter  *reporter

	routing loop.Loop
	router  *router.Router

	relay *pubsub.Relay // on its own Loop

	workers []*worker
}

type worker struct {
	loop       loop.Loop
	peers      wire.Peers
	controller *steward.Controller // only on the controller's worker
	steward    *steward.Steward    // nil until the replicas are recovered
	retiring   bool
}

// New makes a node's loops. It sends nothing until Start.
func New(cfg Config) *Node {
	n := &Node{
		cfg:        cfg,
		files:      snapshot.NewStore(cfg.Folder.FS, cfg.Engine),
		disk:       cfg.World.NewDiskLoop(),
		supervisor: cfg.World.NewLoop(),
		folder:     cfg.Folder,
		routing:    cfg.World.NewLoop(),
	}
	n.router = router.New(router.Config{Loop: n.routing, Tuning: cfg.Tuning, OnReady: cfg.OnReady})
	for range cfg.Workers {
		n.workers = append(n.workers, &worker{loop: cfg.World.NewLoop()})
	}
	n.relay = pubsub.NewRelay(pubsub.Config{Loop: cfg.World.NewLoop(), Tuning: cfg.Tuning, Audience: cfg.Audience})
	n.workers[0].controller = steward.NewController()
	return n
}

func (n *Node) workerOf(group wire.GroupID) *worker { return n.workers[int(group)%len(n.workers)] }

// Start sets the node going.
func (n *Node) Start() {
	n.supervisor.Post(func() {
		n.boot()
		n.startPool()
	})
}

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

// WithRelay runs use on the relay's loop.
func (n *Node) WithRelay(use func(*pubsub.Relay)) { n.relay.Loop.Post(func() { use(n.relay) }) }

// Retire makes the node hand over what it leads, and lead nothing again.
func (n *Node) Retire() {
	for _, w := range n.workers {
		w.loop.Post(func() {
			if w.retiring = true; w.steward != nil {
				w.steward.Replicas.Retire()
			}
		})
	}
}

// Deliver takes over a frame, and calls handled, if set, once that has been dealt
// with. What arrives before the node can use it is lost, as on the way.
func (n *Node) Deliver(frame []byte, handled func()) {
	h, body := wire.Split(frame)
	w := n.workerOf(h.Group)
	target, receive := w.loop, (*Node).toWorker
	switch h.Kind {
	case wire.FoundingQuestion, wire.FoundingAnswer, wire.Gossip, wire.Hearsay, wire.ClockPing, wire.ClockPong, wire.Detour, wire.PoolCard:
		target, receive = n.supervisor, (*Node).toSupervisor
	case wire.Recovery:
		target, receive = n.supervisor, (*Node).toRecovery
	case wire.Outcome, wire.PartOutcome, wire.LeaderClaim, wire.Ring:
		target, receive = n.routing, (*Node).toRouter
	case wire.Broadcast, wire.BroadcastAck:
		target, receive = n.relay.Loop, (*Node).toRelay
	case wire.Beat: // nodes need not divide the groups among their workers alike
		for _, other := range n.workers {
			if other != w {
				other.loop.Post(func() { other.receive(h, body) })
			}
		}
	default:
	}
	target.Post(func() {
		receive(n, h, body)
		if handled != nil {
			handled()
		}
	})
}

// HungUp says that the sender of a delivered frame has since closed its connection.
func (n *Node) HungUp(last []byte) {
	h, _ := wire.Split(last)
	n.WithRelay(func(r *pubsub.Relay) { r.Suspect(h) })
	for _, w := range n.workers {
		w.loop.Post(func() {
			if w.steward != nil && h.Cluster == w.peers.Cluster { // gossip names no addressee
				w.steward.Replicas.Suspect(h.From)
			}
		})
	}
}

func (n *Node) toSupervisor(h wire.Header, body []byte) {
	switch n.overhear(h, body); {
	case n.founding == nil:
	case h.Kind == wire.FoundingQuestion || h.Kind == wire.FoundingAnswer:
		n.founding.Receive(h, body)
	case h.Kind == wire.PoolCard:
		n.pool.Receive(body)
	case (h.Kind == wire.Gossip || h.Kind == wire.Hearsay) && n.directory != nil:
		n.directory.Receive(h, body)
	case h.Kind == wire.Hearsay: // or two nodes that have lost their folders would pass it to and fro
	case h.Kind == wire.Gossip:
		if addr, ok := directory.SenderOf(body); ok {
			h.Kind = wire.Hearsay
			n.founding.Overhear(addr, append(h.NewFrame(len(body)), body...))
			n.pool.Overhear(addr)
		}
	case n.clock == nil || !n.clock.Peers.Accepts(h):
	case h.Kind == wire.Detour:
		n.supervisor.Reach(probe.PassedOn)
		n.clock.Peers.PassOn(body)
	default:
		n.clock.Receive(h, body)
	}
}

func (n *Node) toRouter(h wire.Header, body []byte) { n.router.Receive(h, body) }

func (n *Node) toRelay(h wire.Header, body []byte) { n.relay.Receive(h, body) }

func (n *Node) toWorker(h wire.Header, body []byte) { n.workerOf(h.Group).receive(h, body) }

func (w *worker) receive(h wire.Header, body []byte) {
	if w.steward != nil {
		w.steward.Receive(h, body)
	}
}

// Close releases the node's files. Its loops and jobs must have ended.
func (n *Node) Close() error {
	n.router.Close()
	for _, w := range n.workers {
		if w.steward != nil {
			w.steward.Close()
		}
	}
	if n.log == nil {
		return nil
	}
	return n.log.Close()
}
