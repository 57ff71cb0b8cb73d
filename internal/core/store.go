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
func NewStore(quota int64) raftnode.StateMachine { return store{sm.New(quota)} }

type store struct{ *sm.Machine }

var _ interface {
	raftnode.Timed
	raftnode.Hashed
	raftnode.Sized
} = store{}

func (s store) Apply(dst []byte, op raftnode.Op) []byte {
	return s.Machine.Apply(dst, op.Data, op.Seed)
}

func (s store) Read(dst []byte, op raftnode.Op) []byte {
	return s.Machine.Read(dst, op.Data, op.Time.UnixMilli(), op.Seed)
}

func (s store) Advance(now time.Time) { s.Machine.Advance(now.UnixMilli()) }

func (s store) NextDeadline() (time.Time, bool) {
	at, ok := s.Machine.NextDeadline()
	return time.UnixMilli(at), ok
}
