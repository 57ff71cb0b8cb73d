package api

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
)

type largeReplies struct{}

func (largeReplies) Execute(_ context.Context, requests []request.Request) {
	for i := range requests {
		requests[i].Reply = reply.AppendBulk(nil, make([]byte, 2*allowance))
	}
}

func TestAFullBudgetRefusesTruthfully(t *testing.T) {
	m := &meter{budget: newBudget(2 * allowance), free: allowance}
	var requests []request.Request
	for _, name := range []string{"GET", "GET", "GETDEL"} {
		requests = append(requests, request.Request{Commands: []request.Command{{Args: [][]byte{[]byte(name), nil}}}})
	}
	metered{largeReplies{}, m}.Execute(t.Context(), requests)
	if len(requests[0].Reply) < allowance || !bytes.Equal(requests[1].Reply, noRoomForRequest) || !bytes.Equal(requests[2].Reply, noRoomForResult) {
		t.Errorf("the replies are %.60q, %.60q and %.60q", requests[0].Reply, requests[1].Reply, requests[2].Reply)
	}
	_, err := io.ReadAll(meteredBody{io.NopCloser(strings.NewReader(strings.Repeat("x", 2*allowance))), m})
	if err == nil || failureOf(err, nil).status != http.StatusServiceUnavailable {
		t.Errorf("reading a large body: %v", err)
	}
	if m.release(); !m.budget.TryAcquire(2 * allowance) {
		t.Error("some of the budget was never released")
	}
}
