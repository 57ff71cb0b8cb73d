package linearizability

import (
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/anishathalye/porcupine"
)

var (
	// ErrNotLinearizable means that no order of the operations explains their replies.
	ErrNotLinearizable = errors.New("history is not linearizable")
	// ErrExhausted means that the search gave up. It is not a pass.
	ErrExhausted = errors.New("history is too hard to check")
)

// Options says what Check may assume, and how hard it tries.
type Options struct {
	// Skew is how early or late in true time something may expire. It must cover
	// the error of the store's clock, and the difference between its errors when
	// a TTL is set and when it runs out.
	Skew time.Duration
	// ClocksWrong lets anything with a deadline expire at any time, or never.
	// What has expired must still not come back.
	ClocksWrong bool
	// MaxSteps limits how often the model runs for one set of connected keys,
	// which bounds time and memory. Zero means about two million.
	MaxSteps int
}

const defaultMaxSteps = 1 << 21

func (o Options) validate() error {
	if o.Skew < 0 || o.MaxSteps < 0 {
		return fmt.Errorf("neither the skew (%v) nor the limit on steps (%d) may be negative", o.Skew, o.MaxSteps)
	}
	return nil
}

// Check returns nil if the history is linearizable. Otherwise its error wraps
// [ErrNotLinearizable] or [ErrExhausted], and shows the keys and operations where
// the search got stuck. Any other error means that the history is malformed or
// has a command that the model does not know.
//
// The result depends on nothing but the arguments.
func Check(history []Operation, opts Options) error {
	failed, err := findFailure(history, opts)
	if failed != nil {
		return failed.report()
	}
	return err
}

// Visualize writes porcupine's HTML picture of the operations on the keys for
// which [Check] fails. It returns an error if there are none. The page needs no
// other file, and shows keys and values as text, whatever they hold.
func Visualize(w io.Writer, history []Operation, opts Options) error {
	failed, err := findFailure(history, opts)
	if err != nil {
		return err
	}
	if failed == nil {
		return errors.New("history is linearizable: no failure to draw")
	}
	_, info := porcupine.CheckOperationsVerbose(newSearch(failed.partition, opts).model(), failed.operations(), 0)
	// Drawing replays orders that the search found, which must not run out of steps.
	opts.MaxSteps = math.MaxInt
	return porcupine.Visualize(newSearch(failed.partition, opts).model(), info, w)
}

// findFailure returns the first search that proves the history wrong, or else
// the first that gave up.
func findFailure(history []Operation, opts Options) (*search, error) {
	if err := opts.validate(); err != nil {
		return nil, err
	}
	events, err := prepare(history)
	if err != nil {
		return nil, err
	}
	var gaveUp *search
	for _, p := range split(events) {
		s := newSearch(p, opts)
		switch {
		case porcupine.CheckOperations(s.model(), p.operations()):
		case !s.exhausted:
			return s, nil
		case gaveUp == nil:
			gaveUp = s
		}
	}
	return gaveUp, nil
}
