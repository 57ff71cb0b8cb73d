package sm

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/data/keyevent"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// addMember leaves a member that is already there alone, deadline and all.
func addMember(set *keyspace.Collection, member keyspace.Element) (added bool) {
	return !set.Has(member.Name) && set.Put(member)
}

func sadd(c *call, set *keyspace.Collection) error {
	added := 0
	for _, name := range c.args[2:] {
		added += oneIf(addMember(set, keyspace.Element{Name: name}))
	}
	if c.count(added); added > 0 {
		set.Notify("sadd")
	}
	return nil
}

func smismember(c *call, set *keyspace.Collection) error {
	c.header(reply.Array, len(c.args)-2)
	for _, name := range c.args[2:] {
		c.boolean(set.Has(name))
	}
	return nil
}

func smove(c *call, src *keyspace.Collection) error {
	if !src.Exists() {
		c.boolean(false)
		return nil
	}
	dst, err := c.open(2, keyspace.Set)
	if err != nil {
		return err
	}
	member, exists := src.Get(c.args[3])
	if exists && src.Compare(&dst) != 0 {
		src.Delete(member.Name)
		if src.Notify("srem"); addMember(&dst, member) {
			dst.Notify("sadd")
		}
		dst.Save()
	}
	c.boolean(exists)
	return nil
}

// An operator combines one or more sets. It may reorder them.
type operator func(sets []keyspace.Collection) []keyspace.Element

func (c *call) openSets(first, last int) ([]keyspace.Collection, error) {
	var sets []keyspace.Collection
	for i := first; i <= last; i++ {
		set, err := c.open(i, keyspace.Set)
		if err != nil {
			return nil, err
		}
		sets = append(sets, set)
	}
	return sets, nil
}

func combine(op operator) handler {
	return func(c *call) error {
		sets, err := c.openSets(1, len(c.args)-1)
		if err == nil {
			c.list(nameSet, op(sets))
		}
		return err
	}
}

// combineAndStore makes a new set, so neither it nor its members have deadlines.
func combineAndStore(op operator) handler {
	return func(c *call) error {
		sets, err := c.openSets(2, len(c.args)-1)
		if err != nil {
			return err
		}
		k := c.key(1)
		result := c.view.Create(k, keyspace.Set)
		for _, member := range op(sets) {
			result.Put(keyspace.Element{Name: member.Name})
		}
		c.storeResult(k, &result, keyevent.Set, c.Name)
		return nil
	}
}

// distinct orders sets from the smallest up and drops repeats, so that naming
// a key many times does not multiply the work.
func distinct(sets []keyspace.Collection) []keyspace.Collection {
	slices.SortFunc(sets, func(a, b keyspace.Collection) int {
		return cmp.Or(cmp.Compare(a.Len(), b.Len()), a.Compare(&b))
	})
	return slices.CompactFunc(sets, func(a, b keyspace.Collection) bool { return a.Compare(&b) == 0 })
}

// noLimit is SINTERCARD's way to ask for every member.
const noLimit = 0

// filter returns up to limit members of set that all the others have, or with
// want false that none has.
func filter(set *keyspace.Collection, others []keyspace.Collection, want bool, limit int64) (kept []keyspace.Element) {
candidates:
	for _, member := range set.Elements(0) {
		for i := range others {
			if others[i].Has(member.Name) != want {
				continue candidates
			}
		}
		if kept = append(kept, member); int64(len(kept)) == limit {
			break
		}
	}
	return kept
}

func intersectionUpTo(sets []keyspace.Collection, limit int64) []keyspace.Element {
	sets = distinct(sets)
	return filter(&sets[0], sets[1:], true, limit)
}

func intersection(sets []keyspace.Collection) []keyspace.Element {
	return intersectionUpTo(sets, noLimit)
}

func difference(sets []keyspace.Collection) []keyspace.Element {
	first, others := &sets[0], distinct(sets[1:])
	// Walk whichever takes fewer steps: first once per other set, or all of them once.
	total := 0
	for i := range others {
		total += others[i].Len()
	}
	if first.Len()*len(others) <= first.Len()+total {
		return filter(first, others, false, noLimit)
	}
	excluded := union(others)
	return slices.DeleteFunc(first.All(), func(member keyspace.Element) bool {
		_, found := slices.BinarySearchFunc(excluded, member, compareNames)
		return found
	})
}

// union returns the members in byte order.
func union(sets []keyspace.Collection) (all []keyspace.Element) {
	for _, set := range distinct(sets) {
		all = append(all, set.All()...)
	}
	slices.SortFunc(all, compareNames)
	return slices.CompactFunc(all, func(a, b keyspace.Element) bool { return bytes.Equal(a.Name, b.Name) })
}

func sintercard(c *call) error {
	keys, err := parseInt(c.args[1])
	if err != nil || keys < 1 {
		return failure("ERR numkeys should be greater than 0")
	}
	if keys > int64(len(c.args)-2) {
		return failure("ERR Number of keys can't be greater than number of args")
	}
	limit := int64(noLimit)
	for rest := c.args[2+keys:]; len(rest) > 0; rest = rest[2:] {
		if len(rest) < 2 || !isWord(rest[0], "limit") {
			return errSyntax
		}
		if limit, err = parseInt(rest[1]); err != nil || limit < 0 {
			return failure("ERR LIMIT can't be negative")
		}
	}
	sets, err := c.openSets(2, 1+int(keys))
	if err == nil {
		c.count(len(intersectionUpTo(sets, limit)))
	}
	return err
}
