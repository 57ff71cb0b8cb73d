package sim

import (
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
