package router

import (
	"slices"
	"testing"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/base/tuning"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// sent returns the one batch that shard 1 has been sent since the last call.
func (b *bench) sent(t *testing.T) wire.Batch {
	t.Helper()
	if b.loop.drain(); len(b.batches[1]) != 1 {
		t.Fatalf("the shard was sent %d batches", len(b.batches[1]))
	}
	defer delete(b.batches, 1)
	return b.batches[1][0]
}

func (b *bench) pay(batch wire.Batch, taken uint64, places ...uint64) {
	in := wire.Instalment{BatchID: batch.BatchID, Taken: taken}
	for _, place := range places {
		in.Answers = append(in.Answers, wire.Answer{Place: place, Reply: answered})
	}
	b.Receive(wire.Header{Kind: wire.PartOutcome, From: 2, To: 1, Group: 1}, in.Append(nil))
}

func (b *bench) wantIdle(t *testing.T) {
	t.Helper()
	l := b.byGroup[1]
	if lane := l.lanes[Read]; len(l.flights) > 0 || lane.inFlight != 0 || lane.bytes != 0 {
		t.Fatalf("%d flights are left, and the lane counts %d and %d bytes", len(l.flights), lane.inFlight, lane.bytes)
	}
}

func TestAReadThatWaitsForTheDiskHoldsUpNoOther(t *testing.T) {
	limits := tuning.Default()
	limits.Batches = 1
	b := newBench(limits)
	_, cold := b.call("GET b")
	_, hot := b.call("GET {b}hot")
	_, untaken := b.call("GET {b}untaken")
	first := b.sent(t)
	if b.pay(first, 2, 1); *cold || !*hot || *untaken {
		t.Fatalf("ended: cold %v, hot %v, untaken %v", *cold, *hot, *untaken)
	}
	b.loop.drain()
	if b.answer(t, 1, answered); !*untaken {
		t.Fatal("the read that was not taken has not ended")
	}
	if b.pay(first, 3, 2, 1, 0, 7); !*cold {
		t.Fatal("the cold read has not ended")
	}
	b.wantIdle(t)
}

func TestOnlyUnansweredReadsAreSentAgainAndOnlySilenceCastsDoubt(t *testing.T) {
	b := newBench(tuning.Default())
	b.call("GET {b}hot")
	b.call("GET b")
	first := b.sent(t)
	b.pay(first, 2, 0)

	b.loop.now += 2 * b.Tuning.ElectionTimeout()
	b.tick()
	again := b.sent(t)
	before, after := slices.Collect(first.Ops.All()), slices.Collect(again.Ops.All())
	if again.BatchID != first.BatchID || len(after) != 2 || len(after[0]) != 0 || !slices.Equal(after[1], before[1]) {
		t.Fatalf("sent %v %q, and then %v %q", first.BatchID, before, again.BatchID, after)
	}
	b.loop.now += 2 * b.Tuning.ElectionTimeout()
	if b.tick(); b.Leaders()[1] != 0 {
		t.Fatal("a leader that has fallen silent is not doubted")
	}
}

func TestAWriteWaitsForTheColdReadBeforeIt(t *testing.T) {
	b := newBench(tuning.Default())
	// The barrier ends the first round, which is left with reads alone.
	b.call("GET b", "GET a", "MSET b 1 c 1")
	first := b.sent(t)
	b.answer(t, 2, answered)
	b.pay(first, 1)
	if b.loop.drain(); len(b.batches) > 0 {
		t.Fatal("the write has overtaken the read")
	}
	if b.pay(first, 1, 0); !b.logged[b.sent(t).BatchID] {
		t.Fatal("the write has not followed")
	}
}

func TestReadsThatWaitForTheDiskFillTheQueueUntilCancelled(t *testing.T) {
	limits := tuning.Default()
	limits.QueueSize = 1
	b := newBench(limits)
	cold := NewCall([]request.Request{command("GET b")}, func() {})
	b.Start(cold)
	b.pay(b.sent(t), 1)
	refused, _ := b.call("GET b")
	wantReply(t, refused[0], request.Unavailable)
	b.Cancel(cold, "too late")
	b.wantIdle(t)
}
