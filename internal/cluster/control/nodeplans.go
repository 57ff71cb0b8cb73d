package control

import (
	"fmt"
	"slices"

	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/phrase"
	"github.com/patchouli/patchouli/internal/cluster/placement"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/shardctl"
)

// vacate drains a node, and removes it unless the change is only to drain it.
func (p *planner) vacate(c shardctl.Change) error {
	n, err := p.node(c.Node)
	if err != nil {
		return err
	}
	if n.Router && c.Kind != shardctl.RemoveNode {
		return errRouter(n.Name)
	}
	// The replicas of a lost folder are not the node's yet, and may have no other place to go.
	if slices.ContainsFunc(p.Map.Nodes, func(old layout.Node) bool { return old.Name == n.Name && old.State == layout.Superseded }) {
		return errRefilling(n.Name)
	}
	var heir wire.NodeID
	if c.With != "" {
		with, err := p.openNode(c.With)
		if err != nil {
			return err
		}
		if with == n {
			return fmt.Errorf("node %s cannot replace itself", n.Name)
		}
		heir = with.ID
	}
	if n.State == layout.Active && !n.Router {
		p.add(shardctl.Step{Kind: shardctl.StepDrain, Node: n.Name})
	}
	board := placement.New(p.Map, p)
	for i := range p.Map.Groups {
		g := &p.Map.Groups[i]
		if copied(g, n.ID) {
			p.moveCopy(board, g, n, heir)
		} else if votes(g, n.ID) {
			if err := p.evict(board, g, n, heir, c.Kind != shardctl.ReplaceNode); err != nil {
				return err
			}
		}
	}
	if c.Kind != shardctl.DrainNode {
		p.add(shardctl.Step{Kind: shardctl.StepRemoveNode, Node: n.Name})
	}
	return nil
}

// evict moves a group's voter off a node: to the heir, unless that would harm its zones.
// With mayShrink, the controller does without one that has nowhere to go.
func (p *planner) evict(board *placement.Board, g *layout.Group, n *layout.Node, heir wire.NodeID, mayShrink bool) error {
	if err := checkMajority(g, p); err != nil {
		return err
	}
	to := board.PickOr(g.ID, n.ID, heir)
	switch rest := without(board.Holders(g.ID), n.ID); {
	case to != 0:
		p.add(shardctl.Step{Kind: shardctl.StepMoveReplica, Shard: int(g.ID), Node: n.Name, ToNode: p.Map.Node(to).Name})
	case len(rest) > 0 && 2*countLive(rest, p) <= len(rest):
		return fmt.Errorf("%s would lose its majority without node %s, and no other node can take that replica", phrase.Group(g.ID), n.Name)
	case g.ID == layout.Controller && mayShrink && len(rest) > 0:
		p.add(shardctl.Step{Kind: shardctl.StepDropReplica, Node: n.Name})
	case board.Cramped(g.ID):
		return fmt.Errorf("%s would be short of replicas: no other node%s has room for the one on node %s, so add a node first", phrase.Group(g.ID), phrase.InPool(g.Pool), n.Name)
	default:
		return fmt.Errorf("%s would be short of replicas: no other node can take the one on node %s, so add a node first", phrase.Group(g.ID), n.Name)
	}
	board.Move(g.ID, n.ID, to)
	return nil
}

func (p *planner) undrain(name string) error {
	n, err := p.node(name)
	if err == nil && n.State == layout.Draining {
		p.add(shardctl.Step{Kind: shardctl.StepUndrain, Node: name})
	}
	return err
}

func (p *planner) transferLeadership(number int, name string) error {
	g, err := p.group(number)
	if err != nil {
		return err
	}
	n, err := p.openNode(name)
	if err != nil {
		return err
	}
	if err := p.checkLeaderStays(g, n); err != nil {
		return err
	}
	if !votes(g, n.ID) {
		return errNoReplica(name, g)
	}
	if p.Leader(g.ID) != n.ID {
		p.add(shardctl.Step{Kind: shardctl.StepLead, Shard: number, Node: name})
	}
	return nil
}

func errRefilling(name string) error {
	return fmt.Errorf("node %s is still being refilled after it lost its folder", name)
}

func errNoReplica(name string, g *layout.Group) error {
	return fmt.Errorf("node %s holds no replica of %s", name, phrase.Group(g.ID))
}
