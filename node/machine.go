package node

import (
	"context"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/router"
	"github.com/patchouli/patchouli/internal/core"
	"github.com/patchouli/patchouli/raftnode"
)

const onlyShard = 1

// A Machine is a running replica of a state machine of your own. It is safe for
// concurrent use.
//
// An operation holds at most 64 MiB, and its reply should hold at most 128 MiB.
// Every error of Apply and Read matches either client.ErrNotApplied or
// client.ErrUnknownOutcome, and also the context's error if that had ended.
type Machine struct {
	*member
}

// StartMachine is Start for a state machine of your own. newMachine must return
// the same empty state on every node and at every call.
func StartMachine(cfg Config, newMachine func() raftnode.StateMachine) (*Machine, error) {
	m, err := start(cfg, core.CustomMachine, func(int64, slots.Range) raftnode.StateMachine { return newMachine() })
	if err != nil {
		return nil, err
	}
	return &Machine{m}, nil
}

// Apply makes op durable on a majority, runs it at most once on each replica, and
// returns its reply.
func (m *Machine) Apply(ctx context.Context, op []byte) ([]byte, error) {
	return m.run(ctx, onlyShard, op, router.Write)
}

// Read answers a query from a state that has every operation acknowledged before
// the call.
func (m *Machine) Read(ctx context.Context, query []byte) ([]byte, error) {
	return m.run(ctx, onlyShard, query, router.Read)
}
