package recovery

import (
	"cmp"

	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/internal/data/txn"
)

// A message is the body of a Recovery frame, in JSON. It has one of the pointers set.
type message struct {
	Sender address
	Store  uint64

	Question  *question  `json:",omitempty"`
	Inventory *inventory `json:",omitempty"`
	Call      *call      `json:",omitempty"`
	Pledge    *pledge    `json:",omitempty"`
	Census    *census    `json:",omitempty"`
	Charter   *charter   `json:",omitempty"`
	Tidings   *tidings   `json:",omitempty"`
}

// An address is where a node listens in one of its boots. A later boot's wins.
type address struct {
	Node wire.NodeID
	Boot uint64
	Addr string
}

// A question asks for an inventory.
type question struct{ Survey, MapVersion uint64 }

// An inventory is what a node holds.
type inventory struct {
	Survey uint64
	Copies []Copy
	// Map is the node's, if it is newer than the asker's.
	Map []byte
	// Halted is the decree that the node is halted under, if any.
	Halted *decree
}

// A ballot names one recovery, and the cluster that it makes. The greater prevails.
type ballot struct{ Generation, Cluster uint64 }

func (b ballot) compare(other ballot) int {
	return cmp.Or(cmp.Compare(b.Generation, other.Generation), cmp.Compare(b.Cluster, other.Cluster))
}

// A decree is a confirmed preview.
type decree struct {
	Ballot ballot
	// From is the cluster to recover.
	From         uint64
	Convener     wire.NodeID
	Survivors    []layout.Node // by ascending ID
	Outcasts     []string
	Floors       floors
	Confirmation string
}

// A call spreads a decree, and the survivors' addresses.
type call struct {
	Decree decree
	Book   []address
	// The convener asks for a pledge, or with a draft for a census.
	WantsPledge bool
	Draft       *charter
}

// A pledge is what a halted node has, with all its logs applied to their ends.
type pledge struct {
	Ballot ballot
	// Abandoned are the clusters of the decrees that it has taken before.
	Abandoned []uint64
	Copies    []Copy
	// Map is the one on its disk, and Controllers that of its copy of the controller, if any.
	Map, Controllers []byte
	Debts            map[wire.GroupID][]txn.Debt
	// Allowances is the greatest serial of namespaces' quotas that its shards have.
	Allowances uint64
}

// A census lists the buckets in the shards that a node is to found anew.
type census struct {
	Ballot  ballot
	Buckets []keyspace.Bucket
}

// tidings tell the members of a recovered cluster's predecessors that they are no more.
type tidings struct {
	Ballot       ballot
	Predecessors []uint64
	// Stores are those of its own members.
	Stores []uint64
	// By these, an empty folder tells whether its flags mean this cluster.
	Founders, Outcasts []string
}
