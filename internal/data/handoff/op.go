package handoff

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// A Token names one attempt at a move. Both numbers count from 1.
type Token struct{ Move, Attempt uint64 }

// lastOf returns a token that is after all of a move's and before the next move's.
func lastOf(move uint64) Token { return Token{move, math.MaxUint64} }

func (t Token) after(other Token) bool {
	return cmp.Or(cmp.Compare(t.Move, other.Move), cmp.Compare(t.Attempt, other.Attempt)) > 0
}

func (t Token) appendTo(dst []byte) []byte { return codec.AppendUvarints(dst, t.Move, t.Attempt) }

func readToken(in *codec.Reader) Token { return Token{in.Uvarint(), in.Uvarint()} }

// An attempt is a token with what it is to move, and where.
type attempt struct {
	Token
	to    uint32
	slots slots.Range
}

func (a attempt) appendTo(dst []byte) []byte {
	return a.slots.Append(binary.AppendUvarint(a.Token.appendTo(dst), uint64(a.to)))
}

func readAttempt(in *codec.Reader) attempt {
	return attempt{readToken(in), readShardID(in), slots.ReadRange(in)}
}

func readShardID(in *codec.Reader) uint32 {
	id := in.Uvarint()
	if id > math.MaxUint32 {
		in.Fail()
	}
	return uint32(id)
}

// marker opens every op, and no run of requests.
const marker = 0x80

// IsOp reports whether a run is for [Shard.Apply] or [Shard.Read].
func IsOp(run []byte) bool { return len(run) > 0 && run[0] == marker }

type kind byte

// The numbers are stored: add kinds at the end.
const (
	prepare kind = iota + 1
	freeze
	release
	thaw
	cancel
	begin
	chunk
	activate
	abort
	adoptQuota
	sizes
)

// An op is one step of a move. All kinds have the same form, and leave zero what
// they do not need.
type op struct {
	kind kind
	attempt
	chunks  uint64 // how many came before this op
	legacy  keyspace.Legacy
	changes []keyspace.Change
}

func (o op) encode() []byte {
	size := 128
	for _, c := range o.changes {
		size += len(c.Key) + len(c.Value) + 8
	}
	dst := o.appendTo(append(make([]byte, 0, size), marker, byte(o.kind)))
	l := o.legacy
	dst = codec.AppendUvarints(dst, o.chunks, uint64(l.Now), l.Version, l.Quota.Serial, uint64(l.Quota.Bytes), uint64(len(o.changes)))
	for _, c := range o.changes {
		dst = codec.AppendBytes(codec.AppendBytes(codec.AppendBool(dst, c.Deleted), c.Key), c.Value)
	}
	return dst
}

func decodeOp(run []byte) (op, error) {
	in := codec.NewReader(run[1:])
	o := op{kind: kind(in.Byte()), attempt: readAttempt(&in), chunks: in.Uvarint()}
	o.legacy = keyspace.Legacy{
		Now: int64(in.Uvarint()), Version: in.Uvarint(),
		Quota: keyspace.Quota{Serial: in.Uvarint(), Bytes: int64(in.Uvarint())},
	}
	count := in.Count()
	if count > maxChunkRows || o.legacy.Now < 0 || o.legacy.Quota.Bytes < 0 {
		return op{}, codec.ErrMalformed
	}
	o.changes = make([]keyspace.Change, count)
	for i := range o.changes {
		o.changes[i] = keyspace.Change{Deleted: in.Bool(), Key: in.Bytes(), Value: in.Bytes()}
	}
	return o, in.Finish()
}

// AdoptQuota returns a run for Apply that sets the quota, unless the shard has
// that serial or a greater one already.
func AdoptQuota(serial uint64, bytes int64) []byte {
	return op{kind: adoptQuota, legacy: keyspace.Legacy{Quota: keyspace.Quota{Serial: serial, Bytes: bytes}}}.encode()
}

// Sizes returns a run for Read, whose result [ParseSizes] takes.
func Sizes() []byte { return op{kind: sizes}.encode() }

// ParseSizes returns the logical bytes of each served slot that has keys, given
// all that Read appended.
func ParseSizes(result []byte) (map[int]int64, error) {
	in, err := openResult(result)
	if err != nil {
		return nil, err
	}
	bySlot := map[int]int64{}
	for in.Len() > 0 {
		slot, size := in.Uvarint(), in.Varint()
		if slot >= slots.Count || size <= 0 {
			in.Fail()
		}
		bySlot[int(slot)] = size
	}
	if err := in.Err(); err != nil {
		return nil, fmt.Errorf("sizes of slots: %w", err)
	}
	return bySlot, nil
}

type status byte

// The numbers are stored: add statuses at the end.
const (
	// done means that the op has had its effect, now or before.
	done status = iota + 1
	// stale means that the op's attempt or move is over.
	stale
	// frozen means that the freeze of the outcome's attempt must be ended first.
	frozen
	// busy means that the range still has old rows.
	busy
	// activated means that the receiver has taken the move's slots.
	activated
)

// An outcome is a shard's answer to an op.
type outcome struct {
	status status
	attempt
}

func (o outcome) encode() []byte { return o.appendTo([]byte{byte(o.status)}) }

func decodeOutcome(result []byte) (outcome, error) {
	in, err := openResult(result)
	if err != nil {
		return outcome{}, err
	}
	o := outcome{status(in.Byte()), readAttempt(&in)}
	if o.status < done || o.status > activated {
		in.Fail()
	}
	return o, in.Finish()
}

// appendResult answers an op as if it were a run of one request: the body is a bulk
// reply, and an op that no mover should have sent gets an error reply.
func appendResult(dst, body []byte, err error) []byte {
	dst = append(dst, byte(request.Answered))
	if err != nil {
		return codec.AppendBytes(dst, reply.AppendError(nil, "ERR "+err.Error()))
	}
	return codec.AppendBytes(dst, reply.AppendBulk(nil, body))
}

func openResult(result []byte) (body codec.Reader, err error) {
	in := codec.NewReader(result)
	verdict := request.Verdict(in.Byte())
	value, err := reply.Decode(in.Bytes())
	switch {
	case verdict != request.Answered || err != nil || in.Finish() != nil:
	case value.Kind == reply.Bulk:
		return codec.NewReader(value.Bytes), nil
	case value.Kind == reply.Error:
		return body, fmt.Errorf("the shard refused: %s", value.Bytes)
	}
	return body, fmt.Errorf("the shard's answer: %w", codec.ErrMalformed)
}
