package control

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/shardctl"
)

// keptSplits is how many records are remembered. Beyond that, a shard keeps its latest for
// as long as that says what is in its way.
const keptSplits = 32

// Outcomes are stored as their places in this list: add to the end.
var splitOutcomes = []shardctl.SplitOutcome{
	shardctl.SplitStarted, shardctl.SplitCancelled, shardctl.SplitNoRoom, shardctl.SplitMaxShards, shardctl.SplitIndivisible, shardctl.SplitOverQuota, shardctl.SplitUnavailable,
}

func appendSplit(s shardctl.Split, dst []byte) []byte {
	dst = binary.AppendVarint(appendEnum(dst, splitOutcomes, s.Outcome), s.Time.UnixMilli())
	return codec.AppendBytes(codec.AppendUvarints(dst, uint64(s.Shard), uint64(s.Bytes), uint64(s.Threshold), s.Plan), s.Reason)
}

func readSplit(in *codec.Reader) shardctl.Split {
	return shardctl.Split{
		Outcome: readEnum(in, splitOutcomes), Time: time.UnixMilli(in.Varint()).UTC(),
		Shard: readInt(in), Bytes: int64(in.Uvarint()), Threshold: int64(in.Uvarint()), Plan: in.Uvarint(), Reason: in.Text(),
	}
}

// lastSplit returns a shard's latest record, or zero.
func lastSplit(splits []shardctl.Split, id wire.GroupID) shardctl.Split {
	for _, s := range slices.Backward(splits) {
		if s.Shard == int(id) {
			return s
		}
	}
	return shardctl.Split{}
}

// recordSplit adds a record. One that says so starts the plan.
func (s *state) recordSplit(record shardctl.Split, plan shardctl.Plan) (err error) {
	if record.Outcome == shardctl.SplitStarted {
		if plan.Change.Kind != shardctl.SplitShard {
			return fmt.Errorf("the controller starts no plan to %s", plan.Change)
		}
		if record.Plan, err = s.submit(s.shape, plan); err != nil {
			return err
		}
	}
	s.appendSplit(record)
	return nil
}

// liftCancellation lets a shard be split automatically again once an operator has split it.
func (s *state) liftCancellation(p shardctl.Plan) {
	if last := lastSplit(s.splits, wire.GroupID(p.Change.Shard)); p.Change.Kind == shardctl.SplitShard && !p.Automatic && last.Outcome == shardctl.SplitCancelled {
		last.Outcome, last.Reason, last.Plan = shardctl.SplitStarted, "an operator has asked for the split that was cancelled", p.ID
		s.appendSplit(last)
	}
}

func (s *state) appendSplit(record shardctl.Split) {
	record.Time = s.now
	s.splits = trimSplits(slices.Concat(s.splits, []shardctl.Split{record}), s.layout)
}

func trimSplits(all []shardctl.Split, m *layout.Map) (kept []shardctl.Split) {
	later := map[int]bool{}
	for _, s := range slices.Backward(all) {
		standing := !later[s.Shard] && s.Outcome != shardctl.SplitStarted && m.Group(wire.GroupID(s.Shard)) != nil
		if later[s.Shard] = true; standing || len(kept) < keptSplits {
			kept = append(kept, s)
		}
	}
	slices.Reverse(kept)
	return kept
}
