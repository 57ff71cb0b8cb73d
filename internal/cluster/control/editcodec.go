package control

import (
	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/shardctl"
)

func (e edit) append(dst []byte) []byte {
	dst = codec.AppendUvarints(append(dst, byte(e.kind)), uint64(e.group), uint64(e.node))
	switch e.kind {
	case editAdmit, editAddress:
		return codec.AppendBytes(dst, e.join.Append(nil))
	case editQuota:
		return e.quota.Append(dst)
	case editPrefer, editStandby:
		return codec.AppendBytes(dst, e.zone)
	case editAddShard:
		return codec.AppendBytes(codec.AppendList(dst, e.nodes, appendNodeID), e.pool)
	case editVoters, editCopies:
		return codec.AppendList(dst, e.nodes, appendNodeID)
	case editSplit:
		if dst = appendSplit(e.split, dst); e.split.Outcome == shardctl.SplitStarted {
			return appendPlan(e.plan, dst)
		}
	case editStep:
		return appendStep(e.step, codec.AppendUvarints(dst, uint64(e.index)))
	case editStartMove:
		return e.slots.Append(codec.AppendUvarints(dst, uint64(e.to)))
	case editFinishMove:
		return codec.AppendBool(dst, e.moved)
	}
	return dst
}

func appendNodeID(id wire.NodeID, dst []byte) []byte { return codec.AppendUvarints(dst, uint64(id)) }

func readEdit(in *codec.Reader) edit {
	e := edit{kind: editKind(in.Byte()), group: layout.ReadID[wire.GroupID](in), node: layout.ReadID[wire.NodeID](in)}
	switch e.kind {
	case editAdmit, editAddress:
		var err error
		if e.join, err = layout.DecodeJoin(in.Bytes()); err != nil {
			in.Fail()
		}
	case editQuota:
		e.quota = layout.ReadQuota(in)
	case editPrefer, editStandby:
		e.zone = in.Text()
	case editSplit:
		if e.split = readSplit(in); e.split.Outcome == shardctl.SplitStarted {
			e.plan = readPlan(in)
		}
	case editAddShard:
		e.nodes, e.pool = codec.ReadList(in, layout.ReadID[wire.NodeID]), in.Text()
	case editVoters, editCopies:
		e.nodes = codec.ReadList(in, layout.ReadID[wire.NodeID])
	case editStep:
		e.index, e.step = readInt(in), readStep(in)
	case editStartMove:
		e.to, e.slots = layout.ReadID[wire.GroupID](in), slots.ReadRange(in)
	case editFinishMove:
		e.moved = in.Bool()
	}
	return e
}
