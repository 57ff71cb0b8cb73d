package linearizability

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// A key is a name in a namespace.
type key struct{ namespace, name string }

// An invocation is a command, looked up in the model's table.
type invocation struct {
	Command
	*definition
	keys []key
}

func (in invocation) isWrite() bool { return in.access == write }

// An event is what the search places in order: an operation that may have had
// or seen an effect, or the beginning of a listing.
type event struct {
	*Operation
	number     int // of the Operation in the history
	conditions []invocation
	commands   []invocation
	keys       []key // of all those, each once
	writes     bool

	from, until int64 // where in the order of calls and returns it may happen
	now         span  // likewise, in true time

	// after and before hold the events that must not follow and not precede it.
	after, before []*event
	// A listing is two events. The second has the command, and points to the first.
	begins    bool
	beginning *event

	index int   // among its partition's events
	slots []int // of its keys, among its partition's
}

func (e *event) precede(next *event) {
	if !slices.Contains(next.after, e) {
		e.before, next.after = append(e.before, next), append(next.after, e)
	}
}

// prepare turns a history into events.
func prepare(history []Operation) ([]*event, error) {
	var events []*event
	pipelines := map[int]*[]*event{} // each client's latest
	var all []*[]*event
	for i := range history {
		op := &history[i]
		e, err := newEvent(op, i)
		if err != nil {
			return nil, fmt.Errorf("operation %d, %v: %w", i, op.Request, err)
		}
		if !op.Pipelined || pipelines[op.Client] == nil {
			pipelines[op.Client] = new([]*event)
			all = append(all, pipelines[op.Client])
		}
		if op.Outcome == NotApplied || op.Outcome == Unknown && !e.writes {
			continue
		}
		events = append(events, e)
		if !e.isListing() {
			*pipelines[op.Client] = append(*pipelines[op.Client], e)
		}
	}
	events = append(events, wholeScans(events)...)
	resolveKeys(events)
	spread := spreadable(events)
	for _, pipeline := range all {
		orderPipeline(*pipeline, spread)
	}
	return append(events, beginListings(events)...), nil
}

func newEvent(op *Operation, number int) (*event, error) {
	r := op.Request
	switch {
	case op.Outcome < Answered || op.Outcome > Unknown:
		return nil, fmt.Errorf("invalid outcome %d", op.Outcome)
	case op.Outcome == Answered && (op.Return < op.Call || op.ReturnTime.Before(op.CallTime)):
		return nil, errors.New("it returns before its call")
	case !r.Transaction && (len(r.Commands) != 1 || len(r.Conditions) > 0):
		return nil, errors.New("only a transaction may have conditions, or other than one command")
	}
	e := &event{
		Operation: op, number: number,
		from: op.Call, until: op.Return,
		now: span{op.CallTime.UnixMilli(), op.ReturnTime.UnixMilli()},
	}
	if op.Outcome == Unknown {
		e.until, e.now.latest = math.MaxInt64, math.MaxInt64
	}
	for _, c := range r.Conditions {
		in, err := lookUp(c.Command)
		if err != nil {
			return nil, err
		}
		if in.isWrite() {
			return nil, errors.New("a condition must be read-only")
		}
		e.conditions = append(e.conditions, in)
	}
	for _, c := range r.Commands {
		in, err := lookUp(c)
		if err != nil {
			return nil, err
		}
		e.commands = append(e.commands, in)
		e.writes = e.writes || in.isWrite() && !r.Rehearse
	}
	return e, nil
}

func lookUp(c Command) (invocation, error) {
	if len(c.Args) == 0 {
		return invocation{}, errors.New("a command has no name")
	}
	d := definitions[strings.ToUpper(c.Args[0])]
	if d == nil {
		return invocation{}, fmt.Errorf("the model does not know the command %s", quote(c.Args[0]))
	}
	return invocation{Command: c, definition: d}, nil
}

// resolveKeys finds the keys of every command. Flushes and listings name none,
// and cover some of those that the others name, so it takes two rounds.
func resolveKeys(events []*event) {
	var named keyspace
	for _, e := range events {
		e.findKeys(&named)
		for _, k := range e.keys {
			named.add(k)
		}
	}
	for _, e := range events {
		if e.covers() {
			e.findKeys(&named)
		}
	}
}

func (e *event) covers() bool {
	wide := func(in invocation) bool { return in.scope.covered != nil }
	return slices.ContainsFunc(e.commands, wide) || slices.ContainsFunc(e.conditions, wide)
}

func (e *event) findKeys(named *keyspace) {
	e.keys = e.keys[:0]
	for _, list := range [][]invocation{e.conditions, e.commands} {
		for i := range list {
			in := &list[i]
			switch {
			case !in.fits(in.Args):
			case in.scope.covered != nil:
				in.keys = in.scope.covered(in.Command, named)
			default:
				in.keys = in.scope.named(in.Command)
			}
			e.keys = append(e.keys, in.keys...)
		}
	}
	slices.SortFunc(e.keys, key.compare)
	e.keys = slices.Compact(e.keys)
}

func (k key) compare(other key) int {
	if k.namespace != other.namespace {
		return strings.Compare(k.namespace, other.namespace)
	}
	return strings.Compare(k.name, other.name)
}

// A keyspace is a set of keys in the order of their first mention.
type keyspace struct {
	all   []key
	index map[key]int
}

func (s *keyspace) add(k key) int {
	i, known := s.index[k]
	if !known {
		if s.index == nil {
			s.index = map[key]int{}
		}
		i = len(s.all)
		s.all, s.index[k] = append(s.all, k), i
	}
	return i
}

// orderPipeline makes each event follow the earlier ones that share a key with
// it, or an element if that key may be spread. An unknown one may never happen, so
// order cannot be left to pass through it.
func orderPipeline(pipeline []*event, spread map[key]bool) {
	if len(pipeline) < 2 {
		return
	}
	sinceAnswer := map[key][]*event{}
	for _, e := range pipeline {
		for _, k := range e.keys {
			earlier := sinceAnswer[k]
			for _, previous := range earlier {
				if !spread[k] || !previous.apartIn(k, e) {
					previous.precede(e)
				}
			}
			if e.Outcome == Answered && !spread[k] {
				earlier = nil
			}
			sinceAnswer[k] = append(earlier, e)
		}
	}
}
