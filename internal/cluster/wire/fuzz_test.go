package wire

import (
	"slices"
	"testing"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/verify/fuzzing"
)

// A parsedFrame has the one body that its kind calls for, and that body's items.
type parsedFrame struct {
	Header
	batch  Batch
	result Result
	part   Instalment
	claim  Claim
	other  string
	items  [][]byte
}

func parseFrame(frame []byte) (f parsedFrame, err error) {
	var body []byte
	if f.Header, body = Split(frame); f.Kind == 0 {
		return f, codec.ErrMalformed
	}
	in := codec.NewReader(body)
	switch f.Kind {
	case Proposal, Query, StaleQuery:
		f.batch = ReadBatch(&in)
		f.items = slices.Collect(f.batch.Ops.All())
	case Outcome:
		f.result = ReadResult(&in)
		f.items = slices.Collect(f.result.Replies.All())
	case PartOutcome:
		f.part = ReadInstalment(&in)
	case LeaderClaim:
		f.claim = ReadClaim(&in)
	default:
		f.other = string(in.Rest())
	}
	return f, in.Finish()
}

func (f parsedFrame) append(dst []byte) []byte {
	dst = append(dst, f.NewFrame(0)...)
	switch f.Kind {
	case Proposal, Query, StaleQuery:
		return f.batch.Append(dst)
	case Outcome:
		return f.result.Append(dst)
	case PartOutcome:
		return f.part.Append(dst)
	case LeaderClaim:
		return f.claim.Append(dst)
	default:
		return append(dst, f.other...)
	}
}

func FuzzFrame(f *testing.F) {
	header := func(kind Kind) Header { return Header{Kind: kind, Cluster: 1 << 60, From: 1, To: 300, Group: 2} }
	id, list := BatchID{Node: 1, Boot: 2, Seq: 1000}, codec.AppendBytes(codec.AppendBytes(nil, "one"), "two")
	fuzzing.Codec(f, parseFrame, parsedFrame.append,
		parsedFrame{Header: header(Proposal), batch: Batch{BatchID: id, Floor: 999, Ops: list}},
		parsedFrame{Header: header(Outcome), result: Result{BatchID: id, Replies: list}},
		parsedFrame{Header: header(PartOutcome), part: Instalment{BatchID: id, Taken: 3, Answers: []Answer{{2, []byte("two")}}}},
		parsedFrame{Header: header(LeaderClaim), claim: Claim{Leading: true, Term: 7}},
		parsedFrame{Header: header(Detour), other: "a frame"})
}
