package client_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/patchouli/patchouli/client"
)

var errOwn = errors.New("the function's own error")

// inTxn commits a function that checks its own results.
func inTxn(t *testing.T, c *client.Client, fn func(tx *client.Client)) {
	t.Helper()
	must(t, c.Txn(within(t), func(tx *client.Client) error {
		fn(tx)
		return nil
	}))
}

func TestTxnSeesItsOwnWritesAndOthersDoNot(t *testing.T) {
	c := fourShards(t)
	do(t, c.Atom("a").Set([]byte("10"), client.Never))
	inTxn(t, c, func(tx *client.Client) {
		gives(t, tx.Atom("a").Increment(1), 11)
		gives(t, tx.Atom("a").Increment(1), 12)
		run(t, tx.Do("RENAME", "a", "b"))
		run(t, tx.Do("copy", "b", "c"))
		gives(t, tx.Atom("b").Increment(1), 13)
		gives(t, tx.Stale().Atom("c").Get(), []byte("12"))
		fails(t, tx.Atom("a").Get(), client.ErrNotFound)

		value := []byte("kept")
		do(t, tx.Dict("d").Set("f", value, time.Hour))
		clear(value)
		for field, err := range tx.Dict("d").Scan(within(t), "") {
			must(t, err)
			value = field.Value
		}
		if string(value) != "kept" {
			t.Errorf("the scan saw %q", value)
		}

		gives(t, c.Atom("a").Get(), []byte("10"))
		gives(t, c.Len(), 1)
	})
	gives(t, c.Key("a").Exists(), false)
	gives(t, c.Atom("b").Get(), []byte("13"))
	gives(t, c.Atom("c").Get(), []byte("12"))
	gives(t, c.Dict("d").Get("f"), []byte("kept"))
	if ttl := run(t, c.Dict("d").FieldTTL("f")); ttl == client.Never {
		t.Error("the field has no TTL")
	}
}

func TestTxnSpansNamespaces(t *testing.T) {
	c := fourShards(t).Namespace("x")
	inTxn(t, c, func(tx *client.Client) {
		do(t, tx.Atom("a").Set(one, client.Never))
		fails(t, tx.Namespace("y").Atom("a").Get(), client.ErrNotFound)
		run(t, tx.Do("COPY", "a", "b", "DB", "y"))
		run(t, tx.Do("MOVE", "a", "z"))
		gives(t, tx.Namespace("y").Atom("b").Get(), one)
		gives(t, tx.Namespace("z").Atom("a").Get(), one)
	})
	gives(t, c.Namespaces(), map[string]int{"y": 1, "z": 1})
}

func TestFailedTxnAppliesNothing(t *testing.T) {
	c := fourShards(t)
	write := func(tx *client.Client) { run(t, tx.Do("MSET", "a", "1", "b", "2")) }
	if err := c.Txn(within(t), func(tx *client.Client) error {
		write(tx)
		return errOwn
	}); !errors.Is(err, errOwn) {
		t.Errorf("got %v", err)
	}
	func() {
		defer func() {
			if got := recover(); got != "boom" {
				t.Errorf("recovered %v", got)
			}
		}()
		inTxn(t, c, func(tx *client.Client) {
			write(tx)
			panic("boom")
		})
	}()
	matches(t, c.Txn(within(t), func(tx *client.Client) error {
		write(tx)
		fails(t, tx.Do("GET"))
		fails(t, tx.Atom("a").Get())
		return nil
	}), client.ErrNotApplied)
	gives(t, c.Len(), 0)
}

func TestBatchesAndPipelinesInsideTxn(t *testing.T) {
	c := fourShards(t)
	inTxn(t, c, func(tx *client.Client) {
		a, b, wrong := tx.Atom("a"), tx.Atom("b"), tx.Set("a")
		gives(t, a.Increment(1), 1)
		matches(t, tx.Batch(b.Increment(100), wrong.Len()).Run(within(t)), client.ErrNotApplied, client.ErrWrongType)
		for _, condition := range []client.Condition{a.IfAbsent(), a.IfValue(two), wrong.IfHas("m"), wrong.IfHas("m").Not()} {
			matches(t, tx.Batch(b.Increment(100)).If(condition).Run(within(t)), client.ErrNotApplied, client.ErrConditionFailed)
		}
		sum := b.Increment(1)
		must(t, tx.Batch(sum, c.Atom("a").Increment(1)).If(a.IfExists(), c.Key("b").IfAbsent()).Run(within(t)))
		gave(t, sum, 1)
		if tx.Pipeline(wrong.Len(), sum).Run(within(t)) == nil {
			t.Error("the pipeline hid a failure")
		}
		gave(t, sum, 2)
		matches(t, c.Batch(sum).Run(within(t)), client.ErrNotApplied)
	})
	gives(t, c.Atom("a").Get(), []byte("2"))
	gives(t, c.Atom("b").Get(), []byte("2"))
}

func TestWhatTxnRefuses(t *testing.T) {
	c := newClient()
	var leaked *client.Client
	inTxn(t, c, func(tx *client.Client) {
		leaked = tx
		for _, step := range []client.Step{tx.Len(), tx.Flush(), tx.Namespaces(), tx.Quota(), tx.SetQuota(1), tx.Do("KEYS", "*"), tx.Do("NOSUCH", "k")} {
			matches(t, tx.Batch(tx.Atom("k").Increment(1), step).Run(within(t)), client.ErrNotApplied)
		}
		for _, err := range tx.Scan(within(t), "") {
			matches(t, err, client.ErrNotApplied)
		}
		matches(t, tx.Txn(within(t), func(*client.Client) error { return nil }), client.ErrNotApplied)
		_, err := tx.Lock(within(t), "lock", time.Minute)
		matches(t, err, client.ErrNotApplied)
		gives(t, tx.Atom("k").Increment(1), 1)
	})
	fails(t, leaked.Atom("k").Increment(1))
	gives(t, c.Atom("k").Get(), []byte("1"))
}

func TestTxnShowsCommittedVersions(t *testing.T) {
	c := newClient()
	version := run(t, c.Key("k").Version())
	inTxn(t, c, func(tx *client.Client) {
		k := tx.Atom("k")
		gives(t, k.Increment(1), 1)
		gives(t, k.Version(), version)
		must(t, tx.Batch(k.Increment(1)).If(k.IfVersion(version)).Run(within(t)))
	})
}

func TestTxnPopsWhatItSaw(t *testing.T) {
	c := fourShards(t)
	var members []string
	for i := range 100 {
		members = append(members, fmt.Sprintf("%02d", i))
	}
	gives(t, c.Set("s").AddMany(members, client.Never), 100)
	inTxn(t, c, func(tx *client.Client) {
		for _, popped := range append(run(t, tx.Do("SPOP", "s", "30")).Items, run(t, tx.Do("spop", "s"))) {
			members = slices.DeleteFunc(members, func(m string) bool { return m == popped.Text })
		}
		gives(t, tx.Do("SPOP", "absent"), client.Reply{Kind: client.KindNull})
		gives(t, tx.Set("s").All(), members)
	})
	gives(t, c.Set("s").Len(), 69)
	gives(t, c.Set("s").All(), members)
}

func TestSpreadKeysInsideTxn(t *testing.T) {
	c := fourShards(t)
	do(t, c.Set("s").Spread(8))
	runs := 0
	inTxn(t, c, func(tx *client.Client) {
		d, s := tx.Dict("d"), tx.Set("s")
		do(t, d.Spread(4))
		gives(t, d.Buckets(), 4)
		gives(t, s.AddMany([]string{"x", "y"}, client.Never), 2)
		gives(t, d.Increment("members", int64(run(t, s.Len()))), int64(2+runs))
		if runs++; runs == 1 {
			gives(t, c.Set("s").Add("z", client.Never), true)
		}
	})
	gives(t, c.Dict("d").Buckets(), 4)
	gives(t, c.Dict("d").All(), map[string][]byte{"members": []byte("3")})
	gives(t, c.Set("s").All(), []string{"x", "y", "z"})
}

func TestNothingLeavesARunThatConflicted(t *testing.T) {
	c := fourShards(t)
	for name, ending := range map[string]func(tx *client.Client) error{
		"read only": func(*client.Client) error { return nil },
		"write":     func(tx *client.Client) error { return tx.Atom("b").Set(one, client.Never).Run(within(t)) },
		"error":     func(*client.Client) error { return errOwn },
		"panic":     func(*client.Client) error { panic("from a stale read") },
		"second read": func(tx *client.Client) error {
			fails(t, tx.Atom("a").Get())
			return nil
		},
	} {
		for _, change := range []string{"created", "changed"} {
			runs := 0
			must(t, c.Txn(within(t), func(tx *client.Client) error {
				if runs++; runs > 1 {
					return nil
				}
				run(t, tx.Key("a").Exists())
				run(t, c.Atom("a").Increment(1))
				return ending(tx)
			}))
			if runs != 2 {
				t.Errorf("%s, with a key %s: %d runs", name, change, runs)
			}
		}
		gives(t, c.Key("a").Delete(), true)
		gives(t, c.Len(), 0)
	}
}

func TestIgnoredCommandErrorIsValidatedToo(t *testing.T) {
	c := newClient()
	do(t, c.Atom("k").Set(one, client.Never))
	inTxn(t, c, func(tx *client.Client) {
		if _, err := tx.Set("k").Add("m", client.Never).Run(within(t)); errors.Is(err, client.ErrWrongType) {
			gives(t, c.Key("k").Delete(), true)
		}
	})
	gives(t, c.Set("k").All(), []string{"m"})
}

func TestDeletionsNearAnAbsentKeyAreNoConflict(t *testing.T) {
	c := newClient()
	for readsVersion, want := range map[bool]int{false: 1, true: 2} {
		runs := 0
		inTxn(t, c, func(tx *client.Client) {
			gives(t, tx.Key("{tag}absent").Exists(), false)
			if readsVersion {
				run(t, tx.Key("{tag}absent").Version())
			}
			if runs++; runs == 1 {
				must(t, c.Batch(c.Atom("{tag}other").Increment(1), c.Key("{tag}other").Delete()).Run(within(t)))
			}
		})
		if runs != want {
			t.Errorf("%d runs, want %d", runs, want)
		}
	}
}

func TestOversizedTxnIsRefusedWhole(t *testing.T) {
	c, value := newClient(), make([]byte, 8<<20)
	matches(t, c.Txn(within(t), func(tx *client.Client) error {
		for i := range 7 {
			do(t, tx.Atom(fmt.Sprint(i)).Set(value, client.Never))
		}
		matches(t, tx.Atom("last").Set(value, client.Never).Run(within(t)), client.ErrNotApplied)
		return nil
	}), client.ErrNotApplied)
	gives(t, c.Len(), 0)
}

// together runs n functions at once.
func together(t *testing.T, n int, fn func(i int) error) {
	t.Helper()
	results := make(chan error)
	for i := range n {
		go func() { results <- fn(i) }()
	}
	var err error
	for range n {
		err = errors.Join(err, <-results)
	}
	must(t, err)
}

// balances reads atoms as numbers, one request after another.
func balances(t *testing.T, c *client.Client, names ...string) ([]int, error) {
	amounts := make([]int, len(names))
	for i, name := range names {
		value, err := c.Atom(name).Get().Run(within(t))
		if err != nil && !errors.Is(err, client.ErrNotFound) {
			return nil, err
		}
		amounts[i], _ = strconv.Atoi(string(value))
	}
	return amounts, nil
}

// transfer moves one unit by writes that would lose an update if it were not isolated.
func transfer(t *testing.T, c *client.Client, from, to string) error {
	ctx := within(t)
	return c.Txn(ctx, func(tx *client.Client) error {
		amounts, err := balances(t, tx, from, to)
		if err != nil {
			return err
		}
		if err := tx.Atom(from).Set(fmt.Append(nil, amounts[0]-1), client.Never).Run(ctx); err != nil {
			return err
		}
		return tx.Atom(to).Set(fmt.Append(nil, amounts[1]+1), client.Never).Run(ctx)
	})
}

func TestTransfersKeepTheTotal(t *testing.T) {
	c, accounts := fourShards(t), []string{"a", "b", "c", "d", "e", "f"}
	audit := func() error {
		total := 0
		err := c.Txn(within(t), func(tx *client.Client) error {
			amounts, err := balances(t, tx, accounts...)
			total = 0
			for _, amount := range amounts {
				total += amount
			}
			return err
		})
		if err == nil && total != 0 {
			return fmt.Errorf("the total is %d", total)
		}
		return err
	}
	together(t, 10, func(i int) (err error) {
		for n := 0; n < 20 && err == nil; n++ {
			if order := rand.Perm(len(accounts)); i < 8 {
				err = transfer(t, c, accounts[order[0]], accounts[order[1]])
			} else {
				err = audit()
			}
		}
		return err
	})
	must(t, audit())
}

func TestAllFinishOnTwoHotKeys(t *testing.T) {
	const callers, each = 32, 3
	c := fourShards(t)
	together(t, callers, func(i int) (err error) {
		from, to := "a", "b"
		if i%4 == 0 {
			from, to = to, from
		}
		for n := 0; n < each && err == nil; n++ {
			err = transfer(t, c, from, to)
		}
		return err
	})
	gives(t, c.Atom("a").Get(), fmt.Append(nil, -callers*each/2))
	gives(t, c.Atom("b").Get(), fmt.Append(nil, callers*each/2))
}

func TestPlainWritersDoNotStarveTxn(t *testing.T) {
	c, done := fourShards(t), make(chan struct{})
	together(t, 5, func(i int) error {
		if i == 0 {
			defer close(done)
			return c.Txn(within(t), func(tx *client.Client) error {
				_, err := balances(t, tx, "a", "b")
				time.Sleep(50 * time.Millisecond) // so that only locks let it through
				return err
			})
		}
		for ctx := within(t); ; {
			select {
			case <-done:
				return nil
			default:
			}
			if _, err := c.Atom([]string{"a", "b"}[i%2]).Increment(1).Run(ctx); err != nil {
				return err
			}
		}
	})
}

func TestTxnsTakeTurnsOnASpreadDict(t *testing.T) {
	const callers, each = 6, 4
	c := fourShards(t)
	do(t, c.Dict("d").Spread(8))
	together(t, callers, func(int) (err error) {
		for n, ctx := 0, within(t); n < each && err == nil; n++ {
			err = c.Txn(ctx, func(tx *client.Client) error {
				next, err := tx.Dict("d").Len().Run(ctx)
				if err != nil {
					return err
				}
				return tx.Dict("d").Set(strconv.Itoa(next), one, client.Never).Run(ctx)
			})
		}
		return err
	})
	gives(t, c.Dict("d").Len(), callers*each)
}
