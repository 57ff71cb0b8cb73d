package sim

import (
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"time"
)

// tasks are the goroutines of a Program, as fibers.
//
// They wait for conditions, such as the end of a context, that any other task can bring
// about unseen. So after each change every task gets a turn to look at its own.
type tasks struct {
	cluster *cluster
	all     []*task
	running *task
	// timeouts are those that have not ended, parents before children.
	timeouts []*timeout
	unwound  bool
}

type task struct {
	*fiber
	env *Env
	// name is empty for the client's own work, which need not end: a lease renews for ever.
	name      string
	scheduled bool
	// waitsAt is the stack of its last wait.
	waitsAt [24]uintptr
}

func (e *Env) spawn(name string, body func() error) {
	ts := e.run.tasks
	if ts.unwound {
		return
	}
	t := &task{env: e, name: name}
	t.fiber = ts.cluster.newFiber(func() {
		if err := contain(body); err != nil && !ts.unwound {
			ts.cluster.violate(checkUsersCode, fmt.Errorf("%v failed at %v: %w", t, ts.cluster.now, err))
		}
		ts.all = slices.DeleteFunc(ts.all, func(other *task) bool { return other == t })
		ts.stir()
	})
	ts.all = append(ts.all, t)
	ts.giveTurn(t)
}

func (t *task) String() string {
	if t.name == "" {
		return fmt.Sprint("the client of process ", t.env.id)
	}
	return fmt.Sprint(t.name, " of process ", t.env.id)
}

func (ts *tasks) giveTurn(t *task) {
	if t.scheduled {
		return
	}
	t.scheduled = true
	t.env.schedule(t.env.cpu.between(time.Microsecond, time.Microsecond+ts.cluster.scenario.cpuDelay), func() {
		t.scheduled, ts.running = false, t
		t.resume()
		ts.running = nil
	})
}

// stir follows anything that may have ended a wait.
func (ts *tasks) stir() {
	ts.timeouts = slices.DeleteFunc(ts.timeouts, func(t *timeout) bool { return t.Err() != nil })
	for _, t := range ts.all {
		ts.giveTurn(t)
	}
}

// await parks the running task until the condition holds.
func (ts *tasks) await(condition func() bool) {
	if condition() {
		return
	}
	t := ts.running
	clear(t.waitsAt[runtime.Callers(1, t.waitsAt[:]):])
	ts.stir() // for what the task has done since it last waited
	for t.park() {
		if condition() {
			return
		}
	}
	runtime.Goexit()
}

func (ts *tasks) mustBeInside() {
	if ts.unwound && ts.running != nil {
		runtime.Goexit() // from a deferred call
	}
	if ts.running == nil {
		panic("sim: an Env or its client was used outside the tasks of its run; start goroutines with Env.Go")
	}
}

// unwind ends the tasks by Goexit, which unlike a panic no user's code can recover
// from. A coroutine passes that on to whoever stops it, so a spare goroutine does.
func (ts *tasks) unwind() {
	ts.unwound = true
	for _, t := range slices.Clone(ts.all) {
		ts.running = t
		exits(t.stop)
	}
	ts.running = nil
	for _, t := range ts.timeouts {
		t.cancel()
	}
}

func (t *task) isUsers() bool { return t.name != "" }

func (ts *tasks) idle() bool { return !slices.ContainsFunc(ts.all, (*task).isUsers) }

func (ts *tasks) unfinished() error {
	var stuck []string
	for _, t := range ts.all {
		if t.isUsers() {
			stuck = append(stuck, fmt.Sprintf("%v has not returned%s", t, t.place()))
		}
	}
	if len(stuck) == 0 {
		return nil
	}
	return fmt.Errorf("the program does not end:\n\t%s", strings.Join(stuck, "\n\t"))
}

// place names the user's innermost line on the stack of the task's last wait.
func (t *task) place() string {
	module := strings.TrimSuffix(reflect.TypeFor[task]().PkgPath(), "sim")
	for frames, more := runtime.CallersFrames(t.waitsAt[:]), true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		ours := func(name string) bool { return strings.HasPrefix(f.Function, name) }
		if f.Function != "" && !slices.ContainsFunc([]string{module + "sim.", module + "client.", module + "internal/", "iter.", "runtime."}, ours) {
			return fmt.Sprintf(", and waits at %s:%d", f.File, f.Line)
		}
	}
	return ""
}
