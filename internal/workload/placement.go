package workload

import (
	"fmt"
	"slices"

	"github.com/patchouli/patchouli/internal/keyspace"
	"github.com/patchouli/patchouli/internal/slots"
	"github.com/patchouli/patchouli/linearizability"
)

// crossSlot is the first word of the refusal of a request that spans shards.
const crossSlot = "CROSSSLOT"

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
	tagged := !f.pattern.scattered && w.rng.IntN(5) > 0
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

// spansSlots reports whether a request to the family needs several slots at one
// instant. A listing by itself does not.
func (f *family) spansSlots(r linearizability.Request) bool {
	commands := slices.Clone(r.Commands)
	for _, c := range r.Conditions {
		commands = append(commands, c.Command)
	}
	used := map[int]bool{}
	for _, c := range commands {
		switch c.Args[0] {
		case "FLUSHDB", "FLUSHALL":
			return true
		case "SCAN", "KEYS", "DBSIZE", "RANDOMKEY":
			return r.Transaction
		}
		for _, arg := range c.Args[1:] {
			if slices.Contains(f.keys, arg) { // no value or element is named like a key
				used[slotOf(arg)] = true
			}
		}
	}
	return len(used) > 1
}
