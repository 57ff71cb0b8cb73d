package shardctl

import (
	"fmt"
	"strings"

	"github.com/patchouli/patchouli/internal/cluster/phrase"
)

func (c Change) String() string {
	switch c.Kind {
	case AddShards:
		return "add " + phrase.Count(c.Count, "shard") + phrase.InPool(c.Pool)
	case SplitShard:
		return "split " + phrase.Group(c.Shard)
	case RemoveShard:
		return "remove " + phrase.Group(c.Shard)
	case MoveSlots:
		return fmt.Sprintf("move %s to %s", slotsName(c.First, c.Last), phrase.Group(c.Shard))
	case Rebalance:
		if c.BySize {
			return "rebalance by size"
		}
	case DrainNode, UndrainNode, RemoveNode, ReplaceNode:
		text := strings.ReplaceAll(string(c.Kind), "-", " ") + " " + c.Node
		if c.Kind == ReplaceNode && c.With != "" {
			text += " with " + c.With
		}
		return text
	case SwitchZone:
		if c.Zone == "" {
			return "prefer no zone"
		}
		return "switch to zone " + c.Zone
	case StandbyZone:
		return "put " + zoneOrNone(c.Zone) + " on standby"
	case TransferLeadership:
		return fmt.Sprintf("let node %s lead %s", c.Node, phrase.Group(c.Shard))
	}
	return string(c.Kind)
}

// String gives a heading, and then a line for each step.
func (p Plan) String() string {
	var b strings.Builder
	if p.State == PlanPlanned {
		fmt.Fprintf(&b, "%s: %s", p.Change, phrase.Count(len(p.Steps), "step"))
	} else {
		fmt.Fprintf(&b, "plan %d, %s: %s, %d of %s done", p.ID, p.Change, p.State, p.Done, phrase.Count(len(p.Steps), "step"))
	}
	if p.Automatic {
		b.WriteString(", automatic")
	}
	if p.Skipped > 0 {
		fmt.Fprintf(&b, ", %d skipped", p.Skipped)
	}
	for _, s := range p.Steps {
		fmt.Fprintf(&b, "\n  %s", s)
	}
	for _, warning := range p.Warnings {
		fmt.Fprintf(&b, "\nwarning: %s", warning)
	}
	return b.String()
}

// String says what the step does and, unless it is waiting, how far it has got.
func (s Step) String() string {
	switch {
	case s.State == StepWaiting:
		return s.task()
	case s.State == StepSkipped:
		return fmt.Sprintf("%s (skipped: %s)", s.task(), s.Reason)
	case s.Total > 0:
		return fmt.Sprintf("%s (%s, %.0f%%)", s.task(), s.State, min(100, 100*float64(s.Copied)/float64(s.Total)))
	}
	return fmt.Sprintf("%s (%s)", s.task(), s.State)
}

func (s *Step) task() string {
	group := phrase.Group(s.Shard)
	switch s.Kind {
	case StepAddShard:
		return fmt.Sprintf("add %s on %s", group, strings.Join(s.Nodes, ", ")) + phrase.InPool(s.Pool)
	case StepRemoveShard:
		return "remove " + group
	case StepMoveSlots:
		return fmt.Sprintf("move %s from %s to %s", slotsName(s.First, s.Last), group, phrase.Group(s.ToShard))
	case StepMoveReplica:
		return fmt.Sprintf("move a replica of %s from node %s to node %s", group, s.Node, s.ToNode)
	case StepDropReplica:
		return fmt.Sprintf("drop the replica of %s on node %s", group, s.Node)
	case StepLead:
		return fmt.Sprintf("let node %s lead %s", s.Node, group)
	case StepDrain:
		return fmt.Sprintf("close node %s to new replicas", s.Node)
	case StepUndrain:
		return fmt.Sprintf("open node %s to new replicas", s.Node)
	case StepRemoveNode:
		return "remove node " + s.Node
	case StepPrefer:
		return "prefer " + zoneOrNone(s.Zone)
	case StepStandby:
		return "put " + zoneOrNone(s.Zone) + " on standby"
	case StepPromote:
		if s.Node == "" {
			return fmt.Sprintf("give the copy of %s on node %s a vote", group, s.ToNode)
		}
		return fmt.Sprintf("give the copy of %s on node %s the vote of node %s", group, s.ToNode, s.Node)
	case StepCopy:
		switch {
		case s.Node == "":
			return fmt.Sprintf("keep a copy of %s on node %s", group, s.ToNode)
		case s.ToNode == "":
			return fmt.Sprintf("drop the copy of %s on node %s", group, s.Node)
		}
		return fmt.Sprintf("move the copy of %s from node %s to node %s", group, s.Node, s.ToNode)
	}
	return string(s.Kind)
}

func zoneOrNone(zone string) string {
	if zone == "" {
		return "no zone"
	}
	return "zone " + zone
}

func slotsName(first, last int) string {
	if first == last {
		return fmt.Sprintf("slot %d", first)
	}
	return fmt.Sprintf("slots %d-%d", first, last)
}
