package router

import (
	"slices"

	"github.com/patchouli/patchouli/internal/data/txn"
)

// latches make a node's transactions take turns at each key, in the order in which they
// came. So only one from each node fights for a hot key's lock, where losing costs
// entries in the log. They are for speed alone.
type latches map[string][]*latch

// A latch is one transaction's place in the line for each of its keys.
type latch struct {
	keys  []string
	ahead int // in how many lines it is not the first
	ready func()
}

// join calls ready later, unless the latch has none ahead at once.
func (ls latches) join(uses []txn.Use, ready func()) *latch {
	l := &latch{ready: ready}
	for _, use := range uses {
		key := use.Key.ID()
		line := ls[key]
		if len(line) > 0 && line[len(line)-1] == l {
			continue
		}
		l.keys, l.ahead, ls[key] = append(l.keys, key), l.ahead+min(len(line), 1), append(line, l)
	}
	return l
}

func (ls latches) leave(l *latch) {
	if l == nil {
		return
	}
	for _, key := range l.keys {
		line := ls[key]
		if len(line) == 1 {
			delete(ls, key)
			continue
		}
		i := slices.Index(line, l)
		line = slices.Delete(line, i, i+1)
		if ls[key] = line; i == 0 {
			if line[0].ahead--; line[0].ahead == 0 {
				line[0].ready()
			}
		}
	}
}
