package script

import (
	"context"
	"errors"
	"log/slog"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/cluster/pubsub"
)

// An interpreter is the request.Interpreter of one request.
type interpreter struct {
	engine *Engine
	ctx    context.Context
	caller Caller

	effects   effects // of the run under way
	committed bool
	killed    bool // which holds for all later runs
}

// effects are what scripts do beyond the data.
type effects struct {
	messages []pubsub.Message
	bytes    int // of those
	log      []logEntry
}

type logEntry struct {
	level slog.Level
	text  string
}

func (e *effects) add(other effects) {
	e.messages, e.log = append(e.messages, other.messages...), append(e.log, other.log...)
}

func (in *interpreter) Begin() { in.effects = effects{} }

func (in *interpreter) Commit() { in.committed = true }

// tookEffect looks at a request that is back from the backend. Unless it was committed, a
// run may still be under way.
func (in *interpreter) tookEffect(r *request.Request) bool {
	return in.committed && !r.Rehearse && (!r.Transaction || reply.Kind(r.Reply[0]) == reply.Array)
}

func (in *interpreter) Eval(inv *request.Invocation) ([]byte, error) {
	if err := in.engine.await(in.ctx); err != nil {
		return nil, err
	}
	defer in.engine.leave()
	script, err := in.find(inv)
	if err != nil {
		return nil, err
	}
	if script.declaresWrites && inv.ReadOnly {
		return nil, refusal("ERR Can not execute a script with write flag using *_ro command.")
	}
	inv.ReadOnly = inv.ReadOnly || script.declaresNoWrites

	before := in.effects
	result, err := in.run(script, inv)
	if err != nil {
		in.effects, in.killed = before, errors.Is(err, errKilled)
		if in.ctx.Err() != nil {
			return nil, request.ErrGivenUp
		}
		return nil, refusef("ERR %v; its writes are undone", err)
	}
	return result, nil
}

func (in *interpreter) run(script *compiled, inv *request.Invocation) ([]byte, error) {
	if in.killed {
		return nil, errKilled
	}
	r := in.engine.takeRunner()
	defer in.engine.returnRunner(r)
	return r.run(in, script, inv)
}

// find looks in the node's cache, and then among the scripts that the cluster has loaded.
func (in *interpreter) find(inv *request.Invocation) (*compiled, error) {
	digest, source := inv.Digest, inv.Source
	if source != nil {
		digest = digestOf(source)
	}
	if script := in.engine.cache.get(digest); script != nil {
		return script, nil
	}
	if source == nil {
		if source = inv.Data.Loaded(digest); source == nil {
			return nil, refusal(request.NoScriptText)
		}
	}
	script, err := compile(source)
	if err == nil {
		in.engine.cache.put(digest, script)
	}
	return script, err
}

func (in *interpreter) Check(source []byte) (digest string, err error) {
	if err := in.engine.await(in.ctx); err != nil {
		return "", err
	}
	defer in.engine.leave()
	if digest = digestOf(source); !in.Knows(digest) {
		_, err = compile(source)
	}
	return digest, err
}

func (in *interpreter) Knows(digest string) bool { return in.engine.cache.get(digest) != nil }

func (in *interpreter) Flush() { in.engine.cache.flush() }

func (in *interpreter) Kill() bool { return in.engine.kill() }
