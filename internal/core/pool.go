package core

import (
	"context"
	"fmt"

	"github.com/patchouli/patchouli/internal/cluster/founding"
	"github.com/patchouli/patchouli/internal/cluster/pool"
)

func (n *Node) startPool() {
	n.pool = pool.Start(pool.Config{
		World:        n.cfg.World,
		Loop:         n.supervisor,
		Logger:       n.cfg.Logger,
		Plan:         n.cfg.Plan,
		Folder:       func() founding.Folder { return n.folder },
		Save:         n.saveIdentity,
		Adopt:        n.adopt,
		Sponsor:      n.founding.Sponsor,
		Members:      n.reachableAddrs,
		FreeMemory:   n.cfg.FreeMemory,
		MemoryBudget: n.cfg.MemoryBudget,
	})
}

// WithPool runs use on the pool's loop. The node must have been started.
func (n *Node) WithPool(use func(*pool.Pool)) { n.supervisor.Post(func() { use(n.pool) }) }

func (n *Node) saveIdentity(id founding.Identity, done func()) {
	folder := n.folder
	folder.Identity = id
	n.supervisor.Go(func(context.Context) error {
		if err := folder.SaveIdentity(); err != nil {
			return fmt.Errorf("recording a deployment: %w", err)
		}
		return nil
	}, func() {
		n.folder = folder
		done()
	})
}

func (n *Node) reachableAddrs() (addrs []string) {
	if n.clock == nil {
		return nil
	}
	for _, peer := range n.clock.Peers.All {
		if peer.Reachable {
			addrs = append(addrs, peer.Addr)
		}
	}
	return addrs
}
