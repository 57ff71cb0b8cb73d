// Package script is the request.Interpreter for Lua: a node's cache of scripts, the library
// redis, and the conversions between Lua's values and replies.
//
// It has no part in atomicity. Package sm gives a script its commands, on the draft of a
// transaction (package txn) that may run it many times. So what a script does beyond the
// data, which is to publish and to log, is held back until one of the runs has counted.
package script

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/cluster/pubsub"
)

// Limits, beside those of package luavm.
const (
	// MaxRunTime leaves room for a second run before a request times out.
	MaxRunTime = 2 * time.Second
	// MaxRunning is how many scripts a node runs at once. Others wait.
	MaxRunning = 8
)

var (
	errKilled  = errors.New("the script was stopped by SCRIPT KILL")
	errTooSlow = fmt.Errorf("the script has run for longer than the limit of %v", MaxRunTime)
)

// A Caller is whom scripts run for. Its errors' texts are error replies.
type Caller interface {
	// Refusal returns the error reply for a request that the caller may not make, or nil.
	Refusal(context.Context, *request.Request) []byte
	MayPublish(context.Context, pubsub.Message) error
	Publish(context.Context, []pubsub.Message) (receivers []int, err error)
	// LocalReceivers returns how many subscriptions on this node a message would reach.
	LocalReceivers(pubsub.Message) int
}

// An Engine runs the scripts of one node.
type Engine struct {
	// Logger gets what scripts log. Set it before the first.
	Logger  *slog.Logger
	runTime time.Duration
	cache   cache
	// turns holds a token for each script that is running or being compiled.
	turns chan struct{}

	mu         sync.Mutex
	idle, busy []*runner
}

// NewEngine returns an engine that has no scripts.
func NewEngine() *Engine {
	return &Engine{Logger: slog.Default(), runTime: MaxRunTime, turns: make(chan struct{}, MaxRunning)}
}

// Wanted reports whether any of the requests needs an interpreter.
func Wanted(requests []request.Request) bool {
	for i := range requests {
		if needsInterpreter(&requests[i]) {
			return true
		}
	}
	return false
}

// needsInterpreter is on every command's way, and so spares itself the command table.
func needsInterpreter(r *request.Request) bool {
	return r.Reply == nil && slices.ContainsFunc(r.Commands, func(c request.Command) bool {
		if len(c.Args) == 0 || len(c.Args[0]) < len("eval") {
			return false
		}
		return bytes.EqualFold(c.Args[0][:len("eval")], []byte("eval")) || bytes.EqualFold(c.Args[0], []byte("script"))
	})
}

// Execute is the backend's, with an interpreter for each request that needs one.
func (e *Engine) Execute(ctx context.Context, backend request.Backend, caller Caller, requests []request.Request) {
	for i := range requests {
		if r := &requests[i]; needsInterpreter(r) {
			r.Interpreter = &interpreter{engine: e, ctx: ctx, caller: caller}
		}
	}
	backend.Execute(ctx, requests)
	var all effects
	for i := range requests {
		r := &requests[i]
		if in, ok := r.Interpreter.(*interpreter); ok && in.tookEffect(r) {
			all.add(in.effects)
		}
		r.Interpreter = nil
	}
	for _, entry := range all.log {
		e.Logger.Log(ctx, entry.level, "a script has logged", "text", entry.text)
	}
	if len(all.messages) > 0 {
		_, _ = caller.Publish(ctx, all.messages) // at most once, and the writes stand
	}
}

// await waits for a turn, which the caller ends with leave.
func (e *Engine) await(ctx context.Context) error {
	select {
	case e.turns <- struct{}{}:
		return nil
	case <-ctx.Done():
		return request.ErrGivenUp
	}
}

func (e *Engine) leave() { <-e.turns }

func (e *Engine) takeRunner() (r *runner) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if last := len(e.idle) - 1; last >= 0 {
		r, e.idle = e.idle[last], e.idle[:last]
	} else {
		r = newRunner()
	}
	e.busy = append(e.busy, r)
	return r
}

func (e *Engine) returnRunner(r *runner) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.busy = slices.DeleteFunc(e.busy, func(other *runner) bool { return other == r }); !r.vm.Stopped() {
		e.idle = append(e.idle, r)
	}
}

// kill reports whether any script was running.
func (e *Engine) kill() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, r := range e.busy {
		r.vm.Stop(errKilled)
	}
	return len(e.busy) > 0
}
