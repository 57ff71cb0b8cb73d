package sm

import (
	"iter"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/data/handoff"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/internal/data/rows"
	"github.com/patchouli/patchouli/internal/data/txn"
	"github.com/patchouli/patchouli/internal/storage/tiered"
)

// Tiered returns the machine as a replica with a memory budget drives it.
func (m *Machine) Tiered() tiered.Machine { return &coldSide{m: m} }

// maxIdleReply bounds the buffer that a coldSide keeps between reads.
const maxIdleReply = 64 << 10

// A coldSide is a machine as a replica with a memory budget sees it.
type coldSide struct {
	m      *Machine
	buffer []byte
	// coming is the time of the entry that is being foreseen.
	coming int64
}

func (c *coldSide) Tree() *rows.Tree { return c.m.store.Tree() }

func (*coldSide) Section(key []byte) (prefixLen int, resident bool) { return keyspace.Section(key) }

func (c *coldSide) Loose() iter.Seq2[[]byte, []byte] { return c.m.shard.Loose() }

func (c *coldSide) Close() { c.m.store.Unpin() }

func (c *coldSide) TryRead(op []byte, now int64, seed uint64) (reply []byte, ok bool) {
	if txn.ReadsPin(op) && c.m.store.HasColdPin() {
		return nil, false
	}
	ok = c.Tree().Try(func() { reply = c.m.Read(c.buffer, op, now, seed) })
	if ok && cap(reply) <= maxIdleReply {
		c.buffer = reply[:0]
	}
	return reply, ok
}

func (c *coldSide) Fork(op []byte) tiered.Fork {
	store := c.m.store.Fork(c.m.listedBy(op))
	return fork{&Machine{store: store, shard: c.m.shard.Over(store)}}
}

// listedBy returns the namespaces that a run lists or counts, where an empty name stands for all.
func (m *Machine) listedBy(run []byte) (namespaces [][]byte) {
	if handoff.IsOp(run) {
		return [][]byte{nil}
	}
	for q := range m.requestsOf(run) {
		for i := range q.steps {
			if s := &q.steps[i]; s.administers {
				return [][]byte{nil}
			} else if s.lists() {
				namespaces = append(namespaces, s.namespace)
			}
		}
	}
	return namespaces
}

// requestsOf yields the well-formed requests of a run, if it is one of requests.
func (m *Machine) requestsOf(run []byte) iter.Seq[*decoded] {
	return func(yield func(*decoded) bool) {
		defer m.releaseScratch()
		for in := codec.NewReader(run); in.Len() > 0; {
			if m.request.decode(&in) != nil || !yield(&m.request) {
				return
			}
		}
	}
}

type fork struct{ m *Machine }

func (f fork) Read(op []byte, now int64, seed uint64, interrupted func() error) (reply []byte, err error) {
	f.m.store.Tree().SetInterrupt(interrupted)
	err = rows.Guard(func() { reply = f.m.Read(nil, op, now, seed) })
	return reply, err
}

func (f fork) Rows(yield func(key, value []byte) bool) error {
	return rows.Guard(func() { f.m.Snapshot()(yield) })
}

func (f fork) Release() { f.m.store.Release() }
