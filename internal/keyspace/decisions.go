package keyspace

import (
	"encoding/binary"
	"iter"

	"github.com/patchouli/patchouli/internal/codec"
	"github.com/patchouli/patchouli/internal/slots"
)

// A Decision is the record of an attempt that has not been aborted.
type Decision struct {
	Until     int64 // the end of its coordinator's lease, in Unix milliseconds
	Committed bool
	Rest      []byte // what a commit has left to do
}

func readDecision(in *codec.Reader) Decision {
	return Decision{int64(in.Uvarint()), in.Bool(), in.Rest()}
}

const decisionRowSize = tablePrefixSize + 16

func decisionRow(a Attempt) []byte {
	row := appendTable(make([]byte, 0, decisionRowSize), a.Anchor, tableDecision)
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(row, a.Origin), a.Stamp)
}

// Decision returns an attempt's record, if there is one.
func (s *Store) Decision(a Attempt) (Decision, bool) {
	row := s.rows.Get(decisionRow(a))
	if !row.Exists() {
		return Decision{}, false
	}
	in := codec.NewReader(row.Value())
	return readDecision(&in), true
}

// PutDecision stores an attempt's record.
func (s *Store) PutDecision(a Attempt, d Decision) {
	s.putRow(decisionRow(a), append(codec.AppendBool(binary.AppendUvarint(nil, uint64(d.Until)), d.Committed), d.Rest...))
}

// DeleteDecision removes an attempt's record, if there is one.
func (s *Store) DeleteDecision(a Attempt) { s.deletePending(decisionRow(a)) }

// Decisions yields the attempts that have records in a scope.
func (s *Store) Decisions(scope slots.Set) iter.Seq[Attempt] {
	return func(yield func(Attempt) bool) {
		for row := range s.pending.Range(nil, nil) {
			if key := row.Key(); tableOf(key) == tableDecision && scope.Has(slotOf(key)) {
				id := key[tablePrefixSize:]
				if !yield(Attempt{binary.BigEndian.Uint64(id), binary.BigEndian.Uint64(id[8:]), slotOf(key)}) {
					return
				}
			}
		}
	}
}

// Fence returns the greatest stamp that RaiseFence was given for a slot.
func (s *Store) Fence(slot int) uint64 { return s.numberAt(slot, tableFence) }

// RaiseFence makes a slot's fence at least stamp.
func (s *Store) RaiseFence(slot int, stamp uint64) {
	if stamp > s.Fence(slot) {
		s.putNumber(slot, tableFence, stamp)
	}
}
