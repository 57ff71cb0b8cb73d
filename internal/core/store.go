package core

import (
	"time"

	"github.com/patchouli/patchouli/raftnode"
	"github.com/patchouli/patchouli/sm"
)

// The kinds of state machine that a data folder can hold.
const (
	StoreMachine  = "a store"
	CustomMachine = "a custom state machine"
)

// NewStore returns an empty store as a state machine. It is the one place where
// sm, which knows nothing of Raft, meets raftnode, which knows nothing of keys.
func NewStore(quota int64) raftnode.StateMachine { return &store{Machine: sm.New(quota)} }

// maxIdleReply bounds the buffer that a store keeps between operations.
const maxIdleReply = 64 << 10

type store struct {
	*sm.Machine
	buffer []byte
}

var _ interface {
	raftnode.Timed
	raftnode.Hashed
	raftnode.Sized
} = &store{}

func (s *store) Apply(op raftnode.Op) []byte {
	return s.keep(s.Machine.Apply(s.buffer, op.Data, op.Seed))
}

func (s *store) Read(op raftnode.Op) []byte {
	return s.keep(s.Machine.Read(s.buffer, op.Data, op.Time.UnixMilli(), op.Seed))
}

func (s *store) keep(reply []byte) []byte {
	if cap(reply) <= maxIdleReply {
		s.buffer = reply[:0]
	}
	return reply
}

func (s *store) Advance(now time.Time) { s.Machine.Advance(now.UnixMilli()) }

func (s *store) NextDeadline() (time.Time, bool) {
	at, ok := s.Machine.NextDeadline()
	return time.UnixMilli(at), ok
}
