package api

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"connectrpc.com/grpchealth"
)

// Withdraw makes the door say that it is not ready, while it goes on serving.
func (d *Door) Withdraw() { d.withdrawn.Store(true) }

func (d *Door) isReady() bool { return !d.withdrawn.Load() && d.Node.Ready() }

// answerProbe reports whether the path is a probe's. Those answer anyone, under any name.
// Liveness asks nothing of other nodes, or an outage would have every node restarted.
func (d *Door) answerProbe(w http.ResponseWriter, path string) bool {
	var state string
	var holds bool
	switch path {
	case "/readyz":
		state, holds = "ready", d.isReady()
	case "/livez":
		state, holds = "running", d.Node.Err() == nil
	default:
		return false
	}
	if holds {
		fmt.Fprintln(w, state)
	} else {
		http.Error(w, "not "+state, http.StatusServiceUnavailable)
	}
	return true
}

// health says for every service what /readyz says.
type health struct{ door *Door }

func (h health) Check(_ context.Context, r *grpchealth.CheckRequest) (*grpchealth.CheckResponse, error) {
	switch {
	case r.Service != "" && !slices.Contains(serviceNames(), r.Service):
		return nil, refuse(http.StatusNotFound, "there is no service %.80q", r.Service)
	case h.door.isReady():
		return &grpchealth.CheckResponse{Status: grpchealth.StatusServing}, nil
	default:
		return &grpchealth.CheckResponse{Status: grpchealth.StatusNotServing}, nil
	}
}
