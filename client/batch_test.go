package client_test

import (
	"bytes"
	"errors"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/patchouli/patchouli/client"
)

func TestBatchGivesEachStepItsOwnResult(t *testing.T) {
	c := newClient()
	a, s := c.Atom("a"), c.Set("s")
	missing, added, sum, persisted, read := a.Get(), s.AddMany([]string{"x", "y"}, time.Hour), a.Increment(7), a.Expire(client.Never), a.Get()
	batch := c.Batch(missing, added).Add(sum, persisted, read)
	matches(t, sum.Err(), client.ErrNotApplied)

	must(t, batch.Run(within(t)))
	matches(t, missing.Err(), client.ErrNotApplied, client.ErrNotFound)
	gave(t, added, 2)
	gave(t, sum, 7)
	gave(t, persisted, true)
	gave(t, read, []byte("7"))

	must(t, batch.Run(within(t)))
	gave(t, missing, []byte("7"))
	gave(t, sum, 14)
}

func TestFailedBatchIsUndone(t *testing.T) {
	c := newClient()
	a := c.Atom("a")
	sum := a.Increment(1)
	gives(t, sum, 1)
	version := run(t, a.Version())

	err := c.Batch(sum, c.Dict("d").Set("f", one, time.Hour), c.Set("a").Add("m", client.Never)).Run(within(t))
	matches(t, err, client.ErrNotApplied, client.ErrWrongType)
	matches(t, sum.Err(), client.ErrNotApplied, client.ErrWrongType)
	gives(t, a.Get(), one)
	gives(t, a.Version(), version)
	gives(t, c.Len(), 1)
}

func TestConditions(t *testing.T) {
	c := newClient()
	a, d, s, absent := c.Atom("a"), c.Dict("d"), c.Set("s"), c.Atom("absent")
	must(t, c.Batch(a.Set(one, client.Never), d.Set("f", one, client.Never), s.Add("m", client.Never)).Run(within(t)))
	version := run(t, a.Version())

	writes, applied := c.Atom("writes"), int64(0)
	holds := func(conditions ...client.Condition) bool {
		err := c.Batch(writes.Increment(1)).If(conditions...).Run(within(t))
		if err == nil {
			applied++
		} else {
			matches(t, err, client.ErrNotApplied, client.ErrConditionFailed)
		}
		if alone := c.Batch().If(conditions...).Run(within(t)); (alone == nil) != (err == nil) {
			t.Errorf("with a step the batch gave %v, and without it %v", err, alone)
		}
		gives(t, writes.Increment(0), applied)
		return err == nil
	}
	for name, pair := range map[string]struct{ yes, no client.Condition }{
		"version":       {a.IfVersion(version), a.IfVersion(version + 1)},
		"exists":        {d.IfExists(), absent.IfExists()},
		"absent":        {absent.IfAbsent(), s.IfAbsent()},
		"value":         {a.IfValue(one), a.IfValue(two)},
		"missing value": {a.IfValue(one), absent.IfValue(nil)},
		"field":         {d.IfHas("f"), d.IfHas("g")},
		"field's value": {d.IfValue("f", one), d.IfValue("f", two)},
		"member":        {s.IfHas("m"), s.IfHas("n")},
		"namespace":     {a.IfExists(), newClient().Atom("a").IfExists()},
	} {
		if !holds(pair.yes, pair.no.Not()) || holds(pair.yes, pair.no) || holds(pair.yes.Not()) {
			t.Errorf("the %s condition is wrong", name)
		}
	}
	if wrongType := c.Set("a").IfHas("m"); holds(wrongType) || holds(wrongType.Not()) {
		t.Error("a condition on a key of the wrong type holds")
	}
}

func TestVersionConditionLosesNoUpdate(t *testing.T) {
	const writers, rounds = 4, 25
	c, ctx := newClient(), within(t)
	a := c.Atom("a")
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			for done := 0; done < rounds; {
				value, version := a.Get(), a.Version()
				err := c.Batch(value, version).Run(ctx)
				if err == nil {
					old, _ := value.Result()
					v, _ := version.Result()
					err = c.Batch(a.Set(append(old, 'x'), client.Never)).If(a.IfVersion(v)).Run(ctx)
				}
				if err == nil {
					done++
				} else if !errors.Is(err, client.ErrConditionFailed) {
					t.Error(err)
					return
				}
			}
		})
	}
	group.Wait()
	gives(t, a.Get(), bytes.Repeat([]byte("x"), writers*rounds))
}

func TestStepsOfAnotherStoreAreRefused(t *testing.T) {
	c, other, ctx := newClient(), ownNode(t).Client(), within(t)
	own := c.Atom("k").Increment(1)
	matches(t, c.Batch(own, other.Atom("k").Increment(1)).Run(ctx), client.ErrNotApplied)
	matches(t, c.Batch(own).If(other.Atom("k").IfAbsent()).Run(ctx), client.ErrNotApplied)
	matches(t, c.Batch(own).If(client.Condition{}).Run(ctx), client.ErrNotApplied)
	matches(t, c.Pipeline(other.Atom("k").Increment(1)).Run(ctx), client.ErrNotApplied)
	gives(t, c.Len(), 0)
	gives(t, other.Len(), 0)
}

func TestLongPipelineKeepsItsOrder(t *testing.T) {
	const n = 50_000
	c := newClient()
	a, pipeline := c.Atom("a"), c.Pipeline()
	reads := make([]*client.Op[[]byte], n)
	for i := range reads {
		reads[i] = a.Get()
		pipeline.Add(a.Increment(1), reads[i])
	}
	must(t, pipeline.Run(within(t)))
	for i, read := range reads {
		if got, err := read.Result(); string(got) != strconv.Itoa(i+1) {
			t.Fatalf("read %d gave %q, %v", i, got, err)
		}
	}
}

func TestPipelineStepsFailAlone(t *testing.T) {
	c := newClient()
	a := c.Atom("a")
	missing, wrong, refused, sum := c.Atom("missing").Get(), c.Dict("a").Increment("f", 1), a.Expire(0), a.Increment(1)
	must(t, c.Pipeline(missing, sum).Run(within(t)))

	matches(t, c.Pipeline(missing, wrong, refused).Run(within(t)), client.ErrNotApplied, client.ErrWrongType)

	// A caller who retried on ErrNotApplied would now increment twice.
	matches(t, c.Pipeline(missing, wrong, refused, sum).Run(within(t)), client.ErrUnknownOutcome)
	matches(t, missing.Err(), client.ErrNotApplied, client.ErrNotFound)
	matches(t, wrong.Err(), client.ErrNotApplied, client.ErrWrongType)
	matches(t, refused.Err(), client.ErrNotApplied)
	gave(t, sum, 2)
}
