package control

import (
	"slices"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/shardctl"
)

// Kinds and states are stored as their places in these lists: add to the end.
var (
	kinds = []shardctl.Kind{
		shardctl.AddShards, shardctl.RemoveShard, shardctl.MoveSlots, shardctl.Rebalance, shardctl.DrainNode, shardctl.UndrainNode, shardctl.RemoveNode, shardctl.ReplaceNode, shardctl.TransferLeadership,
		shardctl.SplitShard, shardctl.Shrink, shardctl.SwitchZone, shardctl.StandbyZone,
	}
	stepKinds = []shardctl.StepKind{
		shardctl.StepAddShard, shardctl.StepRemoveShard, shardctl.StepMoveSlots, shardctl.StepMoveReplica, shardctl.StepDropReplica,
		shardctl.StepLead, shardctl.StepDrain, shardctl.StepUndrain, shardctl.StepRemoveNode, shardctl.StepPrefer, shardctl.StepStandby, shardctl.StepPromote, shardctl.StepCopy,
	}
	planStates = []shardctl.PlanState{shardctl.PlanPlanned, shardctl.PlanRunning, shardctl.PlanPaused, shardctl.PlanCancelling, shardctl.PlanDone, shardctl.PlanCancelled}
	stepStates = []shardctl.StepState{shardctl.StepWaiting, shardctl.StepRunning, shardctl.StepDone, shardctl.StepSkipped}
)

// appendEnum writes a value that is not in the list as one that readEnum refuses.
func appendEnum[T comparable](dst []byte, list []T, value T) []byte {
	return append(dst, byte(slices.Index(list, value)))
}

func readEnum[T comparable](in *codec.Reader, list []T) T {
	i := int(in.Byte())
	if i >= len(list) {
		in.Fail()
		return list[0]
	}
	return list[i]
}

func appendText(text string, dst []byte) []byte { return codec.AppendBytes(dst, text) }

// readInt reads a number that fits an int on every platform, and a group's ID.
func readInt(in *codec.Reader) int {
	n := in.Uvarint()
	if n >= 1<<31 {
		in.Fail()
		return 0
	}
	return int(n)
}

func appendPlan(p shardctl.Plan, dst []byte) []byte {
	c := p.Change
	dst = appendEnum(appendEnum(dst, planStates, p.State), kinds, c.Kind)
	dst = codec.AppendUvarints(dst, p.ID, uint64(c.Count), uint64(c.Shard), uint64(c.First), uint64(c.Last))
	dst = codec.AppendBytes(codec.AppendBytes(codec.AppendBool(dst, c.BySize), c.Node), c.With)
	dst = codec.AppendUvarints(codec.AppendBytes(dst, c.Pool), uint64(c.KeepShards), uint64(c.KeepNodes))
	dst = codec.AppendBool(codec.AppendBytes(dst, c.Zone), p.Automatic)
	return codec.AppendList(dst, p.Steps, appendStep)
}

func readPlan(in *codec.Reader) shardctl.Plan {
	state, kind := readEnum(in, planStates), readEnum(in, kinds)
	return shardctl.Plan{
		State: state, ID: in.Uvarint(),
		Change: shardctl.Change{
			Kind: kind, Count: readInt(in), Shard: readInt(in), First: readInt(in), Last: readInt(in),
			BySize: in.Bool(), Node: in.Text(), With: in.Text(),
			Pool: in.Text(), KeepShards: readInt(in), KeepNodes: readInt(in), Zone: in.Text(),
		},
		Automatic: in.Bool(), Steps: codec.ReadList(in, readStep),
	}
}

// appendStep leaves out Copied and Total, which come from reports.
func appendStep(s shardctl.Step, dst []byte) []byte {
	dst = appendEnum(appendEnum(dst, stepKinds, s.Kind), stepStates, s.State)
	dst = codec.AppendUvarints(dst, uint64(s.Shard), uint64(s.ToShard), uint64(s.First), uint64(s.Last))
	dst = codec.AppendBytes(codec.AppendBytes(codec.AppendBytes(dst, s.Node), s.ToNode), s.Reason)
	dst = codec.AppendList(codec.AppendBytes(dst, s.Zone), s.Nodes, appendText)
	return codec.AppendUvarints(codec.AppendBytes(dst, s.Pool), uint64(s.Bytes))
}

func readStep(in *codec.Reader) shardctl.Step {
	s := shardctl.Step{
		Kind: readEnum(in, stepKinds), State: readEnum(in, stepStates),
		Shard: readInt(in), ToShard: readInt(in), First: readInt(in), Last: readInt(in),
		Node: in.Text(), ToNode: in.Text(), Reason: in.Text(), Zone: in.Text(), Nodes: codec.ReadList(in, (*codec.Reader).Text),
		Pool: in.Text(), Bytes: int64(in.Uvarint()),
	}
	if s.First > s.Last || s.Last >= slots.Count {
		in.Fail()
	}
	return s
}
