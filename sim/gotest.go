package sim

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	// ShrinkTime is how long [Test] and the sim command give [Shrink].
	ShrinkTime = 45 * time.Second
	// Any change to the code shifts the timing of a saved run, and may take it past the
	// bug that it once showed. Some variation is likely to come by it again.
	regressionVariations = 4
)

// T is the part of a *testing.T that [Test] uses.
type T interface {
	Helper()
	Name() string
	Context() context.Context
	Fatalf(format string, args ...any)
}

// Test runs count seeds from opts.Seed on, and returns what they reached. It shrinks the
// first failure, saves it in testdata/sim/<the test's name>/ and fails the test. The runs
// in that folder are replayed before any seed, so keep them as regression tests.
//
// Only the shrunken or saved run that fails the test is written to opts.Trace.
func Test(t T, opts Options, count uint64) Coverage {
	t.Helper()
	dir := filepath.Join("testdata", "sim", t.Name())
	if err := replayAll(dir, opts.Workload, opts.Trace); err != nil {
		t.Fatalf("%v", err)
	}
	coverage := Coverage{}
	var first, failed Result
	for seed, result := range Seeds(opts, count) {
		if seed == opts.Seed {
			first = result
		}
		if coverage.Add(result.Coverage); result.Err != nil {
			opts.Seed, failed = seed, result
			break
		}
	}
	if failed.Check != "" && !errors.Is(failed.Err, errExited) {
		t.Fatalf("%v", shrinkAndSave(t.Context(), dir, opts, failed.Err))
	} else if failed.Err != nil {
		t.Fatalf("%v", failed.Err)
	}
	// Better to hear of this now than when a failure cannot be had again.
	if opts.Trace = nil; count > 0 && opts.Workload != nil && Run(opts).Digest != first.Digest {
		t.Fatalf("seed %d passed, but went another way when run again: the workload does not follow from the seed", opts.Seed)
	}
	return coverage
}

// shrinkAndSave returns what to say of a run that has failed.
func shrinkAndSave(ctx context.Context, dir string, opts Options, failure error) error {
	ctx, cancel := context.WithTimeout(ctx, ShrinkTime)
	defer cancel()
	small, result := Shrink(ctx, opts)
	if result.Err == nil {
		return fmt.Errorf("%w\nit passed when run again: the workload does not follow from the seed", failure)
	}
	retrace(small, opts.Trace)
	// All of a user's errors fail one check, so shrinking may arrive at another of them.
	if before := firstLine(failure.Error()); before != firstLine(result.Err.Error()) {
		result.Err = fmt.Errorf("%w\nbefore shrinking: %s", result.Err, before)
	}
	stem := filepath.Join(dir, fmt.Sprint("seed-", opts.Seed))
	if err := Save(stem, small); err != nil {
		return fmt.Errorf("%w\nsaving it: %w", result.Err, err)
	}
	return fmt.Errorf("%w\nshrunk to %d faults and %d operations, and saved as %s.json and .html", result.Err, len(small.Script.Faults), result.Ops, stem)
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

// retrace runs opts again for its trace, if one is wanted.
func retrace(opts Options, trace io.Writer) {
	if opts.Trace = trace; trace != nil {
		Run(opts)
	}
}

func replayAll(dir string, workload Workload, trace io.Writer) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if !strings.EqualFold(filepath.Ext(path), ".json") {
			continue
		}
		opts, err := Load(path)
		if err != nil {
			return err
		}
		opts.Workload = workload
		var variations []Options
		for n := range uint64(regressionVariations) {
			variations = append(variations, opts.edited(func(s *Script) { s.Variation += n }))
		}
		for o, result := range runAll(slices.Values(variations), regressionVariations) {
			if result.Err != nil {
				retrace(o, trace)
				return fmt.Errorf("%s, with variation %d: %w", path, o.Script.Variation, result.Err)
			}
		}
	}
	return nil
}
