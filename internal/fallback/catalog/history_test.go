package catalog

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/patchouli/patchouli/internal/fallback/shape"
	"github.com/patchouli/patchouli/sim"
)

// A version is the model of a struct: its fields, by their stored names.
type version map[string]column

type column struct {
	goName string
	sample any // a value of its type
	isNew  bool
}

var samples = []any{int32(7), int64(8), int64(math.MaxInt64), "text", []string{"a"}}

func family(sample any) string { return strings.TrimRight(fmt.Sprintf("%T", sample), "0123456789") }

// drawChild makes one or two edits, which may be of any kind.
func (v version) drawChild(t *rapid.T) version {
	child := maps.Clone(v)
	for range rapid.IntRange(1, 2).Draw(t, "edits") {
		name := rapid.SampledFrom([]string{"A", "B", "C", "D", "E"}).Draw(t, "field")
		switch c, exists := child[name]; rapid.IntRange(0, 3).Draw(t, "edit") {
		case 0:
			delete(child, name)
		case 1:
			if exists {
				child[name] = column{"Z" + c.goName, c.sample, c.isNew} // which also moves it
				break
			}
			fallthrough
		default:
			child[name] = column{name, rapid.SampledFrom(samples).Draw(t, "type"), rapid.Bool().Draw(t, "new")}
		}
	}
	return child
}

// value returns a slice of one pointer to the version's struct, with these fields set.
func (v version) value(set func(name string) any) reflect.Value {
	var fields []reflect.StructField
	for name, c := range v {
		tag := name + map[bool]string{true: ",new"}[c.isNew]
		fields = append(fields, reflect.StructField{Name: c.goName, Type: reflect.TypeOf(c.sample), Tag: reflect.StructTag(`fallback:"` + tag + `"`)})
	}
	slices.SortFunc(fields, func(a, b reflect.StructField) int { return strings.Compare(a.Name, b.Name) })
	p := reflect.New(reflect.StructOf(fields))
	for name, c := range v {
		if x := set(name); x != nil {
			p.Elem().FieldByName(c.goName).Set(reflect.ValueOf(x).Convert(reflect.TypeOf(c.sample)))
		}
	}
	return reflect.Append(reflect.Zero(reflect.SliceOf(p.Type())), p)
}

func (v version) filled() reflect.Value {
	return v.value(func(name string) any { return v[name].sample })
}

func (v version) open(function string) *catalog {
	c, err := open(Key(function), Single, reflect.TypeFor[string](), v.filled().Type(), shape.Rules{})
	if err != nil {
		panic(err)
	}
	return c
}

// conflicts lists the fields that have another family of type in the other version.
func (v version) conflicts(other version) (goNames []string) {
	for name, c := range v {
		if o, ok := other[name]; ok && family(o.sample) != family(c.sample) {
			goNames = append(goNames, c.goName)
		}
	}
	return goNames
}

// follows reports whether v could have been made from other without a loss.
func (v version) follows(other version) bool {
	removed := map[string]bool{}
	for name, o := range other {
		c, kept := v[name]
		if kept && reflect.TypeOf(c.sample).Size() < reflect.TypeOf(o.sample).Size() {
			return false
		}
		removed[family(o.sample)] = removed[family(o.sample)] || !kept
	}
	for name, c := range v {
		if _, existed := other[name]; !existed && removed[family(c.sample)] && !c.isNew {
			return false
		}
	}
	return true
}

// A tree of versions starts in any order, some of them twice, and then all read each other's values.
func TestRandomHistories(t *testing.T) {
	store, _ := sim.InMemory()
	runs := 0
	rapid.Check(t, func(t *rapid.T) {
		runs++
		function := fmt.Sprint("f", runs)
		versions := []version{{"A": {goName: "A", sample: int32(1)}}}
		for range 6 {
			versions = append(versions, rapid.SampledFrom(versions).Draw(t, "parent").drawChild(t))
		}
		var running []version
		for _, v := range rapid.SliceOfN(rapid.SampledFrom(versions), 2, 10).Draw(t, "starts") {
			var conflicts []string
			for _, other := range running {
				conflicts = append(conflicts, v.conflicts(other)...)
			}
			fits := len(conflicts) == 0 && (len(running) == 0 || slices.ContainsFunc(running, v.follows))

			_, foretold := v.open(function).Check(t.Context(), store)
			err := v.open(function).Register(t.Context(), store)
			if _, refused := errors.AsType[*shape.Refusal](err); refused == fits || fmt.Sprint(foretold) != fmt.Sprint(err) {
				t.Fatalf("%v beside %v: Check says %v, and Register %v", v, running, foretold, err)
			}
			for _, goName := range conflicts {
				if !strings.Contains(err.Error(), "value[]."+goName+": was ") {
					t.Fatalf("%q does not name %s", err, goName)
				}
			}
			if fits {
				running = append(running, v)
			}
		}

		for _, writer := range running {
			w := writer.open(function)
			data, err := w.value.Append(nil, writer.filled(), new(shape.Budget))
			if err != nil {
				t.Fatal(err)
			}
			for _, reader := range running {
				r, overflows := reader.open(function), false
				want := reader.value(func(name string) any {
					overflows = overflows || writer[name].sample == int64(math.MaxInt64) && reflect.TypeOf(reader[name].sample).Kind() == reflect.Int32
					return writer[name].sample
				})
				got := reflect.New(want.Type()).Elem()
				written, err := r.Shape(t.Context(), store, w.id)
				if err == nil {
					err = r.value.Decode(data, written, got, new(shape.Budget))
				}
				if (err != nil) != overflows || err == nil && !reflect.DeepEqual(got.Interface(), want.Interface()) {
					t.Fatalf("%v read what %v wrote as %+v, with the error %v", reader, writer, got.Index(0), err)
				}
			}
		}
	})
}
