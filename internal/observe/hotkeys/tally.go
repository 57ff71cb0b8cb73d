package hotkeys

import (
	"maps"
	"slices"
)

// maxCounters is the most keys that a tally has. One that draws more than 2/maxCounters of the samples stays in it.
const maxCounters = 512

// A tally is a Misra-Gries summary of one period. It never counts more than it was given.
type tally struct {
	period   int64
	counters map[Key]counter
}

type counter struct {
	reads, writes int64
	// credit is their sum, less what thinning has taken.
	credit int64
}

func newTally(period int64) tally { return tally{period, map[Key]counter{}} }

func (t *tally) add(k Key, write bool, weight int64) {
	c, known := t.counters[k]
	if !known && len(t.counters) == maxCounters {
		t.thin()
	}
	if c.credit += weight; write {
		c.writes += weight
	} else {
		c.reads += weight
	}
	t.counters[k] = c
}

// thin takes the median credit from every key, which frees at least half of the counters.
func (t *tally) thin() {
	credits := make([]int64, 0, len(t.counters))
	for c := range maps.Values(t.counters) {
		credits = append(credits, c.credit)
	}
	slices.Sort(credits)
	for k, c := range t.counters {
		if c.credit -= credits[len(credits)/2]; c.credit > 0 {
			t.counters[k] = c
		} else {
			delete(t.counters, k)
		}
	}
}

func (t *tally) appendHeats(heats []Heat) []Heat {
	for k, c := range t.counters {
		heats = append(heats, Heat{k, c.reads, c.writes})
	}
	return heats
}
