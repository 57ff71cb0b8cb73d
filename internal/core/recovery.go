package core

import (
	"errors"
	"slices"

	"github.com/patchouli/patchouli/internal/cluster/consensus"
	"github.com/patchouli/patchouli/internal/cluster/directory"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/recovery"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

var (
	errNoMember = errors.New("this node's data folder is in no cluster; ask a node that has kept its folder")
	errSetAside = errors.New("this node has found its data damaged, and has set its files aside; recover through another survivor")
)

// resume runs the replicas that have been read, unless a recovery has halted the node.
func (n *Node) resume(stored map[wire.ReplicaID]consensus.Stored) {
	agent, err := recovery.New(recovery.Config{
		World:  n.cfg.World,
		Loop:   n.supervisor,
		Logger: n.cfg.Logger,
		Plan:   n.cfg.Plan,
		Folder: n.folder,
		Map:    func() *layout.Map { return n.folder.Map },
		Peers:  func() []wire.Peer { return n.clock.Peers.All },
		Gather: func(done func([]recovery.Copy)) { n.gatherCopies(n.workers, nil, done) },
	})
	if err != nil {
		n.cfg.World.Stop(err)
		return
	}
	if n.recovery = agent; !agent.Halted() {
		n.run(stored)
		agent.Start()
		return
	}
	self := n.folder.Identity.Node
	agent.Halt(recovery.Storage{
		Log: n.log, Files: n.files, ChunkSize: n.cfg.Tuning.ChunkSize, Stored: stored,
		Assign: func(m *layout.Map) []consensus.Assignment { return n.allAssignments(m, self) },
	})
}

func (n *Node) allAssignments(m *layout.Map, self wire.NodeID) (all []consensus.Assignment) {
	for _, w := range n.workers {
		all = slices.Concat(all, n.assignments(w, m, self))
	}
	return all
}

func (n *Node) gatherCopies(workers []*worker, copies []recovery.Copy, done func([]recovery.Copy)) {
	if len(workers) == 0 {
		n.supervisor.Post(func() { done(copies) })
		return
	}
	workers[0].loop.Post(func() {
		host := workers[0].steward.Replicas
		holdings, ok := host.Holdings()
		for _, h := range holdings {
			machine, _ := host.Machine(h.Group)
			copies = append(copies, recovery.Describe(h, machine))
		}
		if ok {
			n.gatherCopies(workers[1:], copies, done)
		}
	})
}

func (n *Node) toRecovery(h wire.Header, body []byte) {
	if n.recovery != nil {
		n.recovery.Receive(h, body)
	} else if warning, ok := recovery.ReadTidings(body); ok && n.founding != nil {
		n.founding.Beware(warning)
	}
}

// overhear shows recovery the gossip that the directory has no use for.
func (n *Node) overhear(h wire.Header, body []byte) {
	if h.Kind != wire.Gossip || n.recovery == nil || h.Cluster == n.folder.Map.Cluster {
		return
	}
	if addr, ok := directory.SenderOf(body); ok {
		n.recovery.Overhear(h.Cluster, addr)
	}
}

// PreviewRecovery is recovery.Agent's Preview. If the node restarts, done is never called.
func (n *Node) PreviewRecovery(done func(recovery.Report, error)) {
	n.withAgent(done, func() { n.recovery.Preview(done) })
}

// Recover is recovery.Agent's Recover, likewise.
func (n *Node) Recover(confirmation string, done func(recovery.Report, error)) {
	n.withAgent(done, func() { n.recovery.Recover(confirmation, done) })
}

func (n *Node) withAgent(fail func(recovery.Report, error), use func()) {
	n.supervisor.Post(func() {
		switch {
		case n.recovery != nil:
			use()
		case n.folder.Identity.Rejoining:
			fail(recovery.Report{}, errSetAside)
		case n.folder.Map == nil:
			fail(recovery.Report{}, errNoMember)
		default:
			fail(recovery.Report{}, recovery.ErrPending)
		}
	})
}
