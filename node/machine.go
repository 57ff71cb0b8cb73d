package node

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/core"
	"github.com/patchouli/patchouli/internal/request"
	"github.com/patchouli/patchouli/internal/router"
	"github.com/patchouli/patchouli/raftnode"
)

// A Machine is a running replica of a state machine of your own. It is safe for
// concurrent use.
//
// An operation holds at most 64 MiB, and its reply should hold at most 128 MiB.
// Every error of Apply and Read matches either [client.ErrNotApplied] or
// [client.ErrUnknownOutcome], and also the context's error if that had ended.
type Machine struct {
	*member
}

// StartMachine is Start for a state machine of your own. newMachine must return
// the same empty state on every node and at every call.
func StartMachine(cfg Config, newMachine func() raftnode.StateMachine) (*Machine, error) {
	m, err := start(cfg, core.CustomMachine, func(int64) raftnode.StateMachine { return newMachine() })
	if err != nil {
		return nil, err
	}
	return &Machine{m}, nil
}

// Apply makes op durable on a majority, runs it at most once on each replica, and
// returns its reply.
func (m *Machine) Apply(ctx context.Context, op []byte) ([]byte, error) {
	return m.run(ctx, op, router.Write)
}

// Read answers a query from a state that has every operation acknowledged before
// the call.
func (m *Machine) Read(ctx context.Context, query []byte) ([]byte, error) {
	return m.run(ctx, query, router.Read)
}

func (m *Machine) run(ctx context.Context, data []byte, mode router.Mode) ([]byte, error) {
	if len(data) > request.MaxSize {
		return nil, fmt.Errorf("%w: %d bytes are more than the limit of %d", client.ErrNotApplied, len(data), request.MaxSize)
	}
	var (
		reply   []byte
		failure *router.Failure
	)
	w := getWaiter()
	defer waiters.Put(w)
	m.await(ctx, &router.Op{Data: data, Mode: mode, Done: func(r []byte, f *router.Failure) {
		reply, failure = r, f
		w.finish()
	}}, w)
	if failure == nil {
		return bytes.Clone(reply), nil
	}
	kind := client.ErrNotApplied
	if failure.Uncertain {
		kind = client.ErrUnknownOutcome
	}
	return nil, errors.Join(fmt.Errorf("%w: %s", kind, failure.Reason), ctx.Err())
}
