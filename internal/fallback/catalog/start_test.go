package catalog

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/fallback/shape"
	"github.com/patchouli/patchouli/sim"
)

// Every process starts a version of the same function at the same moment, under faults. The versions
// differ only by added fields, so the model is short: one is refused just if it conflicts with a stored one.
func TestVersionsThatStartAtOnce(t *testing.T) {
	type start struct {
		function string
		version  version
		err      error
	}
	const round = 500 * time.Millisecond
	admitted, refused := 0, 0
	workload := sim.Program[[]start]{
		Work: func(env *sim.Env, starts *[]start) error {
			next := env.Now().Truncate(round).Add(round)
			env.Sleep(next.Sub(env.Now()) + time.Duration(env.Rand().IntN(3000))*time.Microsecond)
			name := []string{"A", "B"}[env.Rand().IntN(2)]
			s := start{function: fmt.Sprint(next.UnixMilli()), version: version{name: {name, samples[2+env.Rand().IntN(2)], true}}}
			ctx, cancel := env.WithTimeout(context.Background(), 2*time.Second)
			defer cancel()
			s.err = s.version.open(s.function).Register(ctx, env.Client())
			*starts = append(*starts, s)
			return nil
		},
		Check: func(env *sim.Env, starts *[]start) error {
			for _, s := range *starts {
				stored, err := env.Client().Dict(Key(s.function)).All().Run(context.Background())
				if err != nil {
					return err
				}
				_, isStored := stored[s.version.open(s.function).id.String()]
				rivalled := false
				for name, c := range s.version {
					for _, sample := range samples[2:4] {
						_, there := stored[version{name: {name, sample, true}}.open(s.function).id.String()]
						rivalled = rivalled || there && sample != c.sample
					}
				}
				_, isRefused := errors.AsType[*shape.Refusal](s.err)
				switch {
				case isStored && rivalled, s.err == nil && !isStored, isRefused && !rivalled:
					return fmt.Errorf("%+v: it is stored: %t, and its rival: %t", s, isStored, rivalled)
				case isRefused:
					refused++
				case s.err == nil:
					admitted++
				}
			}
			return nil
		},
	}
	for seed := range uint64(6) {
		if err := sim.Run(sim.Options{Seed: seed, Workload: workload, Duration: 10 * time.Second}).Err; err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
	if admitted == 0 || refused == 0 {
		t.Fatalf("%d starts were admitted, and %d refused", admitted, refused)
	}
}
