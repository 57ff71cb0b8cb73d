package alert

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/patchouli/patchouli/internal/observe/history"
)

// The model looks back over all the values, where the judge keeps a state.
func TestAnAlertFollowsItsValueWithoutFlapping(t *testing.T) {
	rule, _ := RuleNamed("disk")
	rapid.Check(t, func(t *rapid.T) {
		w, wait := &watch{now: epoch}, time.Duration(rapid.IntRange(0, 5).Draw(t, "beats"))*beat
		w.Apply(rule, Edit{For: &wait})
		var values []float64
		allOver := func(d time.Duration, holds func(float64) bool) bool {
			n := int(d/beat) + 1
			return len(values) >= n && !slices.ContainsFunc(values[len(values)-n:], func(v float64) bool { return !holds(v) })
		}
		firing, changes := false, 0
		for range rapid.IntRange(1, 20).Draw(t, "stretches") {
			value := rapid.SampledFrom([]float64{10, 80, 81, 85, 86, 99}).Draw(t, "value")
			for range rapid.IntRange(1, 8).Draw(t, "length") {
				w.over(0, figureOfB(history.Disk, value))
				values = append(values, value)
				if !firing && allOver(wait, func(v float64) bool { return v > 85 }) || firing && allOver(calm, func(v float64) bool { return v <= 80.75 }) {
					firing, changes = !firing, changes+1
				}
				if got := len(w.Firing()) > 0; got != firing || w.Pending() != changes {
					t.Fatalf("after %v it fires: %t, with %d messages; want %t and %d", values, got, w.Pending(), firing, changes)
				}
			}
		}
	})
}

// Nodes judge and deliver at will, as in a partition, and pass ledgers on in any order.
func TestLedgersConvergeAndEveryIncidentIsTold(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes, now := []*watch{{}, {}, {}}, epoch
		heard := map[string][]string{}
		deliver := func(w *watch) bool {
			notice, ok := w.Next()
			if ok {
				m := notice.Message(Webhook{}, "a")
				heard[m.ID] = append(heard[m.ID], m.Status)
				w.Attempted(now, nil)
				w.Delivered(notice)
			}
			return ok
		}
		judge := func(w *watch, d time.Duration, troubles ...func(*Facts)) {
			w.now = now
			w.over(d, troubles...)
			now = w.now
		}
		some := func(t *rapid.T) *watch { return nodes[rapid.IntRange(0, 2).Draw(t, "node")] }
		t.Repeat(map[string]func(*rapid.T){
			"trouble": func(t *rapid.T) { judge(some(t), 2*beat, stop(rapid.IntRange(0, 2).Draw(t, "victim"))) },
			"peace":   func(t *rapid.T) { judge(some(t), calm) },
			"deliver": func(t *rapid.T) { deliver(some(t)) },
			"fail":    func(t *rapid.T) { some(t).Attempted(now, errors.New("no")) },
			"share":   func(t *rapid.T) { some(t).Merge(some(t).Clone()) },
		})

		var forwards, backwards Ledger
		for i := range nodes {
			forwards.Merge(&nodes[i].Ledger)
			backwards.Merge(&nodes[2-i].Ledger)
			backwards.Merge(&nodes[2].Ledger)
		}
		stored, err := DecodeLedger(backwards.Encode())
		if err != nil || stored.Digest() != forwards.Digest() {
			t.Fatalf("%s differs from %s: %v", forwards.Encode(), backwards.Encode(), err)
		}
		last := &watch{Ledger: forwards}
		judge(last, calm)
		for range last.Pending() {
			deliver(last)
		}
		if len(heard) != len(last.Incidents) || last.Pending() > 0 {
			t.Fatalf("the webhook has heard %v of %v", heard, last.Incidents)
		}
		for id, statuses := range heard {
			if statuses[0] != "firing" || !slices.Contains(statuses, "cleared") {
				t.Fatalf("%s: %v", id, statuses)
			}
		}
	})
}

func TestMessagesGoInOrderAndOnce(t *testing.T) {
	w := &watch{now: epoch}
	w.over(time.Minute, stop(1))
	w.over(time.Minute, stop(2))
	w.over(time.Minute)
	var got []string
	for notice, ok := w.Next(); ok; notice, ok = w.Next() {
		got = append(got, fmt.Sprint(notice.Subject, " ", notice.Clearing))
		w.Delivered(notice)
	}
	if want := []string{"node b false", "node c false", "node b true", "node c true"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestANewWebhookHearsOnlyOfWhatFires(t *testing.T) {
	w := &watch{now: epoch}
	w.over(time.Minute, stop(1))
	w.over(time.Minute, stop(2))
	w.Forgo()
	if notice, _ := w.Next(); w.Pending() != 1 || notice.Subject != "node c" {
		t.Errorf("%d messages, first %+v", w.Pending(), notice)
	}
}

func TestTheLedgerIsBounded(t *testing.T) {
	const rounds = 8
	w := &watch{now: epoch}
	for range rounds {
		w.over(calm, func(f *Facts) {
			for i := range 3 * maxOpen {
				f.Namespaces[fmt.Sprint(i)] = Usage{true, 100, 100}
			}
		})
		if len(w.Firing()) != maxOpen {
			t.Fatalf("%d fire", len(w.Firing()))
		}
		w.over(calm)
	}
	if len(w.Incidents) != maxCleared || w.Pending() != 2*maxCleared || w.Dropped != 2*(rounds*maxOpen-maxCleared) {
		t.Errorf("%d incidents, %d messages, %d dropped", len(w.Incidents), w.Pending(), w.Dropped)
	}
}
