package sm

import (
	"encoding/binary"
	"time"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// watchMarker opens the run that watches a key.
const watchMarker = 0x8f

// Watch returns a run for Read that asks how many elements a key has, if it is of type t.
// The result is Moved, Frozen, or Answered and then that number as a varint. After a 0, the
// machine keeps the watcher in mind for the given time: see [Machine.TakeRings].
func Watch(k keyspace.Key, t keyspace.Type, w keyspace.Watcher, life time.Duration) []byte {
	return codec.AppendUvarints(k.Append([]byte{watchMarker, byte(t)}), uint64(w.Node), w.ID, uint64(life.Milliseconds()))
}

// TakeRings returns the watchers whose keys have gained elements, and forgets them. They
// are this machine's own, and no part of its replicated state.
func (m *Machine) TakeRings() []keyspace.Ring { return m.store.TakeRings() }

// watch passes locks: it promises nothing, and their commit will ring.
func (m *Machine) watch(dst, run []byte, now int64) []byte {
	in := codec.NewReader(run[1:])
	t, k := keyspace.Type(in.Byte()), keyspace.ReadKey(&in)
	watcher, life := keyspace.Watcher{Node: uint32(in.Uvarint()), ID: in.Uvarint()}, int64(in.Uvarint())
	switch frozen := m.shard.Frozen(); {
	case in.Finish() != nil:
		return append(dst, byte(request.Later))
	case frozen.Has(k.Slot()):
		return append(dst, byte(request.Frozen))
	case !m.shard.Serving().Has(k.Slot()):
		return m.shard.AppendHint(append(dst, byte(request.Moved)), k.Slot())
	}
	view := keyspace.View{Store: m.store, At: max(now, m.store.Now())}
	return binary.AppendUvarint(append(dst, byte(request.Answered)), uint64(view.Watch(k, t, watcher, life)))
}
