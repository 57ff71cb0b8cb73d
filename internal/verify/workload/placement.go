package workload

import (
	"fmt"
	"slices"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// place names a family's keys. In a sharded cluster they get random slots that no
// recent family has.
func (w *Workload) place(f *family, name string) {
	if !w.opts.Sharded {
		f.nameKeys(name, w.rng.IntN(2)*f.pattern.keys)
		return
	}
	if len(w.taken) > slots.Count/4 {
		clear(w.taken) // keeps the search short
	}
	tagged := 0
	switch n := w.rng.IntN(4); {
	case f.pattern.scattered:
	case n == 0:
		tagged = f.pattern.keys
	case n == 1 && f.pattern.keys > 2: // so that a request across shards has several keys in one slot
		tagged = 2
	}
	for f.keys == nil || slices.ContainsFunc(f.keys, func(key string) bool { return w.taken[slotOf(key)] }) {
		f.nameKeys(fmt.Sprintf("%s.%x", name, w.rng.IntN(1<<20)), tagged)
	}
	for _, key := range f.keys {
		w.taken[slotOf(key)] = true
	}
}

// nameKeys puts the first so many keys in one slot, by a tag.
func (f *family) nameKeys(name string, tagged int) {
	f.prefix, f.keys = name+":", make([]string, f.pattern.keys)
	for i := range f.keys {
		if f.keys[i] = f.prefix + string(rune('a'+i)); i < tagged {
			f.keys[i] += "{" + name + "}"
		}
	}
}

func slotOf(key string) int { return keyspace.Slot([]byte(key)) }
