package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/shardctl"
)

// admin serves the routes under /v1.
type admin struct{ node *node.Node }

func (a admin) routes() map[string]handler {
	ops := a.node.Admin()
	return map[string]handler{
		"GET /v1/status":             a.status,
		"GET /v1/plans":              a.plans,
		"GET /v1/plans/{id}":         a.plan,
		"POST /v1/plans":             planning(ops.Start, http.StatusCreated),
		"POST /v1/plans/dry-run":     planning(ops.DryRun, http.StatusOK),
		"POST /v1/plans/{id}/pause":  steering(ops.Pause),
		"POST /v1/plans/{id}/resume": steering(ops.Resume),
		"POST /v1/plans/{id}/cancel": steering(ops.Cancel),
		"GET /v1/settings":           a.settings,
		"PATCH /v1/settings":         a.configure,
	}
}

func (a admin) status(w http.ResponseWriter, r *http.Request) error {
	status, err := a.node.Status(r.Context())
	if err == nil {
		writeJSON(w, http.StatusOK, status)
	}
	return err
}

func (a admin) plans(w http.ResponseWriter, r *http.Request) error {
	plans, err := a.node.Admin().Plans(r.Context())
	if err == nil {
		writeJSON(w, http.StatusOK, map[string][]shardctl.Plan{"plans": append([]shardctl.Plan{}, plans...)})
	}
	return err
}

func (a admin) plan(w http.ResponseWriter, r *http.Request) error {
	latest := r.PathValue("id") == "latest"
	id, err := planID(r)
	if err != nil && !latest {
		return err
	}
	plans, err := a.node.Admin().Plans(r.Context())
	if err != nil {
		return err
	}
	for _, plan := range slices.Backward(plans) {
		if latest || plan.ID == id {
			writeJSON(w, http.StatusOK, plan)
			return nil
		}
	}
	if latest {
		return refuse(http.StatusNotFound, "the cluster has had no plan yet")
	}
	return refuse(http.StatusNotFound, "plan %d is not among the cluster's last few", id)
}

func planID(r *http.Request) (uint64, error) {
	id, err := strconv.ParseUint(r.PathValue("id"), 10, 64)
	if err != nil {
		return 0, refuse(http.StatusBadRequest, "%.40q is not the number of a plan", r.PathValue("id"))
	}
	return id, nil
}

func planning(makePlan func(context.Context, shardctl.Change) (shardctl.Plan, error), code int) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		var change shardctl.Change
		if err := readJSON(w, r, &change); err != nil {
			return err
		}
		plan, err := makePlan(r.Context(), change)
		if err == nil {
			writeJSON(w, code, plan)
		}
		return err
	}
}

func steering(steer func(context.Context, uint64) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		id, err := planID(r)
		if err != nil {
			return err
		}
		if r.ContentLength != 0 {
			if err := readJSON(w, r, &struct{}{}); err != nil {
				return err
			}
		}
		if err := steer(r.Context(), id); err != nil {
			return err
		}
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
}

func (a admin) settings(w http.ResponseWriter, r *http.Request) error {
	// Status alone would not wait for the controller through an election.
	if _, err := a.node.Admin().Plans(r.Context()); err != nil {
		return err
	}
	status, err := a.node.Status(r.Context())
	if err != nil {
		return err
	}
	if status.Partial {
		return errors.New("the controller did not answer")
	}
	writeJSON(w, http.StatusOK, status.Settings)
	return nil
}

func (a admin) configure(w http.ResponseWriter, r *http.Request) error {
	var patch struct {
		MoveRate     *int64         `json:"move_rate"`
		ReplaceAfter *time.Duration `json:"replace_after_ns"`
	}
	if err := readJSON(w, r, &patch); err != nil {
		return err
	}
	rate, after := patch.MoveRate, patch.ReplaceAfter
	switch {
	case rate == nil && after == nil:
		return refuse(http.StatusBadRequest, "the body has neither move_rate nor replace_after_ns")
	case rate != nil && *rate < 0, after != nil && *after < 0:
		return refuse(http.StatusBadRequest, "a setting must not be negative")
	}
	if rate != nil {
		if err := a.node.Admin().SetMoveRate(r.Context(), *rate); err != nil {
			return err
		}
	}
	if after != nil {
		err := a.node.Admin().SetReplaceAfter(r.Context(), *after)
		if err != nil && rate != nil { // too late to say that nothing was applied
			return fmt.Errorf("%w: move_rate is set, but replace_after_ns may not be: %w", client.ErrUnknownOutcome, err)
		}
		if err != nil {
			return err
		}
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
