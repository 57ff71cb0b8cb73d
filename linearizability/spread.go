package linearizability

import (
	"slices"
	"strings"

	"github.com/patchouli/patchouli/internal/base/request"
)

// This file holds what sets a spread dict or set apart from an ordinary one.

func (v value) isSpread() bool { return v.buckets > 0 }

func spread(x *execution) Reply {
	kind := dict
	if strings.EqualFold(x.Args[2], "SET") {
		kind = set
	}
	x.failIf(!strings.EqualFold(x.Args[2], typeNames[kind]), syntaxError)
	n := x.integer(x.Args[3])
	x.failIf(n < 0 || n > request.MaxBuckets, "ERR buckets out of range")
	v := x.collection(kind)
	switch {
	case n == v.buckets:
		x.idle = true
	case n == 0 && len(v.elements) == 0:
		x.put(x.key(0), value{})
	default:
		v.kind, v.buckets = kind, n
		x.put(x.key(0), v)
	}
	return okReply
}

func buckets(x *execution) Reply { return integer(x.get(x.key(0)).buckets) }

// maxLingering is how many milliseconds listings may show a spread key after its
// deadline. The store promises about a second.
const maxLingering = 2000

// A remnant is what listings may still show of a spread key that has expired.
type remnant struct {
	kind  valueKind
	until int64 // before allowing for skew
}

// remains returns what v leaves if it expires.
func (v value) remains() remnant {
	if !v.isSpread() {
		return remnant{}
	}
	return remnant{v.kind, add(v.deadline.latest, maxLingering)}
}

// spreadable returns the keys that a SPREAD names, and those that one of them may
// have been renamed, copied or moved to.
func spreadable(events []*event) map[key]bool {
	var pending []key
	heirs := map[key][]key{}
	for _, e := range events {
		for _, in := range e.commands {
			if len(in.keys) == 0 {
				continue
			}
			switch strings.ToUpper(in.Args[0]) {
			case "SPREAD":
				pending = append(pending, in.keys[0])
			case "RENAME", "RENAMENX", "COPY", "MOVE":
				heirs[in.keys[0]] = append(heirs[in.keys[0]], in.keys[1])
			}
		}
	}
	found := map[key]bool{}
	for ; len(pending) > 0; pending = pending[1:] {
		if k := pending[0]; !found[k] {
			found[k], pending = true, append(pending, heirs[k]...)
		}
	}
	return found
}

// apartIn reports whether e and other use different elements of k, and nothing else of it.
func (e *event) apartIn(k key, other *event) bool {
	ours, theirs := e.elementsOf(k), other.elementsOf(k)
	return len(ours) > 0 && len(theirs) > 0 &&
		!slices.ContainsFunc(ours, func(name string) bool { return slices.Contains(theirs, name) })
}

// elementsOf returns the elements of k that e names, or none if it needs the whole key.
func (e *event) elementsOf(k key) (all []string) {
	for _, in := range slices.Concat(e.conditions, e.commands) {
		if slices.Contains(in.keys, k) {
			named := namedElements(in.Args)
			if len(named) == 0 {
				return nil
			}
			all = append(all, named...)
		}
	}
	return all
}

// namedElements returns the elements that a command is confined to, if it is. Its
// arity must fit.
func namedElements(args []string) []string {
	counted := func() []string {
		i := slices.IndexFunc(args[2:], func(arg string) bool {
			return strings.EqualFold(arg, "FIELDS") || strings.EqualFold(arg, "MEMBERS")
		})
		return args[min(2+i+2, len(args)):]
	}
	switch strings.ToUpper(args[0]) {
	case "HGET", "HSTRLEN", "HEXISTS", "HSETNX", "HINCRBY", "HINCRBYFLOAT", "SISMEMBER":
		return args[2:3]
	case "HMGET", "HDEL", "SMISMEMBER", "SADD", "SREM":
		return args[2:]
	case "SMOVE":
		return args[3:]
	case "HSET", "HMSET":
		return firstOfPairs(args[2:])
	case "HSETEX":
		return firstOfPairs(counted())
	case "HGETEX", "HGETDEL",
		"HEXPIRE", "HPEXPIRE", "HEXPIREAT", "HPEXPIREAT", "HPERSIST", "HTTL", "HPTTL", "HEXPIRETIME", "HPEXPIRETIME",
		"SEXPIRE", "SPEXPIRE", "SEXPIREAT", "SPEXPIREAT", "SPERSIST", "STTL", "SPTTL", "SEXPIRETIME", "SPEXPIRETIME":
		return counted()
	default:
		return nil
	}
}

func firstOfPairs(args []string) (firsts []string) {
	for pair := range slices.Chunk(args, 2) {
		firsts = append(firsts, pair[0])
	}
	return firsts
}
