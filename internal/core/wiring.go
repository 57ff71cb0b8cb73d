package core

import (
	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/cluster/clock"
	"github.com/patchouli/patchouli/internal/cluster/consensus"
	"github.com/patchouli/patchouli/internal/cluster/directory"
	"github.com/patchouli/patchouli/internal/cluster/founding"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/pubsub"
	"github.com/patchouli/patchouli/internal/cluster/steward"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/storage/journal"
)

// run connects the loops of a member. The router goes first, so that it has its
// links by the time that a replica has news for it.
func (n *Node) run(stored map[wire.ReplicaID]consensus.Stored) {
	m, id := n.folder.Map, n.folder.Identity
	peers := &wire.Peers{Cluster: m.Cluster, Self: id.Node, Remote: n.cfg.World.Send, Local: func(frame []byte) { n.Deliver(frame, nil) }}
	n.superviseWith(peers)

	routerPeers, relayPeers := *peers, *peers
	n.routing.Post(func() { n.router.Connect(&routerPeers, id.Boot, m) })
	n.WithRelay(func(r *pubsub.Relay) { r.Connect(&relayPeers, id.Boot) })
	log := journal.New(n.cfg.World, n.disk, n.log)
	log.Witness, log.OnSync = n.cfg.OnWrite, n.cfg.OnSync
	all := n.allAssignments(m, id.Node)
	for i, w := range n.workers {
		own, budget := *peers, n.firstBudget(countShards(n.assignments(w, m, id.Node)), all)
		w.loop.Post(func() {
			w.peers = own
			w.steward = steward.Start(n.stewardConfig(i, log, budget), m, stored)
			if w.retiring {
				w.steward.Replicas.Retire()
			}
		})
	}
	if n.cfg.MemoryBudget > 0 {
		n.shareBudget()
	}
	n.directory.Start()
}

func (n *Node) superviseWith(peers *wire.Peers) {
	files := n.folder.FS
	n.clock = clock.Start(clock.Config{
		World:     n.cfg.World,
		Loop:      n.supervisor,
		Peers:     peers,
		Skew:      n.cfg.Tuning.ClockSkew,
		Logger:    n.cfg.Logger,
		OnContact: func() { n.directory.Refresh() },
		Publish:   func(agreed clock.Agreed) { n.toWorkers(func(w *worker) { w.steward.Replicas.SetTime(agreed) }) },
	})
	n.directory = directory.New(directory.Config{
		World:    n.cfg.World,
		Loop:     n.supervisor,
		Peers:    peers,
		Map:      n.folder.Map,
		Addr:     n.cfg.Plan.Addr,
		Boot:     n.folder.Identity.Boot,
		Contacts: n.cfg.Plan.Contacts(),
		Save:     func(m *layout.Map) error { return founding.SaveMap(files, m) },
		OnSaving: func(saving bool) { n.toWorkers(func(w *worker) { w.steward.Replicas.SetSaving(saving) }) },
		Reachable: func(id wire.NodeID) bool {
			reachable, _ := n.clock.Observe(id)
			return reachable
		},
		OnPeers: func(all []wire.Peer) {
			n.routing.Post(func() { n.router.SetPeers(all) })
			n.WithRelay(func(r *pubsub.Relay) { r.SetPeers(all) })
			n.toWorkers(func(w *worker) { w.peers.All = all })
		},
		OnMap: func(m *layout.Map) {
			if err := m.CheckLevel(n.cfg.Plan.Level); err != nil {
				n.cfg.World.Stop(err) // it went back to an old release just as the level rose
				return
			}
			if m.Level > n.folder.Map.Level {
				n.supervisor.Reach(probe.LevelRaised)
				n.cfg.Logger.Info("every node has been upgraded", "level", m.Level)
			}
			n.folder.Map = m
			n.announceMap()
			n.routing.Post(func() { n.router.SetMap(m) })
			n.toWorkers(func(w *worker) { w.steward.SetMap(m) })
		},
	})
	n.reporter = startReporter(n, peers)
}

func (n *Node) toWorkers(event func(*worker)) {
	for _, w := range n.workers {
		w.loop.Post(func() { event(w) })
	}
}

func (n *Node) stewardConfig(index int, log *journal.Journal, budget int64) steward.Config {
	w := n.workers[index]
	return steward.Config{
		Host: consensus.HostConfig{
			Loop:     w.loop,
			Peers:    &w.peers,
			Journal:  log,
			Files:    n.files,
			Tuning:   n.cfg.Tuning,
			Budget:   budget,
			Logger:   n.cfg.Logger,
			OnState:  n.cfg.OnState,
			OnDamage: func(reason error) { n.supervisor.Post(func() { n.stopDamaged(reason) }) },
		},
		Assign:     func(m *layout.Map) []consensus.Assignment { return n.assignments(w, m, w.peers.Self) },
		Controller: w.controller,
		Submit:     n.Submit,
		Cancel:     n.Cancel,
		Announce: func(notice pubsub.Notice, handled func()) {
			n.WithRelay(func(r *pubsub.Relay) {
				r.Announce(notice)
				handled()
			})
		},
		OnStanding: func(group wire.GroupID, s wire.Standing) {
			n.routing.Post(func() { n.router.SetStanding(group, s) })
		},
		OnReports: func(led []layout.GroupReport, urgent bool) {
			n.supervisor.Post(func() { n.reporter.update(index, led, urgent) })
		},
		OnMap: func(m *layout.Map, leading bool) {
			n.supervisor.Post(func() {
				if leading {
					n.directory.Spread(m)
				} else {
					n.directory.Offer(m)
				}
			})
		},
	}
}
