package sim

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/caller/host"
	"github.com/patchouli/patchouli/internal/cluster/router"
	"github.com/patchouli/patchouli/internal/verify/workload"
)

// An envHost is an Env as its client sees it: a request.Backend and a host.Host.
type envHost struct{ *Env }

var _ host.Host = envHost{}

func (h envHost) Execute(ctx context.Context, requests []request.Request) {
	run := h.run
	run.tasks.mustBeInside()
	run.step(h.Env)
	call, called := new(taskCall), run.now
	task := router.NewCall(requests, func() {
		call.end()
		run.tasks.stir()
	})
	if task == nil {
		h.yield() // or a caller that tries again would stop the clock
		return
	}
	if h.home.running() == nil {
		h.home = run.nextHome(h.dice, h.home)
	}
	home := h.home
	call.submit(home, task)
	h.Until(func() bool { return call.over || ctx.Err() != nil })
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		call.giveUp("no majority answered in time")
	} else {
		call.giveUp("the caller gave up")
	}
	run.tasks.await(func() bool { return call.over })

	for i := range requests {
		if r := &requests[i]; r.Reply != nil {
			run.requests++
			run.noteKeys(r)
			run.recordBytes(r.Reply)
			if run.trace != nil {
				run.tracef("process %d at %s, after %v: %s -> %s", h.id, home.name, run.now-called, describeRequest(r), describeReply(r.Reply))
			}
		}
	}
}

func describeRequest(r *request.Request) string {
	var parts []string
	if r.Rehearse {
		parts = append(parts, "rehearse")
	}
	for _, c := range r.Conditions {
		parts = append(parts, fmt.Sprintf("if %.80q", c.Args))
	}
	for _, c := range r.Commands {
		parts = append(parts, fmt.Sprintf("%.80q", c.Args))
	}
	return strings.Join(parts, " ")
}

func describeReply(encoded []byte) string {
	if encoded == nil {
		return "nothing"
	}
	return fmt.Sprint(workload.Operation(&request.Request{Reply: encoded}, workload.Moment{}, workload.Moment{}).Reply)
}

func (h envHost) TimeTo(deadline time.Time) time.Duration { return deadline.Sub(h.Now()) }

func (h envHost) AfterFunc(d time.Duration, f func()) (stop func()) {
	h.leaseTimers++
	h.run.usesLeases = true
	set := true
	stop = func() {
		if set {
			set = false
			h.leaseTimers--
		}
	}
	h.schedule(d, func() {
		if set {
			stop()
			h.Go(f)
		}
	})
	return stop
}

func (h envHost) Go(f func()) { h.spawn("", func() error { f(); return nil }) }

func (h envHost) Wait(a, b context.Context) {
	h.Until(func() bool { return a.Err() != nil || b.Err() != nil })
}

func (h envHost) Uint64() uint64 { return h.dice.Uint64() }

func (h envHost) NewMutex() sync.Locker { return &taskMutex{tasks: h.run.tasks} }

// A taskMutex parks its waiters.
type taskMutex struct {
	tasks *tasks
	held  bool
}

func (m *taskMutex) Lock() {
	m.tasks.mustBeInside()
	m.tasks.await(func() bool { return !m.held })
	m.held = true
}

func (m *taskMutex) Unlock() { m.held = false }
