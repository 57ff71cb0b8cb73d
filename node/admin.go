package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/cluster/control"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/router"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/data/handoff"
	"github.com/patchouli/patchouli/shardctl"
)

const adminPollInterval = 50 * time.Millisecond

// ErrRefused marks a change that the cluster will not make. The error says why, and
// also matches client.ErrNotApplied.
var ErrRefused = errors.New("refused")

// An Admin changes the shape of a node's cluster. Its calls need a majority of the
// controller, and wait for one until their context ends. A plan that has been started
// goes on without its caller, and through the failure of any node.
//
// As for a client, every error matches client.ErrNotApplied or client.ErrUnknownOutcome.
type Admin struct{ member *member }

// Admin returns the operations on the node's cluster.
func (m *member) Admin() Admin { return Admin{m} }

// DryRun returns the plan that Start would make now, and changes nothing.
func (a Admin) DryRun(ctx context.Context, change shardctl.Change) (shardctl.Plan, error) {
	_, plan, err := a.plan(ctx, change)
	return plan, err
}

// Start plans a change and sets it going. A cluster runs one plan at a time.
func (a Admin) Start(ctx context.Context, change shardctl.Change) (shardctl.Plan, error) {
	return a.StartPreviewed(ctx, change, "")
}

// StartPreviewed is Start for a change whose dry run someone has approved. It refuses a
// plan with another [shardctl.Plan.Digest] than that one's. An empty digest allows any.
func (a Admin) StartPreviewed(ctx context.Context, change shardctl.Change, digest string) (shardctl.Plan, error) {
	for {
		overview, plan, err := a.plan(ctx, change)
		if err != nil {
			return shardctl.Plan{}, err
		}
		if digest != "" && digest != plan.Digest() {
			return shardctl.Plan{}, refusal{errors.New("the plan is no longer the one that was previewed")}
		}
		plan.ID, err = a.command(ctx, overview.Submit(plan))
		if err == nil {
			plan.State = shardctl.PlanRunning
			return plan, nil
		}
		if !errors.Is(err, control.ErrOutdated) {
			return shardctl.Plan{}, err
		}
	}
}

// Plans returns the last few plans with their progress, oldest first.
func (a Admin) Plans(ctx context.Context) ([]shardctl.Plan, error) {
	overview, err := a.member.overview(ctx)
	if err != nil {
		return nil, err
	}
	return overview.Plans, nil
}

// Wait returns a plan once it is done or cancelled. Look at its Skipped: a step that
// failures have made impossible does not hold a plan up.
func (a Admin) Wait(ctx context.Context, planID uint64) (shardctl.Plan, error) {
	for {
		plans, err := a.Plans(ctx)
		if err != nil {
			return shardctl.Plan{}, err
		}
		i := slices.IndexFunc(plans, func(p shardctl.Plan) bool { return p.ID == planID })
		if i < 0 {
			return shardctl.Plan{}, refusal{fmt.Errorf("plan %d is not among the cluster's last few", planID)}
		}
		if plans[i].Finished() {
			return plans[i], nil
		}
		pause(ctx)
	}
}

// Pause holds up a plan's moves of slots, and starts no further step.
func (a Admin) Pause(ctx context.Context, planID uint64) error {
	return a.do(ctx, control.Pause(planID))
}

// Resume lets a paused plan go on.
func (a Admin) Resume(ctx context.Context, planID uint64) error {
	return a.do(ctx, control.Resume(planID))
}

// Cancel gives a plan up. What has moved stays where it is.
func (a Admin) Cancel(ctx context.Context, planID uint64) error {
	return a.do(ctx, control.Cancel(planID))
}

// SetMoveRate sets how many bytes a second one move of slots may copy.
func (a Admin) SetMoveRate(ctx context.Context, bytesPerSecond int64) error {
	return a.do(ctx, control.Configure(&bytesPerSecond, nil))
}

// SetReplaceAfter sets the silence after which a node's replicas are made anew on
// other nodes. Zero means never.
func (a Admin) SetReplaceAfter(ctx context.Context, silence time.Duration) error {
	return a.do(ctx, control.Configure(nil, &silence))
}

func (a Admin) do(ctx context.Context, command []byte) error {
	_, err := a.command(ctx, command)
	return err
}

func (a Admin) command(ctx context.Context, command []byte) (planID uint64, err error) {
	reply, err := a.member.run(ctx, layout.Controller, command, router.Write)
	if err != nil {
		return 0, err
	}
	if planID, err = control.ParseReply(reply); err != nil {
		return 0, refusal{err}
	}
	return planID, nil
}

func (a Admin) plan(ctx context.Context, change shardctl.Change) (*control.Overview, shardctl.Plan, error) {
	overview, err := a.member.overview(ctx)
	if err != nil {
		if change.Kind == shardctl.SwitchZone && change.Zone != "" {
			err = fmt.Errorf("%w (if most of its nodes are gone for good, `patchouli recover` forces the switch)", err)
		}
		return nil, shardctl.Plan{}, err
	}
	sizes, err := a.slotSizes(ctx, overview.Measured(change))
	if err != nil {
		return nil, shardctl.Plan{}, err
	}
	plan, err := overview.Plan(change, sizes)
	if err != nil {
		return nil, shardctl.Plan{}, refusal{err}
	}
	return overview, plan, nil
}

func (a Admin) slotSizes(ctx context.Context, shards []wire.GroupID) (map[int]int64, error) {
	if len(shards) == 0 {
		return nil, nil
	}
	all := map[int]int64{}
	for _, shard := range shards {
		reply, err := a.member.run(ctx, shard, handoff.Sizes(), router.Read)
		if err != nil {
			return nil, fmt.Errorf("asking shard %d for its sizes: %w", shard, err)
		}
		sizes, err := handoff.ParseSizes(reply)
		if err != nil {
			return nil, refusal{err}
		}
		maps.Copy(all, sizes)
	}
	return all, nil
}

// overview waits through the moment after founding when the controller is still empty.
func (m *member) overview(ctx context.Context) (*control.Overview, error) {
	for {
		reply, err := m.run(ctx, layout.Controller, nil, router.Read)
		if err != nil {
			return nil, fmt.Errorf("asking the controller: %w", err)
		}
		if overview, err := control.DecodeOverview(reply); err == nil {
			return overview, nil
		}
		pause(ctx)
	}
}

// pause leaves it to the next call to report that ctx has ended.
func pause(ctx context.Context) {
	select {
	case <-time.After(adminPollInterval):
	case <-ctx.Done():
	}
}

// A refusal has only its reason for a text.
type refusal struct{ reason error }

func (r refusal) Error() string   { return r.reason.Error() }
func (r refusal) Unwrap() []error { return []error{r.reason, ErrRefused, client.ErrNotApplied} }
