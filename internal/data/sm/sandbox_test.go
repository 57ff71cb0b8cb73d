package sm

import (
	"fmt"
	"slices"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
)

// A relay is an interpreter whose every script makes the calls of a request, and so declares no key.
type relay struct {
	request.Interpreter
	request request.Request
}

// asScript returns a request that must do the same, if there is one.
func asScript(r request.Request) (_ request.Request, ok bool) {
	script := single("eval", "", "0")
	script.Interpreter = relay{request: r}
	nested := slices.ContainsFunc(r.Commands, func(c request.Command) bool { return lookup(c.Args[0]).isScripting() })
	return script, len(r.Conditions) == 0 && !r.AllOrNothing && !nested
}

func (relay) Begin() {}

func (r relay) Eval(inv *request.Invocation) (replies []byte, _ error) {
	if r.request.Transaction {
		replies = reply.AppendHeader(nil, reply.Array, len(r.request.Commands))
	}
	for _, command := range r.request.Commands {
		encoded, err := inv.Data.Call(command)
		if err != nil {
			return nil, err
		}
		if _, err := reply.Decode(encoded); err != nil {
			// An error would go unseen in a run that is void.
			panic(fmt.Sprintf("the reply to %q is %q: %v", command.Args, encoded, err))
		}
		replies = append(replies, encoded...)
	}
	return replies, nil
}
