// Package breaker is the circuit breaker of package fallback, as a pure state machine:
// it reads no clock and takes no lock, and its caller passes the time.
//
// Closed, Open and HalfOpen follow from the backend's record. An operator can also hold
// the breaker in Open, Forced or Reversed, where the record counts for nothing.
package breaker

import "time"

// A State says who is asked, and in which order.
type State string

// The names are stored.
const (
	Closed   State = "closed"
	Open     State = "open"
	HalfOpen State = "half-open"
	Forced   State = "forced"
	Reversed State = "reversed"
)

// Settable reports whether [Breaker.Set] takes s. HalfOpen is only a step on the way to Closed.
func (s State) Settable() bool { return s == Closed || s == Open || s == Forced || s == Reversed }

// Config says when a breaker opens, and for how long. All its fields are positive.
type Config struct {
	// Threshold failures in a row open the breaker.
	Threshold int
	// It waits FirstWait for its first probe, and twice as long after each failed one, up to LongestWait.
	FirstWait, LongestWait time.Duration
}

// A Breaker decides which calls may reach a backend.
type Breaker struct {
	config Config
	state  State
	held   bool // by an operator
	// era counts the changes of state. A call that outlasts its era says nothing about the next.
	era      uint64
	failures int
	wait     time.Duration
	probeAt  time.Time
}

// A Pass admits one call, whose outcome must be reported exactly once.
type Pass struct{ era uint64 }

// New returns a closed breaker.
func New(config Config) *Breaker { return &Breaker{config: config, state: Closed} }

// State returns the present state. HalfOpen lasts while a probe is under way.
func (b *Breaker) State() State { return b.state }

// Admit reports whether a new call may go to the backend. The first after an open breaker's wait is its probe.
func (b *Breaker) Admit(now time.Time) (Pass, bool) {
	if b.state == HalfOpen || b.state == Open && (b.held || now.Before(b.probeAt)) {
		return Pass{}, false
	}
	if b.state == Open {
		b.enter(HalfOpen)
	}
	return Pass{b.era}, true
}

// Report records the outcome of an admitted call.
func (b *Breaker) Report(pass Pass, failed bool, now time.Time) {
	switch {
	case pass.era != b.era || b.held:
	case b.state == HalfOpen && failed:
		b.open(now, b.wait+min(b.wait, b.config.LongestWait-b.wait))
	case b.state == HalfOpen:
		b.enter(Closed)
	case failed:
		if b.failures++; b.failures >= b.config.Threshold {
			b.open(now, b.config.FirstWait)
		}
	default:
		b.failures = 0
	}
}

// Set is the operator's switch, to a Settable state. Closed gives the backend a
// clean record, and the others hold until the next Set.
func (b *Breaker) Set(state State) {
	b.enter(state)
	b.held = state != Closed
}

func (b *Breaker) open(now time.Time, wait time.Duration) {
	b.enter(Open)
	b.wait, b.probeAt = wait, now.Add(wait)
}

func (b *Breaker) enter(state State) {
	b.state, b.failures = state, 0
	b.era++
}
