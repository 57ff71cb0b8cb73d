package hotkeys

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/patchouli/patchouli/internal/base/request"
)

var everything = Query{All: true}

// sampled runs a test in simulated time.
func sampled(t *testing.T, test func(*testing.T, *Sampler)) {
	synctest.Test(t, func(t *testing.T) {
		s := NewSampler()
		s.random = rand.New(rand.NewPCG(1, 2)).Int64N
		test(t, s)
	})
}

func pipeline(namespace string, commands ...string) (requests []request.Request) {
	for _, c := range commands {
		requests = append(requests, request.Request{Commands: []request.Command{{Namespace: namespace, Args: bytes.Fields([]byte(c))}}})
	}
	return requests
}

// serve answers the first so many requests.
func serve(ctx context.Context, s *Sampler, requests []request.Request, answered int) {
	sample := s.Choose(requests)
	for i := range answered {
		requests[i].Reply = []byte{1}
	}
	s.Count(ctx, sample)
}

func send(s *Sampler, namespace string, commands ...string) {
	serve(context.Background(), s, pipeline(namespace, commands...), len(commands))
}

func expect(t *testing.T, got []Heat, want ...Heat) {
	t.Helper()
	if diff := cmp.Diff(want, append([]Heat(nil), got...)); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestAQuietNodeCountsEveryKeyOnce(t *testing.T) {
	sampled(t, func(t *testing.T, s *Sampler) {
		long := strings.Repeat("x", maxNameSize)
		send(s, "0", "GET a", "MSET a 1 b 2", "MGET a b", "DBSIZE", "NONSENSE a", "GET", "", "GET "+long+"1")
		send(s, "shop", "INCR a")
		send(s, "\x00reserved", "GET a")
		serve(Unseen(t.Context()), s, pipeline("0", "GET unseen"), 1)
		twice := pipeline("shop", "GET a", "GET a")
		serve(t.Context(), s, twice, 1)
		serve(t.Context(), s, twice, 2)

		shop := Heat{Key{"shop", "a", false}, 2, 1}
		expect(t, s.Hottest(everything), Heat{Key{"0", "a", false}, 2, 1}, shop, Heat{Key{"0", "b", false}, 1, 1}, Heat{Key{"0", long, true}, 1, 0})
		expect(t, s.Hottest(Query{}))
		expect(t, s.Hottest(Query{Namespaces: []string{"shop", "other"}}), shop)
	})
}

func TestKeysCoolAfterAMinute(t *testing.T) {
	sampled(t, func(t *testing.T, s *Sampler) {
		send(s, "0", "GET old")
		time.Sleep(59 * time.Second)
		send(s, "0", "GET new", "GET old")
		expect(t, s.Hottest(everything), Heat{Key{"0", "old", false}, 2, 0}, Heat{Key{"0", "new", false}, 1, 0})
		time.Sleep(2 * time.Second)
		send(s, "0", "GET new")
		expect(t, s.Hottest(everything), Heat{Key{"0", "new", false}, 2, 0}, Heat{Key{"0", "old", false}, 1, 0})
		time.Sleep(time.Minute)
		expect(t, s.Hottest(everything))
	})
}

func TestABusyNodeFindsHotKeysInFewSamples(t *testing.T) {
	sampled(t, func(t *testing.T, s *Sampler) {
		const pipelines, depth = 10_000, 20 // in ten seconds
		chosen := 0
		for i := range pipelines {
			commands := []string{"GET hot", "GET hot", "INCR warm"}
			for len(commands) < depth {
				commands = append(commands, fmt.Sprintf("GET cold:%d:%d", i, len(commands)))
			}
			chosen += depth / int(s.stride.Load())
			send(s, "0", commands...)
			time.Sleep(time.Millisecond)
		}
		got := s.Hottest(everything)
		near := func(n, want int64) bool { return want*8/10 < n && n < want*12/10 }
		if got[0].Name != "hot" || !near(got[0].Reads, 2*pipelines) || got[1].Name != "warm" || !near(got[1].Writes, pipelines) || got[2].Reads > pipelines/50 {
			t.Errorf("the hottest are %v", got[:3])
		}
		if size := len(s.tallies[0].counters); chosen > 20*samplesPerSecond || size > maxCounters {
			t.Errorf("took about %d samples, into %d counters", chosen, size)
		}

		time.Sleep(3 * time.Second)
		send(s, "after", "GET k")
		expect(t, s.Hottest(Query{Namespaces: []string{"after"}}), Heat{Key{"after", "k", false}, 1, 0})
	})
}
