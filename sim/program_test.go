package sim_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/sim"
)

type tally struct{ sure, unsure int64 }

type label struct{}

// busyProgram counts in two keys, with all that a client can wait for or draw.
var busyProgram = sim.Program[tally]{
	Work: func(env *sim.Env, n *tally) error {
		ctx, cancel := env.WithTimeout(context.Background(), time.Duration(env.Rand().Int64N(int64(3*time.Second))))
		defer cancel()
		ctx, stop := context.WithCancel(context.WithValue(ctx, label{}, env.ID()))
		defer stop()
		if env.Rand().IntN(4) == 0 {
			if lease, err := env.Client().Lock(ctx, "lock", 2*time.Second); err == nil {
				env.Sleep(500 * time.Millisecond) // for a renewal
				env.Go(func() error { _ = lease.Unlock(ctx); return nil })
				_ = lease.Unlock(ctx) // or else it expires
			}
			return nil
		}
		err := env.Client().Txn(ctx, func(tx *client.Client) error {
			var errs []error
			for _, key := range []string{"a", "b"} {
				env.Go(func() error {
					_, err := tx.Atom(key).Increment(1).Run(ctx)
					errs = append(errs, err)
					return nil
				})
			}
			env.Until(func() bool { return len(errs) == 2 })
			return errors.Join(errs...)
		})
		switch {
		case err == nil:
			n.sure++
		case errors.Is(err, client.ErrUnknownOutcome):
			n.unsure++
		case !errors.Is(err, client.ErrUnavailable):
			return err
		}
		return nil
	},
	Check: func(env *sim.Env, n *tally) error {
		a, errA := env.Client().Atom("a").Increment(0).Run(context.Background())
		b, errB := env.Client().Atom("b").Increment(0).Run(context.Background())
		if err := errors.Join(errA, errB); err != nil || a != b || a < n.sure || a > n.sure+n.unsure {
			return errors.Join(err, fmt.Errorf("counted %d and %d after %+v", a, b, *n))
		}
		return nil
	},
}

func TestUsersWorkloadsReplay(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for name, w := range map[string]sim.Workload{"program": busyProgram, "replicated": registers(newRegisters)} {
		ops := 0
		for seed := range uint64(4) {
			opts := sim.Options{Seed: seed, Duration: 15 * time.Second, Workload: w}
			runtime.GOMAXPROCS(1)
			first := sim.Run(opts)
			runtime.GOMAXPROCS(4)
			opts.Script, opts.Trace = &first.Script, io.Discard
			second := sim.Run(opts)
			if first.Err != nil || !reflect.DeepEqual(first, second) {
				t.Fatalf("%s: seed %d gave %+v, and then %+v", name, seed, first, second)
			}
			ops += first.Ops
		}
		if ops < 200 {
			t.Errorf("%s: only %d operations", name, ops)
		}
	}
}

// calm is a run of three nodes without faults.
func calm(w sim.Workload) sim.Options {
	return sim.Options{Duration: 5 * time.Second, Workload: w, Script: &sim.Script{Nodes: 3}}
}

func failsWith(t *testing.T, w sim.Workload, pattern string) {
	t.Helper()
	if err := sim.Run(calm(w)).Err; err == nil || !regexp.MustCompile(pattern).MatchString(err.Error()) {
		t.Fatalf("got %v, want a match of %s", err, pattern)
	}
}

// A script is a Program's code that needs no state.
type script func(*sim.Env) error

func (s script) run(env *sim.Env, _ *struct{}) error { return s(env) }

func idle(*sim.Env) error { return nil }

func forEver(env *sim.Env) error {
	env.Until(func() bool { return false })
	return nil
}

func TestAProgramsFailureIsExplained(t *testing.T) {
	broken := func(*sim.Env) error { return errors.New("broken") }
	for _, test := range []struct {
		want        string
		work, check script
	}{
		{`Work of process \d failed at .*: broken`, broken, idle},
		{`Check of process \d failed at .*: broken`, idle, broken},
		{`a task of process \d failed at .*: broken`, func(env *sim.Env) error { env.Go(func() error { return broken(env) }); return nil }, idle},
		{`(?s)panic: oops.*program_test.go`, func(*sim.Env) error { panic("oops") }, idle},
		{`Work of process 0 has not returned, and waits at .*program_test.go:\d+`, forEver, idle},
		{`Check of process \d has not returned, and waits at .*program_test.go:\d+`, idle, forEver},
	} {
		failsWith(t, sim.Program[struct{}]{Work: test.work.run, Check: test.check.run}, test.want)
	}
	failsWith(t, sim.Program[int]{}, "has no Work")
}

// TestMain finds the goroutines that this would leave.
func TestTasksEndWithTheirRunWhateverTheyDefer(t *testing.T) {
	began, unwound := 0, 0
	var escaped *sim.Env
	stubborn := script(func(env *sim.Env) error {
		began++
		escaped = env
		defer func() { unwound++ }()
		lease, err := env.Client().Lock(context.Background(), strconv.Itoa(env.ID()), time.Minute)
		if err == nil {
			defer func() { _ = lease.Unlock(context.Background()) }()
		}
		for {
			func() {
				defer func() { _ = recover() }()
				_ = env.Client().Txn(context.Background(), func(tx *client.Client) error {
					_, _ = tx.Atom("k").Get().Run(context.Background())
					return forEver(env)
				})
			}()
		}
	})
	failsWith(t, sim.Program[struct{}]{Work: stubborn.run}, "has not returned")
	if began == 0 || unwound != began {
		t.Errorf("%d tasks began, and %d ran their deferred calls", began, unwound)
	}
	defer func() {
		if recover() == nil {
			t.Error("an Env worked after its run")
		}
	}()
	escaped.Sleep(time.Second)
}

// passes runs a script once, as the last check.
func passes(t *testing.T, check script) {
	t.Helper()
	w := sim.Program[struct{}]{Work: script(idle).run, Check: check.run}
	succeeds(t, sim.Run(calm(w)).Err)
}

func TestTimeoutsAreAsPackageContexts(t *testing.T) {
	passes(t, func(env *sim.Env) error {
		began, cause := env.Now(), errors.New("a cause")
		root, cancelRoot := context.WithCancelCause(context.WithValue(context.Background(), label{}, "kept"))
		short, cancelShort := env.WithTimeout(root, time.Second)
		defer cancelShort()
		child, cancelChild := context.WithCancel(context.WithValue(short, label{}, "hidden"))
		defer cancelChild()
		nested, cancelNested := env.WithTimeout(child, time.Hour)
		defer cancelNested()
		long, cancelLong := env.WithTimeout(root, time.Hour)
		defer cancelLong()

		env.Until(func() bool { return nested.Err() != nil })
		if took := env.Now().Sub(began); took.Truncate(time.Millisecond) != time.Second {
			t.Errorf("a timeout of a second took %v", took)
		}
		for _, ctx := range []context.Context{short, child, nested} {
			<-ctx.Done()
			if at, _ := ctx.Deadline(); !errors.Is(ctx.Err(), context.DeadlineExceeded) || !at.Equal(began.Add(time.Second)) {
				t.Errorf("a context ended with %v, and had the deadline %v", ctx.Err(), at)
			}
		}
		if long.Err() != nil || long.Value(label{}) != "kept" {
			t.Errorf("a context has the error %v and the value %v", long.Err(), long.Value(label{}))
		}
		if cancelRoot(cause); !errors.Is(long.Err(), context.Canceled) || !errors.Is(context.Cause(long), cause) {
			t.Errorf("a cancelled context has the error %v and the cause %v", long.Err(), context.Cause(long))
		}
		return nil
	})
}

func TestUntilTakesAMutex(t *testing.T) {
	passes(t, func(env *sim.Env) error {
		var mu sync.Mutex
		n := 0
		for range 5 {
			env.Go(func() error {
				env.Until(mu.TryLock)
				defer mu.Unlock()
				seen := n
				env.Sleep(time.Millisecond)
				n = seen + 1
				return nil
			})
		}
		env.Until(func() bool { return n == 5 })
		return nil
	})
}

func TestALeaseRenewsItselfInSimulatedTime(t *testing.T) {
	passes(t, func(env *sim.Env) error {
		lease, err := env.Client().Lock(context.Background(), "lock", 5*time.Second)
		if err != nil {
			return err
		}
		env.Sleep(20 * time.Second)
		return errors.Join(lease.Err(), env.Client().Batch().If(lease.IfHeld()).Run(context.Background()))
	})
}

func TestAStallHoldsBackALeasesRenewals(t *testing.T) {
	hold := script(func(env *sim.Env) error {
		lease, err := env.Client().Lock(context.Background(), "lock", 5*time.Second)
		if err != nil {
			return nil //nolint:nilerr // the node is still starting
		}
		for range 100 {
			env.Sleep(100 * time.Millisecond)
		}
		return errors.Join(lease.Err(), lease.Unlock(context.Background()))
	})
	for stall, want := range map[time.Duration]error{time.Second: nil, 5 * time.Second: client.ErrLockLost} {
		faults := []sim.Fault{{Kind: "client stall", At: 3 * time.Second, For: stall}}
		result := sim.Run(sim.Options{
			Duration: 15 * time.Second, Workload: sim.Program[struct{}]{Work: hold.run},
			Script: &sim.Script{Nodes: 1, Clients: 1, Faults: faults},
		})
		if !errors.Is(result.Err, want) {
			t.Errorf("a stall of %v gave %v", stall, result.Err)
		}
	}
}

func TestClientsFollowTheScript(t *testing.T) {
	first := map[int]time.Time{}
	note := script(func(env *sim.Env) error {
		if _, ok := first[env.ID()]; !ok {
			first[env.ID()] = env.Now()
		}
		return nil
	})
	opts := sim.Options{Duration: 5 * time.Second, Script: &sim.Script{Clients: 2, ClientsFrom: 3 * time.Second}}
	opts.Workload = sim.Program[struct{}]{Work: note.run}
	succeeds(t, sim.Run(opts).Err)
	if len(first) != 2 || first[0].Second() != 3 || first[1].Second() != 3 {
		t.Errorf("the processes began at %v", first)
	}

	opts.Workload, opts.Script.ClientsFrom = registers(newRegisters), opts.Duration
	if result := sim.Run(opts); result.Err != nil || result.Ops > 4 {
		t.Errorf("two clients that begin at the very end made %d operations: %v", result.Ops, result.Err)
	}
}

func TestACallToANodeThatCrashesHasEitherOutcome(t *testing.T) {
	var applied, unknown, refused int64
	write := script(func(env *sim.Env) error {
		for range 20 { // with no rest, in which a crash would meet nothing
			switch _, err := env.Client().Atom("n").Increment(1).Run(context.Background()); {
			case err == nil:
				applied++
			case !strings.Contains(err.Error(), "the node has stopped"):
				return err
			case errors.Is(err, client.ErrUnknownOutcome):
				unknown++
			case errors.Is(err, client.ErrUnavailable):
				refused++
			}
		}
		return nil
	})
	count := script(func(env *sim.Env) error {
		n, err := env.Client().Atom("n").Increment(0).Run(context.Background())
		if unknown == 0 || refused == 0 || n < applied || n > applied+unknown {
			t.Errorf("counted %d after %d writes, %d unknown outcomes and %d refusals", n, applied, unknown, refused)
		}
		return err
	})
	opts := calm(sim.Program[struct{}]{Work: write.run, Check: count.run})
	opts.Script.Faults = []sim.Fault{{Kind: "blackout", At: 3 * time.Second, For: time.Second}}
	succeeds(t, sim.Run(opts).Err)
}
