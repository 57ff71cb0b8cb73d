package linearizability

import (
	"math"
	"slices"
	"time"
)

// A span is a closed range of Unix times in milliseconds.
type span struct{ earliest, latest int64 }

func (s span) widen(by int64) span { return span{add(s.earliest, -by), add(s.latest, by)} }

// add stops at the ends of the range instead of overflowing.
func add(a, b int64) int64 {
	switch sum := a + b; {
	case b > 0 && sum < a:
		return math.MaxInt64
	case b < 0 && sum > a:
		return math.MinInt64
	default:
		return sum
	}
}

// A deadline is when something expires, before allowing for skew. The zero value
// is none. Equal deadlines are the very same instant, even if it is not known.
type deadline struct {
	span
	setBy int // absolute, or which event counted it from its own instant
}

const absolute = -1

func (d deadline) isSet() bool { return d.setBy != 0 }

// slack returns how many milliseconds the store's clock may be off.
func slack(opts Options) int64 {
	switch {
	case opts.ClocksWrong:
		return math.MaxInt64 / 2
	case opts.Skew == 0:
		return 0
	default:
		// Round up, and add one because the store rounds its own clock down.
		return (opts.Skew - time.Nanosecond).Milliseconds() + 2
	}
}

// reached decides whether the store's clock has come to d. Either answer is
// allowed in the very millisecond.
func (x *execution) reached(d deadline) bool {
	window, now := d.widen(x.slack), x.event.now
	if !x.either(now.latest >= window.earliest, now.earliest <= window.latest) {
		return false
	}
	if window.earliest > now.earliest {
		// A slow request may not expire things ahead of time for the quick ones after it.
		x.world.notBefore = max(x.world.notBefore, window.earliest)
	}
	return true
}

// expire drops whatever has expired in a slot.
func (x *execution) expire(i int) {
	s := x.world.slots[i]
	var due, notDue []deadline
	isDue := func(d deadline) bool {
		switch {
		case !d.isSet() || slices.Contains(notDue, d):
			return false
		case s.isSpread(): // each bucket goes by its own shard's clock
			return x.reached(d)
		case slices.Contains(due, d):
			return true
		case x.reached(d):
			due = append(due, d)
			return true
		default:
			notDue = append(notDue, d)
			return false
		}
	}
	switch v := s.expired(isDue); {
	case v.kind != s.kind:
		x.replace(i, v, s.version.after(hasGrown), s.remains())
	case len(v.elements) < len(s.elements):
		x.store(i, v, hasGrown)
	}
}

// expired returns what is left of v once some deadlines have passed.
func (v value) expired(isDue func(deadline) bool) value {
	if isDue(v.deadline) {
		return value{}
	}
	return v.filter(func(e element) bool { return !isDue(e.deadline) })
}

// agesInto reports whether w turns into older if some deadlines pass whose
// windows have opened by dueBy. Whatever can follow older can then follow w.
func (w world) agesInto(older world, dueBy int64) bool {
	return w.notBefore <= older.notBefore && slices.Equal(w.listings, older.listings) &&
		slices.EqualFunc(w.slots, older.slots, func(young, old *slot) bool {
			if young.equal(old.value) {
				return young.version == old.version && young.remnant == old.remnant
			}
			return young.version.after(hasGrown) == old.version && young.agesInto(old.value, dueBy) &&
				(old.exists() || old.remnant == young.remains())
		})
}

func (v value) agesInto(older value, dueBy int64) bool {
	mayBeDue := func(d deadline) bool { return d.isSet() && d.earliest <= dueBy }
	if v.isSpread() && older.exists() {
		return older.equal(v.filter(func(e element) bool { return older.has(e.name) || !mayBeDue(e.deadline) }))
	}
	return older.equal(v.expired(func(d deadline) bool {
		return mayBeDue(d) && d != older.deadline &&
			!slices.ContainsFunc(older.elements, func(e element) bool { return e.deadline == d })
	}))
}

// A timeForm is one of the four ways to write a deadline.
type timeForm struct {
	unit     int64 // in milliseconds
	absolute bool
}

var (
	seconds     = timeForm{unit: 1000}
	millis      = timeForm{unit: 1}
	unixSeconds = timeForm{unit: 1000, absolute: true}
	unixMillis  = timeForm{unit: 1, absolute: true}
)

// deadline reads a time of at least the given amount.
func (x *execution) deadline(text string, form timeForm, least int64) deadline {
	const invalid = "ERR invalid expire time"
	amount := x.integer(text)
	x.failIf(amount < least || amount > math.MaxInt64/form.unit || amount < math.MinInt64/form.unit, invalid)
	amount *= form.unit
	if form.absolute {
		return deadline{span{amount, amount}, absolute}
	}
	now := x.event.now
	x.failIf(now.earliest > 0 && amount > math.MaxInt64-now.earliest, invalid)
	return deadline{span{add(now.earliest, amount), add(now.latest, amount)}, x.event.index + 1}
}

// The options that set a deadline.
const deadlineOptions = "EX PX EXAT PXAT"

// deadlineOption returns the deadline that one of deadlineOptions sets, if any.
func (x *execution) deadlineOption(o options, least int64) deadline {
	switch {
	case o.has("EX"):
		return x.deadline(o["EX"], seconds, least)
	case o.has("PX"):
		return x.deadline(o["PX"], millis, least)
	case o.has("EXAT"):
		return x.deadline(o["EXAT"], unixSeconds, least)
	case o.has("PXAT"):
		return x.deadline(o["PXAT"], unixMillis, least)
	default:
		return deadline{}
	}
}

// isPast decides whether a deadline that the running command gives is already due.
func (x *execution) isPast(d deadline) bool {
	if d.setBy == absolute {
		return x.reached(d)
	}
	return d.isSet() && d.earliest <= x.event.now.earliest
}

// putUntil stores v with a new deadline, or deletes the key if that is past.
func (x *execution) putUntil(k key, v value, d deadline) {
	if v.deadline = d; x.isPast(d) {
		v = value{}
	}
	x.put(k, v)
}

// isLater decides whether a is after b. No deadline is after all others.
func (x *execution) isLater(a, b deadline) bool {
	switch {
	case !a.isSet() || !b.isSet():
		return b.isSet()
	case a.setBy == b.setBy:
		return a.earliest > b.earliest
	default:
		window := a.widen(x.slack)
		return x.either(window.latest > b.earliest, window.earliest <= b.latest)
	}
}

// expiryConditions reads the options of EXPIRE and its kin.
func (x *execution) expiryConditions(args []string) options {
	return x.options(args, "NX XX", "NX GT LT")
}

func (x *execution) mayReplace(old, d deadline, o options) bool {
	switch {
	case o.has("NX") && old.isSet(), o.has("XX") && !old.isSet():
		return false
	case o.has("GT"):
		return x.isLater(d, old)
	case o.has("LT"):
		return x.isLater(old, d)
	default:
		return true
	}
}

// tell answers TTL and its kin, for a key or an element.
func (x *execution) tell(observed *Reply, exists bool, d deadline, form timeForm) Reply {
	switch {
	case !exists:
		return integer(-2)
	case !d.isSet():
		return integer(-1)
	}
	s := d.span
	if !form.absolute {
		s = span{add(s.earliest, -x.event.now.latest), add(s.latest, -x.event.now.earliest)}
	}
	if !form.absolute || d.setBy != absolute {
		s = s.widen(x.slack)
	}
	round := func(ms int64) int64 { return max(ms, 0)/form.unit + max(ms, 0)%form.unit*2/form.unit }
	return x.between(observed, round(s.earliest), round(s.latest))
}
