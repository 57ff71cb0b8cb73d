package core

import (
	"context"
	"errors"
	"fmt"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/cluster/consensus"
	"github.com/patchouli/patchouli/internal/cluster/directory"
	"github.com/patchouli/patchouli/internal/cluster/founding"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/storage/vfs"
	"github.com/patchouli/patchouli/internal/storage/wal"
	"github.com/patchouli/patchouli/raftnode"
)

func (n *Node) boot() {
	if n.folder.Identity.Rejoining {
		n.supervisor.Reach(probe.DamageFound)
		n.cfg.Logger.Warn("the data was damaged and its files are set aside; rejoining to be refilled")
	}
	n.founding = founding.Start(founding.Config{
		World:    n.cfg.World,
		Loop:     n.supervisor,
		Logger:   n.cfg.Logger,
		Plan:     n.cfg.Plan,
		Identity: n.folder.Identity,
		Map:      func() *layout.Map { return n.folder.Map },
		Adopt:    n.adopt,
		Sponsor: func(join layout.Join) {
			if n.reporter != nil {
				n.reporter.tellController(wire.Join, join.Append(nil))
			}
		},
	})
	if n.folder.Map != nil {
		n.recover()
	}
}

// adopt saves the identity last: a folder that claims a cluster and has no log is
// damaged, while one that was cut short before that simply begins again.
func (n *Node) adopt(m *layout.Map, self wire.NodeID) {
	n.supervisor.Reach(probe.Joined)
	folder := n.folder
	folder.Map, folder.Identity.Node, folder.Identity.Rejoining = m, self, false
	n.supervisor.Go(func(context.Context) error {
		err := wal.Create(folder.FS, n.logOptions())
		if err == nil {
			err = founding.SaveMap(folder.FS, m)
		}
		if err == nil {
			err = folder.SaveIdentity()
		}
		if err != nil {
			return fmt.Errorf("joining the cluster: %w", err)
		}
		return nil
	}, func() {
		n.cfg.Logger.Info("joined the cluster", "nodes", len(m.Nodes), "shards", len(m.Shards()))
		n.folder = folder
		n.recover()
	})
}

func (n *Node) logOptions() wal.Options {
	return wal.Options{
		SegmentSize: n.cfg.Tuning.SegmentSize,
		Reach:       n.disk.Reach,
		Background: func(job func() error) {
			n.disk.Go(func(context.Context) error { return job() }, func() {})
		},
	}
}

// recover reads the replicas back. If they are damaged, and the cluster can do without
// them, the node starts over as a new one.
func (n *Node) recover() {
	folder, newStore := n.folder, n.supervisor.Rand().Uint64()
	if folder.Map.Node(folder.Identity.Node) == nil {
		n.cfg.World.Stop(directory.ErrRemoved)
		return
	}
	n.announceMap()
	var stored map[wire.ReplicaID]consensus.Stored
	n.supervisor.Go(func(ctx context.Context) (err error) {
		stored, err = n.readReplicas(ctx, folder)
		if !errors.Is(err, vfs.ErrDamaged) || !folder.Replaceable() {
			return err
		}
		n.cfg.Logger.Error("the data folder is damaged", "reason", err)
		if log := n.log; log != nil {
			n.log = nil
			if err := log.Close(); err != nil {
				return err
			}
		}
		return folder.SetAside(newStore)
	}, func() {
		if n.folder = folder; folder.Map == nil {
			n.boot()
		} else {
			n.resume(stored)
		}
	})
}

func (n *Node) announceMap() {
	if n.cfg.OnMap != nil {
		n.cfg.OnMap(n.folder.Map)
	}
}

func (n *Node) readReplicas(ctx context.Context, folder founding.Folder) (map[wire.ReplicaID]consensus.Stored, error) {
	log, logged, err := wal.Open(folder.FS, n.logOptions())
	if err != nil {
		return nil, fmt.Errorf("reading the log: %w", err)
	}
	if n.log = log; n.cfg.OnRecovery != nil {
		n.cfg.OnRecovery(folder.Identity.Node, logged)
	}
	all := n.allAssignments(folder.Map, folder.Identity.Node)
	return consensus.Recover(ctx, consensus.Folder{Log: log, Logged: logged, Files: n.files, Tuning: n.cfg.Tuning, Budget: n.firstBudget(1, all)}, all)
}

// stopDamaged ends a node that has found damage while running. Its next start rejoins.
func (n *Node) stopDamaged(reason error) {
	if n.folder.Identity.Damaged {
		return // another worker has found it too
	}
	n.folder.Identity.Damaged = true
	folder := n.folder
	if !folder.Replaceable() {
		n.cfg.World.Stop(reason)
		return
	}
	n.supervisor.Go(func(context.Context) error {
		return errors.Join(fmt.Errorf("%w; start the node again, and the cluster will refill it", reason), folder.MarkDamaged())
	}, nil)
}

// assignments returns the replicas that a map gives to one worker of a node.
func (n *Node) assignments(w *worker, m *layout.Map, self wire.NodeID) (assigned []consensus.Assignment) {
	for i := range m.Groups {
		g := &m.Groups[i]
		id := g.ReplicaOn(self)
		if id == 0 || n.workerOf(g.ID) != w {
			continue
		}
		quota, served := m.FoundingQuota, g.FoundingSlots
		a := consensus.Assignment{Group: g.ID, ID: id, Founders: g.Founders, Voters: g.Voters, Epoch: g.Epoch, Lead: g.Lead}
		a.Copies, a.Preferred = g.Copies, m.Preferred(g)
		a.NewMachine = func() raftnode.StateMachine { return n.cfg.NewShard(quota, served) }
		if g.ID == layout.Controller {
			a.NewMachine = w.controller.NewMachine
		}
		assigned = append(assigned, a)
	}
	return assigned
}
