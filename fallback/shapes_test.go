package fallback_test

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchouli/patchouli/fallback"
)

// A release is an instance whose values are of some version of a type.
type release[V any] struct {
	*fallback.Func[int, V]
	t     *testing.T
	value V
	err   error
}

func launch[V any](t *testing.T, s *flaky, name string, options ...fallback.Option) *release[V] {
	t.Helper()
	r := &release[V]{t: t}
	var err error
	r.Func, err = fallback.Wrap(s.Client, name, func(context.Context, int) (V, error) { return r.value, r.err },
		append(options, fallback.Logger(slog.New(slog.DiscardHandler)))...)
	must(t, err)
	t.Cleanup(func() { _ = r.Close(t.Context()) })
	synctest.Wait()
	return r
}

func (r *release[V]) saves(value V) {
	r.t.Helper()
	r.value, r.err = value, nil
	if got, err := r.Get(r.t.Context(), 1); err != nil || !reflect.DeepEqual(got, value) {
		r.t.Errorf("the backend's answer is %+v, %v", got, err)
	}
	elapse(time.Second)
}

func (r *release[V]) recalls(want V) {
	r.t.Helper()
	r.err = errOutage
	if got, err := r.Get(r.t.Context(), 1); err != nil || !reflect.DeepEqual(got, want) {
		r.t.Errorf("got %+v, %v, want %+v", got, err, want)
	}
}

func (r *release[V]) misses() {
	r.t.Helper()
	r.err = errOutage
	if got, err := r.Get(r.t.Context(), 1); !errors.Is(err, errOutage) {
		r.t.Errorf("got %+v, %v, want the backend's error", got, err)
	}
}

type (
	profile1 struct{ Name string }
	profile2 struct {
		FullName string `fallback:"Name"`
		Email    string
	}
)

func TestVersionsRunSideBySideAndRollBack(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		older := launch[profile1](t, s, "f")
		older.saves(profile1{"Ada"})
		newer := launch[profile2](t, s, "f")
		newer.recalls(profile2{FullName: "Ada"})
		newer.saves(profile2{"Alan", "alan@example.com"})
		older.recalls(profile1{"Alan"})
		launch[profile1](t, s, "f").recalls(profile1{"Alan"})

		type sibling struct {
			Name string
			Age  int `fallback:",required"`
		}
		branch := launch[sibling](t, s, "f")
		must(t, branch.Ready(t.Context()))
		branch.misses()
		branch.saves(sibling{"Grace", 85})
		newer.recalls(profile2{FullName: "Grace"})
	})
}

func TestARefusalDisablesOnlyItsFunction(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		older := launch[profile2](t, s, "f")
		older.saves(profile2{"Ada", "ada@example.com"})
		type broken struct{ Name, Email []string }
		refused, other := launch[broken](t, s, "f"), launch[broken](t, s, "f.2")
		err := refused.Ready(t.Context())
		if !errors.Is(err, fallback.ErrIncompatible) || !strings.Contains(err.Error(), "value.Name: ") || !strings.Contains(err.Error(), "value.Email: ") {
			t.Errorf("got %v", err)
		}
		refused.saves(broken{Name: []string{"Alan"}})
		refused.misses()
		older.recalls(profile2{"Ada", "ada@example.com"})
		other.saves(broken{Name: []string{"Alan"}})
		other.recalls(broken{Name: []string{"Alan"}})
	})
}

func TestCheckWritesNothing(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		_, err := fallback.CheckSeries[int, profile1](t.Context(), s.Client, "f")
		must(t, err)
		if n, err := s.Len().Run(t.Context()); n != 0 || err != nil {
			t.Errorf("the store has %d keys, %v", n, err)
		}
		launch[profile1](t, s, "f")
		if _, err := fallback.CheckSeries[int, profile1](t.Context(), s.Client, "f"); !errors.Is(err, fallback.ErrIncompatible) {
			t.Errorf("got %v", err)
		}

		s.suffer(unreachable)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := fallback.Check[int, int](ctx, s.Client, "f"); err == nil || errors.Is(err, fallback.ErrIncompatible) {
			t.Errorf("without a store, got %v", err)
		}
	})
}

func TestAVariantThatAVersionLacksIsAMiss(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		card := fallback.Variant[Payment, Card]("card")
		older, newer := launch[Payment](t, s, "f", card), launch[Payment](t, s, "f", card, fallback.Variant[Payment, *Voucher]("voucher"))
		newer.saves(Card{"1"})
		older.recalls(Card{"1"})
		newer.saves(&Voucher{"2"})
		older.misses()
		newer.recalls(&Voucher{"2"})
		older.saves(&Voucher{"3"})
		newer.misses()
	})
}

func TestShapesComeBackAfterAFlush(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		older, newer := launch[profile1](t, s, "f"), launch[profile2](t, s, "f")
		must(t, s.Flush().Run(t.Context()))
		older.saves(profile1{"Ada"})
		newer.misses()
		elapse(time.Minute)
		newer.recalls(profile2{FullName: "Ada"})
	})
}

func TestWrapNamesEveryFieldThatCannotBeStored(t *testing.T) {
	type key struct{ Done chan int }
	type value struct{ Match func() }
	_, err := fallback.Wrap(newStore().Client, "f", func(context.Context, key) (value, error) { return value{}, nil },
		fallback.Codec[func()]("", nil, nil))
	if err == nil || !strings.Contains(err.Error(), "key.Done: chan int cannot") || !strings.Contains(err.Error(), "value.Match: the codec of func() needs") {
		t.Errorf("got %v", err)
	}
}
