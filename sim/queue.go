package sim

import "time"

// An eventQueue is a binary heap of turns. They hold no pointers and are compared
// inline: with container/heap the queue took a tenth of a run.
type eventQueue struct {
	turns  []turn
	events []event // by turn.place
	free   []int   // the unused places
	serial uint64
}

type turn struct {
	at     time.Duration
	serial uint64 // breaks ties, first come first served
	place  int
}

func (t turn) before(other turn) bool {
	return t.at < other.at || t.at == other.at && t.serial < other.serial
}

func (q *eventQueue) dueBy(deadline time.Duration) bool {
	return len(q.turns) > 0 && q.turns[0].at <= deadline
}

func (q *eventQueue) push(at time.Duration, e event) {
	q.serial++
	t := turn{at, q.serial, len(q.events)}
	if n := len(q.free); n > 0 {
		t.place, q.free = q.free[n-1], q.free[:n-1]
		q.events[t.place] = e
	} else {
		q.events = append(q.events, e)
	}
	i := len(q.turns)
	q.turns = append(q.turns, t)
	for ; i > 0 && t.before(q.turns[(i-1)/2]); i = (i - 1) / 2 {
		q.turns[i] = q.turns[(i-1)/2]
	}
	q.turns[i] = t
}

func (q *eventQueue) pop() (turn, event) {
	n := len(q.turns) - 1
	first, last := q.turns[0], q.turns[n]
	i := 0
	for child := 1; child < n; i, child = child, 2*child+1 {
		if child+1 < n && q.turns[child+1].before(q.turns[child]) {
			child++
		}
		if !q.turns[child].before(last) {
			break
		}
		q.turns[i] = q.turns[child]
	}
	q.turns[i], q.turns = last, q.turns[:n]
	q.free = append(q.free, first.place)
	return first, q.events[first.place]
}
