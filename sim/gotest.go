package sim

import (
	"context"
	"errors"
	"fmt"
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
func Test(t T, opts Options, count uint64) Coverage {
	t.Helper()
	dir := filepath.Join("testdata", "sim", t.Name())
	if err := replayAll(dir, opts.Workload); err != nil {
		t.Fatalf("%v", err)
	}
	coverage := Coverage{}
	var failed Result
	for seed, result := range Seeds(opts, count) {
		if coverage.Add(result.Coverage); result.Err != nil {
			opts.Seed, failed = seed, result
			break
		}
	}
	if failed.Check != "" && !errors.Is(failed.Err, errExited) {
		ctx, cancel := context.WithTimeout(t.Context(), ShrinkTime)
		defer cancel()
		small, result := Shrink(ctx, opts)
		stem := filepath.Join(dir, fmt.Sprint("seed-", opts.Seed))
		switch err := Save(stem, small); {
		case result.Err == nil:
			t.Fatalf("%v\nit passed when run again: the workload does not follow from the seed", failed.Err)
		case err != nil:
			t.Fatalf("%v\nsaving it: %v", result.Err, err)
		default:
			t.Fatalf("%v\nshrunk to %d faults and %d operations, and saved as %s.json and .html", result.Err, len(small.Script.Faults), result.Ops, stem)
		}
	} else if failed.Err != nil {
		t.Fatalf("%v", failed.Err)
	}
	return coverage
}

func replayAll(dir string, workload Workload) error {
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
				return fmt.Errorf("%s, with variation %d: %w", path, o.Script.Variation, result.Err)
			}
		}
	}
	return nil
}
