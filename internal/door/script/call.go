package script

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	lua "github.com/yuin/gopher-lua"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/double"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/cluster/pubsub"
	"github.com/patchouli/patchouli/internal/data/sm"
	"github.com/patchouli/patchouli/internal/door/luavm"
)

// What a command costs a script beyond its arguments, and each of those beyond its bytes.
const commandCost, argumentCost = 64, 24

// call is redis.call, or unless it raises redis.pcall.
func (r *runner) call(c luavm.Call, raises bool) int {
	var encoded []byte
	if args, err := argumentsOf(c); err != nil {
		encoded = failure(err)
	} else if encoded, err = r.answer(args); err != nil {
		return c.Abort(err)
	}
	in := replyReader{call: c, resp3: r.resp3, in: codec.NewReader(encoded)}
	value := in.read()
	if raises && reply.Kind(encoded[0]) == reply.Error {
		return c.Raise(value)
	}
	return c.Return(value)
}

func failure(err error) []byte { return reply.AppendError(nil, err.Error()) }

func argumentsOf(c luavm.Call) ([][]byte, error) {
	args := make([][]byte, c.GetTop())
	if c.Charge(commandCost); len(args) == 0 {
		return nil, refusal("ERR Please specify at least one argument for this call")
	}
	for i := range args {
		switch v := c.Get(i + 1).(type) {
		case lua.LString:
			c.Charge(argumentCost + len(v))
			args[i] = []byte(v)
		case lua.LNumber:
			c.Charge(2 * argumentCost)
			args[i] = double.Append(nil, float64(v))
		default:
			return nil, refusal("ERR Command arguments must be strings or integers")
		}
	}
	return args, nil
}

// ownCommands are those that touch no data, with how many arguments they take.
var ownCommands = []struct {
	name        string
	least, most int
	run         func(r *runner, args [][]byte) ([]byte, error)
}{
	{"time", 0, 0, (*runner).time},
	{"select", 1, 1, (*runner).selectNamespace},
	{"publish", 2, 2, (*runner).publish},
	{"spublish", 2, 2, (*runner).publish},
	{"echo", 1, 1, (*runner).echo},
	{"ping", 0, 1, (*runner).echo},
}

var errFault = errors.New("a command has failed unexpectedly")

// answer returns a command's reply, or why the script cannot go on.
func (r *runner) answer(args [][]byte) (encoded []byte, err error) {
	defer func() {
		// gopher-lua would let the script catch it, and commit half a command.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errFault, cause)
		}
	}()
	for _, own := range ownCommands {
		if len(args[0]) != len(own.name) || !bytes.EqualFold(args[0], []byte(own.name)) {
			continue
		}
		if n := len(args) - 1; n < own.least || n > own.most {
			return failure(refusal("ERR Wrong number of args calling command from script")), nil
		}
		return own.run(r, args)
	}
	command := request.Command{Namespace: r.namespace, Args: args}
	if refused := r.refusal(command); refused != nil {
		return refused, nil
	}
	return r.Data.Call(command)
}

func (r *runner) refusal(command request.Command) []byte {
	return r.caller.Refusal(r.ctx, &request.Request{Commands: []request.Command{command}})
}

// mayCall is redis.acl_check_cmd.
func (r *runner) mayCall(c luavm.Call) int {
	args, err := argumentsOf(c)
	if err != nil {
		return c.Raise(errorTable(c, err.Error()))
	}
	if _, known := sm.Lookup(args[0]); !known {
		return raise(c, "Invalid command passed to server.acl_check_cmd()")
	}
	return c.Return(lua.LBool(r.refusal(request.Command{Namespace: r.namespace, Args: args}) == nil))
}

func (r *runner) time([][]byte) ([]byte, error) {
	micros, err := r.Data.Time()
	out := reply.AppendHeader(nil, reply.Array, 2)
	return reply.AppendBulk(reply.AppendBulk(out, strconv.FormatInt(micros/1e6, 10)), strconv.FormatInt(micros%1e6, 10)), err
}

func (r *runner) selectNamespace(args [][]byte) ([]byte, error) {
	if refused := sm.CheckNamespace(string(args[1])); refused != nil {
		return failure(refused), nil
	}
	r.namespace = string(args[1])
	return reply.AppendOK(nil), nil
}

func (*runner) echo(args [][]byte) ([]byte, error) {
	if len(args) == 1 {
		return reply.AppendStatus(nil, "PONG"), nil
	}
	return reply.AppendBulk(nil, args[1]), nil
}

var errTooMuchPublished = fmt.Errorf("the script has published more than the limit of %d bytes", request.MaxSize)

// publish holds a message back until the commit. Like a node of Redis Cluster, it counts only
// this node's receivers.
func (r *runner) publish(args [][]byte) ([]byte, error) {
	m := pubsub.Message{Namespace: r.namespace, Channel: string(args[1]), Payload: string(args[2]), Sharded: len(args[0]) == len("spublish")}
	if r.ReadOnly {
		return failure(refusal("ERR Write commands are not allowed from read-only scripts.")), nil
	}
	if refused := r.caller.MayPublish(r.ctx, m); refused != nil {
		return failure(refused), nil
	}
	if r.effects.bytes += commandCost + m.Size(); r.effects.bytes > request.MaxSize {
		return nil, errTooMuchPublished
	}
	r.effects.messages = append(r.effects.messages, m)
	return reply.AppendInt(nil, int64(r.caller.LocalReceivers(m))), nil
}
