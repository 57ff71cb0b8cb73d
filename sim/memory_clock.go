package sim

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"
)

// longestLife keeps a Clock within what nanoseconds since 1970 can express.
const longestLife = 200 * 365 * 24 * time.Hour

// A Clock is the time of a store from [InMemory]. It stands still until it is moved.
type Clock struct {
	node *memoryNode
	// moving is held throughout a move, and mu only between its timers.
	moving  sync.Mutex
	mu      sync.Mutex
	elapsed time.Duration
	timers  []*clockTimer // in the order that they were set
}

type clockTimer struct {
	at  time.Duration
	run func()
}

// Now returns the store's time, which begins at midnight UTC on 1 January 2030.
func (c *Clock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return beginning.Add(c.elapsed)
}

// Advance lets d pass. When it returns, what was due has expired, and every lease has
// renewed itself as often as it needed. It panics if d is negative, or leads more than
// 200 years from the beginning.
func (c *Clock) Advance(d time.Duration) { c.move(d, false) }

// Jump is Advance for a program that stalls meanwhile: no lease renews itself, so
// those that run out are lost.
func (c *Clock) Jump(d time.Duration) { c.move(d, true) }

func (c *Clock) move(d time.Duration, stalled bool) {
	c.moving.Lock()
	defer c.moving.Unlock()
	if d < 0 || d > longestLife-c.elapsed {
		panic(fmt.Sprintf("sim: a Clock cannot move by %v", d))
	}
	end := c.elapsed + d
	if stalled {
		c.reach(end)
	}
	for t := c.takeDue(end); t != nil; t = c.takeDue(end) {
		c.reach(t.at)
		t.run()
	}
	c.reach(end)
	c.node.catchUp()
}

// reach tells the leases before the store, so that none outlasts its lock.
func (c *Clock) reach(elapsed time.Duration) {
	c.mu.Lock()
	c.elapsed = max(c.elapsed, elapsed)
	c.mu.Unlock()
	c.node.setClocks(c.elapsed)
}

// takeDue removes the first timer, if that is due by the end.
func (c *Clock) takeDue(end time.Duration) *clockTimer {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.timers) == 0 {
		return nil
	}
	first := slices.MinFunc(c.timers, func(a, b *clockTimer) int { return cmp.Compare(a.at, b.at) })
	if first.at > end {
		return nil
	}
	c.remove(first)
	return first
}

func (c *Clock) afterFunc(d time.Duration, run func()) (stop func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := &clockTimer{at: c.elapsed + d, run: run}
	c.timers = append(c.timers, t)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.remove(t)
	}
}

func (c *Clock) remove(t *clockTimer) {
	c.timers = slices.DeleteFunc(c.timers, func(other *clockTimer) bool { return other == t })
}
