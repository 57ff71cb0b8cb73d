package sim

import (
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"html"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/anishathalye/porcupine"

	"github.com/patchouli/patchouli/linearizability"
)

const (
	// A search may run the model baseSteps times, and stepsPerOp more for each operation.
	// Counting steps, not seconds, gives the same verdict on every machine.
	baseSteps  = 1 << 18
	stepsPerOp = 64
	// shownOps is how many operations a failure shows before the one at fault.
	shownOps = 8
)

// A modelSearch looks for an order of one part's operations that the model allows.
type modelSearch[State comparable, Op Operation] struct {
	step      func(State, Op, []byte) (State, bool)
	part      string
	history   []*record
	stepsLeft int
	// seed decides only where porcupine files a state.
	seed maphash.Seed
	// err says why the search was cut short.
	err error
}

func (s *replicatedSubject[State, Op]) check() error {
	return contain(func() error {
		if failed := s.findFailure(); failed != nil {
			return failed.report()
		}
		return nil
	})
}

func (s *replicatedSubject[State, Op]) draw(w io.Writer) error {
	return contain(func() error {
		failed := s.findFailure()
		if failed == nil {
			return errors.New("the history is linearizable: no failure to draw")
		}
		info := failed.explore()
		// Drawing replays orders that the search found, which must not run out of steps.
		failed.stepsLeft, failed.err = math.MaxInt, nil
		return porcupine.Visualize(failed.model(), info, w)
	})
}

func (s *replicatedSubject[State, Op]) findFailure() *modelSearch[State, Op] {
	parts := map[string][]*record{}
	for _, r := range s.ledger.history() {
		part := ""
		if s.Partition != nil {
			part = s.Partition(r.op.(Op))
		}
		parts[part] = append(parts[part], r)
	}
	for _, part := range slices.Sorted(maps.Keys(parts)) {
		search := &modelSearch[State, Op]{step: s.Step, part: part, history: parts[part], seed: maphash.MakeSeed()}
		if search.refill(); !porcupine.CheckOperations(search.model(), search.operations()) {
			return search
		}
	}
	return nil
}

func (s *modelSearch[State, Op]) refill() {
	s.stepsLeft, s.err = baseSteps+stepsPerOp*len(s.history), nil
}

func (s *modelSearch[State, Op]) operations() []porcupine.Operation {
	operations := make([]porcupine.Operation, len(s.history))
	for i, r := range s.history {
		from, to := r.interval()
		operations[i] = porcupine.Operation{ClientId: r.client, Input: r, Call: from, Return: to}
	}
	return operations
}

func (s *modelSearch[State, Op]) model() porcupine.Model {
	return porcupine.Model{
		Init: func() any { return *new(State) },
		Step: func(boxed, r, _ any) (bool, any) {
			state, _ := boxed.(State) // the zero of an interface has no type
			return s.try(state, r.(*record))
		},
		Hash:              func(state any) uint64 { return maphash.Comparable(s.seed, state) },
		DescribeOperation: func(r, _ any) string { return r.(*record).String() },
		DescribeState:     func(state any) string { return html.EscapeString(fmt.Sprintf("%+v", state)) },
	}
}

// try runs on porcupine's goroutine, where a panic would end the process and a Goexit
// would hang it. Once it refuses everything, the search unwinds.
func (s *modelSearch[State, Op]) try(state State, r *record) (ok bool, next State) {
	if s.stepsLeft--; s.stepsLeft < 0 && s.err == nil {
		s.err = linearizability.ErrExhausted
	}
	step := func() {
		s.err = contain(func() error {
			if after, allowed := s.step(state, r.op.(Op), r.reply); allowed {
				maphash.Comparable(s.seed, after) // panics here, not in porcupine, for a slice in an interface
				next, ok = after, true
			}
			return nil
		})
	}
	if s.err == nil && exits(step) {
		s.err = errExited
	}
	return ok, next
}

func (s *modelSearch[State, Op]) explore() porcupine.LinearizationInfo {
	s.refill()
	_, info := porcupine.CheckOperationsVerbose(s.model(), s.operations(), 0)
	return info
}

// report shows the end of the longest order that the model allows, and the first
// operation to end that it leaves out.
func (s *modelSearch[State, Op]) report() error {
	where := ""
	if s.part != "" {
		where = fmt.Sprintf(" in part %q", s.part)
	}
	if s.err != nil {
		return fmt.Errorf("checking the model%s: %w", where, s.err)
	}
	info := s.explore()
	longest := slices.MaxFunc(append(info.PartialLinearizations()[0], nil), func(a, b []int) int {
		return cmp.Or(cmp.Compare(len(a), len(b)), slices.Compare(a, b))
	})

	var (
		text  strings.Builder
		state State
	)
	left := slices.Clone(s.history)
	for turn, i := range longest {
		r := s.history[i]
		state, _ = s.step(state, r.op.(Op), r.reply)
		if left[i] = nil; turn >= len(longest)-shownOps {
			fmt.Fprintf(&text, "\n\t%v, which leaves %+v", r, state)
		}
	}
	culprit := slices.MinFunc(slices.DeleteFunc(left, func(r *record) bool { return r == nil }), func(a, b *record) int {
		_, endOfA := a.interval()
		_, endOfB := b.interval()
		return cmp.Compare(endOfA, endOfB)
	})
	return fmt.Errorf("%w%s: the model does not allow %v in state %+v, after %d operations%s",
		linearizability.ErrNotLinearizable, where, culprit, state, len(longest), &text)
}

func (r *record) String() string { return fmt.Sprintf("%+v -> %q", r.op, r.reply) }
