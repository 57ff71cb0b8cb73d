package router

import (
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

const shardGone = "its shard has left the cluster"

// Mode is the way by which an operation reaches a state machine.
type Mode int

// The modes, from the strictest.
const (
	Write     Mode = iota // through the log
	Read                  // on one replica, once it is known to be current
	StaleRead             // on the nearest replica, as it is
	modeCount
)

// An Op is one operation for a state machine, opaque to the router.
type Op struct {
	Group wire.GroupID
	// Data is not used once the Op has ended.
	Data []byte
	Mode Mode
	// Done gets the reply, which it must not modify, or a failure. It runs on the
	// router's loop.
	Done func(reply []byte, failure *Failure)

	stage stage
	link  *link
	// essential lets it into a full queue. It is for work that others wait for, that has no
	// caller to tell of a refusal, and whose amount has a bound of its own.
	essential bool
}

type stage int

const (
	fresh  stage = iota
	queued       // certain not to have run
	sent         // in a batch whose result is not known
	ended
)

// A Failure is the end of an operation that got no reply.
type Failure struct {
	// Uncertain means that the operation may have been applied, or may yet be.
	Uncertain bool
	Reason    string
}

// Error returns the text of the error reply.
func (f Failure) Error() string { return request.FailureText(f.Uncertain, f.Reason) }

// start may end the op before it returns.
func (op *Op) start(r *Router) {
	if op.stage != fresh {
		// It would travel under two numbers, and the group would apply both.
		panic("router: broken invariant: an operation was started twice")
	}
	if l := r.byGroup[op.Group]; l != nil {
		l.submit(op)
	} else {
		op.Abandon(shardGone)
	}
}

func (op *Op) cancel(reason string) {
	stage, l, mode, footprint := op.stage, op.link, op.Mode, op.footprint()
	op.Abandon(reason)
	switch stage {
	case queued:
		l.lanes[mode].forget(footprint)
	case sent:
		l.dropUnwanted()
	case fresh, ended:
	}
}

// Abandon implements Task.
func (op *Op) Abandon(reason string) {
	if op.stage != ended {
		op.end(nil, &Failure{Uncertain: op.stage == sent && op.Mode == Write, Reason: reason})
	}
}

func (op *Op) end(reply []byte, failure *Failure) {
	op.stage, op.Data = ended, nil
	op.Done(reply, failure)
}

// footprint is about what a waiting operation costs in memory.
func (op *Op) footprint() int { return len(op.Data) + 256 }
