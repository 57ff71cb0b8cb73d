package sim

import (
	"io"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/raftnode"
)

// A Workload is what a run puts under faults: a [Program] or a [Replicated]. It holds no
// state of a run, so one value serves many, also at once.
type Workload interface {
	validate() error
	// fit narrows a scenario to one that the workload can run in.
	fit(*scenario)
	bind(*cluster) subject
}

// A subject is a Workload in one run: the state that the shards replicate, the
// clients that use it, and the check of what they were told.
type subject interface {
	newShard(quota int64, served slots.Range) raftnode.StateMachine
	// start sets the scenario's clients to work. They begin nothing once the faults end.
	start()
	// keys returns some that are in use, for moves to aim at.
	keys() []string
	// unfinished complains for as long as a client is at work.
	unfinished() error
	// demandWrite runs the world until the node has taken a write.
	demandWrite(*machine) error
	// audit makes the last reads, through those nodes.
	audit([]*machine) error
	// check judges all that the clients were told.
	check() error
	ops() int
	// draw writes a page that shows why check failed.
	draw(io.Writer) error
}
