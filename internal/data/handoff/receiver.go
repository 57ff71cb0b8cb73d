package handoff

import (
	"errors"
	"fmt"

	"github.com/patchouli/patchouli/internal/base/codec"
)

// receiver is a shard's state as the taker of slots.
type receiver struct {
	incoming Token  // the greatest that has tried to begin; what is staged is its own
	chunks   uint64 // that it has staged
	fence    Token  // no attempt up to this one will ever activate, or do so again
	// taken is the last move that activated. Whoever asks about an earlier one is too
	// late to act on the answer, since its sender has finished it.
	taken uint64
}

func (r *receiver) appendTo(dst []byte) []byte {
	return codec.AppendUvarints(r.fence.appendTo(r.incoming.appendTo(dst)), r.chunks, r.taken)
}

func readReceiver(in *codec.Reader) receiver {
	return receiver{incoming: readToken(in), fence: readToken(in), chunks: in.Uvarint(), taken: in.Uvarint()}
}

func (s *Shard) staging() bool { return s.store.Staged().Len() > 0 }

func (s *Shard) begin(a attempt) (outcome, error) {
	switch {
	case !a.after(s.fence) || s.incoming.after(a.Token):
		return outcome{status: stale}, nil
	case a.Token == s.incoming && s.staging():
		return outcome{status: done}, nil
	case a.slots.Len() == 0 || len(s.store.Served().Within(a.slots)) > 0:
		return outcome{}, fmt.Errorf("the receiver cannot take slots %v: it serves some of them", a.slots)
	}
	s.store.Unstage()
	s.incoming, s.chunks = a.Token, 0
	if !s.store.Stage(a.slots) {
		return outcome{status: busy}, nil
	}
	return outcome{status: done}, nil
}

func (s *Shard) chunk(o op) (outcome, error) {
	switch {
	case o.Token != s.incoming || !s.staging():
		return outcome{status: stale}, nil
	case o.chunks != s.chunks:
		return outcome{}, fmt.Errorf("chunk %d came in place of chunk %d", o.chunks, s.chunks)
	case !s.store.Import(o.changes):
		return outcome{}, errors.New("a chunk has a malformed row, or one of another slot")
	}
	s.chunks++
	return outcome{status: done}, nil
}

// activate carries the last chunk, which saves the freeze a round trip.
func (s *Shard) activate(o op) (outcome, error) {
	if s.hasTaken(o.Move) {
		return outcome{status: activated}, nil
	}
	if out, err := s.chunk(o); out.status != done {
		return out, err
	}
	s.hints = s.hints.without(s.store.Staged())
	s.store.Serve(o.legacy)
	s.fence, s.taken = lastOf(o.Move), o.Move
	return outcome{status: activated}, nil
}

func (r *receiver) hasTaken(move uint64) bool { return move != 0 && move == r.taken }

func (s *Shard) abort(t Token) status {
	if s.hasTaken(t.Move) {
		return activated
	}
	if t.after(s.fence) {
		s.fence = t
	}
	if !s.incoming.after(t) {
		s.store.Unstage()
	}
	return done
}
