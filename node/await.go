package node

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/base/loop/live"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/cluster/router"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// A waiter carries the end of one task from the router's loop to its caller.
type waiter struct {
	finished chan struct{}
	finish   func()
}

var waiters = sync.Pool{New: func() any {
	w := &waiter{finished: make(chan struct{}, 1)}
	w.finish = func() { w.finished <- struct{}{} }
	return w
}}

func getWaiter() *waiter { return waiters.Get().(*waiter) }

// await runs a task whose end calls w.finish. Only the router knows whether a
// write was sent, so a caller that gives up asks it for the verdict.
func (m *member) await(ctx context.Context, task router.Task, w *waiter) {
	if ctx.Err() != nil {
		task.Abandon("its context had already ended")
		<-w.finished
		return
	}
	if m.Idle() {
		task.Abandon(whyIdle)
		<-w.finished
		return
	}
	in := m.core.Load()
	in.Submit(task)
	for giveUp := ctx.Done(); ; giveUp = nil {
		select {
		case <-w.finished:
			return
		case <-giveUp:
			in.Cancel(task, whyCancelled(ctx))
		case <-live.Ended(in.Routing()):
			task.Abandon(in.whyEnded())
			<-w.finished
			return
		}
	}
}

func whyCancelled(ctx context.Context) string {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return "no majority answered in time"
	}
	return "the caller gave up"
}

// run sends one operation to a group, and returns a copy of its reply.
func (m *member) run(ctx context.Context, group wire.GroupID, data []byte, mode router.Mode) ([]byte, error) {
	if len(data) > request.MaxSize {
		return nil, fmt.Errorf("%w: %d bytes are more than the limit of %d", client.ErrNotApplied, len(data), request.MaxSize)
	}
	var (
		reply   []byte
		failure *router.Failure
	)
	w := getWaiter()
	defer waiters.Put(w)
	m.await(ctx, &router.Op{Group: group, Data: data, Mode: mode, Done: func(r []byte, f *router.Failure) {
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
