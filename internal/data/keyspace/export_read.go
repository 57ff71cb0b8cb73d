package keyspace

import (
	"bytes"
	"slices"

	"github.com/patchouli/patchouli/internal/data/rows"
)

// An Aside runs a job that waits for the disk, while the store goes on changing, and returns
// when it has succeeded. If it gives up, the export is of no more use. Either way it calls
// ended once the job is over, as if that were a method of the store.
type Aside func(job func() error, ended func()) error

// read shows the present rows to look, which must not use the export.
func (e *Export) read(aside Aside, look func(*rows.Tree)) error {
	if e.store.rows.Cold() == 0 {
		look(e.store.rows)
		return nil
	}
	view := e.store.rows.Frozen()
	return aside(func() error { return rows.Guard(func() { look(view) }) }, view.Release)
}

// A batch is full once it reaches its limit, so its last row may pass it.
type batch struct {
	changes []Change
	room    Volume
	flushes int // the first changes
}

func (b *batch) full() bool { return b.room.Rows <= 0 || b.room.Bytes <= 0 }

func (b *batch) add(c Change, valueSize int) {
	b.changes = append(b.changes, c)
	b.room.Rows--
	b.room.Bytes -= len(c.Key) + valueSize
}

// newBatch returns a batch that is full, or has all the flushes that were waiting.
func (e *Export) newBatch(limit Volume) batch {
	b := batch{room: limit}
	for ; len(e.flushes) > 0 && !b.full(); e.flushes = e.flushes[1:] {
		b.add(e.flushes[0], len(e.flushes[0].Value))
		e.account(-1, len(e.flushes[0].Key), len(e.flushes[0].Value))
	}
	b.flushes = len(b.changes)
	return b
}

// Copy returns the next rows at the cursor, as they are at the call. Changes stay valid for good.
func (e *Export) Copy(limit Volume, aside Aside) ([]Change, error) {
	b, next, end := e.newBatch(limit), e.cursor, e.end
	// Until it is known where the batch ends, any row that changes may be behind the cursor.
	e.cursor = end
	queued, flushes := len(e.queue), len(e.flushes)
	var copied int64
	if err := e.read(aside, func(tree *rows.Tree) { next, copied = b.copy(tree, next, end) }); err != nil {
		return nil, err
	}
	if e.cursor, e.copied = next, e.copied+copied; !e.Ended() {
		e.forgetAhead(queued, flushes)
	}
	return b.changes, nil
}

// copy fills the batch, and returns where it has stopped and the logical bytes that it has passed.
func (b *batch) copy(tree *rows.Tree, from, end []byte) (next []byte, copied int64) {
	for next = from; next != nil; {
		from, next = next, nil
		for row := range tree.Range(nil, from) {
			key := row.Key()
			if bytes.Compare(key, end) >= 0 {
				break
			}
			if tableOf(key) == tableDeadline {
				next = appendTable(nil, slotOf(key), tableDeadline+1)
				break
			}
			if b.full() {
				return bytes.Clone(key), copied
			}
			b.add(Change{Key: key, Value: row.Value()}, len(row.Value()))
			copied += logicalSize(row)
		}
	}
	return end, copied
}

func logicalSize(row rows.Row) int64 {
	switch {
	case tableOf(row.Key()) == tableKey:
		k, _ := parseKeyRow(row.Key())
		r := recordOf(row)
		return r.size(k) - r.bytes
	case isElement(row.Key()):
		return elementOf(row).size()
	default:
		return 0
	}
}

// forgetAhead takes the rows that the cursor has yet to pass off the backlog, whose first
// ones are known to be behind it. Their later changes will not be observed.
func (e *Export) forgetAhead(queued, flushes int) {
	cursor := string(e.cursor)
	e.queue = e.queue[:queued+len(slices.DeleteFunc(e.queue[queued:], func(name string) bool {
		if name >= cursor {
			e.dequeue(name)
		}
		return name >= cursor
	}))]
	e.flushes = e.flushes[:flushes+len(slices.DeleteFunc(e.flushes[flushes:], func(c Change) bool {
		if string(c.Key) >= cursor {
			e.account(-1, len(c.Key), len(c.Value))
		}
		return string(c.Key) >= cursor
	}))]
}

// CatchUp returns the oldest rows of the backlog, as they are at the call.
func (e *Export) CatchUp(limit Volume, aside Aside) ([]Change, error) {
	b := e.takeBacklog(limit)
	if err := e.read(aside, b.fill); err != nil {
		return nil, err
	}
	return b.changes, nil
}

// Drain returns all of the backlog as it is at the call, in one batch or more, and ends the export.
func (e *Export) Drain(limit Volume, aside Aside) (cut [][]Change, err error) {
	var batches []batch
	for len(batches) == 0 || e.backlog.Rows > 0 {
		b := e.takeBacklog(limit)
		batches, cut = append(batches, b), append(cut, b.changes)
	}
	e.Close()
	return cut, e.read(aside, func(tree *rows.Tree) {
		for _, b := range batches {
			b.fill(tree)
		}
	})
}

// takeBacklog leaves the values to fill.
func (e *Export) takeBacklog(limit Volume) batch {
	b := e.newBatch(limit)
	for ; len(e.queue) > 0 && !b.full(); e.queue = e.queue[1:] {
		name := e.queue[0]
		b.add(Change{Key: []byte(name)}, e.sizes[name])
		e.dequeue(name)
	}
	return b
}

func (b *batch) fill(tree *rows.Tree) {
	for i := b.flushes; i < len(b.changes); i++ {
		c := &b.changes[i]
		if row := tree.Get(c.Key); row.Exists() {
			c.Value = row.Value()
		} else {
			c.Deleted = tableOf(c.Key) != tableGarbage
		}
	}
}
