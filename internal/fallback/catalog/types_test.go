package catalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/fallback/shape"
	"github.com/patchouli/patchouli/internal/verify/fuzzing"
	"github.com/patchouli/patchouli/sim"
)

func typesOf[K, V any](t testing.TB, form Form) *Types[K, V] {
	t.Helper()
	types, err := New[K, V]("f", form, shape.Rules{})
	must(t, err)
	return types
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refusedFor(t *testing.T, err error, reason string) {
	t.Helper()
	if _, ok := errors.AsType[*shape.Refusal](err); !ok || !strings.Contains(err.Error(), reason) {
		t.Errorf("got %v, want a refusal with %q", err, reason)
	}
}

func TestKeysAndFormsAreChecked(t *testing.T) {
	store, _ := sim.InMemory()
	must(t, typesOf[struct{ User, Region string }, int](t, Single).Register(t.Context(), store))
	refusedFor(t, typesOf[struct{ User string }, int](t, Single).Register(t.Context(), store), "key.Region: removed from a key")
	refusedFor(t, typesOf[string, int](t, Single).Register(t.Context(), store), "key: was struct, and is now string")
	refusedFor(t, typesOf[struct{ User, Region string }, int](t, Series).Register(t.Context(), store), "form was single, and is now series")
}

func TestValuesOutliveTheirCatalogWithoutBeingMisread(t *testing.T) {
	store, _ := sim.InMemory()
	older, newer := typesOf[int, struct{ A int }](t, Single), typesOf[int, struct{ B int }](t, Single)
	must(t, older.Register(t.Context(), store))
	data, err := older.Encode(struct{ A int }{1})
	must(t, err)
	must(t, store.Flush().Run(t.Context()))
	must(t, newer.Register(t.Context(), store))
	if got, err := newer.Decode(t.Context(), store, data); err == nil || !strings.Contains(err.Error(), "no longer stored") {
		t.Errorf("got %v, %v", got, err)
	}
	if got, err := older.Decode(t.Context(), store, data); got.A != 1 {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestRecordsThatCannotBeRead(t *testing.T) {
	const later, malformed = `{"format":2,"key":"anything"}`, `{"format":1,"key":[{"kind":"slice","elem":1}]}`
	for reason, stored := range map[string][2]string{
		"it is damaged":   {"0123456789abcdef", later},
		"it has format 2": {idOf([]byte(later)).String(), later},
		"is malformed":    {idOf([]byte(malformed)).String(), malformed},
	} {
		store, _ := sim.InMemory()
		must(t, store.Dict(Key("f")).Set(stored[0], []byte(stored[1]), client.Never).Run(t.Context()))
		refusedFor(t, typesOf[int, int](t, Single).Register(t.Context(), store), reason)
	}
}

func TestCatalogIsBounded(t *testing.T) {
	store, _ := sim.InMemory()
	nth := func(i int) *catalog { return version{fmt.Sprint(i): {"F", "", true}}.open("f") }
	records := map[string][]byte{}
	for i := range maxRecords - 1 {
		records[nth(i).id.String()] = nth(i).text
	}
	must(t, store.Dict(Key("f")).SetMany(records, client.Never).Run(t.Context()))
	must(t, nth(maxRecords).Register(t.Context(), store))
	refusedFor(t, nth(maxRecords+1).Register(t.Context(), store), "256 versions")
	must(t, nth(0).Register(t.Context(), store))

	wordy := version{strings.Repeat("x", maxRecord): {"F", "", false}}
	_, err := open("", Single, reflect.TypeFor[int](), wordy.filled().Type(), shape.Rules{})
	refusedFor(t, err, "more than 256 KiB")
}

// FuzzForeignShape reads any bytes by any shape.
func FuzzForeignShape(f *testing.F) {
	type value struct {
		Name  string
		Parts []value
		Index map[int8]*[2]float32
	}
	types := typesOf[int, value](f, Single)
	text, err := json.Marshal(types.value.Shape())
	must(f, err)
	data, err := types.Append(nil, &value{"a", []value{{}}, map[int8]*[2]float32{1: {2, 3}}}, new(shape.Budget))
	must(f, err)
	f.Add(text, data)
	f.Add([]byte(`[{"kind":"struct","members":[{"name":"Self","type":0}]}]`), []byte{0})
	f.Fuzz(func(t *testing.T, text, data []byte) {
		var writer shape.Shape
		if json.Unmarshal(text, &writer) != nil || writer.Validate() != nil {
			return
		}
		var err error
		fuzzing.Bounded(t, shape.MaxMemory, data, func() { err = types.Read(data, writer, new(value), new(shape.Budget)) })
		if d := types.value.CompareValue(writer); (err == nil || len(d.Conflicts) == 0) && writer[0].Kind != "struct" {
			t.Fatalf("%s passes for a struct", text)
		}
	})
}
