package main

import (
	"fmt"
	"log"
	"os"
	"testing"

	"github.com/patchouli/patchouli/sim"
)

func Example() {
	dir, err := os.MkdirTemp("", "hello")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	home, _ := os.Getwd()
	if err := os.Chdir(dir); err != nil {
		log.Panic(err)
	}
	defer func() { _ = os.Chdir(home) }()

	main()
	main()
	// Output:
	// visit 1
	// visit 2
}

func TestVisitsOnlyRise(t *testing.T) {
	work := func(env *sim.Env, highest *int64) error {
		before := *highest
		visits, err := env.Client().Atom("visits").Increment(1).Run(t.Context())
		if err == nil && visits <= before {
			return fmt.Errorf("visit %d came after visit %d", visits, before)
		}
		*highest = max(*highest, visits)
		return nil
	}
	sim.Test(t, sim.Options{Workload: sim.Program[int64]{Work: work}}, 3)
}
