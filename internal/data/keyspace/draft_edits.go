package keyspace

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/patchouli/patchouli/internal/data/rows"
)

// An Outcome is all that a run has done to a draft.
type Outcome struct {
	// Now and Version are for each store to inherit before it applies the rest.
	Now     int64
	Version uint64
	// Flushed names the namespaces to flush before any edit, with "" for all.
	Flushed [][]byte
	Edits   []Edit
}

// Outcome returns what the run has done, in parts of about size bytes. Working it
// out may meet gaps, like the run itself.
func (d *Draft) Outcome(size int) Outcome {
	touched := map[string]bool{}
	for before, after := range d.store.journal.Changes(d.store.rows, 0) {
		if row := changedKey(before, after); tableOf(row) == tableKey {
			k, _ := parseKeyRow(row)
			touched[k.ID()] = true
		}
	}
	o := Outcome{Now: d.now, Version: d.store.version, Flushed: d.flushed}
	changes, view := d.elementChanges(), View{Store: d.store, At: d.now}
	events := d.store.Events.takeByKey()
	for _, c := range d.keys {
		if d.Oversized() {
			break // before a short request has cost gigabytes
		}
		k := c.home.want.Key
		if !touched[k.ID()] {
			continue // or flushed, which its stores will do themselves
		}
		var edits []Edit
		if r := view.Get(k); r.id != 0 && r.id == c.loaded.id && r.spread.base == c.loaded.spread.base && !d.hasFlushed(k) {
			edits = d.patches(c, r, changes[r.id])
		} else {
			edits = d.replacements(c, Collection{view: &view, key: k, record: r})
		}
		if len(edits) > 0 {
			edits[0].events = events[keyName{string(k.Namespace), string(k.Name)}]
		}
		for _, e := range edits {
			if len(o.Flushed) > 0 {
				e.record.version = 0 // it must exceed the flush's, which only the store knows
			}
			o.Edits = e.split(o.Edits, size)
		}
	}
	return o
}

// hasFlushed reports whether k's stores will lose their rows of it, even if the run has
// kept it in another namespace meanwhile.
func (d *Draft) hasFlushed(k Key) bool {
	return slices.ContainsFunc(d.flushed, func(namespace []byte) bool { return len(namespace) == 0 || bytes.Equal(namespace, k.Namespace) })
}

type elementChange struct {
	name   []byte
	before rows.Row // at the start of the run
}

// elementChanges returns what the run has touched in each loaded collection.
func (d *Draft) elementChanges() map[uint64][]elementChange {
	if len(d.byID) == 0 {
		return nil
	}
	changes, seen := map[uint64][]elementChange{}, map[string]bool{}
	for before, after := range d.store.journal.Changes(d.store.rows, 0) {
		row := changedKey(before, after)
		if !isElement(row) {
			continue
		}
		if id := binary.BigEndian.Uint64(row[tablePrefixSize:]); d.byID[id] != nil && !seen[string(row)] {
			seen[string(row)] = true
			changes[id] = append(changes[id], elementChange{elementName(row), before})
		}
	}
	return changes
}

// editOf starts an edit that gives one bucket of a key the record r.
func (c *copied) editOf(kind editKind, r Record, bucket int) Edit {
	s := c.bucket(bucket, max(r.Buckets(), 1))
	r.id, r.count, r.bytes, r.firstExpiry = 0, 0, 0, Never
	r.spread.index, r.spread.changes = uint16(bucket), 0
	e := Edit{Key: s.want.Key, kind: kind, record: r}
	if kind == replace {
		e.Growth = r.size(e.Key) - s.latest.size
	}
	return e
}

// patches brings a collection up to date, in the buckets that have changed.
func (d *Draft) patches(c *copied, r Record, changes []elementChange) (edits []Edit) {
	places := map[int]int{}
	editFor := func(bucket int) *Edit {
		if _, ok := places[bucket]; !ok {
			places[bucket], edits = len(edits), append(edits, c.editOf(patch, r, bucket))
		}
		return &edits[places[bucket]]
	}
	now := Collection{view: &View{Store: d.store, At: d.now}, key: c.home.want.Key, record: r}
	for _, change := range changes {
		e := editFor(BucketAt(PositionOf(change.name), c.buckets()))
		if change.before.Exists() {
			e.Growth -= elementOf(change.before).size()
		}
		if element, exists := now.Get(change.name); exists {
			e.puts, e.Growth = append(e.puts, element), e.Growth+element.size()
		} else {
			e.deletes = append(e.deletes, change.name)
		}
	}
	if r.Deadline != c.loaded.Deadline {
		d.needRecords(c)
		for bucket := range c.buckets() {
			editFor(bucket)
		}
	}
	if len(edits) == 0 {
		editFor(0)
	}
	edits[0].record.spread.changes = r.spread.changes - c.loaded.spread.changes
	return edits
}

// replacements puts a key, or its absence, in place of all that was there.
func (d *Draft) replacements(c *copied, now Collection) (edits []Edit) {
	r, buckets := now.record, max(now.record.Buckets(), 1)
	d.needRecords(c)
	d.needShares(c, buckets)
	replaced := map[int]bool{}
	if r.Exists() {
		for bucket := range buckets {
			edits = append(edits, c.editOf(replace, r, bucket))
			replaced[edits[bucket].Key.slot] = true
		}
		edits[0].record.spread.changes = r.spread.changes
	}
	if r.id != 0 && d.needElements(r.id) {
		for position, element := range now.Elements(0) {
			e := &edits[BucketAt(position, buckets)]
			e.puts, e.Growth = append(e.puts, element), e.Growth+element.size()
		}
	}
	for bucket := range c.buckets() {
		if s := c.bucket(bucket, c.buckets()); !replaced[s.want.Key.slot] {
			edits = append(edits, Edit{Key: s.want.Key, kind: remove, Growth: -s.latest.size})
		}
	}
	return edits
}
