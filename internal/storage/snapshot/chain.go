package snapshot

import (
	"bytes"
	"fmt"
	"slices"
)

// A Chain is the open files of one snapshot, oldest first, each beginning at the
// index where the one before it ends. Of the rows with one key, the newest counts.
//
// A chain never changes. Any number of jobs may read it at once, for as long as
// it is retained. With, Retain and Release belong to the one loop that owns its files.
type Chain []*File

// Restated says which keys are outside the layering: every file has all such rows
// that exist, so those of older files count for nothing. Nil means none.
type Restated func(key []byte) bool

// With returns the chain that has f in place of the files whose indexes it covers,
// or after them all, and retains it once. The result must have no hole or overlap.
func (c Chain) With(f *File) Chain {
	next := slices.DeleteFunc(slices.Clone(c), func(old *File) bool {
		return old.id.After >= f.id.After && old.id.Index <= f.id.Index
	})
	older := 0
	for older < len(next) && next[older].id.Index <= f.id.After {
		older++
	}
	next = slices.Insert(next, older, f)
	for i, file := range next {
		if file.id.After != next[:i].Index() {
			panic(fmt.Sprintf("snapshot: %v does not fit the chain %v", f.id, c.IDs()))
		}
	}
	next.Retain()
	return next
}

// Retain keeps the files open and on disk until a matching Release.
func (c Chain) Retain() {
	for _, f := range c {
		f.holders++
	}
}

// Release undoes one Retain. It returns the files that nothing holds any more,
// for a job to Discard. So the chain that the log names must stay retained.
func (c Chain) Release() (unheld []*File) {
	for _, f := range c {
		switch f.holders--; {
		case f.holders == 0:
			unheld = append(unheld, f)
		case f.holders < 0:
			panic(fmt.Sprintf("snapshot: %v was released more often than retained", f.id))
		}
	}
	return unheld
}

// Close closes the files, whoever holds them, and leaves them on disk.
func (c Chain) Close() {
	for _, f := range c {
		f.close()
	}
}

// Index returns the index of the snapshot, or 0 for an empty chain.
func (c Chain) Index() uint64 {
	if len(c) == 0 {
		return 0
	}
	return c[len(c)-1].id.Index
}

// Meta returns the newest file's metadata, which the caller must not change.
func (c Chain) Meta() []byte { return c[len(c)-1].meta }

// IDs names the files.
func (c Chain) IDs() []ID {
	ids := make([]ID, len(c))
	for i, f := range c {
		ids[i] = f.id
	}
	return ids
}

// Bytes returns the size of all rows and tombstones, hidden ones included.
func (c Chain) Bytes() (sum int64) {
	for _, f := range c {
		sum += f.bytes
	}
	return sum
}

// Memory returns the bytes that it takes to keep the files open.
func (c Chain) Memory() (sum int64) {
	for _, f := range c {
		sum += f.memory
	}
	return sum
}

// Scan visits the rows from first to last, both included, until visit returns false.
// A nil last is no end. The range must hold no restated key. The slices are valid
// only during the visit. Scan waits for the disk. A flaw is vfs.ErrDamaged: no
// flawed row is visited, but sound ones may be before it is found.
func (c Chain) Scan(first, last []byte, visit func(key, value []byte) bool) error {
	return c.walk(first, last, nil, func(r row) bool { return r.tombstone || visit(r.key, r.value) })
}

// Rows visits all rows as Scan does, until visit returns an error.
func (c Chain) Rows(restated Restated, visit func(key, value []byte) error) error {
	return c.walkAll(restated, func(r row) error {
		if r.tombstone {
			return nil
		}
		return visit(r.key, r.value)
	})
}

func (c Chain) walkAll(restated Restated, visit func(row) error) (visitErr error) {
	if err := c.walk(nil, nil, restated, func(r row) bool { visitErr = visit(r); return visitErr == nil }); err != nil {
		return err
	}
	return visitErr
}

// walk visits the newest row or tombstone of each key in a range.
func (c Chain) walk(first, last []byte, restated Restated, visit func(row) bool) error {
	cursors := make([]cursor, len(c))
	defer func() {
		for i := range cursors {
			cursors[i].release()
		}
	}()
	for i, f := range c {
		if err := cursors[i].seek(f, first, last); err != nil {
			return err
		}
	}
	for {
		least, err := leastOf(cursors)
		if least == nil {
			return err
		}
		stale := restated != nil && least != &cursors[len(c)-1] && restated(least.key)
		if !stale && !visit(least.row) {
			return nil
		}
		if err := least.step(); err != nil {
			return err
		}
	}
}

// leastOf returns the newest cursor that is at the least key, or nil at the end. It
// steps older ones past rows that a newer one hides. Chains are too short for a heap to pay.
func leastOf(cursors []cursor) (least *cursor, err error) {
	for i := len(cursors) - 1; i >= 0; i-- {
		switch c := &cursors[i]; {
		case c.done:
		case least == nil:
			least = c
		default:
			if order := bytes.Compare(c.key, least.key); order < 0 {
				least = c
			} else if order == 0 {
				if err := c.step(); err != nil {
					return nil, err
				}
			}
		}
	}
	return least, nil
}
