package keyspace

// A store calls these before it depends on something that a draft may lack. They
// take a nil draft, and the ID of any collection: one that a run has made is whole.

const (
	// leastWalk is how many elements a walk fetches at first. It doubles from there.
	leastWalk = 256
	// A collection of up to smallSample elements is fetched whole for a random pick.
	smallSample = 16
)

func (d *Draft) loadedAs(id uint64) *copied {
	if d == nil {
		return nil
	}
	return d.byID[id]
}

func (d *Draft) noteFlush(namespace []byte) {
	if d != nil {
		d.flushed = append(d.flushed, namespace)
		d.store.version += d.changes
	}
}

// needCount asks for the records of all buckets.
func (d *Draft) needCount(id uint64) {
	if c := d.loadedAs(id); c != nil {
		d.needRecords(c)
	}
}

// needBuckets is needCount for a key's version.
func (d *Draft) needBuckets(k Key) {
	if d != nil {
		d.needRecords(d.byName[k.ID()])
	}
}

func (d *Draft) needRecords(c *copied) (known bool) {
	return c.fetched == c.buckets() || d.needShares(c, c.buckets())
}

// needShares asks for whatever is in the slots of so many buckets.
func (d *Draft) needShares(c *copied, buckets int) (known bool) {
	known = true
	for i := range buckets {
		if s := c.bucket(i, buckets); !s.fetched {
			d.ask(s)
			known = false
		}
	}
	return known
}

func (d *Draft) needElement(id uint64, name []byte) {
	c := d.loadedAs(id)
	if c == nil || c.loaded.Type == List { // whose places come from its rows, or are free
		return
	}
	position := PositionOf(name)
	s := c.bucket(BucketAt(position, c.buckets()), c.buckets())
	if !s.asked[string(name)] && s.knownFrom(position) == position {
		w := d.ask(s)
		w.names = append(w.names, name)
	}
}

// needElements asks for all elements.
func (d *Draft) needElements(id uint64) (known bool) {
	c := d.loadedAs(id)
	if c == nil {
		return true
	}
	if c.loaded.Type.ordered() {
		return d.needHoles(&c.home)
	}
	known = true
	for i := range c.buckets() {
		s := c.bucket(i, c.buckets())
		if from := s.knownFrom(bucketStart(i, c.buckets())); from < bucketStart(i+1, c.buckets()) {
			w := d.ask(s)
			w.from, w.count, known = from, everyElement, false
		}
	}
	return known
}

func (s *share) knownFrom(from Position) Position {
	for _, known := range s.spans {
		if known.from <= from && from < known.to {
			return known.to
		}
	}
	return from
}

// knownFrom returns the first position, from one on, at which elements may be missing.
func (d *Draft) knownFrom(id uint64, from Position) Position {
	c := d.loadedAs(id)
	if c == nil {
		return endOfElements
	}
	for i := BucketAt(from, c.buckets()); i < c.buckets(); i++ {
		end := bucketStart(i+1, c.buckets())
		if from = min(c.bucket(i, c.buckets()).knownFrom(from), end); from < end {
			break
		}
	}
	return from
}

// needMore asks for the elements at which a walk has run out, after passing so many.
func (d *Draft) needMore(id uint64, from Position, passed int) {
	if from >= endOfElements {
		return
	}
	c, count := d.byID[id], min(max(leastWalk, 2*passed), everyElement)
	for i := BucketAt(from, c.buckets()); i < c.buckets() && count > 0; i++ {
		s := c.bucket(i, c.buckets())
		if w := d.ask(s); w.count == 0 {
			w.from, w.count = max(from, bucketStart(i, c.buckets())), count
		}
		count -= s.latest.record.count
	}
}

// sampler stands in for Indexed, unless all elements are at hand. Its callers choose
// i at random, so any element will do for an i, as long as all are equally likely and
// none serves for two. It draws from those that were loaded and those that the run has
// added, and passes over those that the run has deleted.
func (d *Draft) sampler(collection *Collection) func(i int) Element {
	id := collection.record.id
	c := d.loadedAs(id)
	if c == nil || d.knownFrom(id, 0) == endOfElements {
		return nil
	}
	if !d.needRecords(c) {
		return func(int) Element { return Element{} }
	}
	var added [][]byte
	for _, change := range d.elementChanges()[id] {
		if !change.before.Exists() {
			added = append(added, change.name)
		}
	}
	candidates, drawn, given := c.loaded.count+len(added), map[int]bool{}, map[int]Element{}
	draw := func() Element {
		for candidates > smallSample && 2*len(drawn) < candidates {
			n := d.random.IntN(candidates)
			if drawn[n] {
				continue
			}
			drawn[n] = true
			var name []byte
			var known bool
			if n < len(added) {
				name = added[n]
			} else if name, known = d.nameAt(c, n-len(added)); !known {
				return Element{}
			}
			if e, exists := collection.Get(name); exists {
				return e
			}
		}
		if len(drawn) < candidates { // once is enough
			candidates = 0
			d.needElements(id)
		}
		return Element{}
	}
	return func(i int) Element {
		if _, ok := given[i]; !ok {
			given[i] = draw()
		}
		return given[i]
	}
}

// nameAt returns the name of the element that had a rank when it was loaded.
func (d *Draft) nameAt(c *copied, rank int) (name []byte, known bool) {
	s := &c.home
	for i := 1; rank >= s.latest.record.count; i++ {
		rank -= s.latest.record.count
		s = c.bucket(i, c.buckets())
	}
	if name, known = s.byRank[rank]; !known {
		w := d.ask(s)
		w.ranks = append(w.ranks, rank)
	}
	return name, known
}
