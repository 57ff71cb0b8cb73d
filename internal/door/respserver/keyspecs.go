package respserver

import (
	"slices"
	"strings"

	"github.com/patchouli/patchouli/internal/base/reply"
)

// Key specifications tell a cluster client where a command's keys are, so that it can route it.

// countAt returns the position of the argument that counts keys, or 0.
func (e *entry) countAt() int { return 1 + slices.Index(strings.Fields(e.Syntax), "numkeys") }

// hasKeyOptions reports whether options can name keys, as SORT's do. COMMAND GETKEYS finds the one that is written.
func (e *entry) hasKeyOptions() bool { return strings.Contains(e.Syntax, "[BY ") }

type namedNumber struct {
	name   string
	number int
}

func (e *entry) appendKeySpecs(dst []byte) []byte {
	var specs [][]byte
	if e.FirstKey > 0 {
		last := e.LastKey
		if last > 0 {
			last -= e.FirstKey
		}
		specs = append(specs, e.keySpec("index", []namedNumber{{"index", e.FirstKey}},
			"range", []namedNumber{{"lastkey", last}, {"keystep", e.KeyStep}, {"limit", 0}}))
	}
	if at := e.countAt(); at > 0 {
		specs = append(specs, e.keySpec("index", []namedNumber{{"index", at}},
			"keynum", []namedNumber{{"keynumidx", 0}, {"firstkey", 1}, {"keystep", 1}}))
	}
	if e.hasKeyOptions() {
		specs = append(specs, e.keySpec("unknown", nil, "unknown", nil))
	}
	return append(reply.AppendHeader(dst, reply.Set, len(specs)), slices.Concat(specs...)...)
}

// keySpec flags all the keys of a write as RW, even those that it only reads.
func (e *entry) keySpec(begin string, where []namedNumber, find string, how []namedNumber) []byte {
	access := "RO"
	if e.Write {
		access = "RW"
	}
	out := reply.AppendBulk(reply.AppendHeader(nil, reply.Map, 3), "flags")
	out = reply.AppendStatus(reply.AppendHeader(out, reply.Set, 1), access)
	out = appendSearch(reply.AppendBulk(out, "begin_search"), begin, where)
	return appendSearch(reply.AppendBulk(out, "find_keys"), find, how)
}

func appendSearch(dst []byte, kind string, spec []namedNumber) []byte {
	dst = reply.AppendHeader(appendBulks(reply.AppendHeader(dst, reply.Map, 2), "type", kind, "spec"), reply.Map, len(spec))
	for _, field := range spec {
		dst = reply.AppendInt(reply.AppendBulk(dst, field.name), int64(field.number))
	}
	return dst
}
