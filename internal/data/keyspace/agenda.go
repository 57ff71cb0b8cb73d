package keyspace

import (
	"iter"

	"github.com/patchouli/patchouli/internal/base/slots"
)

const (
	pageSize = 128
	pages    = slots.Count / pageSize
)

// An agenda holds the first deadline of each slot, and knows the earliest among
// the served slots. Pages keep both that search and an idle store small.
type agenda struct {
	bySlot [pages]*[pageSize]int64
	byPage [pages]appointment
	first  appointment
}

type appointment struct {
	at   int64
	slot int
}

func (a appointment) before(b appointment) bool {
	return earlier(a.at, b.at) || a.at == b.at && a.at != Never && a.slot < b.slot
}

func (a *agenda) of(slot int) int64 {
	if page := a.bySlot[slot/pageSize]; page != nil {
		return page[slot%pageSize]
	}
	return Never
}

func (a *agenda) set(slot int, at int64, served *slotMask) {
	if a.of(slot) == at {
		return
	}
	page := slot / pageSize
	if a.bySlot[page] == nil {
		a.bySlot[page] = new([pageSize]int64)
	}
	a.bySlot[page][slot%pageSize] = at
	if !served.has(slot) {
		return
	}
	changed := appointment{at, slot}
	if changed.before(a.byPage[page]) {
		a.byPage[page] = changed
	} else if a.byPage[page].slot == slot {
		a.reviewPage(page, served)
	}
	if changed.before(a.first) {
		a.first = changed
	} else if a.first.slot == slot {
		a.reviewFirst()
	}
}

// review follows a change of the served slots.
func (a *agenda) review(served *slotMask) {
	for page := range pages {
		if a.bySlot[page] != nil {
			a.reviewPage(page, served)
		}
	}
	a.reviewFirst()
}

func (a *agenda) reviewPage(page int, served *slotMask) {
	var first appointment
	for i, at := range a.bySlot[page] {
		if slot := page*pageSize + i; earlier(at, first.at) && served.has(slot) {
			first = appointment{at, slot}
		}
	}
	a.byPage[page] = first
}

func (a *agenda) reviewFirst() {
	var first appointment
	for _, candidate := range &a.byPage {
		if earlier(candidate.at, first.at) {
			first = candidate
		}
	}
	a.first = first
}

// dueSlots yields the served slots that have something due at now, and maybe others.
func (a *agenda) dueSlots(now int64) iter.Seq[int] {
	return func(yield func(int) bool) {
		for page, first := range &a.byPage {
			if !due(first.at, now) {
				continue
			}
			for i, at := range a.bySlot[page] {
				if due(at, now) && !yield(page*pageSize+i) {
					return
				}
			}
		}
	}
}

// dueBy returns a copy, only to be read, whose dueSlots holds up to now.
func (a *agenda) dueBy(now int64) agenda {
	c := agenda{first: a.first}
	for page, first := range &a.byPage {
		if due(first.at, now) {
			c.byPage[page], c.bySlot[page] = first, new(*a.bySlot[page])
		}
	}
	return c
}
