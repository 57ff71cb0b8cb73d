package script

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/door/luavm"
)

// errVoid ends a long run on data that is incomplete. Nobody sees it.
var errVoid = errors.New("the run is void")

// A runner is a VM with the library redis.
type runner struct {
	vm *luavm.VM
	execution
}

// An execution is the state of the run under way.
type execution struct {
	*interpreter
	*request.Invocation
	namespace string // as SELECT has left it
	resp3     bool   // as setresp has
}

func newRunner() *runner {
	r := &runner{vm: luavm.New()}
	library := r.redisLibrary()
	r.vm.Define("redis", library)
	r.vm.Define("server", library)
	return r
}

// run returns a script's reply, or why it was stopped.
func (r *runner) run(in *interpreter, script *compiled, inv *request.Invocation) (result []byte, err error) {
	r.execution = execution{interpreter: in, Invocation: inv, namespace: inv.Namespace}
	r.vm.Set("KEYS", r.vm.Strings(inv.Keys))
	r.vm.Set("ARGV", r.vm.Strings(inv.Args))
	timer := time.AfterFunc(in.engine.runTime, func() { r.vm.Stop(errTooSlow) })
	defer func() {
		if !timer.Stop() {
			r.vm.Stop(errTooSlow) // now, before the next script is given this VM
		}
		r.execution = execution{}
		r.vm.Set("KEYS", lua.LNil)
		r.vm.Set("ARGV", lua.LNil)
	}()
	err = r.vm.Run(script.chunk, inv.Seed, r.poll, func(c luavm.Call, value lua.LValue) {
		w := replyWriter{call: c, resp3: r.resp3}
		w.write(value, 0)
		result = w.out
	})
	if raised, ok := errors.AsType[*luavm.Raised](err); ok {
		return reply.AppendError(nil, fmt.Sprintf("%s script: on @user_script:%d.", messageOf(raised.Value), raised.Line)), nil
	}
	return result, err
}

func (r *runner) poll() error {
	if r.Data.Void() {
		return errVoid
	}
	return r.ctx.Err()
}

func messageOf(raised lua.LValue) string {
	if t, ok := raised.(*lua.LTable); ok {
		message, _ := luavm.ToString(t.RawGetString("err"))
		return oneLine(cmp.Or(message, "ERR unknown error"))
	}
	message, ok := luavm.ToString(raised)
	if !ok {
		message = raised.String()
	}
	return oneLine("ERR " + message)
}
