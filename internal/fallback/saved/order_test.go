package saved_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/fallback/saved"
	"github.com/patchouli/patchouli/sim"
)

const retention = 500 * 24 * time.Hour

// A ledger knows when each answer's call truly began. An answer's body is its place in origins.
type ledger struct {
	origins []saved.Origin
	// newest is, for each key, the newest answer that a read has returned.
	newest map[string]saved.Origin
}

// A contest has every process save answers late and out of order, and read them back.
type contest struct {
	write func(*saved.Save, context.Context, *client.Client) error
	// shared makes all processes use the same keys. Otherwise each has its own.
	shared bool
	// slack is how much older than an earlier read's answer a later one's may be.
	slack time.Duration
}

func (c contest) workload() sim.Workload {
	return sim.Program[ledger]{
		Work: func(env *sim.Env, l *ledger) error {
			key := fmt.Sprint("key-", env.Rand().IntN(3))
			if !c.shared {
				key = fmt.Sprint("own-", env.ID())
			}
			save := l.ask(env, key)
			env.Go(func() error {
				env.Sleep(time.Duration(env.Rand().Int64N(int64(3 * time.Second))))
				ctx, cancel := env.WithTimeout(context.Background(), time.Duration(1+env.Rand().IntN(2000))*time.Millisecond)
				defer cancel()
				_ = c.write(save, ctx, env.Client()) // one that is given up on may still arrive
				return c.read(env, l, key)
			})
			env.Sleep(300 * time.Millisecond)
			return nil
		},
		Check: func(env *sim.Env, l *ledger) error {
			env.Sleep(c.slack + time.Second)
			for _, key := range []string{"key-0", "key-1", "key-2"} {
				save := l.ask(env, key)
				if err := errors.Join(c.write(save, context.Background(), env.Client()), c.read(env, l, key)); err != nil {
					return err
				}
				if l.newest[key] != save.Origin {
					return fmt.Errorf("%s did not take the newest answer", key)
				}
			}
			return nil
		},
	}
}

func (l *ledger) ask(env *sim.Env, key string) *saved.Save {
	origin := saved.Origin{Writer: uint64(env.ID()), Call: uint64(len(l.origins)), Began: env.Now()}
	answer := saved.Answer{Kind: saved.Value, Body: []byte(strconv.Itoa(len(l.origins)))}
	if l.origins = append(l.origins, origin); l.newest == nil {
		l.newest = map[string]saved.Origin{}
	}
	return &saved.Save{Key: key, Answer: answer, Origin: origin, Retention: retention, Now: env.Now}
}

func (c contest) read(env *sim.Env, l *ledger, key string) error {
	ctx, cancel := env.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	floor := l.newest[key]
	answer, age, err := saved.Load(ctx, env.Client(), key)
	if errors.Is(err, client.ErrUnavailable) || errors.Is(err, client.ErrUnknownOutcome) || errors.Is(err, client.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	place, err := strconv.Atoi(string(answer.Body))
	if err != nil {
		return err
	}
	got := l.origins[place]
	if older := floor.Began.Sub(got.Began); older > c.slack {
		return fmt.Errorf("%s went back to an answer that is %v older", key, older)
	}
	if truth := env.Now().Sub(got.Began); c.shared && age > truth+c.slack {
		return fmt.Errorf("%s has an age of %v, and was asked for %v ago", key, age, truth)
	}
	if got.Call >= l.newest[key].Call {
		l.newest[key] = got
	}
	return nil
}

// withGoodClocks draws faults of every kind that leaves the store's time and acknowledged writes alone.
func withGoodClocks(seed uint64, w sim.Workload) sim.Options {
	kinds := slices.DeleteFunc(sim.FaultKinds(), func(kind string) bool {
		return strings.Contains(kind, "clock") || kind == "majority lost for good"
	})
	r, script := rand.New(rand.NewPCG(seed, 0)), &sim.Script{Nodes: 3 + int(seed%3), Clients: 4}
	for at := time.Second; at < 20*time.Second; at += 2 * time.Second {
		kind := kinds[r.IntN(len(kinds))]
		if r.IntN(4) == 0 {
			kind = "client stall"
		}
		script.Faults = append(script.Faults, sim.Fault{Kind: kind, At: at, For: time.Duration(1+r.IntN(4000)) * time.Millisecond, Seed: r.Uint64()})
	}
	return sim.Options{Seed: seed, Duration: 20 * time.Second, Workload: w, Script: script}
}

const seeds = 3

// betweenInstances allows for the store's time, which may be a second off.
func betweenInstances(write func(*saved.Save, context.Context, *client.Client) error) error {
	for seed := range uint64(seeds) {
		if err := sim.Run(withGoodClocks(seed, contest{write: write, shared: true, slack: time.Second}.workload())).Err; err != nil {
			return err
		}
	}
	return nil
}

func TestInstancesKeepTheNewerAnswerUnderFaults(t *testing.T) {
	if err := betweenInstances((*saved.Save).Write); err != nil {
		t.Fatal(err)
	}
}

func TestOneInstanceKeepsTheNewerAnswerUnderAnyClocks(t *testing.T) {
	sim.Test(t, sim.Options{Workload: contest{write: (*saved.Save).Write}.workload(), Duration: 20 * time.Second}, seeds)
}

func TestAWriteThatDoesNotCompareIsCaught(t *testing.T) {
	err := betweenInstances(func(s *saved.Save, ctx context.Context, c *client.Client) error {
		stamp, ttl := s.Origin.Stamp(s.Now(), s.Retention)
		return c.Atom(s.Key).Set(append(stamp.Append([]byte{byte(s.Kind)}), s.Body...), ttl).Run(ctx)
	})
	if err == nil || !strings.Contains(err.Error(), "went back") {
		t.Fatalf("got %v", err)
	}
}
