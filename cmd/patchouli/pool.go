package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/patchouli/patchouli/internal/pb"
	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/shardctl"
)

// deployTime is how long a node may take to answer a deployment.
const deployTime = 20 * time.Second

func (r *remote) pool() pb.PoolClient { return pb.NewPoolClient(r, r.root().String()) }

const machineHeading = "NODE\tPEER\tZONE\tPOOL\tCAPACITY\tFREE MEMORY"

func machineOf(m *pb.IdleMachine) node.IdleMachine {
	return node.IdleMachine{
		Name: m.GetName(), Addr: m.GetAddr(), Zone: m.GetZone(), Pool: m.GetPool(),
		Capacity: m.GetCapacity(), FreeMemory: m.GetFreeMemory(), Enlisted: m.GetEnlisted(),
	}
}

func machineRow(m node.IdleMachine, last string) []string {
	size := func(bytes int64) string {
		if bytes == 0 {
			return "-"
		}
		return humanize.IBytes(uint64(bytes))
	}
	return []string{m.Name, m.Addr, cmp.Or(m.Zone, "-"), cmp.Or(m.Pool, "-"), size(m.Capacity), size(m.FreeMemory), last}
}

type poolCommand struct{ remote }

func (c *poolCommand) Run(ctx context.Context, out *console) error {
	list, err := ask(ctx, &c.remote, c.pool().ListPool, &pb.ListPoolRequest{})
	if err != nil {
		return err
	}
	machines, rows := []node.IdleMachine{}, [][]string{}
	for _, m := range list.Machines {
		state := "free"
		if m.Enlisted {
			state = "enlisted"
		}
		machines, rows = append(machines, machineOf(m)), append(rows, machineRow(machineOf(m), state))
	}
	switch {
	case c.JSON:
		return printJSON(out, struct {
			Idle     bool               `json:"idle"`
			Machines []node.IdleMachine `json:"machines"`
		}{list.Idle, machines})
	case len(machines) == 0:
		return out.print("The pool is empty. Add a machine with: patchouli serve --idle --join PEER")
	}
	err = out.print(fmt.Sprintf("The pool has %s.", counted(len(machines), "machine")))
	printTable(out.results, machineHeading+"\tSTATE", rows)
	return err
}

type deployCommand struct {
	Machines []string `arg:"" optional:"" help:"The machines, by name or peer address. Default: the best that the pool has."`
	Found    bool     `xor:"kind" help:"Found a new cluster. The default on an idle node."`
	Grow     bool     `xor:"kind" help:"Grow the cluster of the node that is asked. The default on a member."`
	Nodes    quantity `placeholder:"N" help:"How many machines to choose. Default: one for each replica to found, and one to grow."`
	Pool     string   `placeholder:"POOL" help:"Choose only machines with this pool label."`
	Zone     string   `placeholder:"ZONE" help:"Choose only machines in this zone."`
	Shards   *int32   `placeholder:"N" help:"How many shards to found or add; growth that adds none rebalances. Default: as many as give every node a replica."`
	Replicas quantity `placeholder:"N" help:"Copies of each shard in a new cluster: 1, 3 or 5. Default: the node's --replicas."`
	DryRun   bool     `help:"Print the proposal, and change nothing."`
	NoWait   bool     `help:"After growing, return once the plan has started."`
	remote
}

func (c *deployCommand) Run(ctx context.Context, out *console) error {
	proposed, err := ask(ctx, &c.remote, c.pool().ProposeDeployment, c.wish())
	switch {
	case outcomeOf(err) == refused:
		return fmt.Errorf("refused: %w", err)
	case err != nil:
		return err
	case proposed.Deployment == nil:
		return c.strange("a proposal")
	}
	proposal := proposalOf(proposed)
	switch {
	case c.JSON && c.DryRun:
		return printJSON(out, proposal)
	case !c.JSON:
		if err := printProposal(out, proposal); err != nil || c.DryRun {
			return err
		}
	}
	patient := c.remote
	patient.Timeout += timeout(deployTime)
	deployed, err := ask(ctx, &patient, patient.pool().Deploy, &pb.DeployRequest{Deployment: proposed.Deployment})
	if err != nil {
		return c.explain(err, "pool")
	}
	return c.conclude(ctx, out, proposal.Deployment.Kind, deployed)
}

func (c *deployCommand) wish() *pb.ProposeDeploymentRequest {
	wish := &pb.ProposeDeploymentRequest{
		Machines: c.Machines, Shards: c.Shards, Replicas: int32(c.Replicas), Nodes: int32(c.Nodes), Pool: c.Pool, Zone: c.Zone,
	}
	if c.Found {
		wish.Kind = string(node.Found)
	} else if c.Grow {
		wish.Kind = string(node.Grow)
	}
	return wish
}

func proposalOf(r *pb.ProposeDeploymentResponse) node.Proposal {
	d := r.Deployment
	p := node.Proposal{
		Deployment: node.Deployment{Kind: node.DeploymentKind(d.Kind), Machines: d.Machines, Shards: int(d.Shards), Replicas: int(d.Replicas)},
		Warnings:   r.Warnings,
	}
	for _, choice := range r.Choices {
		p.Choices = append(p.Choices, node.Choice{Machine: machineOf(choice.Machine), Reason: choice.Reason})
	}
	return p
}

func printProposal(out *console, p node.Proposal) error {
	d, nodes := p.Deployment, counted(len(p.Choices), "node")
	summary := fmt.Sprintf("Grow the cluster by %s, and rebalance it.", nodes)
	if d.Kind == node.Found {
		summary = fmt.Sprintf("Found a cluster of %s, with %s and %s of each.", nodes, counted(d.Shards, "shard"), counted(d.Replicas, "replica"))
	} else if d.Shards > 0 {
		summary = fmt.Sprintf("Grow the cluster by %s and %s.", nodes, counted(d.Shards, "shard"))
	}
	if err := out.print(summary); err != nil {
		return err
	}
	var rows [][]string
	for _, choice := range p.Choices {
		rows = append(rows, machineRow(choice.Machine, choice.Reason))
	}
	printTable(out.results, machineHeading+"\tWHY", rows)
	lines := []string{""}
	for _, warning := range p.Warnings {
		lines = append(lines, "Warning: "+warning+".")
	}
	return out.print(lines...)
}

// conclude reports the new members, and follows the plan that puts them to use.
func (c *deployCommand) conclude(ctx context.Context, out *console, kind node.DeploymentKind, r *pb.DeployResponse) error {
	result := node.Deployed{Nodes: r.Nodes, Warnings: r.Warnings}
	if r.Plan != nil {
		// The message's JSON tags are those of the plan that it mirrors.
		encoded, err := json.Marshal(r.Plan)
		if err != nil || json.Unmarshal(encoded, &result.Plan) != nil {
			return c.strange("a plan")
		}
	}
	if !c.JSON {
		text := map[node.DeploymentKind]string{node.Found: "The cluster is founded on %s.", node.Grow: "The cluster has gained %s."}[kind]
		if err := out.print(fmt.Sprintf(text, english.OxfordWordSeries(r.Nodes, "and"))); err != nil {
			return err
		}
	}
	var err error
	if plan := result.Plan; plan != nil {
		*plan, err = c.followGrowth(ctx, out, *plan)
	}
	if len(r.Warnings) > 0 {
		err = errors.New(strings.Join(r.Warnings, "; "))
	}
	if c.JSON {
		return cmp.Or(printJSON(out, result), err)
	}
	return err
}

func (c *deployCommand) followGrowth(ctx context.Context, out *console, plan shardctl.Plan) (_ shardctl.Plan, err error) {
	if len(plan.Steps) == 0 {
		plan.State = shardctl.PlanDone
	}
	follower := c.newFollower(out)
	switch {
	case c.NoWait && !plan.Finished():
		out.note("Follow plan %d with: %s", plan.ID, c.command(fmt.Sprint("plan wait ", plan.ID)))
		return plan, nil
	case !c.JSON:
		return plan, follower.await(ctx, plan)
	}
	if plan, err = follower.follow(ctx, plan); err != nil {
		return plan, err
	}
	return plan, c.shortfall(plan)
}
