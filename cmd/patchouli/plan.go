package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/patchouli/patchouli/shardctl"
)

// maxListedSteps is how many steps a summary of a plan names.
const maxListedSteps = 5

type planCommand struct {
	Show   showPlanCommand `cmd:"" help:"Print a plan, with the state of each step."`
	Wait   waitCommand     `cmd:"" help:"Follow a plan to its end."`
	Pause  pauseCommand    `cmd:"" help:"Hold up a plan's moves of slots, and start no further step."`
	Resume resumeCommand   `cmd:"" help:"Let a paused plan go on."`
	Cancel cancelCommand   `cmd:"" help:"Give a plan up. What has moved stays where it is."`
}

// planFlags choose a plan.
type planFlags struct {
	ID *uint64 `arg:"" optional:"" help:"The plan. Default: the latest."`
	remote
}

func (f *planFlags) fetch(ctx context.Context) (shardctl.Plan, error) {
	if f.ID == nil {
		return f.callForPlan(ctx, http.MethodGet, "plans/latest", nil)
	}
	return f.plan(ctx, *f.ID)
}

// steer returns the plan as it is after the action.
func (f *planFlags) steer(ctx context.Context, action string) (shardctl.Plan, error) {
	plan, err := f.fetch(ctx)
	if err != nil {
		return plan, err
	}
	id := plan.ID
	if _, err := f.call(ctx, http.MethodPost, fmt.Sprintf("plans/%d/%s", id, action), nil); err != nil {
		return plan, f.explain(err, fmt.Sprint("plan show ", id))
	}
	if plan, err = f.plan(ctx, id); err != nil {
		return plan, fmt.Errorf("plan %d was told to %s, but cannot be read back: %w", id, action, err)
	}
	return plan, nil
}

func (f *planFlags) steerAndPrint(ctx context.Context, out *console, action string) error {
	plan, err := f.steer(ctx, action)
	if err != nil {
		return err
	}
	return f.printSummary(out, plan)
}

type (
	showPlanCommand struct{ planFlags }
	waitCommand     struct{ planFlags }
	pauseCommand    struct{ planFlags }
	resumeCommand   struct{ planFlags }
	cancelCommand   struct {
		planFlags
		NoWait bool `help:"Do not wait for the running steps to end."`
	}
)

func (c *showPlanCommand) Run(ctx context.Context, out *console) error {
	plan, err := c.fetch(ctx)
	if err != nil {
		return err
	}
	return c.printSteps(out, plan)
}

func (c *waitCommand) Run(ctx context.Context, out *console) error {
	plan, err := c.fetch(ctx)
	if err != nil {
		return err
	}
	follower := c.newFollower(out)
	follower.checkWhetherRemoved(ctx, plan.Change)
	return follower.await(ctx, plan)
}

func (c *pauseCommand) Run(ctx context.Context, out *console) error {
	return c.steerAndPrint(ctx, out, "pause")
}

func (c *resumeCommand) Run(ctx context.Context, out *console) error {
	return c.steerAndPrint(ctx, out, "resume")
}

func (c *cancelCommand) Run(ctx context.Context, out *console) error {
	plan, err := c.steer(ctx, "cancel")
	if err == nil && !c.NoWait {
		plan, err = c.newFollower(out).follow(ctx, plan)
	}
	if err != nil {
		return err
	}
	return c.printSummary(out, plan)
}

func (r *remote) plan(ctx context.Context, id uint64) (shardctl.Plan, error) {
	return r.callForPlan(ctx, http.MethodGet, fmt.Sprint("plans/", id), nil)
}

func (r *remote) callForPlan(ctx context.Context, method, path string, body []byte) (plan shardctl.Plan, err error) {
	answer, err := r.call(ctx, method, path, body)
	if err == nil && (json.Unmarshal(answer, &plan) != nil || plan.State == "") {
		err = r.strange("a plan")
	}
	return plan, err
}

func (r *remote) printSteps(out *console, plan shardctl.Plan) error {
	if r.JSON {
		return printJSON(out, plan)
	}
	return out.print(strings.Split(plan.String(), "\n")...)
}

func (r *remote) printSummary(out *console, plan shardctl.Plan) error {
	if r.JSON {
		return printJSON(out, plan)
	}
	return out.print(summary(plan)...)
}

// summary is a plan in a few lines, however many steps it has: those that are running
// or, if it has come to its end without them, those that were skipped.
func summary(plan shardctl.Plan) []string {
	lines := []string{fmt.Sprintf("Plan %d (%s) is %s.", plan.ID, plan.Change, progressOf(plan))}
	notable, count := shardctl.StepRunning, 0
	if plan.State == shardctl.PlanDone {
		notable = shardctl.StepSkipped
	}
	for _, step := range plan.Steps {
		if step.State != notable {
			continue
		}
		if count++; count <= maxListedSteps {
			lines = append(lines, "  "+step.String())
		}
	}
	if count > maxListedSteps {
		lines = append(lines, fmt.Sprintf("  and %d more %s", count-maxListedSteps, notable))
	}
	return lines
}

func progressOf(plan shardctl.Plan) string {
	if len(plan.Steps) == 0 {
		return fmt.Sprintf("%s: there is nothing to do", plan.State)
	}
	text := fmt.Sprintf("%s: %d of %s", plan.State, plan.Done, counted(len(plan.Steps), "step"))
	if plan.Skipped > 0 {
		text += fmt.Sprintf(", %d skipped", plan.Skipped)
	}
	if plan.State == shardctl.PlanRunning || plan.State == shardctl.PlanPaused {
		text += fmt.Sprintf(", %d%%", percentOf(plan))
	}
	return text
}

// percentOf counts a running move of slots for the part that it has copied.
func percentOf(plan shardctl.Plan) int {
	steps := float64(plan.Done + plan.Skipped)
	for _, step := range plan.Steps {
		if step.State == shardctl.StepRunning && step.Total > 0 {
			steps += min(1, float64(step.Copied)/float64(step.Total))
		}
	}
	return int(100 * steps / float64(max(1, len(plan.Steps))))
}

func counted(n int, noun string) string { return fmt.Sprint(n, " ", english.PluralWord(n, noun, "")) }
