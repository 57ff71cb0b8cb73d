package sim

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/router"
	"github.com/patchouli/patchouli/internal/cluster/steward"
	"github.com/patchouli/patchouli/raftnode"
)

// A Program is a Workload that runs your own code against the store. The code runs
// in several simulated processes, each with an [Env]. They stall now and then, for up
// to 20 seconds, and the nodes that they call suffer every fault.
//
// Each run has one State, zero at first, which all processes share. Keep there what
// the program has been told, and the fakes of whatever else it talks to. Only one
// task runs at a time, so State needs no mutex.
//
// A run fails if the code panics or returns an error.
type Program[State any] struct {
	// Work is one piece of work. Each process calls it again and again until the
	// faults end. It and the tasks that it starts must return within 30 seconds of the
	// cluster's recovery.
	Work func(*Env, *State) error
	// Check, if set, runs once, when all work has ended and the cluster has recovered.
	Check func(*Env, *State) error
}

const (
	checkBound = 10 * time.Minute
	// maxAimedKeys bounds the keys that are remembered for moves to aim at.
	maxAimedKeys = 64
)

func (p Program[State]) validate() error {
	if p.Work == nil {
		return errors.New("the Program has no Work")
	}
	return nil
}

func (Program[State]) fit(s *scenario) {
	s.roomyQueues()
	if !s.scripted {
		s.drawStalls()
	}
}

func (p Program[State]) bind(c *cluster) subject {
	state := new(State)
	withState := func(f func(*Env, *State) error) func(*Env) error {
		if f == nil {
			return nil
		}
		return func(e *Env) error { return f(e, state) }
	}
	s := &programSubject{cluster: c, tasks: &tasks{cluster: c}, work: withState(p.Work), finalCheck: withState(p.Check)}
	c.atEnd = append(c.atEnd, s.tasks.unwind)
	return s
}

type programSubject struct {
	*cluster
	tasks            *tasks
	work, finalCheck func(*Env) error
	// serving holds the nodes that have passed the cluster's own checks.
	serving    []*machine
	stalls     []stall // that are due, in turn
	usesLeases bool
	usedKeys   []string
	requests   int
}

func (*programSubject) newShard(quota int64, served slots.Range) raftnode.StateMachine {
	return steward.NewStore(quota, served)
}

func (s *programSubject) start() {
	for id := range s.scenario.clients {
		e := newEnv(s, id)
		s.after(s.scenario.workFrom, func() { e.spawn("Work", e.keepWorking) })
	}
}

func (s *programSubject) noteKeys(r *request.Request) {
	for _, c := range r.Commands {
		if len(s.usedKeys) < maxAimedKeys && len(c.Args) > 1 && !slices.Contains(s.usedKeys, string(c.Args[1])) {
			s.usedKeys = append(s.usedKeys, string(c.Args[1]))
		}
	}
}

func (s *programSubject) keys() []string { return s.usedKeys }

func (s *programSubject) unfinished() error { return s.tasks.unfinished() }

// demandWrite deletes a key that is not there, which leaves nothing for Check to find.
func (s *programSubject) demandWrite(m *machine) error {
	probe := request.Command{Namespace: "sim.probe", Args: [][]byte{[]byte("DEL"), []byte("probe")}}
	requests := []request.Request{{Commands: []request.Command{probe}}}
	call := new(taskCall)
	call.submit(m, router.NewCall(requests, call.end))
	s.runUntil(s.now+recoveryBound, func() bool { return call.over })
	if answer := describeReply(requests[0].Reply); answer != "0" {
		return fmt.Errorf("node %s answered a write with %s", m.name, answer)
	}
	return nil
}

// audit leaves the last reads to Check, whose failure is not the cluster's.
func (s *programSubject) audit(through []*machine) error {
	s.serving = through
	return nil
}

func (s *programSubject) check() error {
	if s.finalCheck == nil {
		return nil
	}
	e := newEnv(s, s.scenario.clients)
	e.home = oneOf(e.dice, s.serving...)
	e.spawn("Check", func() error { return s.finalCheck(e) })
	s.runUntil(s.now+checkBound, s.tasks.idle)
	return s.unfinished()
}

func (s *programSubject) ops() int { return s.requests }

func (*programSubject) draw(io.Writer) error { return errors.New("a Program has no history to draw") }
