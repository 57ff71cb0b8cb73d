package sim

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	api "github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/caller/attach"
)

// An Env is one simulated process of a [Program].
//
// A run replays from its seed as long as the code takes time, chance and concurrency
// from its Env, and lets no map's order decide anything. It must block only in the
// Env and its client: the whole simulation is one thread, which a channel or a
// contended mutex would stop for good. Nor may it use either from a goroutine of
// its own. Contexts from [context.WithCancel] and [context.WithValue] are fine.
type Env struct {
	run    *programSubject
	id     int
	client *api.Client
	// cpu decides how tasks interleave, dice the simulator's and the client's other
	// choices, and rand the user's.
	cpu, dice dice
	rand      *rand.Rand
	home      *machine
	// stalledUntil holds back all the process's tasks and timers, as SIGSTOP does.
	stalledUntil time.Duration
	// leaseTimers counts the client's timers, which it has only while it holds a lease.
	leaseTimers int
}

func newEnv(run *programSubject, id int) *Env {
	seed := run.scenario.seed
	e := &Env{run: run, id: id, dice: newDice(seed, "process", id), rand: newDice(seed, "program", id).Rand}
	e.cpu = newDice(run.scenario.timingSeed(), "process cpu", id)
	e.client = attach.Client(envHost{e})
	return e
}

// Client returns the process's client. Its calls go to any node, and fail as they
// would on a real one that is cut off or stopped.
func (e *Env) Client() *api.Client { return e.client }

// ID numbers the processes of a run from 0.
func (e *Env) ID() int { return e.id }

// Rand returns the process's source of chance.
func (e *Env) Rand() *rand.Rand { return e.rand }

// Now returns the simulated time, which is true and the same in all processes.
func (e *Env) Now() time.Time { return e.run.trueTime() }

// Sleep waits for d, and longer if the process stalls.
func (e *Env) Sleep(d time.Duration) {
	e.run.tasks.mustBeInside()
	due := false
	e.later(d, func() { due = true })
	e.Until(func() bool { return due })
}

// Until waits for a condition, which it tries again whenever a task has run, a call has
// ended or a timer has fired. It stands in for channels, wait groups and mutexes:
//
//	env.Until(func() bool { return ctx.Err() != nil })
//	env.Until(mu.TryLock)
//
// The condition must not block, and must change nothing unless it returns true.
func (e *Env) Until(condition func() bool) {
	e.run.tasks.mustBeInside()
	e.run.step(e)
	e.run.tasks.await(condition)
}

// Go starts a task in this process. If it panics or returns an error, the run fails.
func (e *Env) Go(task func() error) {
	e.run.tasks.mustBeInside()
	e.spawn("a task", task)
}

// WithTimeout is [context.WithTimeout] by the simulated clock.
func (e *Env) WithTimeout(parent context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	e.run.tasks.mustBeInside()
	t := e.run.tasks.newTimeout(parent, e.Now().Add(d))
	if d <= 0 {
		t.expire()
	} else {
		e.later(d, t.expire)
	}
	return t, t.cancel
}

// Logf adds a line to the run's trace.
func (e *Env) Logf(format string, args ...any) {
	if e.run.trace != nil {
		e.run.tracef("process %d: %s", e.id, fmt.Sprintf(format, args...))
	}
}

func (e *Env) keepWorking() error {
	for !e.run.healed {
		e.home = e.run.nextHome(e.dice, e.home)
		if err := e.run.work(e); err != nil {
			return err
		}
		e.Sleep(e.run.rest(e.dice))
	}
	return nil
}

// schedule runs f after d, or after a stall that is then under way.
func (e *Env) schedule(d time.Duration, f func()) {
	e.run.after(max(d, 0), func() {
		if left := e.stalledUntil - e.run.now; left > 0 {
			e.schedule(left, f)
		} else {
			f()
		}
	})
}

// later schedules a change that a task may be waiting for.
func (e *Env) later(d time.Duration, change func()) {
	const never = 100 * 365 * 24 * time.Hour // and far from overflowing
	e.schedule(min(d, never), func() {
		change()
		e.run.tasks.stir()
	})
}

// yield gives up the processor for one turn.
func (e *Env) yield() {
	turns := 0
	e.run.tasks.await(func() bool { turns++; return turns > 1 })
}
