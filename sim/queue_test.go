package sim

import (
	"cmp"
	"slices"
	"testing"
	"time"
)

func TestEventsComeByTimeAndThenInOrder(t *testing.T) {
	type entry struct {
		at time.Duration
		id int
	}
	var q eventQueue
	var model []entry
	d, ran := newDice(1, "test", 0), -1
	for id := range 20_000 {
		if len(model) == 0 || d.percent(51) {
			e := entry{d.between(0, 50), id}
			model = append(model, e)
			q.push(e.at, event{run: func() { ran = id }})
			continue
		}
		want := slices.MinFunc(model, func(a, b entry) int { return cmp.Compare(a.at, b.at) })
		model = slices.DeleteFunc(model, func(e entry) bool { return e == want })
		turn, e := q.pop()
		if e.run(); turn.at != want.at || ran != want.id {
			t.Fatalf("got event %d at %v, want %+v", ran, turn.at, want)
		}
	}
}
