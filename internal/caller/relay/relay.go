// Package relay turns requests and their replies into the messages of the service Gateway,
// and back, for its client and its server alike.
package relay

import (
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/pb"
)

const (
	// BatchSize is the size at which either end stops adding to a message.
	BatchSize = 256 << 10
	// MaxCalls is the most that a pipeline has.
	MaxCalls = 1024
)

// Calls returns messages that share the requests' arguments.
func Calls(requests []request.Request) []*pb.Call {
	calls := make([]*pb.Call, len(requests))
	for i := range requests {
		r := &requests[i]
		c := &pb.Call{Transaction: r.Transaction, AllOrNothing: r.AllOrNothing, Stale: r.Stale, Rehearse: r.Rehearse, Hold: r.Hold}
		for _, command := range r.Commands {
			c.Commands = append(c.Commands, message(command))
		}
		for _, condition := range r.Conditions {
			c.Checks = append(c.Checks, &pb.Check{Command: message(condition.Command), Want: condition.Want, Negated: condition.Negated})
		}
		if r.Once != nil {
			c.IdempotencyKey, c.IdempotentUntil = []byte(r.Once.Key), r.Once.Until
		}
		calls[i] = c
	}
	return calls
}

func message(c request.Command) *pb.Command {
	return &pb.Command{Namespace: []byte(c.Namespace), Args: c.Args}
}

// Requests is the inverse of Calls.
func Requests(calls []*pb.Call) []request.Request {
	requests := make([]request.Request, len(calls))
	for i, c := range calls {
		r := &requests[i]
		*r = request.Request{Transaction: c.Transaction, AllOrNothing: c.AllOrNothing, Stale: c.Stale, Rehearse: c.Rehearse, Hold: c.Hold}
		for _, m := range c.Commands {
			r.Commands = append(r.Commands, command(m))
		}
		for _, check := range c.Checks {
			r.Conditions = append(r.Conditions, request.Condition{Command: command(check.Command), Want: check.Want, Negated: check.Negated})
		}
		if c.IdempotencyKey != nil {
			r.Once = &request.Once{Key: string(c.IdempotencyKey), Until: c.IdempotentUntil}
		}
	}
	return requests
}

func command(m *pb.Command) request.Command {
	return request.Command{Namespace: string(m.GetNamespace()), Args: m.GetArgs()}
}

// Outcomes returns what has become of each request.
func Outcomes(requests []request.Request) []*pb.Outcome {
	outcomes := make([]*pb.Outcome, len(requests))
	for i := range requests {
		outcomes[i] = &pb.Outcome{Reply: requests[i].Reply, Recorded: requests[i].Recorded}
	}
	return outcomes
}

// Answer is the inverse of Outcomes. It reports whether they fit the requests.
func Answer(requests []request.Request, outcomes []*pb.Outcome) bool {
	if len(outcomes) != len(requests) {
		return false
	}
	for i, o := range outcomes {
		if len(o.Reply) > 0 {
			requests[i].Reply, requests[i].Recorded = o.Reply, o.Recorded
		}
	}
	return true
}

// About what an argument or a reply, and a message, take in memory beyond their bytes.
const (
	ItemOverhead    = 24
	MessageOverhead = 160
)

// Size returns about how much memory requests take.
func Size(requests ...request.Request) (size int) {
	size = len(requests) * 2 * MessageOverhead
	add := func(c request.Command) {
		size += MessageOverhead
		for _, arg := range c.Args {
			size += len(arg) + ItemOverhead
		}
	}
	for i := range requests {
		for _, c := range requests[i].Commands {
			add(c)
		}
		for _, c := range requests[i].Conditions {
			add(c.Command)
			size += len(c.Want)
		}
	}
	return size
}

// AnswerSize is Size for an answer.
func AnswerSize(a *pb.Answer) (size int) {
	for _, o := range a.Outcomes {
		size += len(o.Reply) + ItemOverhead
	}
	return size
}
