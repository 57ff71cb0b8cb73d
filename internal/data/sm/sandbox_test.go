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
	return script, len(r.Conditions) == 0 && !r.AllOrNothing && !slices.ContainsFunc(r.Commands, differsInAScript)
}

// differsInAScript is true of a script itself, and of a SORT that only a script would reverse.
func differsInAScript(c request.Command) bool {
	cmd := lookup(c.Args[0])
	if cmd.Name != "sort" && cmd.Name != "sort_ro" {
		return cmd.isScripting()
	}
	q, _ := parseSort(c.Args, cmd.Write)
	return q.unsorted && q.descending && q.storeAt == 0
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
