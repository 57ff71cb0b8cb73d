package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/fallback"
)

type fallbackCommand struct {
	List   listFallbacksCommand  `cmd:"" help:"List the functions, each with the state that it was last switched to."`
	Switch switchFallbackCommand `cmd:"" help:"Set a function's state in all its instances."`
}

type fallbackFlags struct {
	Namespace string `default:"0" help:"The namespace of the service's client."`
	remote
}

// use runs one request in the namespace.
func (f *fallbackFlags) use(ctx context.Context, request func(context.Context, *client.Client) error) error {
	conn, err := f.dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, time.Duration(f.Timeout))
	defer cancel()
	return request(ctx, conn.Client().Namespace(f.Namespace))
}

type listFallbacksCommand struct{ fallbackFlags }

type listedFunction struct {
	Name  string         `json:"name"`
	State fallback.State `json:"state"`
}

func (c *listFallbacksCommand) Run(ctx context.Context, out *console) error {
	return c.use(ctx, func(ctx context.Context, store *client.Client) error {
		states, err := fallback.Functions(ctx, store)
		if err != nil {
			return err
		}
		functions, rows := []listedFunction{}, [][]string{}
		for _, name := range slices.Sorted(maps.Keys(states)) {
			functions, rows = append(functions, listedFunction{name, states[name]}), append(rows, []string{name, string(states[name])})
		}
		switch {
		case c.JSON:
			return printJSON(out, map[string][]listedFunction{"functions": functions})
		case len(functions) == 0:
			return out.print("No function has run in this namespace.")
		default:
			printTable(out.results, "FUNCTION\tSWITCHED TO", rows)
			return nil
		}
	})
}

type switchFallbackCommand struct {
	Function string         `arg:""`
	State    fallback.State `arg:"" enum:"closed,open,forced,reversed" help:"closed lets each breaker work by itself, open uses only saved answers, forced only the backend, and reversed a saved answer first."`
	fallbackFlags
}

func (c *switchFallbackCommand) Run(ctx context.Context, out *console) error {
	err := c.use(ctx, func(ctx context.Context, store *client.Client) error {
		return fallback.Switch(ctx, store, c.Function, c.State)
	})
	switch {
	case errors.Is(err, client.ErrUnknownOutcome):
		return fmt.Errorf("%w; it may have been switched, and switching again is safe", err)
	case err != nil:
		return err
	default:
		return c.confirm(out, fmt.Sprintf("Switched %s to %s. Its instances follow in about a second.", c.Function, c.State))
	}
}
