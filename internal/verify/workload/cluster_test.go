package workload_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/sm"
	"github.com/patchouli/patchouli/internal/verify/workload"
	"github.com/patchouli/patchouli/linearizability"
)

const (
	skew    = 100 * time.Millisecond
	timeout = 500 * time.Millisecond
)

// A bug is a way for the cluster to break a promise.
type bug string

const (
	noBug             bug = ""
	lostWrite         bug = "lost write"
	staleRead         bug = "stale read"
	appliedTwice      bug = "applied twice"
	refusedButApplied bug = "refused but applied"
	tornTransaction   bug = "torn transaction"
	ignoredCondition  bug = "ignored condition"
	partlyUndone      bug = "all or nothing ignored"
	reorderedPipeline bug = "reordered pipeline"
	earlyExpiry       bug = "early expiry"
	lateExpiry        bug = "late expiry"
	revivedExpiry     bug = "revived expiry"
)

// A cluster is one state machine behind delays, outages and a wavering clock.
type cluster struct {
	t        testing.TB
	rng      *rand.Rand
	workload *workload.Workload
	bug      bug

	machine   *sm.Machine
	lagging   *sm.Machine // one write behind
	logTime   int64
	now       time.Time
	order     int64
	timers    []timer
	downUntil time.Time
	unsent    int // how many more requests the clients may send

	sharded    bool
	moving     int                 // a slot, or -1
	moves      map[int]int         // how often each slot has moved
	unfinished map[int]*sm.Machine // what a slot held before a write that is under way
}

type timer struct {
	at   time.Time
	fire func()
}

func newCluster(t testing.TB, seed uint64, opts workload.Options, b bug) *cluster {
	return &cluster{
		t: t, rng: rand.New(rand.NewPCG(seed, 1)), bug: b,
		workload: workload.New(rand.New(rand.NewPCG(seed, 2)), opts),
		machine:  sm.New(0), now: time.Unix(1_800_000_000, 0),
		sharded: opts.Sharded, moving: -1, moves: map[int]int{}, unfinished: map[int]*sm.Machine{},
	}
}

// simulate returns the history of about that many operations, and then an audit.
func simulate(t testing.TB, seed uint64, clients, operations int, opts workload.Options, b bug) []linearizability.Operation {
	c := newCluster(t, seed, opts, b)
	c.unsent = operations
	for client := range clients {
		c.ask(client)
	}
	if c.sharded {
		c.move()
	}
	for len(c.timers) > 0 {
		next := c.timers[0]
		c.timers, c.now = c.timers[1:], next.at
		next.fire()
	}
	audit, call := c.workload.Audit(), c.moment()
	for i := range audit {
		audit[i].Reply = c.distort(audit[i], c.execute(c.machine, audit[i]))
	}
	c.workload.Record(0, audit, call, c.moment())
	return c.workload.History()
}

func (c *cluster) moment() workload.Moment {
	c.order++
	return workload.Moment{Order: c.order, Time: c.now}
}

func (c *cluster) upTo(d time.Duration) time.Duration { return time.Duration(c.rng.Int64N(int64(d))) }

func (c *cluster) at(when time.Time, fire func()) {
	i, _ := slices.BinarySearchFunc(c.timers, when, func(t timer, when time.Time) int {
		return cmp.Or(t.at.Compare(when), -1)
	})
	c.timers = slices.Insert(c.timers, i, timer{when, fire})
}

// strikes is true now and then if the cluster has the bug.
func (c *cluster) strikes(b bug) bool { return c.bug == b && c.rng.IntN(10) == 0 }

func (c *cluster) ask(client int) {
	if c.unsent <= 0 {
		return
	}
	if c.rng.IntN(100) == 0 {
		c.downUntil = c.now.Add(c.upTo(2 * timeout))
	}
	requests, call := c.workload.Next(client, c.now), c.moment()
	c.unsent -= len(requests)
	deadline, when := c.now.Add(timeout), c.now
	if c.downUntil.After(when) {
		when = c.downUntil.Add(c.upTo(timeout / 4))
	}
	sequence := slices.All(requests)
	if c.strikes(reorderedPipeline) {
		sequence = slices.Backward(requests)
	}
	for i, r := range sequence {
		when = when.Add(c.upTo(10 * time.Millisecond))
		if when.Before(deadline) {
			c.at(when, func() { requests[i].Reply = c.serve(r) })
			if c.bug == readPassesWrite && len(slotsOf(r)) > 1 && writes(r) {
				when = when.Add(commitTime)
			}
			continue
		}
		code := []string{request.Unavailable, request.Uncertain, request.Uncertain}[c.rng.IntN(3)]
		requests[i].Reply = reply.AppendError(nil, code+" no quorum")
		if code == request.Uncertain && c.rng.IntN(2) == 0 || c.bug == refusedButApplied {
			c.at(when, func() { c.serve(r) })
		}
	}
	c.at(slices.MinFunc([]time.Time{when, deadline}, time.Time.Compare).Add(c.upTo(10*time.Millisecond)), func() {
		c.workload.Record(client, requests, call, c.moment())
		c.at(c.now.Add(c.upTo(40*time.Millisecond)), func() { c.ask(client) })
	})
}

func (c *cluster) serve(r request.Request) []byte {
	switch {
	case c.strikes(crossSlot) && len(slotsOf(r)) > 1:
		return reply.AppendError(nil, "CROSSSLOT the keys lie on different shards")
	case c.bug == readPassesWrite:
		return c.serveUnevenly(r)
	case c.strikes(appliedRehearsal):
		r.Rehearse = false
	case c.strikes(lostWrite):
		return c.execute(c.fork(), r)
	case c.strikes(appliedTwice):
		defer c.execute(c.machine, r)
	case c.strikes(ignoredCondition):
		r.Conditions = nil
	case c.strikes(partlyUndone):
		r.AllOrNothing = false
	case len(r.Commands) > 1 && c.strikes(tornTransaction):
		whole := c.execute(c.fork(), r)
		r.Commands = r.Commands[:1]
		c.execute(c.machine, r)
		return whole
	}
	return c.distort(r, c.execute(c.machine, r))
}

func (c *cluster) fork() *sm.Machine {
	m := sm.New(0)
	for key, value := range c.machine.Snapshot() {
		if err := m.Restore(key, value); err != nil {
			c.t.Fatal(err)
		}
	}
	return m
}

func (c *cluster) clock() time.Time {
	now := c.now.Add(c.upTo(skew) - skew/2)
	switch {
	case c.bug == earlyExpiry && c.rng.IntN(200) == 0:
		return now.Add(3 * skew)
	case c.bug == lateExpiry && c.now.Unix()%2 == 1:
		return c.now.Truncate(time.Second)
	default:
		return now
	}
}

func (c *cluster) execute(m *sm.Machine, r request.Request) []byte {
	run, route, err := sm.Encode(nil, &r)
	if err != nil {
		c.t.Fatal(err)
	}
	switch {
	case route.ReadOnly && c.bug == staleRead && c.lagging != nil && c.rng.IntN(10) == 0:
		m = c.lagging
	case route.ReadOnly && c.bug == revivedExpiry:
		m = c.fork() // which forgets the expiry that it shows
	case !route.ReadOnly && c.bug == staleRead:
		c.lagging = c.fork()
	}
	if !route.Coordinated {
		if in := codec.NewReader(c.submit(m, run, route.ReadOnly)); request.Verdict(in.Byte()) == request.Answered {
			return in.Bytes()
		}
	}
	return c.coordinate(m, run, r.Rehearse)
}
