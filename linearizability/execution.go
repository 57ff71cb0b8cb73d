package linearizability

import (
	"iter"
	"math"
	"slices"
)

// An execution runs one event on a private copy of one world.
//
// Commands read as plain, deterministic code. Where the store has freedom they
// call choose, and the event is run again for every combination of choices. A
// command that fails calls failIf and carries on: its first failure becomes its
// reply, and all that it did is undone.
type execution struct {
	keyspace *keyspace
	slack    int64 // how many milliseconds the store's clock may be off

	event   *event
	world   world
	copied  bool // world.slots is our own
	journal []change
	choices []choice
	chosen  int // how many of the choices this run has used

	// Of the running command:
	*invocation
	observed *Reply // what the store answered, or nil if that is unknown
	failure  string
	loose    bool // it could have answered otherwise
	idle     bool // it is a write that promises to have left versions alone
}

// A change remembers what a slot held, to undo a write.
type change struct {
	index int
	old   *slot
}

type choice struct{ taken, options int }

// all runs e in every way that it can run in w, and yields each reply. The world
// that goes with a reply is available from result until the next.
func (x *execution) all(w world, e *event) iter.Seq[Reply] {
	return func(yield func(Reply) bool) {
		if e.now.latest < w.notBefore {
			return
		}
		x.event, x.choices = e, x.choices[:0]
		for {
			x.world, x.copied, x.journal, x.chosen = w, false, x.journal[:0], 0
			if !yield(x.runEvent()) || !x.nextChoices() {
				return
			}
		}
	}
}

func (x *execution) result() world {
	x.world.rehash()
	return x.world
}

// choose returns each number below n, in one run or another.
func (x *execution) choose(n int) int {
	if x.chosen == len(x.choices) {
		x.choices = append(x.choices, choice{options: n})
	}
	x.chosen++
	return x.choices[x.chosen-1].taken
}

// either returns each answer that is possible, in one run or another.
func (x *execution) either(canBeTrue, canBeFalse bool) bool {
	if canBeTrue && canBeFalse {
		return x.choose(2) == 1
	}
	return canBeTrue
}

func (x *execution) nextChoices() bool {
	for len(x.choices) > 0 {
		last := &x.choices[len(x.choices)-1]
		if last.taken++; last.taken < last.options {
			return true
		}
		x.choices = x.choices[:len(x.choices)-1]
	}
	return false
}

func (x *execution) runEvent() Reply {
	e := x.event
	if e.now.earliest >= x.world.notBefore {
		x.world.notBefore = math.MinInt64 // no longer news: forget it, so that more worlds are equal
	}
	// A request sees one instant, so nothing expires once it is under way.
	for _, i := range e.slots {
		x.expire(i)
	}
	if e.begins {
		x.openListing()
	}
	x.showListings()
	if e.begins {
		return Reply{}
	}
	reply := x.runRequest()
	x.closeListing()
	x.showListings()
	return reply
}

func (x *execution) runRequest() Reply {
	e := x.event
	observed := &e.Reply
	if e.Outcome == Unknown {
		observed = nil
	}
	misfit := func(in invocation) bool { return !in.fits(in.Args) }
	if slices.ContainsFunc(e.commands, misfit) || slices.ContainsFunc(e.conditions, misfit) {
		if abort := (Reply{Kind: Error, Text: "EXECABORT"}); e.Request.Transaction && abort.matches(e.Reply) {
			return abort // as EXEC puts it
		}
		return Reply{Kind: Error, Text: "ERR wrong number of arguments"}
	}
	for i := range e.conditions {
		if !x.holds(&e.conditions[i], &e.Request.Conditions[i]) {
			return nullReply
		}
	}
	if e.Request.Rehearse && slices.ContainsFunc(e.commands, invocation.isWrite) {
		defer x.undo(len(x.journal))
	}
	if !e.Request.Transaction {
		return x.runCommand(&e.commands[0], observed)
	}
	if e.Reply.Kind == Error {
		observed = nil // the replies of undone commands were never sent
	}
	start := len(x.journal)
	replies := make([]Reply, len(e.commands))
	for i := range e.commands {
		replies[i] = x.runCommand(&e.commands[i], observed.item(i))
		if replies[i].Kind == Error && e.Request.AllOrNothing {
			x.undo(start)
			return replies[i]
		}
	}
	return array(replies)
}

func (x *execution) holds(in *invocation, c *Condition) bool {
	start := len(x.journal)
	reply := x.runCommand(in, &c.Want)
	same := x.either(reply.matches(c.Want), x.loose)
	if !same {
		x.undo(start) // what it learnt by taking Want for the answer
	}
	if c.Negated {
		return !same && reply.Kind != Error
	}
	return same
}

func (x *execution) runCommand(in *invocation, observed *Reply) Reply {
	x.invocation, x.observed, x.failure, x.loose, x.idle = in, observed, "", false, false
	start := len(x.journal)
	reply := in.run(x)
	if x.failure != "" {
		x.undo(start)
		return Reply{Kind: Error, Text: x.failure}
	}
	if in.isWrite() && !x.idle {
		for _, k := range in.keys {
			i := x.keyspace.index[k]
			x.store(i, x.world.slots[i].value, mayHaveGrown)
		}
	}
	return reply
}

// failIf fails the running command, unless it has failed already.
func (x *execution) failIf(condition bool, message string) {
	if condition && x.failure == "" {
		x.failure = message
	}
}

func (x *execution) undo(length int) {
	for _, c := range slices.Backward(x.journal[length:]) {
		x.world.slots[c.index] = c.old
	}
	x.journal = x.journal[:length]
}

func (x *execution) replace(i int, v value, ver version, r remnant) {
	if !x.copied {
		x.world.slots, x.copied = slices.Clone(x.world.slots), true
	}
	x.journal = append(x.journal, change{i, x.world.slots[i]})
	x.world.slots[i] = newSlot(v, ver, r)
}

// store gives a slot a value. Its version drifts by at least d, and surely grows
// if the value is new.
func (x *execution) store(i int, v value, d drift) {
	old := x.world.slots[i]
	changed := !old.equal(v)
	if changed {
		d = hasGrown
	}
	r := old.remnant
	if v.exists() {
		r = remnant{}
	}
	if ver := old.version.after(d); changed || ver != old.version {
		x.replace(i, v, ver, r)
	}
}

// key returns the running command's n-th key.
func (x *execution) key(n int) key { return x.keys[n] }

func (x *execution) get(k key) value { return x.world.slots[x.keyspace.index[k]].value }

func (x *execution) put(k key, v value) { x.store(x.keyspace.index[k], v, unchanged) }

// typed returns what a key holds, and fails if that is of another kind.
func (x *execution) typed(k key, kind valueKind) value {
	v := x.get(k)
	if v.exists() && v.kind != kind {
		x.failIf(true, "WRONGTYPE")
		return value{}
	}
	return v
}

// accept returns the observed reply if it is one of several that are valid.
func (x *execution) accept(valid func(Reply) bool, description string) Reply {
	x.loose = true
	if x.observed != nil && valid(*x.observed) {
		return *x.observed
	}
	return Reply{Text: description}
}

// between is accept for a range of integers, and for any part of a reply.
func (x *execution) between(observed *Reply, least, most int64) Reply {
	if least == most {
		return integer(least)
	}
	x.loose = true
	switch {
	case observed != nil && observed.Kind == Int && least <= observed.Int && observed.Int <= most:
		return integer(observed.Int)
	case most == math.MaxInt64:
		return described("%d or more", least)
	default:
		return described("%d to %d", least, most)
	}
}
