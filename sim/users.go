package sim

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/tuning"
	"github.com/patchouli/patchouli/internal/cluster/router"
)

// checkUsersCode is failed by the errors and panics of a user's own code.
const checkUsersCode = "the workload's own code"

var errExited = errors.New("the workload ended its goroutine, as t.Fatal and t.Skip do; return an error or panic, and the failure can be shrunk and saved")

// A taskCall is a task that a client has given to a node, as package node does.
type taskCall struct {
	task    router.Task
	process *process // nil if no node ever had the task
	over    bool
}

// submit gives the task to the node on m. The task must call end when it ends.
func (t *taskCall) submit(m *machine, task router.Task) {
	if t.task, t.process = task, m.running(); t.process == nil {
		// This takes time, or a client that tries again at once would stop the clock.
		m.after(m.scenario.latency+10*time.Millisecond, t.finish)
		return
	}
	t.process.connections = append(t.process.connections, t)
	t.process.node.Submit(task)
}

// giveUp asks for the verdict: only the router knows whether a write was sent.
func (t *taskCall) giveUp(reason string) {
	if !t.over && t.process != nil {
		t.process.node.Cancel(t.task, reason)
	}
}

// finish implements connection.
func (t *taskCall) finish() { t.task.Abandon("the node has stopped") }

func (t *taskCall) end() {
	t.over = true
	if p := t.process; p != nil {
		if p.disconnect(t); !p.dead {
			p.replied()
		}
	}
}

// roomyQueues keeps a node from refusing the last checks because a user's code, whose
// load we do not choose, has a few requests in flight.
func (s *scenario) roomyQueues() { s.tuning.QueueSize = tuning.Default().QueueSize }

// nextHome returns the node for a client's next piece of work: often the same one.
func (c *cluster) nextHome(d dice, home *machine) *machine {
	if home == nil || home.running() == nil || d.percent(30) {
		return oneOf(d, c.machines...)
	}
	return home
}

// rest is a client's pause between two pieces of work. They come in bursts, many just
// ahead of a fault: a fault that meets no request in flight shows little.
func (c *cluster) rest(d dice) time.Duration {
	if d.percent(60) {
		return d.between(0, time.Millisecond)
	}
	rest := d.spread(20*time.Millisecond, 2*time.Second)
	next := slices.IndexFunc(c.scenario.faults, func(f Fault) bool { return f.At > c.now })
	if next >= 0 && d.percent(70) {
		lead := d.between(0, 4*(c.scenario.latency+c.scenario.syncTime))
		rest = min(rest, max(0, c.scenario.faults[next].At-lead-c.now))
	}
	return rest
}

// contain runs a user's code, and returns its panic as an error.
func contain(code func() error) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("panic: %v\n%s", v, debug.Stack())
		}
	}()
	return code()
}

// exits runs a user's code, and reports whether it called runtime.Goexit. Nothing can
// stop that, so the code gets a goroutine to lose.
func exits(code func()) bool {
	exited, ended := true, make(chan struct{})
	go func() {
		defer close(ended)
		code()
		exited = false
	}()
	<-ended
	return exited
}
