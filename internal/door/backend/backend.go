// Package backend is what package server may ask of a node beyond its public methods.
package backend

import (
	"context"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/peercall"
	"github.com/patchouli/patchouli/internal/cluster/registry"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/door/audience"
	"github.com/patchouli/patchouli/internal/observe/figures"
	"github.com/patchouli/patchouli/internal/observe/instrument"
)

// A Node is the inside of a node.Node.
type Node interface {
	request.Backend
	registry.Store
	audience.Broker
	// Name returns the node's.
	Name() string
	// Idle is that of node.Node.
	Idle() bool
	// Endow says what the registry of a cluster begins with, if a deployment through this node founds it.
	Endow(documents func() []layout.Document)
	// Sight returns what the node believes now, without asking any other.
	Sight(ctx context.Context) (Sighting, error)
	// Reading returns the node's figures, and needs no other node. If ctx ends before the node's
	// loops have answered, it returns the rest with the error.
	Reading(ctx context.Context) (figures.Reading, error)
	// Instruments returns where the doors count.
	Instruments() *instrument.Set
	// Peers returns the way to put a question to the other nodes.
	Peers() *peercall.Exchange
}

// A Sighting is the leaders that a node knows of, and the nodes that answer it.
type Sighting struct {
	Leaders   map[wire.GroupID]wire.NodeID
	Reachable map[wire.NodeID]bool
}
