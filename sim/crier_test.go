package sim

import (
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/base/probe"
)

func TestOperationsAloneLoseNoNews(t *testing.T) {
	c := calm(t, 3, 0)
	c.scenario.shards = 3
	c.settle(t)
	crier := newCrier(c)
	c.subject.(*storeSubject).sidelines = []sideline{crier}
	if err := crier.conclude(c.machines[0]); err != nil { // which switches the events on
		t.Fatal(err)
	}
	for range 10 {
		crier.start()
	}
	for i, kind := range []string{"transfer leadership", "move slots", "add a shard", "move slots", "remove a shard", "transfer leadership"} {
		for try := range 3 {
			c.inject(Fault{Kind: kind, Seed: uint64(3*i + try)})
			c.runFor(time.Second / 2)
		}
	}
	c.healed = true
	c.runFor(newsTime)
	crier.listen()
	if c.failure != nil || c.reached[probe.OfficeOffered] == 0 || c.happened[slotsMoved] == 0 {
		t.Fatalf("after %d handovers and %d moves: %v", c.reached[probe.OfficeOffered], c.happened[slotsMoved], c.failure)
	}
	for _, l := range crier.listeners {
		if err := l.account(crier, 0); err != nil || len(l.gaps) > 0 || len(l.heard) < 1000 {
			t.Errorf("%s has heard %d times, and of %d gaps: %v", l.process.name, len(l.heard), len(l.gaps), err)
		}
	}
}
