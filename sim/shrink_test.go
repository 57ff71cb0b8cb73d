package sim

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// touchy is the usual workload, with a check that no run passes that had both of two faults.
type touchy struct{ ownWorkload }

type touchySubject struct{ *storeSubject }

const markup = "</pre><script>alert(1)</script>"

func (w touchy) bind(c *cluster) subject { return touchySubject{w.ownWorkload.bind(c).(*storeSubject)} }

func (s touchySubject) check() error {
	if s.happened["fault: pause"] > 0 && s.happened["fault: storm"] > 0 {
		return errors.New(markup)
	}
	return nil
}

type fakeT struct{ failure string }

func (*fakeT) Helper()                  {}
func (*fakeT) Name() string             { return "TestFake" }
func (*fakeT) Context() context.Context { return context.Background() }
func (t *fakeT) Fatalf(format string, args ...any) {
	t.failure = fmt.Sprintf(format, args...)
	panic(t)
}

// failureOf returns what Test reports.
func failureOf(opts Options, count uint64) (failure string) {
	t := new(fakeT)
	defer func() {
		if v := recover(); v != nil && v != t {
			panic(v)
		}
		failure = t.failure
	}()
	Test(t, opts, count)
	return ""
}

func TestAFailureIsShrunkSavedAndReplayed(t *testing.T) {
	if testing.Short() {
		t.Skip("runs many seeds")
	}
	t.Chdir(t.TempDir())
	script := &Script{Nodes: 1, Shards: 1, Clients: 3}
	for i, kind := range []string{"crash", "pause", "slow disk", "pause", "rebalance", "storm", "blackout", "isolation"} {
		script.Faults = append(script.Faults, Fault{Kind: kind, At: time.Duration(i) * time.Second, For: time.Second})
	}
	opts := Options{Seed: 5, Duration: 10 * time.Second, Workload: touchy{}, Script: script}
	if failure := failureOf(opts, 3); !strings.Contains(failure, "shrunk to 2 faults") {
		t.Fatalf("got %q", failure)
	}

	stem := filepath.Join("testdata", "sim", "TestFake", "seed-5")
	small, err := Load(stem + ".json")
	if err != nil || small.Script.Clients != 1 || small.Duration > opts.Duration/2 {
		t.Fatalf("saved %+v, lasting %v: %v", small.Script, small.Duration, err)
	}
	html, err := os.ReadFile(stem + ".html")
	if page := string(html); err != nil || !strings.Contains(page, "storm, aimed at n1") || !strings.Contains(page, "alert(1)") || strings.Contains(page, markup) {
		t.Errorf("the page lacks a fault, or the error as text: %v\n%s", err, html)
	}

	if failure := failureOf(opts, 0); !strings.Contains(failure, stem) {
		t.Errorf("with no seed to run, the saved failure gave %q", failure)
	}
	if failure := failureOf(Options{}, 0); failure != "" {
		t.Errorf("with the bug gone, the saved failure gave %q", failure)
	}
}
