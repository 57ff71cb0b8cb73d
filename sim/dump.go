package sim

import (
	"errors"
	"fmt"
	"time"

	"github.com/patchouli/patchouli/internal/cluster/router"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/internal/data/txn"
)

// maxDumpSetbacks is how often a dump under faults asks another node for a page.
const maxDumpSetbacks = 3

// A dump pins a view of every shard and reads them, as a server does.
type dump struct {
	*cluster
	dice dice
	home *machine
	// pinned is called once the dump's instant has passed.
	pinned func()
	done   func(error)

	reading  *txn.Reading
	setbacks int
	contents contents
	// unfinished is the key of the last excerpt, if that promised more.
	unfinished *dumped
}

type contents map[dumpedKey]*dumped

type dumpedKey struct{ namespace, name string }

type dumped struct {
	header
	elements map[string]keyspace.Element
	last     string // the name of the latest element, which in a list is its place
	parts    int    // each bucket may give one
}

// A header is what all excerpts of a key have in common.
type header struct {
	kind     keyspace.Type
	deadline int64
	buckets  int
	value    string
}

func (d *dump) start(selection keyspace.Selection) {
	call := &taskCall{}
	d.submit(call, &router.Pinning{Selection: selection, Done: func(r *txn.Reading, err error) {
		if call.end(); err != nil {
			d.done(err)
			return
		}
		d.reading, d.contents = r, contents{}
		d.pinned()
		d.readOn()
	}})
}

func (d *dump) submit(call *taskCall, task router.Task) {
	timeout := recoveryBound
	if !d.healed && d.dice.percent(10) {
		timeout = d.dice.spread(time.Millisecond, tryTimeout)
	}
	call.submit(d.home, task)
	d.after(timeout, func() { call.giveUp("timed out") })
}

func (d *dump) send(m txn.Message, done func([]byte, *router.Failure)) {
	call, mode := &taskCall{}, router.Read
	if m.Path == txn.Logged {
		mode = router.Write
	}
	if p := d.home.running(); p != nil {
		p.reach(m.Step())
	}
	d.submit(call, &router.Op{Group: wire.GroupID(m.Shard), Data: m.Data, Mode: mode, Done: func(result []byte, failure *router.Failure) {
		call.end()
		done(result, failure)
	}})
}

func (d *dump) post(messages []txn.Message) {
	for _, m := range messages {
		d.send(m, func([]byte, *router.Failure) {})
	}
}

// readOn dawdles at times, so that the shards are far ahead of their views.
func (d *dump) readOn() {
	if d.healed || d.dice.percent(90) {
		d.after(0, d.readPage)
		return
	}
	d.post(d.reading.Renewals())
	d.after(d.dice.spread(10*time.Millisecond, time.Second), d.readPage)
}

func (d *dump) readPage() {
	m, more := d.reading.Next()
	if !more {
		if d.unfinished != nil {
			d.violate(checkDumps, errors.New("a dump ends in the middle of a key"))
		}
		d.end(nil)
		return
	}
	d.send(m, func(result []byte, failure *router.Failure) {
		switch {
		case failure == nil:
			d.takePage(result)
		case d.healed || d.setbacks == maxDumpSetbacks:
			d.end(*failure)
		default:
			d.home, d.setbacks = oneOf(d.dice, d.machines...), d.setbacks+1
			d.readOn()
		}
	})
}

func (d *dump) takePage(result []byte) {
	d.recordBytes(result)
	excerpts, err := d.reading.Take(result)
	if errors.Is(err, txn.ErrPinLost) {
		d.end(err)
		return
	}
	d.violate(checkDumps, err)
	for _, e := range excerpts {
		if err := d.add(e); err != nil {
			d.violate(checkDumps, fmt.Errorf("a dump has the key %q of namespace %q %w", e.Name, e.Namespace, err))
		}
	}
	d.readOn()
}

func (d *dump) add(e keyspace.Excerpt) error {
	k, head := dumpedKey{string(e.Namespace), string(e.Name)}, header{e.Type, e.Deadline, e.Buckets, string(e.Value)}
	if d.contents[k] == nil {
		d.contents[k] = &dumped{header: head, elements: map[string]keyspace.Element{}}
	}
	held := d.contents[k]
	if d.unfinished == nil {
		held.parts++
	}
	switch {
	case keyspace.IsReserved(e.Namespace):
		return errors.New("though it is the store's own")
	case d.unfinished != nil && d.unfinished != held:
		return errors.New("in the middle of another")
	case held.parts > max(e.Buckets, 1) || held.header != head:
		return errors.New("twice")
	case d.hasExpired(e.Deadline):
		return errors.New("past its deadline")
	}
	for _, element := range e.Elements {
		if _, twice := held.elements[string(element.Name)]; twice || d.hasExpired(element.Deadline) {
			return fmt.Errorf("with %q twice, or past its deadline", element.Name)
		}
		if e.Type == keyspace.List && string(element.Name) < held.last {
			return errors.New("with its items out of order")
		}
		held.elements[string(element.Name)], held.last = element, string(element.Name)
	}
	if d.unfinished = nil; e.More {
		d.unfinished = held
	}
	return nil
}

func (d *dump) hasExpired(deadline int64) bool {
	return deadline != keyspace.Never && deadline <= d.reading.At
}

func (d *dump) end(err error) {
	d.post(d.reading.Releases())
	d.done(err)
}
