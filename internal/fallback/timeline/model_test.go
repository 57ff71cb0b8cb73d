package timeline

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/fallback/saved"
	"github.com/patchouli/patchouli/sim"
)

// The tests divide time into cells, which are not whole seconds, and begin before 1970.
const cells, cellLength = 12, 700 * time.Millisecond

func cell(i int) time.Time { return time.Unix(-3, 0).UTC().Add(time.Duration(i) * cellLength) }

func span(from, to int) Interval { return Interval{cell(from), cell(to)} }

// randomAnswer has up to two items at the start of each cell, which name the call. The label does too.
func randomAnswer(intN func(int) int, call int) Answer {
	from := intN(cells)
	to := from + 1 + intN(cells-from)
	a := Answer{Interval: span(from, to), Kind: saved.Value, Label: strconv.Itoa(call)}
	for i := from; i < to; i++ {
		for j := range intN(3) {
			a.Items = append(a.Items, Item{cell(i), fmt.Append(nil, call, j)})
		}
	}
	return a
}

func itemsAt(a Answer, i int) (items []Item) {
	for _, item := range a.Items {
		if item.At.Equal(cell(i)) {
			items = append(items, item)
		}
	}
	return items
}

// byCell loads an interval, and checks that what covers each cell is all that one of the saves said of it.
func byCell(ctx context.Context, c *client.Client, key string, from, to int, saves *[]*Save) (found [cells]*Save, ages [cells]time.Duration, err error) {
	pieces, err := Load(ctx, c, key, span(from, to))
	for _, p := range pieces {
		call, _ := strconv.Atoi(p.Label)
		s, items := (*saves)[call], 0
		for i := range cells {
			if !p.Holds(cell(i)) {
				continue
			}
			if i < from || i >= to || found[i] != nil || !s.Holds(cell(i)) || !reflect.DeepEqual(itemsAt(p.Answer, i), itemsAt(s.Answer, i)) {
				return found, ages, fmt.Errorf("cell %d is covered by %v, which was saved as %v", i, p, s.Answer)
			}
			found[i], ages[i], items = s, p.Age, items+len(itemsAt(p.Answer, i))
		}
		if items != len(p.Items) {
			return found, ages, fmt.Errorf("%v has items outside its interval", p)
		}
	}
	return found, ages, err
}

// Saves of three instances arrive late, out of order and twice. Each cell must
// hold the newest of those that cover it, for just as long as its retention.
func TestTimelineFollowsItsModel(t *testing.T) {
	const retention = time.Minute
	c, clock := sim.InMemory()
	runs := 0
	rapid.Check(t, func(t *rapid.T) {
		runs++
		key := fmt.Sprint(runs)
		intN := func(n int) int { return rapid.IntRange(0, n-1).Draw(t, "n") }
		var saves []*Save
		var model [cells]*Save
		for range 20 {
			clock.Advance(time.Duration(1+intN(12)) * time.Second)
			if len(saves) == 0 || intN(2) == 0 {
				origin := saved.Origin{Writer: uint64(1 + intN(3)), Call: uint64(len(saves)), Began: clock.Now()}
				saves = append(saves, &Save{key, randomAnswer(intN, len(saves)), origin, retention, clock.Now})
			}
			s := saves[len(saves)-1-intN(len(saves))]
			if err := s.Write(t.Context(), c); err != nil {
				t.Fatal(err)
			}
			for i, old := range model {
				if s.Holds(cell(i)) && (old == nil || old.Origin.Call < s.Origin.Call) {
					model[i] = s
				}
			}

			from := intN(cells)
			to := cells - intN(cells-from)
			found, ages, err := byCell(t.Context(), c, key, from, to, &saves)
			if err != nil {
				t.Fatal(err)
			}
			for i := from; i < to; i++ {
				want, age := model[i], time.Duration(0)
				if want != nil {
					age = clock.Now().Sub(want.Origin.Began)
				}
				if age >= retention {
					want, age = nil, 0
				}
				if found[i] != want || ages[i] != age {
					t.Fatalf("cell %d has %v of age %v, want %v of age %v", i, found[i], ages[i], want, age)
				}
			}
		}
	})
}

// Processes save to one timeline at once under all faults, and give up on some tries. Whatever the clocks
// do, a cell is whole, and never goes back to an earlier call. For that they pose as one instance.
func TestTimelineUnderFaults(t *testing.T) {
	type ledger struct {
		saves []*Save
		floor [cells]uint64
	}
	read := func(ctx context.Context, env *sim.Env, l *ledger) error {
		floor := l.floor
		found, _, err := byCell(ctx, env.Client(), "k", 0, cells, &l.saves)
		if _, failed := errors.AsType[*client.Error](err); err != nil && !failed {
			return err
		}
		for i, s := range found {
			if s == nil {
				continue
			}
			if s.Origin.Call < floor[i] {
				return fmt.Errorf("cell %d went back from call %d to %d", i, floor[i], s.Origin.Call)
			}
			l.floor[i] = max(l.floor[i], s.Origin.Call)
		}
		return nil
	}
	ask := func(env *sim.Env, l *ledger, r *rand.Rand) *Save {
		origin := saved.Origin{Writer: 1, Call: uint64(len(l.saves)), Began: env.Now()}
		l.saves = append(l.saves, &Save{"k", randomAnswer(r.IntN, len(l.saves)), origin, 500 * 24 * time.Hour, env.Now})
		return l.saves[origin.Call]
	}
	sim.Test(t, sim.Options{Duration: 10 * time.Second, Workload: sim.Program[ledger]{
		Work: func(env *sim.Env, l *ledger) error {
			s := ask(env, l, env.Rand())
			env.Sleep(time.Duration(env.Rand().IntN(200)) * time.Millisecond)
			ctx, cancel := env.WithTimeout(context.Background(), time.Duration(1+env.Rand().IntN(1000))*time.Millisecond)
			defer cancel()
			if s.Write(ctx, env.Client()) != nil {
				return nil
			}
			for i := range cells {
				if s.Holds(cell(i)) {
					l.floor[i] = max(l.floor[i], s.Origin.Call)
				}
			}
			return read(ctx, env, l)
		},
		Check: func(env *sim.Env, l *ledger) error {
			s := ask(env, l, env.Rand())
			if err := s.Write(context.Background(), env.Client()); err != nil {
				return err
			}
			found, _, err := byCell(context.Background(), env.Client(), "k", 0, cells, &l.saves)
			if err == nil && !slices.Contains(found[:], s) {
				return errors.New("the last save is not there")
			}
			return errors.Join(err, read(context.Background(), env, l))
		},
	}}, 6)
}
