// Package node embeds a member of a Patchouli cluster in a Go program.
//
// [Start] runs a node of the store, and [StartMachine] one that replicates a
// state machine of your own. Both return at once; calls wait for a majority until
// their context ends. A node never exits or panics the program that hosts it: on
// a failure that it cannot survive, such as a failed sync, it stops, closes Done
// and gives the reason in Err.
//
// Nodes authenticate each other and encrypt if they are given Config.PeerSecret or
// Config.PeerTLS. With neither, the peer port stays on loopback unless Config.Insecure
// is set.
package node

import (
	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/caller/attach"
	"github.com/patchouli/patchouli/internal/cluster/steward"
	"github.com/patchouli/patchouli/internal/core"
	"github.com/patchouli/patchouli/internal/door/backend"
)

// A Node is a running member of a store. It is safe for concurrent use.
type Node struct {
	*member
	hatch
	client *client.Client
}

// The alias keeps the embedded field unexported.
type hatch = backend.Hatch

// Start starts a node. It fails on a bad configuration, a port that is taken, and
// a folder that is locked or is not this node's. Reading the data and finding the
// cluster go on in the background; see WaitReady and Err.
func Start(cfg Config) (*Node, error) {
	m, err := start(cfg, core.StoreMachine, steward.NewStore)
	if err != nil {
		return nil, err
	}
	return &Node{member: m, hatch: backend.NewHatch(inside{m}), client: attach.Client(embedded{inside{m}})}, nil
}

// Client returns the typed API of the store, through this node.
func (n *Node) Client() *client.Client { return n.client }
