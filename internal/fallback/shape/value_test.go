package shape

import (
	"bytes"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/patchouli/patchouli/internal/verify/fuzzing"
)

func TestEveryKindComesBack(t *testing.T) {
	for _, want := range []everything{{}, full()} {
		got, err := convert[everything](t, want)
		must(t, err)
		same(t, got, want)
	}
}

func TestFloatsKeepTheirBits(t *testing.T) {
	for _, want := range []float64{math.Copysign(0, -1), math.NaN(), math.Inf(-1), math.SmallestNonzeroFloat64} {
		got, err := convert[float64](t, want)
		must(t, err)
		same(t, math.Float64bits(got), math.Float64bits(want))
	}
}

func TestTimesKeepTheirInstantAndOffset(t *testing.T) {
	for _, want := range []time.Time{time.Now(), time.Date(-5000, 1, 1, 0, 0, 0, 1, time.FixedZone("odd", 17)), time.Unix(1<<60, 999_999_999)} {
		got, err := convert[time.Time](t, want)
		must(t, err)
		same(t, got.Format(time.RFC3339Nano), want.Format(time.RFC3339Nano))
	}
}

func TestDecodedValueSharesNothingWithItsBytes(t *testing.T) {
	want := full()
	want.Bytes = []byte("kept")
	data, err := encode(t, want)
	must(t, err)
	var got everything
	compiled := compile[everything](t, rules)
	must(t, compiled.Decode(data, compiled.Shape(), reflect.ValueOf(&got).Elem(), new(Budget)))
	clear(data)
	same(t, got, want)
}

func TestAllProblemsOfATypeAreListed(t *testing.T) {
	type inner struct{ secret string }
	type bad struct {
		audit
		*inner
		Author  string
		Calls   []func()
		Again   func()
		Nested  map[string]inner
		Err     error
		Number  complex128
		Pointer unsafe.Pointer
		Typo    int `fallback:",omitempty"`
		Figure  figure
	}
	_, problems := Compile("value", reflect.TypeOf(bad{inner: &inner{secret: ""}}), Rules{Variants: []Variant{
		variant[figure, circle]("a"), variant[figure, stray]("a"), variant[figure, circle]("b"), variant[figure, group]("c"), variant[figure, *group](""),
	}})
	want := []string{
		"value.inner: an unexported field", `value.Typo: its tag has the option "omitempty"`, "value.Again: func() cannot",
		`value.Author: two fields are stored as "Author"`, "value.Calls[]: func() cannot", "value.Err: error is an interface",
		"value.Figure: the variant *shape.group needs a name", `value.Figure: the variants shape.circle and shape.stray are both named "a"`,
		"value.Figure: the variant shape.circle has two names", "value.Figure: the variant shape.group is not a concrete type that implements",
		"value.Nested[].secret: an unexported field", "value.Number: complex128 cannot", "value.Pointer: unsafe.Pointer cannot",
	}
	for i := range min(len(problems), len(want)) {
		if strings.HasPrefix(problems[i], want[i]) {
			problems[i] = want[i]
		}
	}
	same(t, problems, want)
}

func TestValuesThatCannotBeStored(t *testing.T) {
	refused := func(value everything, want string) {
		t.Helper()
		_, err := encode(t, value)
		failsWith(t, err, want)
	}
	refused(everything{Figure: &group{[]figure{nil, stray{}}}}, "value.Figure.(group).Parts[1]: shape.stray is not registered as a Variant of shape.figure")
	refused(everything{Levels: []level{9}}, "value.Levels[0]: level as text panicked: runtime error: index out of range [9] with length 2")
	refused(everything{Text: strings.Repeat("x", MaxValue)}, "value.Text: the value takes more than 4 MiB")

	ring := &tree{}
	ring.Next = ring
	refused(everything{Tree: *ring}, "value.Tree"+strings.Repeat(".Next", 10)+"...: it contains itself, or nests more than 1000 deep")
	var knot loop
	knot = &knot
	_, err := encode(t, knot)
	failsWith(t, err, "value: it contains itself, or nests more than 1000 deep")

	at := time.Unix(5, 0)
	_, err = encode(t, map[time.Time]int{at.In(time.FixedZone("A", 60)): 1, at.In(time.FixedZone("B", 60)): 2})
	failsWith(t, err, "value: two keys of the map are stored alike")
}

// Both sides must count alike, or an answer could be saved that can never be read.
func TestWhatIsEncodedAtALimitIsDecoded(t *testing.T) {
	chain := func(links int) (l loop) {
		for range links {
			l = new(l)
		}
		return l
	}
	_, err := convert[loop](t, chain(MaxDepth-1))
	must(t, err)
	_, err = encode(t, chain(MaxDepth))
	failsWith(t, err, "value: it contains itself, or nests more than 1000 deep")

	type heavy struct {
		Ballast [1 << 20]byte `fallback:"-"`
	}
	_, err = convert[[]heavy](t, make([]heavy, 63))
	must(t, err)
	_, err = encode(t, make([]heavy, 64))
	failsWith(t, err, "value: it takes more than 64 MiB of memory")
	_, err = convert[[]heavy](t, make([]struct{}, 100_000))
	failsWith(t, err, "value: it takes more than 64 MiB of memory")
}

func TestEveryKindCanBePassedOver(t *testing.T) {
	type wide struct {
		A everything
		B string
		C everything
	}
	got, err := convert[struct{ B string }](t, wide{full(), "between", full()})
	must(t, err)
	same(t, got.B, "between")
}

func TestWhatDoesNotFitIsAnError(t *testing.T) {
	_, err := convert[struct{ N []int8 }](t, struct{ N []int }{[]int{127, 128}})
	failsWith(t, err, "value.N[1]: 128 does not fit in int8")
	_, err = convert[uint32](t, uint64(1<<32))
	failsWith(t, err, "value: 4294967296 does not fit in uint32")
	_, err = convert[float32](t, 0.1)
	failsWith(t, err, "value: 0.1 does not fit in float32")
	_, err = convert[struct{ N string }](t, struct{ N int }{})
	failsWith(t, err, "value.N: it was saved as int64, and is now string")
	_, err = convert[struct {
		N int `fallback:",required"`
	}](t, struct{ M int }{})
	failsWith(t, err, "value.N: it is required, and the value was saved without it")
	_, err = convert[map[struct{ A int }]bool](t, map[struct{ A, B int }]bool{{1, 1}: true, {1, 2}: false})
	failsWith(t, err, "value: two keys of the map are stored alike")
}

func TestVariantsGoByName(t *testing.T) {
	older := compile[figure](t, Rules{Variants: []Variant{variant[figure, *group]("group")}})
	read := func(value figure) (got figure, err error) {
		data, err := encode(t, value)
		must(t, err)
		err = older.Decode(data, compile[figure](t, rules).Shape(), reflect.ValueOf(&got).Elem(), new(Budget))
		return got, err
	}
	got, err := read(&group{})
	must(t, err)
	same[figure](t, got, &group{})
	_, err = read(&group{[]figure{circle{}}})
	failsWith(t, err, `value.(group).Parts[0]: it holds the variant "circle", which this version does not know`)
}

func TestEveryTruncationIsRefused(t *testing.T) {
	data, err := encode(t, full())
	must(t, err)
	compiled, blind := compile[everything](t, rules), compile[struct{}](t, rules)
	for n := range data {
		if compiled.Decode(data[:n], compiled.Shape(), reflect.ValueOf(new(everything)).Elem(), new(Budget)) == nil ||
			blind.Decode(data[:n], compiled.Shape(), reflect.ValueOf(new(struct{})).Elem(), new(Budget)) == nil {
			t.Errorf("%d of %d bytes are accepted", n, len(data))
		}
	}
}

func FuzzDecode(f *testing.F) {
	type target struct {
		Everything everything
		Keyed      map[any]figure
	}
	for _, seed := range []target{{}, {full(), map[any]figure{"a": circle{1}}}} {
		data, err := encode(f, seed)
		must(f, err)
		f.Add(data)
	}
	compiled, blind := compile[target](f, rules), compile[struct{}](f, rules)
	f.Fuzz(func(t *testing.T, data []byte) {
		var got, again target
		var err error
		fuzzing.Bounded(t, MaxMemory, data, func() {
			err = compiled.Decode(data, compiled.Shape(), reflect.ValueOf(&got).Elem(), new(Budget))
		})
		skipped := blind.Decode(data, compiled.Shape(), reflect.ValueOf(new(struct{})).Elem(), new(Budget))
		if err != nil {
			return
		}
		must(t, skipped)
		got.Everything.Link = nil // not every URL that parses prints as one that does
		first, err := compiled.Append(nil, reflect.ValueOf(got), new(Budget))
		must(t, err)
		must(t, compiled.Decode(first, compiled.Shape(), reflect.ValueOf(&again).Elem(), new(Budget)))
		if second, err := compiled.Append(nil, reflect.ValueOf(again), new(Budget)); err != nil || !bytes.Equal(first, second) {
			t.Fatalf("%x came back as %x, with the error %v", first, second, err)
		}
	})
}

func BenchmarkValue(b *testing.B) {
	value, compiled := full(), compile[everything](b, rules)
	data, err := encode(b, value)
	must(b, err)
	b.Run("encode", func(b *testing.B) {
		for b.Loop() {
			_, _ = compiled.Append(data[:0], reflect.ValueOf(&value).Elem(), new(Budget))
		}
	})
	b.Run("decode", func(b *testing.B) {
		for b.Loop() {
			_ = compiled.Decode(data, compiled.Shape(), reflect.ValueOf(new(everything)).Elem(), new(Budget))
		}
	})
}
