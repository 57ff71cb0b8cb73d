package control

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/shardctl"
)

// A Machine is the controller's replicated state.
type Machine struct {
	state *state // nil until the cluster's first map is logged
	now   time.Time
	// hash is that of the state hashed.
	hash   uint64
	hashed *state
}

// NewMachine returns an empty machine.
func NewMachine() *Machine { return &Machine{} }

// Map returns the cluster's map, or nil while the machine is empty. The map never
// changes, and the pointer is the same until there is a new version.
func (m *Machine) Map() *layout.Map {
	if m.state == nil {
		return nil
	}
	return m.state.layout
}

// Plans returns the last few, oldest first and without their progress. Do not change them.
func (m *Machine) Plans() []shardctl.Plan { return cmp.Or(m.state, &state{}).plans }

// Splits returns the record of automatic splits, oldest first. Do not change it.
func (m *Machine) Splits() []shardctl.Split { return cmp.Or(m.state, &state{}).splits }

// SetTime gives the log's time for the next operations. It dates records, and decides nothing.
func (m *Machine) SetTime(now time.Time) { m.now = now }

// Apply runs a logged operation, wholly or not at all, and returns a reply for [ParseReply].
func (m *Machine) Apply(data []byte) []byte { return formatReply(m.apply(data)) }

func (m *Machine) apply(data []byte) (planID uint64, err error) {
	in := codec.NewReader(data)
	op := in.Byte()
	switch {
	case op == opFound:
		return 0, m.found(in.Rest())
	case m.state == nil:
		return 0, errNotFounded
	}
	draft := m.state.draft()
	draft.now = m.now
	planID, err = draft.run(op, &in)
	if in.Err() != nil || err == nil && in.Len() > 0 {
		err = fmt.Errorf("an operation of the controller: %w", codec.ErrMalformed)
	}
	if err != nil {
		return 0, err
	}
	draft.seal(m.state)
	m.state = draft
	return planID, nil
}

func (m *Machine) found(encoded []byte) error {
	if m.state != nil {
		return ErrOutdated
	}
	first, err := layout.DecodeMap(encoded)
	if err != nil {
		return err
	}
	s, err := firstState(first)
	if err == nil {
		m.state = s
	}
	return err
}

// A snapshot's keys start with one of these, so the map's row is first. A plan's key
// goes on with its ID.
const (
	rowMap byte = iota + 1
	rowCounters
	rowPlan
)

// Snapshot returns the state as it is now, as rows in ascending order of keys. They
// may be read at any later time, from any goroutine.
func (m *Machine) Snapshot() iter.Seq2[[]byte, []byte] {
	s := m.state
	return func(yield func(key, value []byte) bool) {
		if s == nil {
			return
		}
		value := s.layout.Append(nil)
		if !yield([]byte{rowMap}, value) {
			return
		}
		value = codec.AppendUvarints(value[:0],
			s.revision, s.shape, uint64(s.lastNode), uint64(s.lastGroup), uint64(s.lastReplica), s.lastMove, s.lastPlan)
		value = codec.AppendList(value, s.departed, func(store uint64, dst []byte) []byte { return codec.AppendUvarints(dst, store) })
		value = codec.AppendList(value, s.splits, appendSplit)
		if !yield([]byte{rowCounters}, value) {
			return
		}
		for _, p := range s.plans {
			if value = appendPlan(p, value[:0]); !yield(binary.BigEndian.AppendUint64([]byte{rowPlan}, p.ID), value) {
				return
			}
		}
	}
}

// Restore adds the next row of a snapshot to a new machine.
func (m *Machine) Restore(key, value []byte) error {
	in, s := codec.NewReader(value), m.state
	switch {
	case len(key) == 1 && key[0] == rowMap && s == nil:
		restored, err := layout.DecodeMap(value)
		if err == nil {
			m.state = &state{layout: restored}
		}
		return err
	case len(key) == 1 && key[0] == rowCounters && s != nil:
		s.counters = counters{
			revision: in.Uvarint(), shape: in.Uvarint(),
			lastNode: layout.ReadID[wire.NodeID](&in), lastGroup: layout.ReadID[wire.GroupID](&in), lastReplica: layout.ReadID[uint32](&in),
			lastMove: in.Uvarint(), lastPlan: in.Uvarint(),
		}
		s.departed = codec.ReadList(&in, (*codec.Reader).Uvarint)
		s.splits = codec.ReadList(&in, readSplit)
	case len(key) > 1 && key[0] == rowPlan && s != nil && unfinished(s.plans) == nil:
		s.plans = append(s.plans, readPlan(&in))
	default:
		return errors.New("the controller's snapshot has a row that is unknown or out of order")
	}
	if err := in.Finish(); err != nil {
		return fmt.Errorf("the controller's snapshot: %w", err)
	}
	return nil
}

// Hash summarizes the state. It is worked out once for each change.
func (m *Machine) Hash() uint64 {
	if m.hashed != m.state {
		digest := xxhash.New()
		for _, value := range m.Snapshot() {
			_, _ = digest.Write(value) // It cannot fail.
		}
		m.hash, m.hashed = digest.Sum64(), m.state
	}
	return m.hash
}
