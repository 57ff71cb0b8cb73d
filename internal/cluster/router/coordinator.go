package router

import (
	"errors"
	"fmt"
	"time"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/data/sm"
	"github.com/patchouli/patchouli/internal/data/txn"
)

const tooSlow = "a shard does not answer"

const errUnguardable txn.Refusal = request.Unguardable + " the key is spread"

var tooLong = fmt.Sprintf("a request across shards may take %v at most", request.MaxDuration)

// A coordinator runs the first request of a call, or under a Hold those of a series of
// calls. It outlives the last reply for as long as it takes to unlock.
type coordinator struct {
	routine
	protocol *txn.Coordinator
	hold     uint64
	latch    *latch
	depot    *depot // if it runs a convoy, and so has no call

	// call waits for the result of program, which is ready once answered is set.
	call      *Call
	program   *txn.Program
	rehearsal bool
	answered  bool
	withheld  bool // the result is certain, and waits for the unlocking or the caller's timeout
	result    []byte
	err       error

	wake      func() // set while a Hold is idle
	finishing bool
	began     time.Duration
	renewed   time.Duration
	renewal   *Op // in flight
}

// coordinate runs a call's first request.
func (r *Router) coordinate(call *Call) {
	p := &call.parts[0]
	p.Survey = false
	if _, buckets, alone := r.place(p); p.Guarded && p.request.Once.Until != 0 && alone && buckets > 0 {
		call.endCoordination(nil, errUnguardable)
		return
	}
	program, err := sm.NewProgram(call.run[p.start:p.end], p.request.Interpreter)
	if err != nil {
		call.endCoordination(nil, err)
		return
	}
	if program.Writes = program.Writes && !p.request.Rehearse; p.rides(program) {
		r.board(call, program)
	} else {
		r.coordinateAlone(call, program)
	}
}

func (r *Router) coordinateAlone(call *Call, program *txn.Program) {
	p := &call.parts[0]
	c := r.holds[p.request.Hold]
	if c == nil || c.wake == nil {
		c = r.newCoordinator(p.request.Hold)
	}
	call.coordinator, c.call, c.program, c.rehearsal = c, call, program, p.request.Rehearse
	if c.wake != nil {
		c.wake()
		return
	}
	c.start(r, &c.routine)
}

func (r *Router) newCoordinator(hold uint64) *coordinator {
	return &coordinator{hold: hold, began: r.Loop.Now(), renewed: r.Loop.Now()}
}

func (c *coordinator) start(r *Router, env txn.Env) {
	c.protocol = txn.NewCoordinator(env, &r.origin, r.Loop.Rand().Uint64())
	c.parked, c.routine.tick = c.deliver, c.tick
	c.launch(r, c.run)
}

func (c *coordinator) run() {
	if c.hold == 0 {
		c.result, c.err = c.protocol.Execute(c.program, c.queue)
		// After a large commit, the caller's next request would time out at the locks.
		c.withheld = c.err == nil && c.protocol.Lengthy()
		c.answered = !c.withheld
	} else {
		c.runSeries()
	}
	c.Release()
	c.finishing, c.failure = true, nil
	_ = c.protocol.Finish() // what it leaves undone, the shards do
	c.answered = c.answered || c.withheld
}

func (c *coordinator) runSeries() {
	holds := c.router.holds
	holds[c.hold] = c
	for held := true; held; {
		c.result, held, c.err = c.protocol.Hold(c.program, c.rehearsal)
		c.answered = true
		if c.Release(); held {
			c.wake = c.alarm()
			held = c.await() == nil
			c.wake = nil
		}
	}
	if holds[c.hold] == c {
		delete(holds, c.hold)
	}
}

// deliver passes on a result only once the coroutine waits again. By then its unlocking
// is in the shards' queues, ahead of whatever the caller or the next in line sends.
func (c *coordinator) deliver() {
	if !c.answered {
		return
	}
	call, latch, program, result, err := c.call, c.latch, c.program, c.result, c.err
	c.answered, c.call, c.latch, c.program, c.result = false, nil, nil, nil, nil
	c.router.latches.leave(latch)
	if refusal := txn.Refusal(""); err != nil && !errors.As(err, &refusal) && !errors.As(err, new(Failure)) {
		err = Failure{Uncertain: true, Reason: err.Error()}
	}
	if depot := c.depot; depot != nil {
		c.depot = nil
		depot.arrive(program, result, err)
	} else if call.coordinator == c { // or else it has been cancelled
		call.endCoordination(result, err)
	}
}

func (c *coordinator) queue(keys []txn.Use) error {
	if err := c.failed(); err != nil {
		return err
	}
	ring := c.alarm()
	c.latch = c.router.latches.join(keys, func() { c.router.Loop.Post(ring) })
	if c.latch.ahead == 0 {
		ring()
	}
	return c.await()
}

// tick renews the lease for as long as the transaction gets anywhere. One that waits for
// a shard that is down thus keeps nobody from its keys on the others.
func (c *coordinator) tick() {
	r := c.router
	now, lease := r.Loop.Now(), r.Tuning.Lease()
	switch {
	case c.finishing && c.waited() > lease:
		c.interrupt(tooSlow)
	case c.wake != nil && c.waited() > request.MaxHoldIdle, !c.finishing && now-c.began > request.MaxDuration:
		c.interrupt(tooLong)
	case c.wake == nil && c.waited() > lease:
		if c.latch != nil && c.latch.ahead == 0 {
			r.latches.leave(c.latch)
			c.latch = nil
		}
		if c.depot != nil {
			c.depot.stall()
		}
	case now-c.renewed >= lease/4:
		c.renewed = now
		c.renew()
	}
}

func (c *coordinator) renew() {
	m, ok := c.protocol.Renewal()
	if !ok || c.renewal != nil {
		return
	}
	r := c.router
	op := &Op{Group: wire.GroupID(m.Shard), Data: m.Data, Mode: Write, Done: func([]byte, *Failure) { c.renewal = nil }}
	c.renewal = op
	r.Loop.Reach(m.Step())
	op.start(r)
	r.Loop.After(r.Tuning.Lease(), func() { op.cancel(tooSlow) })
}

// Coordinated returns the counts of txn.Origin.
func (r *Router) Coordinated() (commits, conflicts uint64) {
	return r.origin.Commits, r.origin.Conflicts
}
