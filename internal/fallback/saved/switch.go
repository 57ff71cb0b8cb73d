package saved

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/fallback/breaker"
)

const functionsKey = "fallback:functions"

// A Switch is an operator's latest order for one function: the name of a state, then a space
// and a random word, by which an instance tells a repeated order from one that it has obeyed.
type Switch string

// Untouched is the switch of a function that no operator has switched.
const Untouched = Switch(breaker.Closed)

// State returns the state that was ordered. One from a later version may not be Settable.
func (s Switch) State() breaker.State {
	state, _, _ := strings.Cut(string(s), " ")
	return breaker.State(state)
}

// ReadSwitch reads a function's switch. It fails with [client.ErrNotFound] if the function is not listed.
func ReadSwitch(ctx context.Context, c *client.Client, function string) (Switch, error) {
	order, err := c.Dict(functionsKey).Get(function).Run(ctx)
	return Switch(order), err
}

// Enlist lists a function, unless it is listed already.
func Enlist(ctx context.Context, c *client.Client, function string) error {
	_, err := c.Dict(functionsKey).Create(function, []byte(Untouched), client.Never).Run(ctx)
	return err
}

// ErrNotListed is the error of SetSwitch for a name that no instance has used.
var ErrNotListed = errors.New("no function of that name has run in this namespace")

// SetSwitch orders a listed function into a state.
func SetSwitch(ctx context.Context, c *client.Client, function string, state breaker.State) error {
	listed, err := c.Dict(functionsKey).Update(function, []byte(string(state)+" "+rand.Text())).Run(ctx)
	if err == nil && !listed {
		return ErrNotListed
	}
	return err
}

// Switches reads the switches of all listed functions.
func Switches(ctx context.Context, c *client.Client) (map[string]Switch, error) {
	orders, err := c.Dict(functionsKey).All().Run(ctx)
	switches := make(map[string]Switch, len(orders))
	for function, order := range orders {
		switches[function] = Switch(order)
	}
	return switches, err
}
