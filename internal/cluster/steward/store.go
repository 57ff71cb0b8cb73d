package steward

import (
	"time"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/internal/data/sm"
	"github.com/patchouli/patchouli/internal/storage/tiered"
	"github.com/patchouli/patchouli/raftnode"
)

// maxIdleReply bounds the buffer that a store keeps between operations.
const maxIdleReply = 64 << 10

// A Store is a shard as a state machine. It is the one place where sm, which knows
// nothing of Raft, meets raftnode, which knows nothing of keys.
type Store struct {
	*sm.Machine
	coldSide
	buffer      []byte
	applied     uint64     // the index of its state
	reporting   *reporting // or nil
	half        measuredHalf
	countedMove uint64 // the last that had ended, at the state before

	// traces says when each was first met, of those that the last sweep met.
	traces map[keyspace.Attempt]time.Duration
	// tended is the shard's own part of its report, and awaited says that a newer one is to come.
	tended  layout.GroupReport
	awaited bool
}

type coldSide = tiered.Machine

var _ interface {
	raftnode.Timed
	raftnode.Hashed
	raftnode.Sized
	tiered.Machine
	Time() int64
} = &Store{}

// NewStore returns an empty shard that serves the given slots.
func NewStore(quota int64, served slots.Range) raftnode.StateMachine {
	m := sm.NewShard(quota, served)
	return &Store{Machine: m, coldSide: m.Tiered()}
}

// Apply implements raftnode.StateMachine.
func (s *Store) Apply(op raftnode.Op) []byte {
	return s.keep(s.Machine.Apply(s.buffer, op.Data, op.Seed))
}

// Read implements raftnode.StateMachine.
func (s *Store) Read(op raftnode.Op) []byte {
	return s.keep(s.Machine.Read(s.buffer, op.Data, op.Time.UnixMilli(), op.Seed))
}

func (s *Store) keep(reply []byte) []byte {
	if cap(reply) <= maxIdleReply {
		s.buffer = reply[:0]
	}
	return reply
}

// Advance implements raftnode.Timed.
func (s *Store) Advance(now time.Time) { s.Machine.Advance(now.UnixMilli()) }

// NextDeadline implements raftnode.Timed.
func (s *Store) NextDeadline() (time.Time, bool) {
	at, ok := s.Machine.NextDeadline()
	return time.UnixMilli(at), ok
}
