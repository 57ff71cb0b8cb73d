package shardctl

import (
	"fmt"
	"strings"

	"github.com/patchouli/patchouli/internal/slots"
)

// A Change is what an operator asks for. Its Kind says which other fields count.
// Shards count from 1, and shard 0 is the controller's own group.
type Change struct {
	Kind  Kind `json:"kind"`
	Count int  `json:"count,omitempty"`
	Shard int  `json:"shard,omitempty"`
	// First and Last are slots, both included.
	First  int    `json:"first,omitempty"`
	Last   int    `json:"last,omitempty"`
	BySize bool   `json:"by_size,omitempty"`
	Node   string `json:"node,omitempty"`
	With   string `json:"with,omitempty"`
	// Pool confines the new shards, for good, to the nodes with that label.
	Pool string `json:"pool,omitempty"`
	// KeepShards and KeepNodes are the fewest shards, and nodes with data, to be left.
	KeepShards int    `json:"keep_shards,omitempty"`
	KeepNodes  int    `json:"keep_nodes,omitempty"`
	Zone       string `json:"zone,omitempty"`
}

// Kind is the kind of a Change.
type Kind string

const (
	// AddShards makes Count shards in Pool, and moves to each its share of the slots.
	AddShards Kind = "add-shards"
	// RemoveShard moves the slots of Shard to the others, and deletes it.
	RemoveShard Kind = "remove-shard"
	// MoveSlots moves the slots from First to Last to Shard.
	MoveSlots Kind = "move-slots"
	// Rebalance evens out slots, replicas and leaders. With BySize it evens out the
	// shards' bytes, and not their numbers of slots.
	Rebalance Kind = "rebalance"
	// DrainNode moves every replica off Node, which then gets no new ones.
	DrainNode Kind = "drain-node"
	// UndrainNode lets Node have replicas again. It moves none.
	UndrainNode Kind = "undrain-node"
	// RemoveNode drains Node, which may be dead, and takes it out of the cluster.
	RemoveNode Kind = "remove-node"
	// ReplaceNode is RemoveNode, except that no group may end up smaller, and that the
	// node With, if one is named, gets every replica of a group that it lacks.
	ReplaceNode Kind = "replace-node"
	// TransferLeadership makes Node the leader of Shard.
	TransferLeadership Kind = "transfer-leadership"
	// SplitShard moves about half of the bytes of Shard to a new shard, which is in Pool
	// or, if that is empty, in the pool of the old one.
	SplitShard Kind = "split-shard"
	// Shrink merges the shards, and removes the nodes, that the data does not need. It
	// leaves at least KeepShards and KeepNodes.
	Shrink Kind = "shrink"
	// SwitchZone makes Zone the preferred one, and moves every leader there. If it is the
	// standby zone, its copies get votes first. An empty Zone ends the preference.
	SwitchZone Kind = "switch-zone"
	// StandbyZone makes Zone hold a copy of every shard and of the controller, and no
	// voter. An empty Zone makes the present standby zone an ordinary one.
	StandbyZone Kind = "standby-zone"
)

// A Plan is the steps that make a Change. A cluster runs one plan at a time.
type Plan struct {
	// ID is zero until the plan is submitted.
	ID     uint64    `json:"id"`
	Change Change    `json:"change"`
	State  PlanState `json:"state"`
	// Automatic says that the controller started it by itself.
	Automatic bool `json:"automatic,omitempty"`
	// Steps that share no shard run at the same time.
	Steps []Step `json:"steps"`
	// Done and Skipped count the steps in those states.
	Done    int `json:"done"`
	Skipped int `json:"skipped"`
	// Warnings say what safety the change gives up. Only a plan that has just been made has them.
	Warnings []string `json:"warnings,omitempty"`
}

// PlanState says how far a Plan has got.
type PlanState string

const (
	// PlanPlanned is a plan that has not been submitted: a dry run.
	PlanPlanned PlanState = "planned"
	// PlanRunning starts its steps as soon as they can run.
	PlanRunning PlanState = "running"
	// PlanPaused starts no step, and holds up the copying of slots.
	PlanPaused PlanState = "paused"
	// PlanCancelling waits for its running steps, and for its empty shards to go.
	PlanCancelling PlanState = "cancelling"
	// PlanDone has no step left. Some may have been skipped.
	PlanDone PlanState = "done"
	// PlanCancelled leaves slots and replicas where they had got to.
	PlanCancelled PlanState = "cancelled"
)

// Finished reports whether the plan is done or cancelled.
func (p Plan) Finished() bool { return p.State == PlanDone || p.State == PlanCancelled }

// A Step is one part of a Plan. Its Kind says which other fields count.
type Step struct {
	Kind    StepKind `json:"kind"`
	Shard   int      `json:"shard"`
	ToShard int      `json:"to_shard,omitempty"`
	// First and Last are slots, both included.
	First  int      `json:"first"`
	Last   int      `json:"last"`
	Node   string   `json:"node,omitempty"`
	ToNode string   `json:"to_node,omitempty"`
	Nodes  []string `json:"nodes,omitempty"`
	Zone   string   `json:"zone,omitempty"`
	// Pool is that of a new shard, and Bytes about how much the plan will give it.
	Pool  string `json:"pool,omitempty"`
	Bytes int64  `json:"bytes,omitempty"`

	State StepState `json:"state"`
	// Reason says why the step was skipped.
	Reason string `json:"reason,omitempty"`
	// Copied and Total are the bytes of a running move of slots. Total is an estimate.
	Copied int64 `json:"copied,omitempty"`
	Total  int64 `json:"total,omitempty"`
}

// StepKind is the kind of a Step.
type StepKind string

const (
	// StepAddShard makes Shard, with no slots, on Nodes.
	StepAddShard StepKind = "add-shard"
	// StepRemoveShard deletes Shard, once it is empty and no node routes to it.
	StepRemoveShard StepKind = "remove-shard"
	// StepMoveSlots moves the slots from First to Last from Shard to ToShard.
	StepMoveSlots StepKind = "move-slots"
	// StepMoveReplica moves the replica of Shard from Node to ToNode. If Node is
	// draining and ToNode fails, another takes its place.
	StepMoveReplica StepKind = "move-replica"
	// StepDropReplica deletes the controller's replica on Node, when no other can take it.
	StepDropReplica StepKind = "drop-replica"
	// StepLead makes Node the leader of Shard.
	StepLead StepKind = "lead"
	// StepDrain closes Node to new replicas.
	StepDrain StepKind = "drain"
	// StepUndrain opens Node to new replicas.
	StepUndrain StepKind = "undrain"
	// StepRemoveNode takes Node, which holds nothing by then, out of the cluster.
	StepRemoveNode StepKind = "remove-node"
	// StepPrefer makes Zone the preferred one, or none if it is empty.
	StepPrefer StepKind = "prefer"
	// StepStandby makes Zone the standby one, or none if it is empty.
	StepStandby StepKind = "standby"
	// StepPromote gives the copy of Shard on ToNode a vote: that of Node, if one is named.
	StepPromote StepKind = "promote"
	// StepCopy moves the copy of Shard from Node to ToNode. Without Node it makes one, and
	// without ToNode it deletes one.
	StepCopy StepKind = "copy"
)

// StepState says how far a Step has got.
type StepState string

// A step is skipped if its plan is cancelled, or if failures and their repair have made
// it impossible or needless.
const (
	StepWaiting StepState = "waiting"
	StepRunning StepState = "running"
	StepDone    StepState = "done"
	StepSkipped StepState = "skipped"
)

func (s *Step) ended() bool { return s.State == StepDone || s.State == StepSkipped }

func (s *Step) slots() slots.Range { return slots.Range{Start: s.First, End: s.Last + 1} }

func (c Change) String() string {
	switch c.Kind {
	case AddShards:
		return "add " + counted(c.Count, "shard") + inPool(c.Pool)
	case SplitShard:
		return "split " + groupName(c.Shard)
	case RemoveShard:
		return "remove " + groupName(c.Shard)
	case MoveSlots:
		return fmt.Sprintf("move %s to %s", slotsName(c.First, c.Last), groupName(c.Shard))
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
		return fmt.Sprintf("let node %s lead %s", c.Node, groupName(c.Shard))
	}
	return string(c.Kind)
}

// String gives a heading, and then a line for each step.
func (p Plan) String() string {
	var b strings.Builder
	if p.State == PlanPlanned {
		fmt.Fprintf(&b, "%s: %s", p.Change, counted(len(p.Steps), "step"))
	} else {
		fmt.Fprintf(&b, "plan %d, %s: %s, %d of %s done", p.ID, p.Change, p.State, p.Done, counted(len(p.Steps), "step"))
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
	group := groupName(s.Shard)
	switch s.Kind {
	case StepAddShard:
		return fmt.Sprintf("add %s on %s", group, strings.Join(s.Nodes, ", ")) + inPool(s.Pool)
	case StepRemoveShard:
		return "remove " + group
	case StepMoveSlots:
		return fmt.Sprintf("move %s from %s to %s", slotsName(s.First, s.Last), group, groupName(s.ToShard))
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

func groupName[T ~int | ~uint32](id T) string {
	if id == 0 {
		return "the controller"
	}
	return fmt.Sprintf("shard %d", id)
}

func inPool(pool string) string {
	if pool == "" {
		return ""
	}
	return " in pool " + pool
}

func slotsName(first, last int) string {
	if first == last {
		return fmt.Sprintf("slot %d", first)
	}
	return fmt.Sprintf("slots %d-%d", first, last)
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
