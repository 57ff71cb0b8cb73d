package sm

import (
	"math"
	"math/big"
	"time"

	"github.com/patchouli/patchouli/internal/base/longdouble"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// Applying never waits. The handler of a blocking command answers null if it finds nothing,
// and it is the router that tries again once a key has elements: see watch.go.

const (
	errTimeoutNotFloat failure = "ERR timeout is not a float or out of range"
	errTimeoutNegative failure = "ERR timeout is negative"
	errTimeoutRange    failure = "ERR timeout is out of range"
)

// blocking says what a command waits for.
type blocking struct {
	source    keyspace.Type
	timeoutAt int // a position among the arguments, or -1 for the last
}

// waiting makes a command wait for its keys to hold a type, or if it has two for the first.
func (cmd *command) waiting(source keyspace.Type, timeoutAt int) *command {
	cmd.blocking = &blocking{source, timeoutAt}
	return cmd
}

// timeout returns 0 for none, and for one that nobody will live to see.
func (b *blocking) timeout(args [][]byte) (time.Duration, error) {
	seconds, ok := longdouble.Parse(args[(b.timeoutAt+len(args))%len(args)])
	if !ok {
		return 0, errTimeoutNotFloat
	}
	ms, _ := new(big.Float).Mul(seconds, big.NewFloat(1000)).Float64()
	switch ms = math.Ceil(ms); {
	case ms < 0:
		return 0, errTimeoutNegative
	case ms >= math.MaxInt64-1<<41: // as in Redis, the present time must fit on top
		return 0, errTimeoutRange
	case ms > float64(longestWait.Milliseconds()):
		return 0, nil
	default:
		return time.Duration(ms) * time.Millisecond, nil
	}
}

// longestWait leaves room in a time.Duration for what callers add.
const longestWait = 100 * 365 * 24 * time.Hour

// Blocks reports whether the command may wait for an element.
func (c Command) Blocks() bool { return byName[c.Name] != nil && byName[c.Name].blocking != nil }

// WaitOf reports whether a command waits for an element when it is not in a transaction, and
// for how long at most, where 0 is for ever.
func WaitOf(c request.Command) (timeout time.Duration, blocks bool) {
	if len(c.Args) == 0 {
		return 0, false
	}
	cmd := lookup(c.Args[0])
	if cmd == nil || cmd.blocking == nil || !cmd.fitsArity(c.Args) {
		return 0, false
	}
	timeout, err := cmd.blocking.timeout(c.Args)
	return timeout, err == nil
}

// Awaited returns what a command with Route.Blocks waits for.
func Awaited(c request.Command) (keys []keyspace.Key, t keyspace.Type) {
	cmd := lookup(c.Args[0])
	for i := range cmd.keyPositions(c.Args) {
		if keys = append(keys, keyspace.NewKey([]byte(c.Namespace), c.Args[i])); cmd.LastKey == 2 {
			break // the other is where the element goes
		}
	}
	return keys, cmd.blocking.source
}
