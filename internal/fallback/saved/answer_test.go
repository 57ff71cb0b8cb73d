package saved_test

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/fallback/saved"
	"github.com/patchouli/patchouli/sim"
)

// Two instances whose clocks show anything, and a store that counts whole milliseconds.
func TestTheOrderBetweenInstancesIsAsPromised(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		span := func(name string) time.Duration {
			return time.Duration(rapid.IntRange(0, 40).Draw(t, name)) * 137 * time.Microsecond
		}
		clock := func(name string) time.Time { return time.Unix(rapid.Int64Range(0, 1<<33).Draw(t, name), 0) }
		theirs, ours := clock("their clock"), clock("our clock")
		theyBegan, weBegan, writing, reading := span("they began"), span("we began"), span("writing"), span("reading")
		sent := theyBegan + span("their call")
		read := max(sent+writing, weBegan) + span("our call")

		stamp, ttl := saved.Origin{Writer: 1, Began: theirs.Add(theyBegan)}.Stamp(theirs.Add(sent), time.Hour)
		left := (sent + writing).Truncate(time.Millisecond) + ttl - read.Truncate(time.Millisecond)
		replaces := saved.Origin{Writer: 2, Began: ours.Add(weBegan)}.Supersedes(stamp, left, ours.Add(read+reading))
		if replaces && theyBegan-weBegan > 3*time.Millisecond {
			t.Fatalf("replaced an answer that is %v newer", theyBegan-weBegan)
		}
		if !replaces && weBegan-theyBegan > writing+reading {
			t.Fatalf("kept an answer that is %v older", weBegan-theyBegan)
		}
	})
}

func TestAWriteYieldsToOneThatCameAfterItsComparison(t *testing.T) {
	c, clock := sim.InMemory()
	save := func(call uint64, body string) *saved.Save {
		return &saved.Save{
			Key: "k", Answer: saved.Answer{Kind: saved.Value, Body: []byte(body)},
			Origin: saved.Origin{Writer: 1, Call: call, Began: clock.Now()}, Retention: time.Hour, Now: clock.Now,
		}
	}
	older, newer := save(1, "older"), save(2, "newer")
	older.Now = func() time.Time { // which is read between the comparison and the write
		if err := newer.Write(t.Context(), c); err != nil {
			t.Error(err)
		}
		return clock.Now()
	}
	if err := older.Write(t.Context(), c); err != nil {
		t.Fatal(err)
	}
	if got, _, err := saved.Load(t.Context(), c, "k"); string(got.Body) != "newer" {
		t.Fatalf("got %q, %v", got.Body, err)
	}
}

func TestAnAnswerPastItsRetentionStillRemovesAnOlderOne(t *testing.T) {
	c, clock := sim.InMemory()
	for call, retention := range []time.Duration{time.Hour, time.Minute} {
		save := saved.Save{Key: "k", Origin: saved.Origin{Call: uint64(call), Began: clock.Now()}, Retention: retention, Now: clock.Now}
		clock.Advance(time.Minute)
		if err := save.Write(t.Context(), c); err != nil {
			t.Fatal(err)
		}
	}
	if _, _, err := saved.Load(t.Context(), c, "k"); !errors.Is(err, client.ErrNotFound) {
		t.Fatalf("got %v", err)
	}
}

// What one version has stored, every later one must find and read.
func TestTheStoredFormat(t *testing.T) {
	c, clock := sim.InMemory()
	save := saved.Save{
		Key: saved.AnswerKey("prices", []byte("tea")), Answer: saved.Answer{Kind: saved.Refusal, Body: []byte("gone")},
		Origin: saved.Origin{Writer: 0x0102, Call: 7, Began: clock.Now()}, Retention: time.Minute, Now: clock.Now,
	}
	if err := save.Write(t.Context(), c); err != nil {
		t.Fatal(err)
	}
	const want = "\x02" + "\x00\x00\x00\x00\x00\x00\x01\x02" + "\x07" + "\xe0\xd4\x03" + "gone"
	if got, err := c.Atom("fallback:prices:a:tea").Get().Run(t.Context()); string(got) != want {
		t.Errorf("got %q, %v", got, err)
	}
	const hashed = "fallback:f:a:\x66\x68\x7a\xad\xf8\x62\xbd\x77\x6c\x8f\xc1\x8b\x8e\x9f\x8e\x20\x08\x97\x14\x85\x6e\xe2\x33\xb3\x90\x2a\x59\x1d\x0d\x5f\x29\x25"
	if got := saved.AnswerKey("f", bytes.Repeat([]byte{0}, 32)); got != hashed {
		t.Errorf("got %q", got)
	}
}
