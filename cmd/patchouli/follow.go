package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/patchouli/patchouli/shardctl"
)

const (
	// Polls start fast, since most plans are short, and slow down to maxPoll.
	minPoll = 20 * time.Millisecond
	maxPoll = 500 * time.Millisecond
	// maxOutage outlasts a restart of the node, or an election of the controller.
	maxOutage = time.Minute
	// A log gets a line at each tenth of a plan, and between those at most this often.
	logInterval = 30 * time.Second

	clearLine = "\r\x1b[K"
)

// A follower shows a plan's progress until it ends.
type follower struct {
	*remote
	out       *console
	maxOutage time.Duration
	// asked is the name of the node that is being asked, if the plan may remove it.
	asked string

	// The progress that was shown last.
	line    string
	state   shardctl.PlanState
	tenth   int
	shownAt time.Time
}

func (r *remote) newFollower(out *console) *follower {
	return &follower{remote: r, out: out, maxOutage: maxOutage}
}

// checkWhetherRemoved must ask for the node's name while the node is still there.
func (f *follower) checkWhetherRemoved(ctx context.Context, change shardctl.Change) {
	if change.Kind == shardctl.RemoveNode || change.Kind == shardctl.ReplaceNode || change.Kind == shardctl.Shrink {
		if status, _, err := f.status(ctx); err == nil {
			f.asked = status.Name
		}
	}
}

// removedBy reports whether a plan removes the very node that is being asked.
func (f *follower) removedBy(plan shardctl.Plan) bool {
	return slices.ContainsFunc(plan.Steps, func(s shardctl.Step) bool { return s.Kind == shardctl.StepRemoveNode && s.Node == f.asked })
}

// await follows a plan, prints how it ended, and fails unless all of it was done.
func (f *follower) await(ctx context.Context, plan shardctl.Plan) error {
	plan, err := f.follow(ctx, plan)
	if err != nil {
		return err
	}
	return cmp.Or(f.printSummary(f.out, plan), f.shortfall(plan))
}

// shortfall returns an error unless all of a finished plan was done.
func (r *remote) shortfall(plan shardctl.Plan) error {
	switch {
	case plan.State == shardctl.PlanCancelled:
		return fmt.Errorf("plan %d was cancelled", plan.ID)
	case plan.Skipped > 0:
		return fmt.Errorf("plan %d skipped %s; see why with: %s", plan.ID, counted(plan.Skipped, "step"), r.command(fmt.Sprint("plan show ", plan.ID)))
	default:
		return nil
	}
}

func (f *follower) follow(ctx context.Context, plan shardctl.Plan) (shardctl.Plan, error) {
	defer f.erase()
	var silentSince time.Time
	for poll := minPoll; !plan.Finished(); poll = min(poll+poll/2, maxPoll) {
		if silentSince.IsZero() {
			f.show(plan)
		}
		sleep(ctx, poll)
		current, err := f.plan(ctx, plan.ID)
		failed, _ := errors.AsType[*failure](err)
		switch {
		case err == nil:
			plan, silentSince = current, time.Time{}
		case ctx.Err() != nil:
			return plan, fmt.Errorf("interrupted, but plan %d goes on; follow it with `%s`, or give it up with `%s`",
				plan.ID, f.command(fmt.Sprint("plan wait ", plan.ID)), f.command(fmt.Sprint("plan cancel ", plan.ID)))
		case failed.removed && f.removedBy(plan):
			f.note("Node %s, through which this was followed, has been removed and has stopped. Ask another node from now on.", f.asked)
			return completed(plan), nil
		case failed.Outcome == refused, !silentSince.IsZero() && time.Since(silentSince) > f.maxOutage:
			return plan, f.lost(plan, err)
		case silentSince.IsZero():
			silentSince = time.Now()
			f.note("No news of plan %d, trying for %v more: %v", plan.ID, f.maxOutage, err)
		}
	}
	return plan, nil
}

func (f *follower) lost(plan shardctl.Plan, cause error) error {
	hint := "the plan does not depend on this node"
	if f.removedBy(plan) {
		hint = "the plan removes this very node, which stops when that is done"
	}
	return fmt.Errorf("lost track of plan %d: %w; %s, so ask another: patchouli plan wait %d --addr HTTPADDR", plan.ID, cause, hint, plan.ID)
}

// completed returns a plan for a node's removal as it must be once that has happened:
// nodes are removed last, together, and only when they hold nothing.
func completed(plan shardctl.Plan) shardctl.Plan {
	plan.State, plan.Done, plan.Steps = shardctl.PlanDone, len(plan.Steps)-plan.Skipped, slices.Clone(plan.Steps)
	for i := range plan.Steps {
		if step := &plan.Steps[i]; step.State != shardctl.StepSkipped {
			step.State, step.Copied, step.Total = shardctl.StepDone, 0, 0
		}
	}
	return plan
}

func (f *follower) show(plan shardctl.Plan) {
	// The line is short, since one that a terminal wraps cannot be written over.
	line, tenth := printable(fmt.Sprintf("Plan %d is %s", plan.ID, progressOf(plan))), percentOf(plan)/10
	switch {
	case line == f.line:
		return
	case f.out.terminal:
		fmt.Fprint(f.out.notes, clearLine, line)
	case f.line == "" || plan.State != f.state || tenth > f.tenth || time.Since(f.shownAt) >= logInterval:
		fmt.Fprintln(f.out.notes, line)
	default:
		return
	}
	f.line, f.state, f.tenth, f.shownAt = line, plan.State, max(tenth, f.tenth), time.Now()
}

func (f *follower) erase() {
	if f.out.terminal && f.line != "" {
		fmt.Fprint(f.out.notes, clearLine)
	}
	f.line = ""
}

func (f *follower) note(format string, args ...any) {
	f.erase()
	f.out.note(format, args...)
}
