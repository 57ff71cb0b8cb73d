package layout

import (
	"time"

	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// ReportInterval is the longest that a running node waits between two reports.
const ReportInterval = 500 * time.Millisecond

// A Report is what a node tells every replica of the controller, at intervals and
// when something has happened. Reports may be lost, repeated, and arrive very late.
type Report struct {
	Node wire.NodeID
	// Boot and then Serial put one node's reports in order.
	Boot, Serial uint64
	Addr, Zone   string
	Pool         string
	Capacity     int64
	Level        Level
	// MapVersion is that of the map by which the node routes.
	MapVersion uint64
	// Led describes the groups that the node believes it leads.
	Led []GroupReport
}

// A GroupReport is a leader's view of its group. All but Term, Lag, Moving and Half comes
// from applied state, so it is true for good even if the leader has been deposed.
type GroupReport struct {
	Group wire.GroupID
	Term  uint64
	// Settled is the last epoch whose voters have been exactly the group's members.
	Settled uint64
	Bytes   int64
	Quota   Quota
	// Lag lists the members, learners too.
	Lag []Lag
	// Finished is the last move out of this shard that has ended, and Moved says
	// whether its slots went over or it was cancelled.
	Finished uint64
	Moved    bool
	// Moving is the progress of the move under way; its Move is zero if there is none.
	Moving Progress
	// Half is zero unless the shard is past the size at which it is to be split.
	Half Half
}

// Lag is how many entries a replica is behind its leader.
type Lag struct {
	Replica wire.ReplicaID
	Entries uint64
	Learner bool
	// Current says that the leader reaches it, and that it keeps up.
	Current bool
}

// Progress is how much of a move has been copied. Total is an estimate.
type Progress struct {
	Move          uint64
	Copied, Total int64
}

// A Join asks for a place in the cluster. It is repeated until the node finds itself
// in a map, and may arrive very late.
type Join struct {
	Name, Zone, Addr string
	Store, Boot      uint64
	Router           bool
	Pool             string
	Capacity         int64
	Level            Level
}
