package fallback

import (
	"context"
	"errors"
	"fmt"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/fallback/breaker"
	"github.com/patchouli/patchouli/internal/fallback/saved"
)

// A State says who is asked for an answer. Whenever the backend answers, that is saved.
type State string

// A breaker moves among the first three by itself. The last two are only reached by [Switch].
const (
	// Closed asks the backend, and uses the saved answer if that fails.
	Closed State = "closed"
	// Open uses saved answers only.
	Open State = "open"
	// HalfOpen is Open while one call probes the backend.
	HalfOpen State = "half-open"
	// Forced asks only the backend, however often it fails.
	Forced State = "forced"
	// Reversed uses the saved answer, and asks the backend if there is none.
	// While the store is in trouble it asks the backend first.
	Reversed State = "reversed"
)

// ErrOpen means that the breaker kept a call from the backend, and no saved answer could be had.
var ErrOpen = errors.New("the breaker is open, and there is no saved answer")

// Switch sets the state of the named function in all instances that use the client's namespace,
// and in those that start later. Open, Forced and Reversed hold until the next Switch. Closed
// closes every breaker and lets it work by itself again. HalfOpen is refused, and so is a name
// that [Functions] does not list.
//
// Each instance reads the switch once a second. One that cannot reach the store keeps what it last read.
func Switch(ctx context.Context, c *client.Client, name string, state State) error {
	if !breaker.State(state).Settable() {
		return named(name, fmt.Errorf("cannot switch to %q, only to closed, open, forced or reversed", state))
	}
	if err := saved.SetSwitch(ctx, c, name, breaker.State(state)); err != nil {
		return named(name, err)
	}
	return nil
}

// Functions lists the functions that have run in the client's namespace, each with the
// state that it was last switched to. That is Closed at first, whatever its breakers do.
func Functions(ctx context.Context, c *client.Client) (map[string]State, error) {
	switches, err := saved.Switches(ctx, c)
	if err != nil {
		return nil, err
	}
	states := make(map[string]State, len(switches))
	for name, order := range switches {
		states[name] = State(order.State())
	}
	return states, nil
}
