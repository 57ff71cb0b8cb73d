package api

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/sm"
)

const (
	budgetSize = 1 << 30
	// allowance is what a request may hold without drawing on the budget, and
	// pipelineAllowance what each of a stream's many pipelines may.
	allowance         = 64 << 10
	pipelineAllowance = 2 << 10
	// smallReply is never refused: the error would be no smaller.
	smallReply = 256
)

var (
	errNoRoom = errors.New("this node's buffers are full of other large requests and replies")

	noRoomForRequest = reply.AppendError(nil, request.FailureText(false, errNoRoom.Error()))
	noRoomForResult  = reply.AppendError(nil, request.Uncertain+" the request ran, but this node's buffers had no room for its reply")
)

// A budget bounds the bodies and replies that all callers together make a node hold.
type budget = semaphore.Weighted

func newBudget(size int64) *budget { return semaphore.NewWeighted(size) }

// A meter is one request's share of the budget.
type meter struct {
	budget *budget
	free   int

	mu   sync.Mutex
	held int
}

func (m *meter) drawn(held int) int64 { return int64(max(0, held-m.free)) }

// take accounts for n more bytes, and reports whether there was room.
func (m *meter) take(n int) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if more := m.drawn(m.held+n) - m.drawn(m.held); more > 0 && !m.budget.TryAcquire(more) {
		return false
	}
	m.held += n
	return true
}

func (m *meter) release() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if n := m.drawn(m.held); n > 0 {
		m.budget.Release(n)
	}
	m.held = 0
}

type meteredBody struct {
	io.ReadCloser
	meter *meter
}

func (b meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if !b.meter.take(n) {
		return 0, failureOf(errNoRoom, nil).rpc()
	}
	return n, err
}

// metered puts a small, truthful error in place of a reply that there is no room for.
type metered struct {
	backend request.Backend
	meter   *meter
}

func (b metered) Execute(ctx context.Context, requests []request.Request) {
	b.backend.Execute(ctx, requests)
	for i := range requests {
		r := &requests[i]
		if b.meter.take(len(r.Reply)) || len(r.Reply) <= smallReply {
			continue
		}
		if r.Reply = noRoomForRequest; slices.ContainsFunc(r.Commands, isWrite) {
			r.Reply = noRoomForResult
		}
	}
}

func isWrite(command request.Command) bool {
	own, second := sm.Needs(command)
	return max(own.Right, second.Right) > sm.Read
}
