package client_test

import (
	"fmt"
	"iter"
	"slices"
	"testing"

	"github.com/patchouli/patchouli/client"
)

// yields checks that a scan gives each of the names, which are sorted, once.
func yields[T any](t *testing.T, scan iter.Seq2[T, error], nameOf func(T) string, want []string) {
	t.Helper()
	var got []string
	for item, err := range scan {
		must(t, err)
		got = append(got, nameOf(item))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Fatalf("the scan gave %d names, want %d: %.200s", len(got), len(want), fmt.Sprint(got))
	}
}

func TestScans(t *testing.T) {
	keys, collections, ctx := newClient(), newClient(), within(t)
	d, s, fill := collections.Dict("d"), collections.Set("s"), keys.Pipeline()
	names := make([]string, 1000) // several pages
	for i := range names {
		names[i] = fmt.Sprintf("%03d", i)
		fill.Add(keys.Atom(names[i]).Set(one, client.Never), d.Set(names[i], []byte("v"+names[i]), client.Never))
	}
	must(t, fill.Add(s.AddMany(names, client.Never)).Run(ctx))

	same := func(name string) string { return name }
	for pattern, want := range map[string][]string{"": names, "*": names, "99?": names[990:], "none": nil} {
		yields(t, keys.Scan(ctx, pattern), same, want)
		yields(t, s.Scan(ctx, pattern), same, want)
		yields(t, d.Scan(ctx, pattern), func(f client.Field) string {
			if string(f.Value) != "v"+f.Name {
				t.Errorf("field %s has the value %q", f.Name, f.Value)
			}
			return f.Name
		}, want)
	}

	scan := keys.Scan(ctx, "")
	for _, err := range scan {
		must(t, err)
		break
	}
	yields(t, scan, func(key string) string {
		gives(t, keys.Key(key).Delete(), true)
		return key
	}, names)
	yields(t, scan, same, nil)
}

func TestScanEndsAtItsFirstError(t *testing.T) {
	c := newClient()
	do(t, c.Atom("k").Set(one, client.Never))
	var errs []error
	for _, err := range c.Set("k").Scan(within(t), "") {
		errs = append(errs, err)
	}
	if len(errs) != 1 {
		t.Fatalf("got %v, want one error", errs)
	}
	matches(t, errs[0], client.ErrNotApplied, client.ErrWrongType)
}
