// Score plants each bug of package mutants, runs ordinary seeds from 1 until one fails,
// and prints a table in Markdown. It exits with 1 unless every bug is caught.
//
//	go run ./internal/verify/mutants/...                              all of them
//	go run ./internal/verify/mutants/... -quick                       those that CI runs
//	go run ./internal/verify/mutants/... -run 'torn tail' -seeds 50   some, by name
//	go run ./internal/verify/mutants/... -run 'torn tail' -o bin/bug  patchouli with that bug in it
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/verify/mutants"
)

var (
	filter    = flag.String("run", "", "only the bugs whose names match this `regexp`")
	quick     = flag.Bool("quick", false, "only the subset that CI has time for")
	seeds     = flag.Uint64("seeds", 3000, "how many seeds a bug must pass to survive")
	shrinking = flag.Bool("shrink", false, "also shrink the seed that catches each bug")
	patience  = flag.Duration("patience", 2*time.Minute, "how long one seed may take before it counts as a hang")
	output    = flag.String("o", "", "run nothing, but build patchouli with the one bug chosen, at this `path`")
	playing   = flag.Bool("play", false, "plant nothing, and print a verdict for each seed; this is how the program runs itself with a bug")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "score:", err)
		os.Exit(1)
	}
}

func run() error {
	if *playing {
		return play(os.Stdout, *seeds)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	chosen, err := choose(*filter, *quick)
	if err != nil {
		return err
	}
	b, err := newBuilder(ctx)
	if err != nil {
		return err
	}
	defer b.close()
	if *output == "" {
		return score(ctx, b, chosen)
	}
	if len(chosen) > 1 || chosen[0].Apart != "" {
		return errors.New("-o needs -run to choose exactly one bug that can be planted")
	}
	return b.build(ctx, chosen[0], product, *output)
}

func choose(filter string, quick bool) ([]mutants.Mutant, error) {
	pattern, err := regexp.Compile(filter)
	if err != nil {
		return nil, err
	}
	chosen := slices.DeleteFunc(mutants.All(), func(m mutants.Mutant) bool { return !pattern.MatchString(m.Name) || quick && !m.Quick })
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no bug is named like %q", filter)
	}
	return chosen, nil
}

func score(ctx context.Context, b builder, chosen []mutants.Mutant) error {
	t := newTable(os.Stdout)
	for _, m := range chosen {
		if m.Apart != "" {
			t.setApart(m)
			continue
		}
		o, err := try(ctx, b, m)
		if err != nil {
			return fmt.Errorf("%s: %w", m.Name, err)
		}
		t.add(m, o)
	}
	return t.finish()
}

func try(ctx context.Context, b builder, m mutants.Mutant) (outcome, error) {
	program := b.path("player")
	if err := b.build(ctx, m, player, program); err != nil {
		return outcome{}, err
	}
	o, err := hunt(ctx, []string{program, "-play", "-seeds", fmt.Sprint(*seeds)}, *seeds, *patience)
	if err != nil {
		return outcome{}, err
	}
	if o.detail != "" {
		fmt.Fprintf(os.Stderr, "%s: %.300s\n", m.Name, o.detail)
	}
	// Or one seed that fails on the real code would catch every bug.
	if o.fate == caught {
		if err := control(o.seeds); err != nil {
			return outcome{}, fmt.Errorf("the seed that caught it fails on the real code too: %w", err)
		}
	}
	if o.fate == caught && *shrinking {
		o.shrunk, err = shrink(ctx, program, o.seeds)
	}
	return o, err
}
