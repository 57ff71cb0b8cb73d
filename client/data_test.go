package client_test

import (
	"math"
	"strings"
	"testing"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/base/request"
)

var one, two = []byte("1"), []byte("2")

func TestAtom(t *testing.T) {
	a := newClient().Atom("a\x00\r\n")
	fails(t, a.Get(), client.ErrNotFound)
	gives(t, a.Update(one), false)
	gives(t, a.Exists(), false)
	gives(t, a.Create(one, client.Never), true)
	gives(t, a.Create(two, client.Never), false)
	gives(t, a.Get(), one)
	gives(t, a.Update(two), true)
	gives(t, a.Increment(-5), -3)
	fails(t, a.Increment(math.MinInt64))

	do(t, a.Set(nil, client.Never))
	gives(t, a.Get(), []byte{})
	gives(t, a.Delete(), true)
	gives(t, a.Delete(), false)
}

func TestDict(t *testing.T) {
	d := newClient().Dict("d")
	gives(t, d.All(), map[string][]byte{})
	fails(t, d.Get("x"), client.ErrNotFound)
	gives(t, d.Update("x", one), false)
	gives(t, d.Exists(), false)
	gives(t, d.Create("x", one, client.Never), true)
	gives(t, d.Create("x", two, client.Never), false)
	gives(t, d.Get("x"), one)
	gives(t, d.Update("x", two), true)
	do(t, d.SetMany(map[string][]byte{"": nil, "y": one}, client.Never))
	gives(t, d.Increment("y", 1), 2)
	gives(t, d.All(), map[string][]byte{"": {}, "x": two, "y": two})
	gives(t, d.GetMany("x", "missing", ""), map[string][]byte{"x": two, "": {}})
	gives(t, d.Len(), 3)
	gives(t, d.Has("y"), true)
	gives(t, d.Remove("y", "missing"), 1)
	gives(t, d.Has("y"), false)
	gives(t, d.Remove("x", ""), 2)
	gives(t, d.Exists(), false)
}

func TestSet(t *testing.T) {
	s := newClient().Set("s")
	gives(t, s.All(), []string{})
	gives(t, s.Add("b", client.Never), true)
	gives(t, s.Add("b", client.Never), false)
	gives(t, s.AddMany([]string{"c", "b", "a", "c"}, client.Never), 2)
	gives(t, s.All(), []string{"a", "b", "c"})
	gives(t, s.Len(), 3)
	gives(t, s.Has("a"), true)
	gives(t, s.Remove("a", "missing"), 1)
	gives(t, s.Has("a"), false)
}

func TestEmptyListsSucceedEverywhere(t *testing.T) {
	c := newClient()
	d, s := c.Dict("d"), c.Set("s")
	gives(t, d.GetMany(), nil)
	gives(t, s.AddMany(nil, client.Never), 0)
	do(t, d.SetMany(nil, client.Never))

	count := c.Atom("count").Increment(1)
	must(t, c.Batch(d.Remove(), count, s.Remove()).Run(within(t)))
	must(t, c.Pipeline(d.Remove(), count, s.Remove()).Run(within(t)))
	gave(t, count, 2)
	must(t, c.Batch().Run(within(t)))
	must(t, c.Pipeline().Run(within(t)))
	gives(t, c.Len(), 1)
}

func TestWrongType(t *testing.T) {
	c := newClient()
	do(t, c.Dict("k").Set("f", one, client.Never))
	fails(t, c.Atom("k").Get(), client.ErrWrongType)
	fails(t, c.Set("k").Add("m", client.Never), client.ErrWrongType)
	fails(t, c.Set("k").MemberTTL("f"), client.ErrWrongType)
	do(t, c.Atom("k").Set(one, client.Never))
	fails(t, c.Dict("k").All(), client.ErrWrongType)
}

func TestVersionsOnlyGrow(t *testing.T) {
	c := newClient()
	d := c.Dict("d")
	last := run(t, d.Version())
	for i, change := range []client.Step{d.Set("f", one, client.Never), d.Increment("f", 1), d.Delete(), d.Set("f", one, client.Never)} {
		version := d.Version()
		must(t, c.Batch(change).Run(within(t)))
		if run(t, version) <= last {
			t.Fatalf("change %d did not raise the version above %d", i, last)
		}
		last, _ = version.Result()
		gives(t, version, last)
	}
}

func TestNamespaces(t *testing.T) {
	c := ownNode(t).Client()
	red, blue := c.Namespace("red"), c.Namespace("blue")
	must(t, c.Batch(
		c.Atom("k").Set(one, client.Never),
		red.Atom("k").Set(two, client.Never),
		red.Atom("other").Set(two, client.Never),
	).Run(within(t)))
	gives(t, c.Namespace("0").Atom("k").Get(), one)
	gives(t, red.Stale().Atom("k").Get(), two)
	gives(t, blue.Atom("k").Exists(), false)
	gives(t, c.Namespaces(), map[string]int{"0": 1, "red": 2})
	do(t, red.Flush())
	gives(t, red.Len(), 0)
	gives(t, c.Len(), 1)
}

func TestQuota(t *testing.T) {
	c := ownNode(t).Client()
	big := c.Atom("big")
	do(t, big.Set(make([]byte, 1<<20), client.Never))
	do(t, c.SetQuota(1<<19))
	if q := run(t, c.Quota()); q.Limit != 1<<19 || q.Used < 1<<20 {
		t.Fatalf("the quota is %+v", q)
	}
	fails(t, c.Set("s").Add("m", client.Never), client.ErrQuota)
	gives(t, big.Exists(), true)
	gives(t, big.Delete(), true)
	gives(t, c.Set("s").Add("m", client.Never), true)
}

func TestOversizedInputIsRefused(t *testing.T) {
	c := newClient()
	fails(t, c.Atom("k").Create(make([]byte, request.MaxValueSize+1), client.Never))
	fails(t, c.Atom(strings.Repeat("k", request.MaxKeySize+1)).Increment(1))
	fails(t, c.Set("s").Add(strings.Repeat("m", request.MaxKeySize+1), client.Never))
	fails(t, c.Namespace(strings.Repeat("n", request.MaxNamespaceSize+1)).Atom("k").Increment(1))
	gives(t, c.Len(), 0)
}

func TestCallersOwnTheirSlices(t *testing.T) {
	c := newClient()
	a, d := c.Atom("a"), c.Dict("d")
	value := []byte("1")
	do(t, a.Set(value, client.Never))
	do(t, d.Set("f", value, client.Never))
	clear(value)
	clear(run(t, a.Get()))
	clear(run(t, d.All())["f"])
	gives(t, a.Get(), one)
	gives(t, d.Get("f"), one)
}

func TestDo(t *testing.T) {
	c := newClient()
	text := func(s string) client.Reply { return client.Reply{Kind: client.KindText, Text: s} }
	null := client.Reply{Kind: client.KindNull}
	gives(t, c.Do("set", "a", "\xff"), text("OK"))
	gives(t, c.Do("HSET", "d", "f", "v"), client.Reply{Kind: client.KindInt, Int: 1})
	gives(t, c.Do("GET", "missing"), null)
	gives(t, c.Do("MGET", "a", "missing"), client.Reply{Kind: client.KindList, Items: []client.Reply{text("\xff"), null}})
	gives(t, c.Do("HGETALL", "d"), client.Reply{Kind: client.KindMap, Items: []client.Reply{text("f"), text("v")}})
	fails(t, c.Do("GET", "d"), client.ErrWrongType)
	for _, command := range [][]string{{"GET"}, {""}, {"NOSUCH"}, {"MULTI"}, {"SELECT", "1"}} {
		fails(t, c.Do(command[0], command[1:]...))
	}
}

func TestStaleClientWritesThroughTheLog(t *testing.T) {
	c := newClient()
	stale := c.Stale()
	gives(t, stale.Atom("k").Increment(1), 1)
	must(t, stale.Batch(stale.Atom("k").Increment(1)).If(stale.Atom("k").IfValue(one)).Run(within(t)))
	gives(t, c.Atom("k").Get(), two)
}

func TestClosedNode(t *testing.T) {
	n := ownNode(t)
	must(t, n.Close())
	fails(t, n.Client().Atom("k").Increment(1), client.ErrUnavailable)
}
