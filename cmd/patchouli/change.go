package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/shardctl"
)

// changeFlags are those of every command that makes a plan.
type changeFlags struct {
	remote
	DryRun bool `help:"Print the plan, and change nothing."`
	NoWait bool `help:"Return once the plan has started."`
}

func (f *changeFlags) run(ctx context.Context, out *console, change shardctl.Change) error {
	body, err := json.Marshal(change)
	if err != nil {
		return err
	}
	if f.DryRun {
		plan, err := f.callForPlan(ctx, http.MethodPost, "plans/dry-run", body)
		if outcomeOf(err) == refused {
			return fmt.Errorf("refused: %w", err)
		}
		if err != nil {
			return err
		}
		return f.printSteps(out, plan)
	}

	follower := f.newFollower(out)
	if !f.NoWait {
		follower.checkWhetherRemoved(ctx, change)
	}
	plan, err := f.callForPlan(ctx, http.MethodPost, "plans", body)
	if err != nil {
		return f.explain(err, "plan show")
	}
	for _, warning := range plan.Warnings {
		out.note("Warning: %s.", warning)
	}
	if len(plan.Steps) == 0 {
		plan.State = shardctl.PlanDone
	}
	if f.NoWait && !plan.Finished() {
		out.note("Follow it with: %s", f.command(fmt.Sprint("plan wait ", plan.ID)))
		return f.printSummary(out, plan)
	}
	return follower.await(ctx, plan)
}

type shardCommand struct {
	Add    addShardsCommand   `cmd:"" help:"Add shards, and move to each its share of the slots."`
	Split  splitShardCommand  `cmd:"" help:"Move half of a shard to a new one."`
	Splits splitsCommand      `cmd:"" help:"Show why shards were split automatically, and why not."`
	Remove removeShardCommand `cmd:"" help:"Move a shard's slots to the others, and delete it."`
	Lead   leadCommand        `cmd:"" help:"Make a node the leader of a shard."`
}

type addShardsCommand struct {
	Count int    `default:"1" help:"How many shards to add."`
	Pool  string `placeholder:"POOL" help:"Keep the new shards on the nodes of this pool. Default: any nodes."`
	changeFlags
}

func (c *addShardsCommand) Run(ctx context.Context, out *console) error {
	return c.run(ctx, out, shardctl.Change{Kind: shardctl.AddShards, Count: c.Count, Pool: c.Pool})
}

type removeShardCommand struct {
	ID int `arg:"" help:"The shard."`
	changeFlags
}

func (c *removeShardCommand) Run(ctx context.Context, out *console) error {
	return c.run(ctx, out, shardctl.Change{Kind: shardctl.RemoveShard, Shard: c.ID})
}

type leadCommand struct {
	ID   int    `arg:"" help:"The shard, or 0 for the controller."`
	Node string `arg:"" help:"A node that holds a replica of it."`
	changeFlags
}

func (c *leadCommand) Run(ctx context.Context, out *console) error {
	return c.run(ctx, out, shardctl.Change{Kind: shardctl.TransferLeadership, Shard: c.ID, Node: c.Node})
}

type slotsCommand struct {
	Move moveSlotsCommand `cmd:"" help:"Move a range of slots to a shard."`
}

type moveSlotsCommand struct {
	Range slotRange `arg:"" help:"One slot, as 7, or the first and the last, as 100-199."`
	To    int       `required:"" placeholder:"ID" help:"The shard that is to serve them."`
	changeFlags
}

func (c *moveSlotsCommand) Run(ctx context.Context, out *console) error {
	return c.run(ctx, out, shardctl.Change{Kind: shardctl.MoveSlots, Shard: c.To, First: c.Range.first, Last: c.Range.last})
}

type slotRange struct{ first, last int }

func (r *slotRange) UnmarshalText(text []byte) error {
	from, to, isRange := strings.Cut(string(text), "-")
	if !isRange {
		to = from
	}
	first, badFirst := strconv.ParseUint(from, 10, 16)
	last, badLast := strconv.ParseUint(to, 10, 16)
	if errors.Join(badFirst, badLast) != nil || first > last || last >= slots.Count {
		return fmt.Errorf("%q is neither a slot from 0 to %d nor a range of them, such as 100-199", text, slots.Count-1)
	}
	*r = slotRange{int(first), int(last)}
	return nil
}

type rebalanceCommand struct {
	BySize bool `help:"Even out the shards' bytes, and not their numbers of slots."`
	changeFlags
}

func (c *rebalanceCommand) Run(ctx context.Context, out *console) error {
	return c.run(ctx, out, shardctl.Change{Kind: shardctl.Rebalance, BySize: c.BySize})
}

type nodeCommand struct {
	Drain   drainCommand      `cmd:"" help:"Move every replica off a node, and give it no new ones."`
	Undrain undrainCommand    `cmd:"" help:"Let a drained node have replicas again."`
	Remove  removeNodeCommand `cmd:"" help:"Drain a node, which may be dead, and take it out of the cluster."`
	Replace replaceCommand    `cmd:"" help:"Remove a node, and make each of its replicas anew elsewhere."`
}

type nodeChange struct {
	Name string `arg:"" help:"The node."`
	changeFlags
}

type (
	drainCommand      struct{ nodeChange }
	undrainCommand    struct{ nodeChange }
	removeNodeCommand struct{ nodeChange }
)

func (c *drainCommand) Run(ctx context.Context, out *console) error {
	return c.run(ctx, out, shardctl.Change{Kind: shardctl.DrainNode, Node: c.Name})
}

func (c *undrainCommand) Run(ctx context.Context, out *console) error {
	return c.run(ctx, out, shardctl.Change{Kind: shardctl.UndrainNode, Node: c.Name})
}

func (c *removeNodeCommand) Run(ctx context.Context, out *console) error {
	return c.run(ctx, out, shardctl.Change{Kind: shardctl.RemoveNode, Node: c.Name})
}

type replaceCommand struct {
	With string `placeholder:"NAME" help:"The node that takes its replicas. Default: the emptiest ones."`
	nodeChange
}

func (c *replaceCommand) Run(ctx context.Context, out *console) error {
	return c.run(ctx, out, shardctl.Change{Kind: shardctl.ReplaceNode, Node: c.Name, With: c.With})
}
