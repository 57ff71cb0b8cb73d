package sim

import (
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/patchouli/patchouli/raftnode"
)

// brief is a run that leaves nothing to shrink.
func brief(w Workload) Options {
	return Options{Duration: 400 * time.Millisecond, Workload: w, Script: &Script{Nodes: 1, Shards: 1, Clients: 1}}
}

func working(work func(*Env) error) Workload {
	return Program[struct{}]{Work: func(env *Env, _ *struct{}) error { return work(env) }}
}

// A hookedMachine has no state, and calls its hook for each write.
type hookedMachine func()

func (m hookedMachine) Apply(raftnode.Op) []byte          { m(); return nil }
func (hookedMachine) Read(raftnode.Op) []byte             { return nil }
func (hookedMachine) Snapshot() iter.Seq2[[]byte, []byte] { return func(func(_, _ []byte) bool) {} }
func (hookedMachine) Restore(_, _ []byte) error           { return nil }

type poke struct{}

func (poke) Encode() []byte { return []byte("poke") }
func (poke) IsRead() bool   { return false }

func hooked(inApply, inStep func()) Workload {
	return Replicated[int, poke]{
		New:  func() raftnode.StateMachine { return hookedMachine(inApply) },
		Draw: func(*rand.Rand) poke { return poke{} },
		Step: func(int, poke, []byte) (int, bool) { inStep(); return 0, true },
	}
}

func TestAWorkloadThatCallsFatalFailsWithItsSeed(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, w := range map[string]Workload{
		"Work":  working(func(*Env) error { runtime.Goexit(); return nil }),
		"Apply": hooked(runtime.Goexit, func() {}),
		"Step":  hooked(func() {}, runtime.Goexit),
	} {
		opts := brief(w)
		opts.Seed, opts.Duration = 7, 3*time.Second
		if failure := failureOf(opts, 5); !strings.HasPrefix(failure, "seed 7: ") || !strings.Contains(failure, "t.Fatal") {
			t.Errorf("in %s: got %q", name, failure)
		}
	}
	if _, err := os.Stat("testdata"); err == nil {
		t.Error("a run was saved, which takes calling t.Fatal again and again")
	}
}

func TestAFailureIsTracedAndSoIsItsReplay(t *testing.T) {
	t.Chdir(t.TempDir())
	opts := brief(working(func(env *Env) error {
		env.Logf("about to fail")
		return errors.New("broken")
	}))
	for _, want := range []string{"saved as", "with variation 0"} {
		var trace strings.Builder
		opts.Trace = &trace
		if failure := failureOf(opts, 3); !strings.Contains(failure, want) || strings.Count(trace.String(), "about to fail") != 1 {
			t.Errorf("got %q, with the trace %q", failure, &trace)
		}
	}
}

func TestAFailureThatShrinksToAnotherShowsBoth(t *testing.T) {
	t.Chdir(t.TempDir())
	opts := brief(Program[int]{
		Work:  func(env *Env, last *int) error { *last = max(*last, env.ID()); return nil },
		Check: func(_ *Env, last *int) error { return fmt.Errorf("the last was %d", *last) },
	})
	opts.Script.Clients = 2
	if failure := failureOf(opts, 1); !strings.Contains(failure, "the last was 0") || !strings.Contains(failure, "the last was 1") {
		t.Errorf("got %q", failure)
	}
}

func TestAFailureThatDoesNotReplayIsNotSaved(t *testing.T) {
	t.Chdir(t.TempDir())
	outcome := errors.New("only once")
	failure := failureOf(brief(working(func(*Env) (err error) {
		err, outcome = outcome, nil
		return err
	})), 1)
	if _, err := os.Stat("testdata"); err == nil || !strings.Contains(failure, "does not follow from the seed") {
		t.Errorf("got %q, and of the folder: %v", failure, err)
	}
}

func TestAWorkloadThatPassesButDoesNotReplayIsReported(t *testing.T) {
	t.Chdir(t.TempDir())
	var nap time.Duration
	failure := failureOf(brief(working(func(env *Env) error {
		nap += time.Millisecond
		env.Sleep(nap)
		return nil
	})), 1)
	if !strings.Contains(failure, "does not follow from the seed") {
		t.Errorf("got %q", failure)
	}
}
