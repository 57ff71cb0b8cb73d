package instrument

import (
	"bytes"
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/observe/figures"
)

// A stripe has part of the counts. A batch takes one at random, so that few meet at its lock.
type stripe struct {
	mu                    sync.Mutex
	hits, misses, aborted uint64
	// data is by door, and then by index in the catalog. Only what has been called has a tally.
	data  [len(figures.Doors)][]*tally
	local map[label]*tally
}

type label struct {
	door figures.Door
	name string
}

type tally struct {
	latency figures.Histogram
	errors  figures.Errors
}

func (s *Set) lockStripe() *stripe {
	st := &s.stripes[rand.Uint32()%uint32(len(s.stripes))]
	st.mu.Lock()
	return st
}

// Measure calls execute, and counts the requests that get their replies from that. Each is given
// the time of the whole, since that is how long its caller has waited. It calls who only if the
// slow log wants an entry.
func (s *Set) Measure(door figures.Door, requests []request.Request, execute func(), who func() figures.Caller) {
	var room [16]uint64 // for the largest round of a RESP connection
	b := batch{requests: requests, waiting: room[:]}
	if words := (len(requests) + 63) / 64; words > len(room) {
		b.waiting = make([]uint64, words)
	}
	for i := range requests {
		if requests[i].Reply == nil {
			b.waiting[i/64] |= 1 << (i % 64)
		}
	}
	began := time.Since(s.started)
	execute()
	took := time.Since(s.started) - began

	if s.count(door, &b, took); s.SlowLog.Wants(took) {
		s.SlowLog.addBatch(&b, took, who())
	}
}

// A batch is some requests, and a bit for each that had no reply at first.
type batch struct {
	requests []request.Request
	waiting  []uint64
}

func (b *batch) answered(i int) bool {
	return b.waiting[i/64]&(1<<(i%64)) != 0 && len(b.requests[i].Reply) > 0
}

func (s *Set) count(door figures.Door, b *batch, took time.Duration) {
	c := counter{sample: figures.SampleOf(took), stripe: s.lockStripe()}
	defer c.mu.Unlock()
	tallies := &c.data[slices.Index(figures.Doors[:], door)]
	if *tallies == nil {
		*tallies = make([]*tally, len(catalog))
	}
	c.tallies = *tallies
	for i := range b.requests {
		switch r := &b.requests[i]; {
		case !b.answered(i):
		case r.Rehearse:
			c.command(rehearsal, r.Reply)
		case r.Transaction:
			c.transaction(r)
		case len(r.Commands) == 1:
			c.command(find(r.Commands[0].Args), r.Reply)
		default:
			c.command(unknown, r.Reply)
		}
	}
}

// A counter counts one batch, in a stripe that it has locked.
type counter struct {
	*stripe
	tallies []*tally
	sample  figures.Sample
}

// command counts a call, whose reply is at the start of answer.
func (c *counter) command(called *command, answer []byte) {
	t := c.tallies[called.index]
	if t == nil {
		t = new(tally)
		c.tallies[called.index] = t
	}
	t.latency.Record(c.sample, 1)
	switch kind := reply.Kind(answer[0]); {
	case kind == reply.Error:
		t.countError(answer)
	case called.lookup == oneValue:
		c.lookedUp(kind != reply.Null)
	case called.lookup != noLookup:
		c.collection(called.lookup, answer)
	}
}

func (c *counter) collection(how lookup, answer []byte) {
	in := codec.NewReader(answer)
	values := reply.Next(&in).Children()
	if how == anyValues {
		c.lookedUp(values > 0)
		return
	}
	for range values {
		c.lookedUp(reply.Next(&in).Kind != reply.Null)
	}
}

func (c *counter) lookedUp(found bool) {
	if found {
		c.hits++
	} else {
		c.misses++
	}
}

func (c *counter) transaction(r *request.Request) {
	if c.command(transaction, r.Reply); reply.IsNull(r.Reply) {
		c.aborted++
	}
	for command, answer := range results(r) {
		c.command(find(command.Args), answer)
	}
}

// results yields the commands of a transaction that has run, each with its reply.
func results(r *request.Request) func(yield func(*request.Command, []byte) bool) {
	return func(yield func(*request.Command, []byte) bool) {
		in := codec.NewReader(r.Reply)
		if header := reply.Next(&in); header.Kind != reply.Array || header.Children() != len(r.Commands) {
			return
		}
		for i := range r.Commands {
			start := len(r.Reply) - in.Len()
			for left := 1; left > 0 && in.Err() == nil; left-- {
				left += reply.Next(&in).Children()
			}
			if in.Err() != nil || !yield(&r.Commands[i], r.Reply[start:len(r.Reply)-in.Len()]) {
				return
			}
		}
	}
}

func (t *tally) countError(answer []byte) {
	in := codec.NewReader(answer)
	switch code, _, _ := bytes.Cut(reply.Next(&in).Bytes, []byte(" ")); string(code) {
	case request.Unavailable:
		t.errors.Unavailable++
	case request.Uncertain:
		t.errors.Uncertain++
	case "NOAUTH", "NOPERM", "WRONGPASS":
		t.errors.Denied++
	case "OOM":
		t.errors.OverQuota++
	default:
		t.errors.Other++
	}
}

// Answered counts a command that a door has answered by itself. The name must not be a
// caller's text, and the reply may be nil if it is no error.
func (s *Set) Answered(door figures.Door, name string, answer []byte, took time.Duration) {
	sample, st := figures.SampleOf(took), s.lockStripe()
	defer st.mu.Unlock()
	t := st.local[label{door, name}]
	if t == nil {
		if st.local == nil {
			st.local = map[label]*tally{}
		}
		t = new(tally)
		st.local[label{door, name}] = t
	}
	if t.latency.Record(sample, 1); len(answer) > 0 && reply.Kind(answer[0]) == reply.Error {
		t.countError(answer)
	}
}

func (s *Set) requests() figures.Requests {
	r, sums := figures.Requests{Slow: s.SlowLog.count()}, map[label]*figures.Command{}
	add := func(l label, t *tally) {
		if sums[l] == nil {
			sums[l] = &figures.Command{Door: l.door, Name: l.name, Kind: kindOf(l.name)}
		}
		sums[l].Latency.Add(&t.latency)
		sums[l].Errors.Add(t.errors)
	}
	for i := range s.stripes {
		st := &s.stripes[i]
		st.mu.Lock()
		r.Hits, r.Misses, r.Aborted = r.Hits+st.hits, r.Misses+st.misses, r.Aborted+st.aborted
		for door, tallies := range &st.data {
			for index, t := range tallies {
				if t != nil {
					add(label{figures.Doors[door], catalog[index].name}, t)
				}
			}
		}
		for l, t := range st.local {
			add(l, t)
		}
		st.mu.Unlock()
	}
	for _, l := range slices.SortedFunc(maps.Keys(sums), func(a, b label) int { return cmp.Or(cmp.Compare(a.door, b.door), cmp.Compare(a.name, b.name)) }) {
		r.Commands = append(r.Commands, *sums[l])
	}
	return r
}

func kindOf(name string) figures.Kind {
	if i, found := slices.BinarySearchFunc(catalog, name, func(c *command, name string) int { return cmp.Compare(c.name, name) }); found {
		return catalog[i].kind
	}
	return figures.Local
}
