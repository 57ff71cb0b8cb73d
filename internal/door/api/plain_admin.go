package api

import (
	"context"
	"net/http"
	"slices"
	"strconv"

	"github.com/patchouli/patchouli/shardctl"
)

func (a admin) routes() map[string]handler {
	ops := a.Node.Admin()
	return map[string]handler{
		"GET /v1/status":             a.serveStatus,
		"GET /v1/plans":              a.plans,
		"GET /v1/plans/{id}":         a.plan,
		"POST /v1/plans":             planning(ops.Start, http.StatusCreated),
		"POST /v1/plans/dry-run":     planning(ops.DryRun, http.StatusOK),
		"POST /v1/plans/{id}/pause":  steering(ops.Pause),
		"POST /v1/plans/{id}/resume": steering(ops.Resume),
		"POST /v1/plans/{id}/cancel": steering(ops.Cancel),
		"GET /v1/settings":           a.serveSettings,
		"PATCH /v1/settings":         a.patchSettings,
	}
}

func (a admin) serveStatus(w http.ResponseWriter, r *http.Request) error {
	status, err := a.status(r.Context())
	if err == nil {
		writeJSON(w, http.StatusOK, status)
	}
	return err
}

func (a admin) plans(w http.ResponseWriter, r *http.Request) error {
	plans, err := a.Node.Admin().Plans(r.Context())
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
	plans, err := a.Node.Admin().Plans(r.Context())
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

func (a admin) serveSettings(w http.ResponseWriter, r *http.Request) error {
	settings, err := a.settings(r.Context())
	if err == nil {
		writeJSON(w, http.StatusOK, settings)
	}
	return err
}

func (a admin) patchSettings(w http.ResponseWriter, r *http.Request) error {
	var patch Patch
	if err := readJSON(w, r, &patch); err != nil {
		return err
	}
	err := a.configure(r.Context(), patch)
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func withoutQuery(handle handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if r.URL.RawQuery != "" && r.Method != http.MethodGet {
			return refuse(http.StatusBadRequest, "a change takes no query") // such as ?dry_run=1
		}
		return handle(w, r)
	}
}
