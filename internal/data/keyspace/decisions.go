package keyspace

import (
	"encoding/binary"
	"iter"
	"slices"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/slots"
)

// A Decision is the record of an attempt that has not been aborted.
type Decision struct {
	Until     int64 // the end of its coordinator's lease, in Unix milliseconds
	Committed bool
	// Rest is the end of what a commit has left to do, after so many Parts.
	Parts int
	Rest  []byte
}

func readDecision(in *codec.Reader) Decision {
	return Decision{int64(in.Uvarint()), in.Bool(), readNumber(in), in.Rest()}
}

const (
	decisionRowSize = tablePrefixSize + 16
	partRowSize     = decisionRowSize + 4
)

func decisionRow(a Attempt) []byte {
	row := appendTable(make([]byte, 0, partRowSize), a.Anchor, tableDecision)
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(row, a.Origin), a.Stamp)
}

func partRow(a Attempt, part int) []byte {
	return binary.BigEndian.AppendUint32(decisionRow(a), uint32(part))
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
	head := codec.AppendBool(binary.AppendUvarint(nil, uint64(d.Until)), d.Committed)
	s.putRow(decisionRow(a), append(binary.AppendUvarint(head, uint64(d.Parts)), d.Rest...))
}

// DecisionPart returns what PutDecisionPart has stored.
func (s *Store) DecisionPart(a Attempt, part int) []byte {
	if row := s.rows.Get(partRow(a, part)); row.Exists() {
		return row.Value()
	}
	return nil
}

// PutDecisionPart adds to a record that exists.
func (s *Store) PutDecisionPart(a Attempt, part int, data []byte) { s.putRow(partRow(a, part), data) }

// DeleteDecision removes an attempt's record with its parts, if there is one.
func (s *Store) DeleteDecision(a Attempt) {
	prefix := decisionRow(a)
	for _, row := range slices.Collect(s.rows.Range(prefix, prefix)) {
		s.deletePending(row.Key())
	}
}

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
