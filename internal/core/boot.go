package core

import (
	"context"
	"errors"
	"fmt"

	"github.com/patchouli/patchouli/internal/clock"
	"github.com/patchouli/patchouli/internal/founding"
	"github.com/patchouli/patchouli/internal/journal"
	"github.com/patchouli/patchouli/internal/vfs"
	"github.com/patchouli/patchouli/internal/wal"
	"github.com/patchouli/patchouli/internal/wire"
	"github.com/patchouli/patchouli/raftnode"
)

func (n *Node) boot() {
	n.founding = founding.Start(founding.Config{
		World:    n.cfg.World,
		Loop:     n.supervisor,
		Logger:   n.cfg.Logger,
		Plan:     n.cfg.Plan,
		Identity: n.cfg.Identity,
		Adopt:    n.adopt,
	})
	if n.cfg.Identity.Record != nil {
		n.recover(n.cfg.Identity)
	}
}

// adopt saves the identity last: a folder that claims a cluster and has no log is
// damaged, while one that was cut short before that simply begins again.
func (n *Node) adopt(id founding.Identity, done func()) {
	n.supervisor.Go(func(ctx context.Context) error {
		if err := n.foundReplicas(ctx, id); err != nil {
			return fmt.Errorf("founding: %w", err)
		}
		return id.Save(n.cfg.Folder)
	}, func() {
		done()
		n.recover(id)
	})
}

func (n *Node) foundReplicas(ctx context.Context, id founding.Identity) error {
	if err := wal.Create(n.cfg.Folder, n.logOptions()); err != nil {
		return err
	}
	log, _, err := wal.Open(n.cfg.Folder, n.logOptions())
	if err != nil {
		return err
	}
	const serial = uint32(firstShard)
	peers, self := id.Peers(n.cfg.Plan)
	var voters []wire.ReplicaID
	for _, peer := range peers {
		voters = append(voters, wire.NewReplicaID(peer.ID, serial))
	}
	err = raftnode.Found(ctx, log, n.files, firstShard, wire.NewReplicaID(self, serial), voters, n.cfg.NewMachine(id.Record.Quota))
	return errors.Join(err, log.Close())
}

func (n *Node) logOptions() wal.Options { return wal.Options{SegmentSize: n.cfg.Tuning.SegmentSize} }

func (n *Node) recover(id founding.Identity) {
	newMachine := func() raftnode.StateMachine { return n.cfg.NewMachine(id.Record.Quota) }
	var replicas []raftnode.Stored
	n.supervisor.Go(func(ctx context.Context) (err error) {
		var logs map[uint64]*wal.State
		if n.log, logs, err = wal.Open(n.cfg.Folder, n.logOptions()); err != nil {
			return fmt.Errorf("reading the log: %w", err)
		}
		if len(logs) == 0 {
			return fmt.Errorf("%w: the log is empty", vfs.ErrDamaged)
		}
		replicas, err = raftnode.Recover(ctx, logs, n.files, newMachine)
		return err
	}, func() {
		peers := &wire.Peers{
			Cluster: id.Record.Cluster,
			Remote:  n.cfg.World.Send,
			Local:   func(frame []byte) { n.Deliver(frame, nil) },
		}
		peers.All, peers.Self = id.Peers(n.cfg.Plan)
		n.worker.Post(func() { n.startReplicas(peers, replicas, newMachine) })
		n.clock = clock.Start(clock.Config{
			World:   n.cfg.World,
			Loop:    n.supervisor,
			Peers:   peers,
			Skew:    n.cfg.Tuning.ClockSkew,
			Logger:  n.cfg.Logger,
			Publish: n.publishTime,
		})
	})
}

func (n *Node) startReplicas(peers *wire.Peers, replicas []raftnode.Stored, newMachine func() raftnode.StateMachine) {
	n.host = raftnode.NewHost(raftnode.HostConfig{
		World:      n.cfg.World,
		Loop:       n.worker,
		Peers:      peers,
		Journal:    journal.New(n.cfg.World, n.disk, n.log),
		Files:      n.files,
		Tuning:     n.cfg.Tuning,
		Logger:     n.cfg.Logger,
		NewMachine: newMachine,
		OnState:    n.cfg.OnState,
		OnLeader: func(group wire.GroupID, leader wire.NodeID) {
			n.routing.Post(func() { n.router.SetLeader(group, leader) })
		},
	})
	for _, stored := range replicas {
		if err := n.host.Start(stored); err != nil {
			n.cfg.World.Stop(err)
			return
		}
	}
	n.routing.Post(func() { n.router.Connect(peers) })
}

func (n *Node) publishTime(agreed clock.Agreed) {
	if n.cfg.OnTime != nil {
		n.cfg.OnTime(agreed)
	}
	n.worker.Post(func() { n.host.SetTime(agreed) })
}
