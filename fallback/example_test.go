package fallback_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/patchouli/patchouli/fallback"
	"github.com/patchouli/patchouli/sim"
)

func Example() {
	ctx := context.Background()
	c, _ := sim.InMemory() // or the client of a node, or of a connection
	down := false
	fetchPrice := func(_ context.Context, _ string) (int, error) {
		if down {
			return 0, errors.New("connection refused")
		}
		return 350, nil
	}

	prices, err := fallback.Wrap(c, "prices", fetchPrice)
	if err != nil {
		log.Fatal(err)
	}
	defer prices.Close(ctx)

	fmt.Println(prices.Get(ctx, "tea")) // 350 <nil>
	down = true
	fmt.Println(prices.Get(ctx, "tea"))    // 350 <nil>
	fmt.Println(prices.Get(ctx, "coffee")) // 0 connection refused

	// Output:
	// 350 <nil>
	// 350 <nil>
	// 0 connection refused
}

func ExampleFunc_Warm() {
	ctx := context.Background()
	c, clock := sim.InMemory()
	down := false
	lengths, err := fallback.Wrap(c, "lengths", func(_ context.Context, word string) (int, error) {
		if down {
			return 0, errors.New("connection refused")
		}
		return len(word), nil
	})
	if err != nil {
		log.Fatal(err)
	}
	defer lengths.Close(ctx)

	failed, err := lengths.Warm(ctx, []string{"tea", "coffee", "cocoa"}, 200) // keys a second
	fmt.Println(failed, err)

	clock.Advance(3 * time.Hour)
	down = true
	answer, err := lengths.Lookup(ctx, "coffee")
	fmt.Println(answer.Value, answer.Saved, answer.Age.Round(time.Hour), err)

	// Output:
	// [] <nil>
	// 6 true 3h0m0s <nil>
}

func ExampleAnswerErrors() {
	ctx := context.Background()
	c, _ := sim.InMemory()
	errNoUser := errors.New("no such user")
	var trouble error
	names, err := fallback.Wrap(c, "names", func(context.Context, int) (string, error) {
		return "Ada", trouble
	}, fallback.AnswerErrors(errNoUser))
	if err != nil {
		log.Fatal(err)
	}
	defer names.Close(ctx)

	// The user exists, is deleted, and stays deleted during the outage.
	for _, trouble = range []error{nil, errNoUser, errors.New("connection refused")} {
		answer, err := names.Lookup(ctx, 1)
		fmt.Println(answer.Saved, err)
	}

	// Output:
	// false <nil>
	// false no such user
	// true no such user
}

func ExampleSwitch() {
	ctx := context.Background()
	c, _ := sim.InMemory()
	changes := make(chan fallback.State, 1)
	f, err := fallback.Wrap(c, "prices", func(context.Context, string) (int, error) { return 350, nil },
		fallback.Hook(func(e fallback.Event) {
			if e.Kind == fallback.StateChanged {
				changes <- e.State
			}
		}))
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close(ctx)
	if err := f.Ready(ctx); err != nil {
		log.Panic(err)
	}

	// Any program with a client of the namespace can do this.
	if err := fallback.Switch(ctx, c, "prices", fallback.Open); err != nil {
		log.Panic(err)
	}
	fmt.Println(<-changes)
	fmt.Println(f.Get(ctx, "tea"))

	// Output:
	// open
	// 0 fallback "prices": the breaker is open, and there is no saved answer
}
