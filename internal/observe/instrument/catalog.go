package instrument

import (
	"slices"
	"strings"

	"github.com/patchouli/patchouli/internal/data/sm"
	"github.com/patchouli/patchouli/internal/observe/figures"
)

// A command is what requests are counted under.
type command struct {
	index  int // in the catalog
	name   string
	kind   figures.Kind
	lookup lookup
}

// A lookup says how a command's reply shows whether it has found what it was asked for.
type lookup byte

const (
	noLookup  lookup = iota
	oneValue         // null is a miss
	eachValue        // so is each null of an array
	anyValues        // an empty collection is
)

var lookups = map[string]lookup{
	"get": oneValue, "getdel": oneValue, "getex": oneValue, "hget": oneValue, "lindex": oneValue, "zscore": oneValue,
	"mget": eachValue, "hmget": eachValue, "zmscore": eachValue,
	"hgetall": anyValues, "hkeys": anyValues, "hvals": anyValues, "smembers": anyValues,
}

var (
	// All that is no command is counted as one, so that callers cannot make up labels.
	unknown = &command{name: "unknown", kind: figures.Local}
	// A transaction is counted as a whole, beside its commands.
	transaction = &command{name: "exec", kind: figures.Write}
	// A rehearsal is a step of the Go client's Txn, which repeats the writes before it.
	rehearsal = &command{name: "rehearse", kind: figures.Read}

	catalog = buildCatalog()
	// byHash has the catalog's data commands by open addressing. A Go map would need a copy
	// of each name in lower case first.
	byHash = buildTable()
)

func buildCatalog() []*command {
	all := []*command{unknown, transaction, rehearsal}
	for _, c := range sm.Commands() {
		kind := figures.Read
		switch {
		case c.Blocks():
			kind = figures.Blocking
		case c.Write:
			kind = figures.Write
		}
		all = append(all, &command{name: c.Name, kind: kind, lookup: lookups[c.Name]})
	}
	slices.SortFunc(all, func(a, b *command) int { return strings.Compare(a.name, b.name) })
	for i, c := range all {
		c.index = i
	}
	return all
}

const tableSize = 2048

func buildTable() (table [tableSize]*command) {
	for _, c := range catalog {
		if c == unknown || c == transaction || c == rehearsal {
			continue
		}
		at := hash([]byte(c.name))
		for table[at] != nil {
			at = (at + 1) % tableSize
		}
		table[at] = c
	}
	return table
}

// longestName keeps a huge first argument from being hashed.
const longestName = 32

func find(args [][]byte) *command {
	if len(args) == 0 || len(args[0]) > longestName {
		return unknown
	}
	for at := hash(args[0]); byHash[at] != nil; at = (at + 1) % tableSize {
		if byHash[at].isNamed(args[0]) {
			return byHash[at]
		}
	}
	return unknown
}

// hash is the same in either case.
func hash(name []byte) (h uint) {
	for _, b := range name {
		h = h*31 + uint(b|0x20)
	}
	return h % tableSize
}

func (c *command) isNamed(name []byte) bool {
	if len(name) != len(c.name) {
		return false
	}
	for i, b := range name {
		if 'A' <= b && b <= 'Z' {
			b += 'a' - 'A'
		}
		if b != c.name[i] {
			return false
		}
	}
	return true
}

// NameOf returns the name that a data command is counted under.
func NameOf(name []byte) string { return find([][]byte{name}).name }
