package workload

import (
	"strings"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/linearizability"
)

// Operation puts a request and its Reply in the checker's terms, sharing no
// memory with them.
func Operation(r *request.Request, call, ret Moment) linearizability.Operation {
	op := linearizability.Operation{
		Request: linearizability.Request{Transaction: r.Transaction, AllOrNothing: r.AllOrNothing, Rehearse: r.Rehearse},
		Call:    call.Order, CallTime: call.Time,
		Return: ret.Order, ReturnTime: ret.Time,
		Outcome: linearizability.Unknown,
	}
	for _, c := range r.Commands {
		op.Request.Commands = append(op.Request.Commands, convertCommand(c))
	}
	for _, c := range r.Conditions {
		op.Request.Conditions = append(op.Request.Conditions, linearizability.Condition{
			Command: convertCommand(c.Command), Want: decodeReply(c.Want), Negated: c.Negated,
		})
	}
	if r.Reply != nil {
		op.Reply = decodeReply(r.Reply)
		op.Outcome = outcome(op.Reply)
	}
	return op
}

func outcome(r linearizability.Reply) linearizability.Outcome {
	switch errorCode(r) {
	case request.Uncertain:
		return linearizability.Unknown
	case request.Unavailable, "OOM":
		return linearizability.NotApplied
	default:
		return linearizability.Answered
	}
}

// errorCode returns an error's first word, and nothing for any other reply.
func errorCode(r linearizability.Reply) string {
	if r.Kind != linearizability.Error {
		return ""
	}
	code, _, _ := strings.Cut(r.Text, " ")
	return code
}

func convertCommand(c request.Command) linearizability.Command {
	args := make([]string, len(c.Args))
	for i, arg := range c.Args {
		args[i] = string(arg)
	}
	return linearizability.Command{Namespace: c.Namespace, Args: args}
}

// decodeReply turns a malformed reply into one of no kind, which fails the check.
func decodeReply(encoded []byte) linearizability.Reply {
	v, err := reply.Decode(encoded)
	if err != nil {
		return linearizability.Reply{Text: err.Error()}
	}
	return convertReply(v)
}

func convertReply(v reply.Value) linearizability.Reply {
	switch v.Kind {
	case reply.Status:
		return linearizability.Reply{Kind: linearizability.Status, Text: string(v.Bytes)}
	case reply.Error:
		return linearizability.Reply{Kind: linearizability.Error, Text: string(v.Bytes)}
	case reply.Bulk, reply.Verbatim, reply.Double:
		return linearizability.Reply{Kind: linearizability.Bulk, Text: string(v.Bytes)}
	case reply.Int:
		return linearizability.Reply{Kind: linearizability.Int, Int: v.Int}
	case reply.Null, reply.NullArray:
		return linearizability.Reply{Kind: linearizability.Null}
	default:
		items := make([]linearizability.Reply, len(v.Items))
		for i, item := range v.Items {
			items[i] = convertReply(item)
		}
		return linearizability.Reply{Kind: linearizability.Array, Items: items}
	}
}
