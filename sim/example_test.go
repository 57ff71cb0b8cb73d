package sim_test

import (
	"fmt"
	"time"

	"github.com/patchouli/patchouli/sim"
)

func ExampleRun() {
	for seed := range uint64(3) {
		result := sim.Run(sim.Options{Seed: seed, Duration: 10 * time.Second})
		fmt.Println("seed", seed, "error:", result.Err)
	}
	// Output:
	// seed 0 error: <nil>
	// seed 1 error: <nil>
	// seed 2 error: <nil>
}
