package handoff

import (
	"encoding/binary"
	"fmt"

	"github.com/patchouli/patchouli/internal/base/codec"
)

// sender is a shard's state as the giver of slots.
type sender struct {
	outgoing attempt // the latest, even if it is over
	phase    phase
	finished uint64
	moved    bool
}

type phase byte

// The numbers are stored: add phases at the end.
const (
	resting phase = iota
	copying
	handingOver // the range is frozen
)

func (s *sender) appendTo(dst []byte) []byte {
	dst = append(s.outgoing.appendTo(dst), byte(s.phase))
	return codec.AppendBool(binary.AppendUvarint(dst, s.finished), s.moved)
}

func readSender(in *codec.Reader) sender {
	s := sender{readAttempt(in), phase(in.Byte()), in.Uvarint(), in.Bool()}
	if s.phase > handingOver {
		in.Fail()
	}
	return s
}

func (s *sender) in(p phase, t Token) bool { return s.phase == p && s.outgoing.Token == t }

func (s *sender) isOver(move uint64) bool { return move <= s.finished || move < s.outgoing.Move }

// prepare ends the attempt under way, if any, and starts one with a greater token.
func (s *Shard) prepare(a attempt) (outcome, error) {
	switch {
	case s.isOver(a.Move):
		return outcome{status: stale}, nil
	case s.phase == handingOver:
		return outcome{frozen, s.outgoing}, nil
	case a.slots.Len() == 0 || !s.store.Served().Covers(a.slots):
		return outcome{}, fmt.Errorf("the sender does not serve slots %v", a.slots)
	}
	a.Attempt = s.outgoing.Attempt + 1
	s.outgoing, s.phase = a, copying
	return outcome{done, a}, nil
}

func (s *Shard) freeze(t Token) status {
	if s.phase == resting || s.outgoing.Token != t {
		return stale
	}
	// A wide lock belongs to the shard, and would not go with the slots.
	if len(s.store.WideLock().Scope.Within(s.outgoing.slots)) > 0 {
		return busy
	}
	s.phase = handingOver
	return done
}

func (s *Shard) release(t Token) status {
	if !s.in(handingOver, t) {
		return stale
	}
	s.store.Drop(s.outgoing.slots)
	s.hints = s.hints.with(s.outgoing.slots, s.outgoing.to)
	s.phase, s.finished, s.moved = resting, t.Move, true
	return done
}

func (s *Shard) thaw(t Token) status {
	if s.outgoing.Token != t {
		return stale
	}
	s.phase = resting
	return done
}

func (s *Shard) cancel(move uint64) outcome {
	switch {
	case s.isOver(move):
		return outcome{status: stale}
	case s.phase == handingOver:
		return outcome{frozen, s.outgoing}
	}
	s.phase, s.finished, s.moved = resting, move, false
	return outcome{status: done}
}
