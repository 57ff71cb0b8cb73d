package consensus

import (
	"bytes"
	"iter"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/storage/wal"
	"github.com/patchouli/patchouli/raftnode"
)

var sameValue = cmp.Options{
	cmpopts.EquateEmpty(),
	cmp.AllowUnexported(entry{}, checkpoint{}, chunk{}, chunkID{}, transferID{}, summary{}, members{}, swap{}, session{}, keptResult{}),
}

func drawBatch(t *rapid.T) wire.Batch {
	small := rapid.Uint64Range(1, 4)
	b := wire.Batch{BatchID: wire.BatchID{Node: wire.NodeID(small.Draw(t, "node")), Boot: small.Draw(t, "boot"), Seq: small.Draw(t, "seq")}}
	b.Floor = rapid.Uint64Range(1, b.Seq).Draw(t, "floor")
	for _, op := range rapid.SliceOfN(rapid.SliceOf(rapid.Byte()), 0, 3).Draw(t, "ops") {
		b.Ops = codec.AppendBytes(b.Ops, op)
	}
	return b
}

func drawEntry(t *rapid.T) entry {
	return entry{
		stamp:   rapid.Int64().Draw(t, "stamp"),
		seed:    rapid.Uint64().Draw(t, "seed"),
		check:   checkpoint{rapid.Uint64().Draw(t, "index"), rapid.Uint64().Draw(t, "hash")},
		batches: rapid.SliceOfN(rapid.Custom(drawBatch), 0, 4).Draw(t, "batches"),
	}
}

func TestEntriesRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := drawEntry(t)
		got, err := decodeEntry(want.encode())
		if diff := cmp.Diff(want, got, sameValue); err != nil || diff != "" {
			t.Fatalf("error %v, difference %s", err, diff)
		}
	})
}

func TestChunksRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		number := func() uint64 { return rapid.Uint64().Draw(t, "number") }
		ids := func() []wire.ReplicaID { return rapid.SliceOf(rapid.Make[wire.ReplicaID]()).Draw(t, "ids") }
		want := chunk{
			chunkID: chunkID{wire.ReplicaID(number()), wire.ReplicaID(number()), transferID{number(), number()}, number()},
			summary: summary{
				group:   wire.GroupID(number()),
				members: members{ids(), ids(), swap{wire.ReplicaID(number()), wire.ReplicaID(number())}, ids(), ids(), number(), number()},
				applied: wal.Position{Index: number(), Term: number()},
				time:    int64(number()), stampTerm: number(), replyHash: number(),
			},
			block: rapid.SliceOf(rapid.Byte()).Draw(t, "block"),
		}
		got, err := decodeChunk(want.append(nil))
		if diff := cmp.Diff(want, got, sameValue); err != nil || diff != "" {
			t.Fatalf("error %v, difference %s", err, diff)
		}
	})
}

// transcript is a machine whose state is all the operations so far.
type transcript struct{ ops []byte }

func (m *transcript) Apply(op raftnode.Op) []byte {
	m.ops = append(m.ops, op.Data...)
	return m.ops
}

func (m *transcript) Read(raftnode.Op) []byte { return m.ops }

func (m *transcript) Snapshot() iter.Seq2[[]byte, []byte] {
	ops := bytes.Clone(m.ops)
	return func(yield func(_, _ []byte) bool) { yield(nil, ops) }
}

func (m *transcript) Restore(_, value []byte) error {
	m.ops = bytes.Clone(value)
	return nil
}

func TestAViewRestoresTheStateAsItWas(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		moving, still := newState(&transcript{}), newState(&transcript{})
		for _, e := range rapid.SliceOf(rapid.Custom(drawEntry)).Draw(t, "before") {
			moving.apply(e, func(wire.Result) {}, func(*probe.Probe) {})
			still.apply(e, func(wire.Result) {}, func(*probe.Probe) {})
		}
		v := moving.view()
		for _, e := range rapid.SliceOf(rapid.Custom(drawEntry)).Draw(t, "after") {
			moving.apply(e, func(wire.Result) {}, func(*probe.Probe) {})
		}

		restored := newState(&transcript{})
		restored.summary = v.summary
		for block, err := range v.blocks(64) {
			if err == nil {
				err = block.Rows(restored.restore)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		if diff := cmp.Diff(still, restored, sameValue, cmp.AllowUnexported(state{}, transcript{})); diff != "" {
			t.Fatal(diff)
		}
	})
}
