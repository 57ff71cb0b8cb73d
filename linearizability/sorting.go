package linearizability

import (
	"cmp"
	"slices"
	"strings"
)

// A sorting is what the options of SORT say.
type sorting struct {
	from          end
	alpha         bool
	offset, count int64
	by            []string // the last counts, but any without a star means not to sort
	gets          []string
	store         []string // the last counts
	malformed     bool
}

func parseSorting(args []string) sorting {
	s := sorting{count: -1}
	for len(args) > 0 && !s.malformed {
		width := 1
		switch word := strings.ToUpper(args[0]); {
		case word == "ASC" || word == "DESC":
			s.from = word == "DESC"
		case word == "ALPHA":
			s.alpha = true
		case word == "LIMIT" && len(args) > 2:
			offset, offsetOK := parseInteger(args[1])
			count, countOK := parseInteger(args[2])
			s.offset, s.count, s.malformed, width = max(offset, 0), count, !offsetOK || !countOK, 3
		case word == "BY" && len(args) > 1:
			s.by, width = append(s.by, args[1]), 2
		case word == "GET" && len(args) > 1:
			s.gets, width = append(s.gets, args[1]), 2
		case word == "STORE" && len(args) > 1:
			s.store, width = args[1:2], 2
		default:
			s.malformed = true
		}
		args = args[width:]
	}
	return s
}

// A reference is a pattern of BY or GET: a key's name around a star, and perhaps a field.
type reference struct{ prefix, suffix, field string }

func parseReference(pattern string) (r reference, ok bool) {
	r.prefix, r.suffix, ok = strings.Cut(pattern, "*")
	if suffix, field, _ := strings.Cut(r.suffix, "->"); field != "" {
		r.suffix, r.field = suffix, field
	}
	return r, ok
}

// sortKeys are the source, any destination, and all that a pattern may lead to.
var sortKeys = scope{covered: func(c Command, named *keyspace) []key {
	s := parseSorting(c.Args[2:])
	keys := c.keysNamed(slices.Concat(c.Args[1:2], s.store))
	for _, pattern := range slices.Concat(s.by, s.gets) {
		r, ok := parseReference(pattern)
		for _, k := range named.all {
			if ok && k.namespace == c.Namespace && strings.HasPrefix(k.name, r.prefix) && strings.HasSuffix(k.name, r.suffix) {
				keys = append(keys, k)
			}
		}
	}
	return keys
}}

// follow returns what a pattern leads to from an item.
func (x *execution) follow(pattern, item string) Reply {
	if pattern == "#" {
		return bulk(item)
	}
	r, ok := parseReference(pattern)
	k := key{x.Namespace, r.prefix + item + r.suffix}
	switch {
	case !ok || !slices.Contains(x.keys, k):
		return nullReply
	case r.field == "":
		return atomReply(x.get(k))
	case x.get(k).kind == dict:
		return fieldReply(x.get(k).find(r.field))
	default:
		return nullReply
	}
}

// sortItems orders items by their weights, and those of equal weight by themselves.
func (x *execution) sortItems(items []string, s sorting) {
	weight := bulk
	if len(s.by) > 0 {
		weight = func(item string) Reply { return x.follow(s.by[len(s.by)-1], item) }
	}
	number := func(item string) float64 {
		if w := weight(item); w.Kind != Null {
			return x.score(w.Text)
		}
		return 0
	}
	if !s.alpha {
		convert(items, number) // even one that is compared with no other
	}
	slices.SortFunc(items, func(a, b string) int {
		if !s.alpha {
			return cmp.Or(cmp.Compare(number(a), number(b)), strings.Compare(a, b))
		}
		wa, wb := weight(a), weight(b)
		return cmp.Or(cmp.Compare(boolean(wa.Kind != Null).Int, boolean(wb.Kind != Null).Int), strings.Compare(wa.Text, wb.Text), strings.Compare(a, b))
	})
}

// sorted returns the items of the command's first key in the order that s asks for.
func (x *execution) sorted(s sorting) []string {
	v := x.get(x.key(0))
	x.failIf(v.kind == atom || v.kind == dict, "WRONGTYPE")
	items := slices.Concat(v.items, convert(v.ranked(), func(e element) string { return e.name }))
	if !slices.ContainsFunc(s.by, func(pattern string) bool { return !strings.Contains(pattern, "*") }) {
		x.sortItems(items, s)
	} else if v.kind == set && s.store == nil {
		return items // in no order that DESC could reverse
	}
	return facing(s.from, items)
}

func sortKey(x *execution) Reply {
	s := parseSorting(x.Args[2:])
	x.failIf(s.malformed || s.store != nil && !x.isWrite(), syntaxError)
	if s.gets == nil {
		s.gets = []string{"#"}
	}
	items := x.sorted(s)
	var replies []Reply
	for _, item := range firstOf(items[len(firstOf(items, s.offset)):], s.count) {
		for _, pattern := range s.gets {
			replies = append(replies, x.follow(pattern, item))
		}
	}
	if s.store == nil {
		x.idle = true
		return array(replies)
	}
	x.put(x.key(1), value{})
	x.putItems(x.key(1), convert(replies, func(r Reply) string { return r.Text }))
	return integer(len(replies))
}
