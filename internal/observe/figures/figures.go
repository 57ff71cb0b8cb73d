// Package figures is what a node has counted and measured, as plain values.
//
// Counts run from the node's start. Each event is counted by one node: a command by the
// one that took it, and what happens to data by its shard's leader. So sums over the nodes
// are the cluster's figures, except where a field says otherwise.
package figures

import (
	"time"

	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// A Reading is one node's figures at one moment.
type Reading struct {
	Node string
	At   time.Time
	// Started tells one boot from the next, in which the counts begin anew.
	Started time.Time
	Ready   bool

	Requests
	RESP, HTTP, Peer Port
	Core
	Events
	// Syncs times the writes to the log, each with its sync.
	Syncs   Histogram
	Process Process
	// Host is nil for a node without a server. Nodes on one machine each report all of it.
	Host *Host
}

// A Port is the connections to one of a node's ports, and their traffic. Of the peer port
// only the bytes are known.
type Port struct {
	Open, Limit       int64
	Accepted, Refused uint64
	Received, Sent    uint64 // bytes
}

// Core is what a node's loops know. It is empty until the node is a member of a cluster.
type Core struct {
	Member bool
	// Replicas are the node's own, by ascending shard.
	Replicas []Replica
	// Namespaces are those of the shards that the node leads; see MaxNamespaces.
	Namespaces []Namespace
	// Expired and Evicted count keys.
	Expired, Evicted uint64
	// A move is of up to 1,024 slots, and is counted by the sending shard's leader. Moving is
	// how many are under way.
	MovesDone, MovesCancelled uint64
	Moving                    int
	// Commits counts the transactions across shards and the scripts that the node has
	// coordinated to their end, and Conflicts the tries that had to begin again.
	Commits, Conflicts uint64

	// The rest is the node's view of the whole cluster, and is not to be summed.

	// Quota is in bytes, or 0 for none.
	Quota int64
	// Leaderless counts the shards with slots for which the node knows no leader.
	Leaderless int
	// Nodes counts the members, and Unreachable those that do not answer this one.
	Nodes, Unreachable int
	// ClockAhead is how far the node's clock is ahead of agreed time, and ClockAlarm says
	// that there is no such time.
	ClockAhead time.Duration
	ClockAlarm bool
}

// A Replica is one of a node's copies of a shard, or as shard 0 of the controller.
type Replica struct {
	Shard   int
	Leading bool
	Term    uint64
	// Commit and Applied are indexes in its log.
	Commit, Applied uint64
	// Lag is how many entries the slowest member is behind. Only a leader knows it.
	Lag uint64
	// Bytes is the size of its data as the quota counts it, and Quota the shard's share of
	// that, or 0 for none.
	Keys, Bytes, Quota int64
	// Diverged says that its state has differed from a leader's.
	Diverged    bool
	DiskStalled bool
	Tier        wire.TierStatus
}

// MaxNamespaces is how many a reading names: first those with a quota, then the largest.
// All others are summed under the empty name.
const MaxNamespaces = 256

// A Namespace is the part of one that is in the shards which a node leads.
type Namespace struct {
	Name        string
	Keys, Bytes int64
	// Quota is that of the whole namespace, or 0 for none. Evicts says that keys make room at it.
	Quota  int64
	Evicts bool
	// Fill is the greatest part of its share of the quota that a shard has used. Writes there fail at 1.
	Fill float64
}

// Events are the steps of the protocols that are worth an operator's notice.
type Events struct {
	// Elections counts those that the node's replicas have won.
	Elections uint64
	// Snapshots are written by a replica for itself, or installed from a leader.
	SnapshotsWritten, SnapshotsInstalled uint64
}

// A Process is the Go runtime that a node lives in, perhaps with others.
type Process struct {
	// Heap is the bytes of objects, live or not yet collected. Total is all that the runtime
	// holds from the system.
	Heap, Total uint64
	Goroutines  int
}

// A Host is a node's machine. What the system does not tell is zero.
type Host struct {
	CPUs int
	// CPUBusy and CPUTotal are seconds, summed over the processors since the machine started.
	CPUBusy, CPUTotal float64
	// ProcessUser, ProcessSystem and Resident are the process's part.
	ProcessUser, ProcessSystem time.Duration
	Resident                   uint64

	Memory, MemoryAvailable uint64
	// These are of the volume that holds the data folder, in bytes.
	DiskSize, DiskFree    uint64
	DiskRead, DiskWritten uint64
	DiskBusy              time.Duration
	// These are of all interfaces but loopback, in bytes.
	NetworkReceived, NetworkSent uint64
}

// Led returns the keys and bytes of the shards that the node leads.
func (c *Core) Led() (keys, bytes int64) {
	for _, n := range c.Namespaces {
		keys, bytes = keys+n.Keys, bytes+n.Bytes
	}
	return keys, bytes
}
