package shardctl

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
