package handoff

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// A Source is the local machine of a shard that may give slots away.
type Source interface {
	// Finished returns the last move out of the shard that has ended, and whether
	// its slots went over or it was cancelled.
	Finished() (move uint64, moved bool)
	// Serving returns the slots that are served and not frozen.
	Serving() slots.Set
	// Idle reports whether nothing is left of any move: no attempt, freeze, staged
	// range or rows to reclaim.
	Idle() bool

	shard() *Shard
}

// A Shard is a store together with its part in moves. Like the store, it is not
// safe for concurrent use.
type Shard struct {
	store *keyspace.Store
	state

	// Derived by refresh.
	encoded    []byte // the state, or nil until it first changes
	hash       uint64
	serving    slots.Set
	servingAll bool
}

// state is what a shard replicates beyond its store.
type state struct {
	sender
	receiver
	hints hints
}

func (s *state) encode() []byte { return s.hints.appendTo(s.receiver.appendTo(s.sender.appendTo(nil))) }

var blankState = string((&state{}).encode())

// NewShard returns a shard that has had no part in any move.
func NewShard(store *keyspace.Store) *Shard {
	s := &Shard{store: store}
	s.refresh()
	return s
}

func (s *Shard) refresh() {
	s.encoded, s.hash = nil, 0
	if encoded := s.encode(); string(encoded) != blankState {
		s.encoded, s.hash = encoded, xxhash.Sum64(encoded)
	}
	s.store.SuspendExpiry(s.Frozen())
	s.serving = s.store.Served().Without(s.Frozen())
	s.servingAll = s.serving.Covers(slots.All)
}

func (s *Shard) shard() *Shard { return s }

// Finished implements [Source].
func (s *Shard) Finished() (move uint64, moved bool) { return s.finished, s.moved }

// Serving implements [Source].
func (s *Shard) Serving() slots.Set { return s.serving }

// ServingAll reports whether Serving is every slot.
func (s *Shard) ServingAll() bool { return s.servingAll }

// Frozen returns the frozen range, which may be empty.
func (s *Shard) Frozen() slots.Range {
	if s.phase != handingOver {
		return slots.Range{}
	}
	return s.outgoing.slots
}

// Idle implements [Source].
func (s *Shard) Idle() bool { return s.phase == resting && !s.staging() && !s.store.Dropping() }

// AppendHint appends what follows request.Moved, for a slot that is not served.
func (s *Shard) AppendHint(dst []byte, slot int) []byte {
	around, to := s.hints.find(slot, s.store.Served())
	return binary.AppendUvarint(around.Append(dst), uint64(to))
}

// Apply runs an op, and appends its result as that of a run of one request.
func (s *Shard) Apply(dst, run []byte) []byte {
	o, err := decodeOp(run)
	if err != nil || o.kind == sizes {
		return s.Read(dst, run)
	}
	out, err := s.apply(o)
	s.store.Commit()
	s.refresh()
	return appendResult(dst, out.encode(), err)
}

func (s *Shard) apply(o op) (outcome, error) {
	switch o.kind {
	case prepare:
		return s.prepare(o.attempt)
	case freeze:
		return outcome{status: s.freeze(o.Token)}, nil
	case release:
		return outcome{status: s.release(o.Token)}, nil
	case thaw:
		return outcome{status: s.thaw(o.Token)}, nil
	case cancel:
		return s.cancel(o.Move), nil
	case begin:
		return s.begin(o.attempt)
	case chunk:
		return s.chunk(o)
	case activate:
		return s.activate(o)
	case abort:
		return outcome{status: s.abort(o.Token)}, nil
	case adoptQuota:
		s.store.AdoptQuota(o.legacy.Quota)
		return outcome{status: done}, nil
	default:
		return outcome{}, fmt.Errorf("unknown op %d", o.kind)
	}
}

// Read is Apply for [Sizes], the one op that changes nothing.
func (s *Shard) Read(dst, run []byte) []byte {
	o, err := decodeOp(run)
	if err == nil && o.kind != sizes {
		err = errors.New("a write was sent as a read")
	}
	if err != nil {
		return appendResult(dst, nil, err)
	}
	var body []byte
	for slot, size := range s.store.SlotSizes() {
		if size > 0 {
			body = binary.AppendVarint(binary.AppendUvarint(body, uint64(slot)), size)
		}
	}
	return appendResult(dst, body, nil)
}

// stateKey sorts after all rows of a store.
const stateKey = "\xff"

// Hash is the store's, with the state of moves.
func (s *Shard) Hash() uint64 { return s.store.Hash() + s.hash }

// Snapshot is the store's, with the state of moves.
func (s *Shard) Snapshot() iter.Seq2[[]byte, []byte] {
	stored, last := s.store.Snapshot(), s.encoded
	return func(yield func(key, value []byte) bool) {
		for key, value := range stored {
			if !yield(key, value) {
				return
			}
		}
		if last != nil {
			yield([]byte(stateKey), last)
		}
	}
}

// Loose captures the rows of a Snapshot that are not in the store's tree.
func (s *Shard) Loose() iter.Seq2[[]byte, []byte] {
	first, last := s.store.FirstRow(), s.encoded
	return func(yield func(key, value []byte) bool) {
		if yield([]byte(keyspace.FirstKey), first) && last != nil {
			yield([]byte(stateKey), last)
		}
	}
}

// Over returns a copy of the shard, only to be read, over a fork of its store.
func (s *Shard) Over(fork *keyspace.Store) *Shard {
	c := *s
	c.store, c.hints = fork, slices.Clone(s.hints)
	return &c
}

// Foresee looks ahead at an op: see [keyspace.Store.Foresee].
func (s *Shard) Foresee(run []byte) {
	if o, err := decodeOp(run); err == nil {
		s.store.ForeseeImport(o.changes)
	}
}

// Restore adds the next row of a Snapshot to a new shard.
func (s *Shard) Restore(key, value []byte) error {
	if s.encoded != nil {
		return errors.New("snapshot rows are out of order")
	}
	if string(key) != stateKey {
		err := s.store.Restore(key, value)
		if string(key) == keyspace.FirstKey {
			s.refresh()
		}
		return err
	}
	in := codec.NewReader(value)
	restored := state{readSender(&in), readReceiver(&in), readHints(&in)}
	if in.Finish() != nil || restored.phase != resting && !s.store.Served().Covers(restored.outgoing.slots) {
		return fmt.Errorf("snapshot's row of slot moves: %w", codec.ErrMalformed)
	}
	s.state = restored
	s.refresh()
	return nil
}
