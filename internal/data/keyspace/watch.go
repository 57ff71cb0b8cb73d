package keyspace

import (
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// maxWatches bounds those of one store. A watcher that is not kept learns of its key
// when it asks again.
const maxWatches = 1 << 17

// A Watcher is a number that means something to one node.
type Watcher struct {
	Node uint32
	ID   uint64
}

// A Ring tells a watcher that its key has been given elements. It is only a hint: they
// may be gone again, or the change undone.
type Ring struct {
	Watcher
	Elements int
}

// watches belong to one replica. They are not replicated, and change no result.
type watches struct {
	byKey map[uint64][]watch // by a hash, since a false ring costs only a try
	count int
	swept int64
	rings []Ring
}

type watch struct {
	Watcher
	want  Type
	until int64
}

func (k Key) hash() uint64 { return 31*xxhash.Sum64(k.Namespace) + xxhash.Sum64(k.Name) }

// Watch returns the length of the collection of type t at k. If there is none, the watcher
// gets one ring when there is, for at least life milliseconds.
func (v *View) Watch(k Key, t Type, watcher Watcher, life int64) (elements int) {
	if r := v.Get(k); r.Type == t {
		return r.count
	}
	w, hash := &v.watches, k.hash()
	if v.At >= w.swept+life {
		w.sweep(v.At)
	}
	w.drop(hash, func(old watch) bool { return old.Watcher == watcher })
	if w.byKey == nil {
		w.byKey = map[uint64][]watch{}
	}
	if w.count < maxWatches {
		w.byKey[hash] = append(w.byKey[hash], watch{watcher, t, v.At + life})
		w.count++
	}
	return 0
}

func (w *watches) sweep(now int64) {
	w.swept = now
	for _, hash := range slices.Sorted(maps.Keys(w.byKey)) {
		w.drop(hash, func(old watch) bool { return old.until <= now })
	}
}

func (w *watches) drop(hash uint64, done func(watch) bool) {
	before := w.byKey[hash]
	kept := slices.DeleteFunc(before, done)
	if w.count -= len(before) - len(kept); len(kept) == 0 {
		delete(w.byKey, hash)
	} else {
		w.byKey[hash] = kept
	}
}

// notice is called with each record that is stored.
func (w *watches) notice(k Key, r *Record) {
	if w.count == 0 || r.count == 0 {
		return
	}
	w.drop(k.hash(), func(old watch) bool {
		if old.want == r.Type {
			w.rings = append(w.rings, Ring{old.Watcher, r.count})
		}
		return old.want == r.Type
	})
}

// TakeRings returns those that are due, and forgets them.
func (s *Store) TakeRings() []Ring {
	rings := s.watches.rings
	s.watches.rings = nil
	return rings
}
