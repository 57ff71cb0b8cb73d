package shape

import (
	"math"
	"reflect"
	"strings"
	"testing"
	"time"
)

func keyOf[T any](t *testing.T, key T) (string, error) {
	t.Helper()
	b, err := compile[T](t, rules).Key(reflect.ValueOf(&key).Elem())
	return string(b), err
}

func key[T any](t *testing.T, key T) string {
	t.Helper()
	b, err := keyOf(t, key)
	must(t, err)
	return b
}

func TestEqualKeysHaveTheSameBytes(t *testing.T) {
	now, east := time.Now(), time.FixedZone("east", 3600)
	same(t, key(t, now), key(t, now.Round(0).In(east)))
	same(t, key(t, [1]time.Time{}), key(t, [1]time.Time{time.Time{}.In(east)}))
	same(t, key(t, 0.0), key(t, math.Copysign(0, -1)))
	same(t, key(t, full()), key(t, full()))
}

func TestCompatibleVersionsHaveTheSameKeys(t *testing.T) {
	type before struct {
		User   int32
		Author string
	}
	type after struct {
		Added everything
		audit
		Person int64 `fallback:"User"`
	}
	same(t, key(t, after{audit: audit{"ada"}, Person: -7}), key(t, before{-7, "ada"}))
}

func TestDifferentKeysHaveDifferentBytes(t *testing.T) {
	type pair struct{ A, B string }
	seen := map[string]int{}
	for i, k := range []string{
		key(t, 0), key(t, 1), key(t, uint(2)), key(t, "1"), key(t, []byte("1")), key(t, true), key(t, new(0)), key(t, new(new(0))),
		key(t, []int{}), key(t, []int{0}), key(t, map[int]int{}), key(t, pair{"ab", ""}), key(t, pair{"a", "b"}), key(t, pair{"", "ab"}),
		key[any](t, ""), key[any](t, []int(nil)), key(t, level(1)),
	} {
		if j, taken := seen[k]; taken {
			t.Errorf("keys %d and %d are both %q", j, i, k)
		}
		seen[k] = i
	}
}

func TestKeysThatAreRefused(t *testing.T) {
	_, err := keyOf(t, circle{math.NaN()})
	failsWith(t, err, "value.Radius: NaN equals nothing, so it cannot be in a key")
	_, err = keyOf(t, strings.Repeat("x", MaxKey))
	failsWith(t, err, "value: the key takes more than 4 KiB")
	var knot loop
	knot = &knot
	_, err = keyOf(t, knot)
	failsWith(t, err, "value: it contains itself, or nests more than 1000 deep")
}
