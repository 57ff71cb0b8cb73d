package keyspace

import (
	"cmp"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/patchouli/patchouli/internal/data/rows"
)

// An Element is a dict's field, a set's member, which has no value, a sorted set's [Member],
// or a list's value, whose name is its place.
type Element struct {
	Name, Value []byte
	Deadline    int64
}

func (e Element) size() int64 { return int64(elementOverhead + len(e.Name) + len(e.Value)) }

func elementOf(row rows.Row) Element {
	key, value := row.Key(), row.Value()
	if partOf(key) == partScores {
		const nameStart = partPrefixSize + scoreSize
		return Element{Name: key[nameStart:], Value: key[partPrefixSize:nameStart]}
	}
	deadline, n := binary.Uvarint(value)
	return Element{elementName(key), value[n:], int64(deadline)}
}

// A Collection is an open key of any type but Atom. Whoever changes it must Save it, and
// must not change its key by other means in between.
type Collection struct {
	view   *View
	key    Key
	record Record

	stored, changed, expiriesChanged bool
}

// Open returns the collection at k, which is empty if there is no such key. It
// fails if k holds another type.
func (v *View) Open(k Key, t Type) (c Collection, ok bool) {
	r := v.Get(k)
	if !r.Exists() {
		return v.Create(k, t), true
	}
	return Collection{view: v, key: k, record: r, stored: true}, r.Type == t
}

// Create returns an empty collection. If it gains elements, saving it replaces
// whatever k holds.
func (v *View) Create(k Key, t Type) Collection {
	return Collection{view: v, key: k, record: Record{Type: t}}
}

// Len returns the number of elements.
func (c *Collection) Len() int {
	c.view.draft.needCount(c.record.id)
	return c.record.count
}

// Exists reports whether there was such a key when the collection was opened.
func (c *Collection) Exists() bool { return c.stored }

// End returns the position after that of the last element that a bucket may have,
// or 0 if no bucket follows.
func (c *Collection) End() Position {
	if c.view.draft != nil {
		return 0 // it has them joined
	}
	return bucketStart(int(c.record.spread.index)+1, max(c.record.Buckets(), 1)) % endOfElements
}

// Compare orders collections that have elements, and gives 0 only for the same one. A
// number alone would not do: its slot may have come from a store that gave out the same.
func (c *Collection) Compare(other *Collection) int {
	return cmp.Or(cmp.Compare(c.key.slot, other.key.slot), cmp.Compare(c.record.id, other.record.id))
}

func appendPart(dst []byte, slot int, id uint64, part byte) []byte {
	return append(appendCollection(dst, slot, id), part)
}

// elementRow and expiryRow return row keys that are valid until the next use of the store.
func (c *Collection) elementRow(name []byte) []byte {
	if c.record.Type == List {
		return c.orderRow(name)
	}
	v := c.view
	v.rowKey = appendHashed(appendPart(v.rowKey[:0], c.key.slot, c.record.id, partElements), name)
	return v.rowKey
}

func (c *Collection) expiryRow(e Element) []byte {
	v := c.view
	v.rowKey = appendPart(v.rowKey[:0], c.key.slot, c.record.id, partExpiries)
	v.rowKey = append(appendDeadline(v.rowKey, e.Deadline), e.Name...)
	return v.rowKey
}

// Get returns the element of that name, if there is one.
func (c *Collection) Get(name []byte) (e Element, ok bool) {
	if c.record.id == 0 {
		return Element{}, false
	}
	c.view.draft.needElement(c.record.id, name)
	if row := c.view.rows.Get(c.elementRow(name)); row.Exists() {
		if e = elementOf(row); !due(e.Deadline, c.view.At) {
			return e, true
		}
	}
	return Element{}, false
}

// Has reports whether there is an element of that name.
func (c *Collection) Has(name []byte) bool {
	_, ok := c.Get(name)
	return ok
}

// Elements yields the elements from a position on. Those of a list are their ranks.
func (c *Collection) Elements(from Position) iter.Seq2[Position, Element] {
	return func(yield func(Position, Element) bool) {
		if c.record.id == 0 || from >= endOfElements {
			return
		}
		if c.record.Type == List {
			c.walk(Interval{int(from), c.record.count}, false, func(rank int, e Element) bool { return yield(Position(rank), e) })
			return
		}
		known, passed := c.view.draft.knownFrom(c.record.id, from), 0
		start := binary.BigEndian.AppendUint32(appendPart(nil, c.key.slot, c.record.id, partElements), uint32(from))
		for row := range c.view.rows.Range(start[:partPrefixSize], start) {
			c.view.visit(row)
			position := Position(binary.BigEndian.Uint32(row.Key()[partPrefixSize:]))
			if position >= known {
				break
			}
			if e := elementOf(row); !due(e.Deadline, c.view.At) && !yield(position, e) {
				return
			}
			passed++
		}
		c.view.draft.needMore(c.record.id, known, passed)
	}
}

// Each yields every element, in the order of Elements. It is for a caller that wants them all.
func (c *Collection) Each(yield func(Element) bool) {
	if !c.view.draft.needElements(c.record.id) {
		return
	}
	for _, e := range c.Elements(0) {
		if !yield(e) {
			return
		}
	}
}

// All returns what Each yields.
func (c *Collection) All() []Element {
	if !c.view.draft.needElements(c.record.id) {
		return nil
	}
	return slices.AppendSeq(make([]Element, 0, c.Len()), c.Each)
}

// Indexed returns a function that gives each element for one i below Len, until the
// store next changes. It takes logarithmic time, unless the view is hiding some elements.
func (c *Collection) Indexed() func(i int) Element {
	if c.record.Type.ordered() {
		return c.At
	}
	if sample := c.view.draft.sampler(c); sample != nil {
		return sample
	}
	if due(c.record.firstExpiry, c.view.At) {
		all := c.All()
		return func(i int) Element { return all[i] }
	}
	first := c.view.rows.Rank(appendPart(nil, c.key.slot, c.record.id, partElements))
	return func(i int) Element {
		row := c.view.rows.At(first + i)
		c.view.visit(row)
		return elementOf(row)
	}
}

// Put adds or replaces an element, and reports whether it was new.
func (c *Collection) Put(e Element) (added bool) {
	if c.record.id == 0 {
		c.record.id = c.view.nextVersion()
	}
	c.view.draft.needElement(c.record.id, e.Name)
	old := c.putRow(e)
	if old.Exists() {
		c.subtract(elementOf(old))
	}
	c.changed = true
	weight := weightOf(len(e.Name) + len(e.Value))
	if c.view.stored += weight; c.record.Type == SortedSet {
		c.view.stored += weight
	}
	c.record.count++
	c.record.bytes += e.size()
	if e.Deadline != Never {
		c.view.rows.Put(c.expiryRow(e))
		c.view.stored += weightOf(len(e.Name))
		c.expiriesChanged = true
	}
	return !old.Exists()
}

func (c *Collection) putRow(e Element) (old rows.Row) {
	var deadline [binary.MaxVarintLen64]byte
	old = c.view.rows.Put(c.elementRow(e.Name), binary.AppendUvarint(deadline[:0], uint64(e.Deadline)), e.Value)
	if c.record.Type == SortedSet {
		c.unscore(old)
		c.view.rows.Put(c.orderRow(e.Value, e.Name))
	}
	return old
}

// SetDeadline changes the deadline of an element that Get returned. Setting the
// same one again counts as a change, but does not copy the value again.
func (c *Collection) SetDeadline(e Element, deadline int64) {
	c.changed = true
	if e.Deadline != deadline {
		e.Deadline = deadline
		c.Put(e)
	}
}

// Delete removes an element, and reports whether there was one.
func (c *Collection) Delete(name []byte) bool {
	c.view.draft.needElement(c.record.id, name)
	old := c.view.rows.Delete(c.elementRow(name))
	if c.record.Type == SortedSet {
		c.unscore(old)
	}
	if old.Exists() {
		c.subtract(elementOf(old))
	}
	return old.Exists()
}

func (c *Collection) subtract(e Element) {
	c.changed = true
	c.record.count--
	c.record.bytes -= e.size()
	if e.Deadline != Never {
		c.view.rows.Delete(c.expiryRow(e))
		c.expiriesChanged = true
	}
}

// Save gives the key a new version if the collection changed. An emptied
// collection loses its key, and so its deadline, unless it is spread.
func (c *Collection) Save() {
	switch {
	case !c.changed:
	case !c.record.vanished():
		if c.expiriesChanged {
			c.record.firstExpiry = c.findFirstExpiry()
		}
		c.view.Put(c.key, c.record)
	case c.stored:
		c.view.Delete(c.key)
	}
}

func (c *Collection) findFirstExpiry() int64 {
	prefix := appendPart(nil, c.key.slot, c.record.id, partExpiries)
	for row := range c.view.rows.Range(prefix, prefix) {
		return deadlineAt(row.Key()[partPrefixSize:])
	}
	return Never
}
