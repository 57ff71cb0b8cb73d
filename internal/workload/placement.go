package workload

import (
	"fmt"
	"slices"

	"github.com/patchouli/patchouli/internal/keyspace"
	"github.com/patchouli/patchouli/internal/slots"
)

// place names a family's keys. In a sharded cluster they get random slots that no
// recent family has.
func (w *Workload) place(f *family, name string) {
	if !w.opts.Sharded {
		f.nameKeys(name, w.rng.IntN(2) == 0)
		return
	}
	if len(w.taken) > slots.Count/4 {
		clear(w.taken) // keeps the search short
	}
	tagged := !f.pattern.scattered && w.rng.IntN(4) == 0
	for f.keys == nil || slices.ContainsFunc(f.keys, func(key string) bool { return w.taken[slotOf(key)] }) {
		f.nameKeys(fmt.Sprintf("%s.%x", name, w.rng.IntN(1<<20)), tagged)
	}
	for _, key := range f.keys {
		w.taken[slotOf(key)] = true
	}
}

// nameKeys puts all keys in one slot if they are tagged.
func (f *family) nameKeys(name string, tagged bool) {
	if f.prefix = name + ":"; tagged {
		f.prefix = "{" + f.prefix + "}"
	}
	f.keys = make([]string, f.pattern.keys)
	for i := range f.keys {
		f.keys[i] = f.prefix + string(rune('a'+i))
	}
}

func slotOf(key string) int { return keyspace.Slot([]byte(key)) }
