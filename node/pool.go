package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/cluster/control"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/pool"
	"github.com/patchouli/patchouli/shardctl"
)

const (
	whyIdle = "the node is idle, and in no cluster until it is deployed"
	// employTimeout bounds the wait for new nodes to report, and for the plan to be taken.
	employTimeout = 5 * time.Second
)

// An IdleMachine is a node that waits in the pool; see Config.Idle.
type IdleMachine struct {
	Name string `json:"name"`
	// Addr is its peer address.
	Addr string `json:"addr"`
	Zone string `json:"zone,omitempty"`
	Pool string `json:"pool,omitempty"`
	// Capacity and FreeMemory are in bytes, and zero if unknown.
	Capacity   int64 `json:"capacity"`
	FreeMemory int64 `json:"free_memory"`
	// Enlisted says that a deployment holds it.
	Enlisted bool `json:"enlisted,omitempty"`
}

// A DeploymentKind says what becomes of the machines. Empty means Found on an idle node,
// and Grow on a member.
type DeploymentKind string

const (
	// Found makes a new cluster, with the quota of the asked node's Config.
	Found DeploymentKind = "found"
	// Grow adds to the cluster of the node that is asked.
	Grow DeploymentKind = "grow"
)

// A Deployment makes members of idle machines.
type Deployment struct {
	Kind DeploymentKind `json:"kind"`
	// Machines are up to 32 names, or peer addresses where names are shared.
	Machines []string `json:"machines"`
	// Shards is how many to found the cluster with, or to add to it. Growth that adds none
	// rebalances instead. Replicas is only for founding, where zero in either means that
	// of the asked node's Config.
	Shards   int `json:"shards"`
	Replicas int `json:"replicas,omitempty"`
}

// A Wish is a Deployment that leaves the machines or the shards open.
type Wish struct {
	Kind DeploymentKind
	// Machines, if set, are judged and not chosen.
	Machines []string
	// Shards, if nil, are as many as give every node a replica.
	Shards   *int
	Replicas int
	// Nodes is how many machines to choose. Zero means one for each replica to found a
	// cluster, and one to grow it. Pool and Zone, if set, are the labels that they must have.
	Nodes      int
	Pool, Zone string
}

// A Proposal is a Deployment with its reasons.
type Proposal struct {
	Deployment Deployment `json:"deployment"`
	Choices    []Choice   `json:"choices"`
	Warnings   []string   `json:"warnings,omitempty"`
}

// A Choice is one machine of a Proposal.
type Choice struct {
	Machine IdleMachine `json:"machine"`
	Reason  string      `json:"reason"`
}

// Deployed is the result of a Deployment.
type Deployed struct {
	// Nodes are the names of the new members.
	Nodes []string `json:"nodes"`
	// Plan puts them to use after Grow. If it could not be started, Warnings say so.
	Plan     *shardctl.Plan `json:"plan,omitempty"`
	Warnings []string       `json:"warnings,omitempty"`
}

// Idle reports whether the node was started idle and is in no cluster yet. Calls that
// need one fail at once until then.
func (m *member) Idle() bool { return m.idle.Load() }

// Endow implements backend.Node.
func (n inside) Endow(documents func() []layout.Document) { n.endowment.Store(&documents) }

// askPool waits for the one answer that ask gives, on the pool's loop.
func askPool[T any](ctx context.Context, m *member, ask func(p *pool.Pool, answer func(T))) (result T, err error) {
	results := make(chan T, 1)
	in := m.core.Load()
	in.WithPool(func(p *pool.Pool) { ask(p, func(result T) { results <- result }) })
	select {
	case result = <-results:
		return result, nil
	case <-in.world.Context().Done():
		return result, context.Cause(in.world.Context())
	case <-ctx.Done():
		return result, ctx.Err()
	}
}

func (a Admin) cards(ctx context.Context) ([]pool.Card, error) {
	cards, err := askPool(ctx, a.member, func(p *pool.Pool, answer func([]pool.Card)) { answer(p.Machines()) })
	if err != nil {
		return nil, fmt.Errorf("%w: %w", client.ErrNotApplied, err)
	}
	return cards, nil
}

func machineOf(c pool.Card) IdleMachine {
	return IdleMachine{c.Name, c.Addr, c.Zone, c.Pool, c.Capacity, c.FreeMemory, c.Stage != pool.Free}
}

// Pool returns the idle machines that the node has heard in the last 3 seconds, by name.
// It needs no majority.
func (a Admin) Pool(ctx context.Context) ([]IdleMachine, error) {
	cards, err := a.cards(ctx)
	machines := make([]IdleMachine, len(cards))
	for i, c := range cards {
		machines[i] = machineOf(c)
	}
	return machines, err
}

// Propose chooses machines by zone, pool label and free memory, and changes nothing.
func (a Admin) Propose(ctx context.Context, w Wish) (Proposal, error) {
	deployment, chosen, err := a.propose(ctx, w)
	p := Proposal{Deployment: deployment, Warnings: chosen.Warnings}
	for _, c := range chosen.Choices {
		p.Choices = append(p.Choices, Choice{machineOf(c.Card), c.Reason})
	}
	return p, err
}

func (a Admin) propose(ctx context.Context, w Wish) (d Deployment, chosen pool.Proposal, err error) {
	if d.Kind, err = a.kindOf(w); err != nil {
		return Deployment{}, chosen, refusal{err}
	}
	wish := pool.Wish{Named: w.Machines, Shards: w.Shards, Nodes: w.Nodes, Pool: w.Pool, Zone: w.Zone}
	var overview *control.Overview
	if d.Kind == Found {
		d.Replicas = cmp.Or(w.Replicas, a.member.plan.Settings.Replicas)
		wish.Replicas = d.Replicas
		if configured := a.member.plan.Shards; w.Shards == nil && configured > 1 || w.Shards != nil && *w.Shards == 0 {
			wish.Shards = &configured
		}
	} else if overview, err = a.member.overview(ctx); err == nil {
		wish.Cluster = overview.Map
	} else {
		return Deployment{}, chosen, err
	}
	cards, err := a.cards(ctx)
	if err != nil {
		return Deployment{}, chosen, err
	}
	if chosen, err = pool.Propose(cards, wish); err == nil && overview != nil {
		err = reviewGrowth(&chosen, overview)
	}
	if err != nil {
		return Deployment{}, pool.Proposal{}, refusal{err}
	}
	d.Shards = chosen.Shards
	for _, c := range chosen.Choices {
		d.Machines = append(d.Machines, c.Handle)
	}
	return d, chosen, nil
}

func (a Admin) kindOf(w Wish) (DeploymentKind, error) {
	switch idle := a.member.Idle(); {
	case w.Kind == Found || w.Kind == "" && idle:
		return Found, nil
	case w.Kind != Grow && w.Kind != "":
		return "", fmt.Errorf("a deployment is of the kind %s or %s, not %.80q", Found, Grow, w.Kind)
	case idle:
		return "", pool.ErrNoCluster
	case w.Replicas != 0:
		return "", errors.New("the number of replicas is set at founding, and growth cannot change it")
	default:
		return Grow, nil
	}
}

func reviewGrowth(p *pool.Proposal, o *control.Overview) error {
	for _, c := range p.Choices {
		if n := o.Map.NodeNamed(c.Name); n != nil && o.Nodes[n.ID].Live {
			return fmt.Errorf("the cluster has a live node named %s already", c.Name)
		}
	}
	if i := slices.IndexFunc(o.Plans, func(plan shardctl.Plan) bool { return !plan.Finished() }); i >= 0 {
		p.Warnings = append(p.Warnings, fmt.Sprintf("plan %d is still %s, and the new nodes get no plan until it has ended", o.Plans[i].ID, o.Plans[i].State))
	}
	return nil
}

// Deploy makes members of exactly the given machines, all or none, and returns once they
// are. After client.ErrUnknownOutcome, which takes 10 seconds at most, each either becomes
// a member or returns to the pool by itself.
func (a Admin) Deploy(ctx context.Context, d Deployment) (Deployed, error) {
	if len(d.Machines) == 0 {
		return Deployed{}, refusal{errors.New("the deployment names no machine")}
	}
	d, chosen, err := a.propose(ctx, Wish{Kind: d.Kind, Machines: d.Machines, Shards: &d.Shards, Replicas: d.Replicas})
	if err != nil {
		return Deployed{}, err
	}
	order := pool.Order{Machines: chosen.Cards(), Found: d.Kind == Found, Shards: d.Shards, Replicas: d.Replicas}
	if documents := a.member.endowment.Load(); order.Found && documents != nil {
		order.Documents = (*documents)()
	}
	outcome, err := askPool(ctx, a.member, func(p *pool.Pool, answer func(error)) { p.Deploy(order, answer) })
	switch {
	case err != nil || errors.Is(outcome, pool.ErrUndecided):
		return Deployed{}, fmt.Errorf("%w: %w", client.ErrUnknownOutcome, cmp.Or(err, outcome))
	case outcome != nil:
		return Deployed{}, refusal{outcome}
	}
	var result Deployed
	for _, c := range order.Machines {
		result.Nodes = append(result.Nodes, c.Name)
	}
	if !order.Found {
		a.employ(ctx, &result, d.Shards)
	}
	return result, nil
}

// employ starts the plan that gives new members their share.
func (a Admin) employ(ctx context.Context, d *Deployed, shards int) {
	ctx, cancel := context.WithTimeout(ctx, employTimeout)
	defer cancel()
	change := shardctl.Change{Kind: shardctl.Rebalance}
	if shards > 0 {
		change = shardctl.Change{Kind: shardctl.AddShards, Count: shards}
	}
	err := a.awaitReports(ctx, d.Nodes)
	if err == nil {
		var plan shardctl.Plan
		if plan, err = a.Start(ctx, change); err == nil {
			d.Plan = &plan
			return
		}
	}
	d.Warnings = append(d.Warnings, fmt.Sprintf("the nodes have joined, but the plan that puts them to use (%s) is still to be run: %v", change, err))
}

// awaitReports waits until the controller has heard from the nodes, and would place replicas on them.
func (a Admin) awaitReports(ctx context.Context, names []string) error {
	for ; ; pause(ctx) {
		o, err := a.member.overview(ctx)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(names, func(name string) bool {
			n := o.Map.NodeNamed(name)
			return n == nil || o.Nodes[n.ID].MapVersion == 0
		}) {
			return nil
		}
	}
}
