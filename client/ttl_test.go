package client_test

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/patchouli/patchouli/client"
)

// An expirable is a key, a field or a member, which all treat TTLs alike.
type expirable struct {
	write  func(time.Duration) client.Step
	keep   []client.Step // writes that leave the TTL alone
	ttl    *client.Op[time.Duration]
	expire func(time.Duration) *client.Op[bool]
}

func forEachExpirable(t *testing.T, test func(t *testing.T, c *client.Client, e expirable)) {
	c := newClient()
	atom := func(key string, write func(client.Atom, time.Duration) client.Step) expirable {
		a := c.Atom(key)
		return expirable{
			func(ttl time.Duration) client.Step { return write(a, ttl) },
			[]client.Step{a.Update(two), a.Increment(1)}, a.TTL(), a.Expire,
		}
	}
	field := func(key string, write func(client.Dict, time.Duration) client.Step) expirable {
		d := c.Dict(key)
		return expirable{
			func(ttl time.Duration) client.Step { return write(d, ttl) },
			[]client.Step{d.Update("x", two), d.Increment("x", 1), d.Set("y", one, time.Minute)}, d.FieldTTL("x"),
			func(ttl time.Duration) *client.Op[bool] { return d.ExpireField("x", ttl) },
		}
	}
	member := func(key string, write func(client.Set, time.Duration) client.Step) expirable {
		s := c.Set(key)
		return expirable{
			func(ttl time.Duration) client.Step { return write(s, ttl) },
			[]client.Step{s.Add("y", time.Minute)}, s.MemberTTL("x"),
			func(ttl time.Duration) *client.Op[bool] { return s.ExpireMember("x", ttl) },
		}
	}
	for name, e := range map[string]expirable{
		"Atom.Set": atom("1", func(a client.Atom, ttl time.Duration) client.Step { return a.Set(one, ttl) }),
		"Dict.Set": field("2", func(d client.Dict, ttl time.Duration) client.Step { return d.Set("x", one, ttl) }),
		"Dict.SetMany": field("3", func(d client.Dict, ttl time.Duration) client.Step {
			return d.SetMany(map[string][]byte{"w": one, "x": one}, ttl)
		}),
		"Set.Add":     member("4", func(s client.Set, ttl time.Duration) client.Step { return s.Add("x", ttl) }),
		"Set.AddMany": member("5", func(s client.Set, ttl time.Duration) client.Step { return s.AddMany([]string{"w", "x"}, ttl) }),
	} {
		t.Run(name, func(t *testing.T) { test(t, c, e) })
	}
}

func hasAbout(t *testing.T, op *client.Op[time.Duration], want time.Duration) {
	t.Helper()
	if got := run(t, op); got > want || got < want-time.Minute {
		t.Fatalf("the TTL is %v, want about %v", got, want)
	}
}

func TestTTLIsSetReadAndCancelled(t *testing.T) {
	forEachExpirable(t, func(t *testing.T, c *client.Client, e expirable) {
		ctx := within(t)
		fails(t, e.ttl, client.ErrNotFound)
		gives(t, e.expire(time.Hour), false)
		gives(t, e.expire(client.Never), false)

		must(t, c.Pipeline(e.write(time.Hour)).Add(e.keep...).Run(ctx))
		hasAbout(t, e.ttl, time.Hour)
		gives(t, e.expire(2*time.Hour), true)
		hasAbout(t, e.ttl, 2*time.Hour)
		must(t, c.Batch(e.write(3*time.Hour)).Run(ctx))
		hasAbout(t, e.ttl, 3*time.Hour)

		for range 2 {
			gives(t, e.expire(client.Never), true)
			gives(t, e.ttl, client.Never)
		}
		gives(t, e.expire(math.MaxInt64), true)
		hasAbout(t, e.ttl, math.MaxInt64)
		must(t, c.Batch(e.write(-time.Hour)).Run(ctx))
		gives(t, e.ttl, client.Never)
	})
}

func TestTTLUnderAMillisecondIsRefused(t *testing.T) {
	forEachExpirable(t, func(t *testing.T, c *client.Client, e expirable) {
		must(t, c.Batch(e.write(client.Never)).Run(within(t)))
		for _, ttl := range []time.Duration{0, 3600, time.Millisecond - 1} {
			fails(t, e.expire(ttl))
			matches(t, c.Pipeline(e.write(ttl)).Run(within(t)), client.ErrNotApplied)
			matches(t, c.Batch(e.expire(time.Hour), e.write(ttl)).Run(within(t)), client.ErrNotApplied)
		}
		gives(t, e.ttl, client.Never)
	})
}

func TestItemsExpire(t *testing.T) {
	forEachExpirable(t, func(t *testing.T, c *client.Client, e expirable) {
		ctx := within(t)
		must(t, c.Batch(e.write(20*time.Millisecond)).Run(ctx))
		for {
			ttl, err := e.ttl.Run(ctx)
			if errors.Is(err, client.ErrNotFound) {
				return
			}
			if err != nil || ttl < time.Millisecond {
				t.Fatalf("the TTL is %v, %v", ttl, err)
			}
			time.Sleep(time.Millisecond)
		}
	})
}

func TestCreateSetsATTLOnlyIfItWrites(t *testing.T) {
	c := newClient()
	a, d := c.Atom("a"), c.Dict("d")
	fails(t, a.Create(one, 0))
	fails(t, d.Create("f", one, 0))
	for i, ttl := range []time.Duration{time.Hour, 2 * time.Hour, client.Never} {
		gives(t, a.Create(one, ttl), i == 0)
		gives(t, d.Create("f", one, ttl), i == 0)
		hasAbout(t, a.TTL(), time.Hour)
		hasAbout(t, d.FieldTTL("f"), time.Hour)
	}
	gives(t, d.TTL(), client.Never)
}
