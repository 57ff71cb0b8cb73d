package workload_test

import (
	"errors"
	"flag"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/sm"
	"github.com/patchouli/patchouli/internal/verify/workload"
	"github.com/patchouli/patchouli/linearizability"
)

var seeds = flag.Uint64("seeds", 30, "how many histories of a correct cluster to check")

var (
	withTTLs = workload.Options{TTLs: true, Skew: skew}
	sharded  = workload.Options{TTLs: true, Skew: skew, Sharded: true}
	ordered  = workload.Options{TTLs: true, Skew: skew, Sharded: true, Ordered: true}
	withSkew = linearizability.Options{Skew: skew}
)

func TestCorrectClusterPassesWellWithinTheStepLimit(t *testing.T) {
	unknown := 0
	for seed := range *seeds {
		history := simulate(t, seed, 2+int(seed%15), 1000, workload.Options{TTLs: true, Skew: skew, Sharded: seed%8 < 4, Ordered: seed%3 > 0}, noBug)
		opts := linearizability.Options{Skew: skew, ClocksWrong: seed%4 == 0, MaxSteps: 200_000}
		if err := linearizability.Check(history, opts); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
		for _, op := range history {
			if op.Outcome == linearizability.Unknown {
				unknown++
			}
		}
	}
	if unknown < 10*int(*seeds) {
		t.Errorf("only %d unknown outcomes", unknown)
	}
}

func TestEveryBugIsExposed(t *testing.T) {
	for _, b := range []bug{
		lostWrite, staleRead, appliedTwice, refusedButApplied, tornTransaction, ignoredCondition, partlyUndone,
		reorderedPipeline, earlyExpiry, lateExpiry, revivedExpiry,
	} {
		t.Run(string(b), func(t *testing.T) {
			for seed := range uint64(20) {
				err := linearizability.Check(simulate(t, seed, 6, 1000, withTTLs, b), withSkew)
				if errors.Is(err, linearizability.ErrNotLinearizable) {
					return
				}
			}
			t.Error("no seed shows it")
		})
	}
}

func TestSeedDecidesTheHistory(t *testing.T) {
	run := func(seed uint64) []linearizability.Operation { return simulate(t, seed, 6, 500, ordered, noBug) }
	if first := run(1); !reflect.DeepEqual(first, run(1)) || reflect.DeepEqual(first, run(2)) {
		t.Error("want equal histories from equal seeds only")
	}
}

func TestOptionsLimitWhatIsAsked(t *testing.T) {
	for seed := range uint64(20) {
		for _, op := range simulate(t, seed, 6, 300, workload.Options{OnlyRESP: true, Sharded: seed%2 == 0, Ordered: true}, noBug) {
			text := op.Request.String()
			if op.Request.AllOrNothing || op.Request.Rehearse || len(op.Request.Conditions) > 0 ||
				strings.Contains(text, "PX") || strings.Contains(text, "EXPIRE") {
				t.Fatalf("seed %d asks %s", seed, text)
			}
		}
	}
}

func isAcknowledgedWrite(op linearizability.Operation) bool {
	return op.Outcome == linearizability.Answered && !op.Request.Rehearse &&
		slices.ContainsFunc(op.Request.Commands, func(c linearizability.Command) bool {
			known, _ := sm.Lookup([]byte(c.Args[0]))
			return known.Write
		})
}

// steadyLoad returns the history of clients that each have a pipeline in flight at
// all times, and get its replies after roundTrip.
func steadyLoad(t *testing.T, seed uint64, clients int, roundTrip time.Duration, opts workload.Options) []linearizability.Operation {
	c := newCluster(t, seed, opts, noBug)
	pipelines, calls := make([][]request.Request, clients), make([]workload.Moment, clients)
	for turn := 0; len(c.workload.History()) < 2000; turn++ {
		client := turn % clients
		c.now = c.now.Add(roundTrip / time.Duration(clients))
		for i, r := range pipelines[client] {
			pipelines[client][i].Reply = c.serve(r)
		}
		c.workload.Record(client, pipelines[client], calls[client], c.moment())
		pipelines[client], calls[client] = c.workload.Next(client, c.now), c.moment()
	}
	return c.workload.History()
}

func TestAboutHalfAreAcknowledgedWritesAtAnySpeed(t *testing.T) {
	for _, opts := range []workload.Options{withTTLs, sharded} {
		for _, clients := range []int{1, 16} {
			for _, roundTrip := range []time.Duration{50 * time.Microsecond, 2 * time.Millisecond, 200 * time.Millisecond} {
				var shares []int
				for seed := range uint64(5) {
					history := steadyLoad(t, seed, clients, roundTrip, opts)
					shares = append(shares, 100*count(history, isAcknowledgedWrite)/len(history))
				}
				t.Logf("%+v, %d clients, %v a round trip: %v%%", opts, clients, roundTrip, shares)
				if slices.Min(shares) < 35 || slices.Max(shares) > 65 {
					t.Fail()
				}
			}
		}
	}
}

func count(history []linearizability.Operation, matches func(linearizability.Operation) bool) (n int) {
	for _, op := range history {
		if matches(op) {
			n++
		}
	}
	return n
}

func TestAuditReadsEveryKeyThatWasNamed(t *testing.T) {
	w := workload.New(rand.New(rand.NewPCG(1, 1)), ordered)
	named := map[[2]string]bool{}
	visit := func(requests []request.Request, mark bool) {
		for _, r := range requests {
			for _, c := range r.Commands {
				known, _ := sm.Lookup(c.Args[0])
				for _, i := range known.Keys(c.Args) {
					named[[2]string{c.Namespace, string(c.Args[i])}] = mark
				}
			}
		}
	}
	for range 1000 {
		visit(w.Next(0, time.Time{}), true)
	}
	visit(w.Audit(), false)
	for key, missed := range named {
		if missed {
			t.Errorf("the audit misses %v", key)
		}
	}
}

func TestRecordSortsOutcomes(t *testing.T) {
	for _, tc := range []struct {
		reply []byte
		want  linearizability.Outcome
	}{
		{reply.AppendOK(nil), linearizability.Answered},
		{reply.AppendError(nil, "ERR no such key"), linearizability.Answered},
		{reply.AppendBulk(nil, request.Uncertain), linearizability.Answered},
		{reply.AppendError(nil, "CROSSSLOT is no excuse"), linearizability.Answered},
		{[]byte{0xff}, linearizability.Answered},
		{reply.AppendError(nil, request.Unavailable+" no quorum"), linearizability.NotApplied},
		{reply.AppendError(nil, "OOM over quota"), linearizability.NotApplied},
		{reply.AppendError(nil, request.Uncertain+" no quorum"), linearizability.Unknown},
		{nil, linearizability.Unknown},
	} {
		w := workload.New(rand.New(rand.NewPCG(1, 1)), withTTLs)
		requests := w.Next(0, time.Time{})
		requests[0].Reply = tc.reply
		w.Record(0, requests, workload.Moment{Order: 1}, workload.Moment{Order: 2})
		if got := w.History()[0].Outcome; got != tc.want {
			t.Errorf("reply %q: got outcome %d, want %d", tc.reply, got, tc.want)
		}
	}
}

func benchmarkCheck(b *testing.B, histories, clients, operations int) {
	var all [][]linearizability.Operation
	for seed := range histories {
		all = append(all, simulate(b, uint64(seed), clients, operations, withTTLs, noBug))
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if err := linearizability.Check(all[i%len(all)], withSkew); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkCheck1000From6Clients(b *testing.B)   { benchmarkCheck(b, 50, 6, 1000) }
func BenchmarkCheck50000From16Clients(b *testing.B) { benchmarkCheck(b, 1, 16, 50_000) }
