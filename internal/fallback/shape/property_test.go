package shape

import (
	"bytes"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var (
	keyLeaves = []reflect.Type{reflect.TypeFor[bool](), reflect.TypeFor[int8](), reflect.TypeFor[uint](), reflect.TypeFor[string]()}
	leaves    = append([]reflect.Type{
		reflect.TypeFor[int](), reflect.TypeFor[byte](), reflect.TypeFor[float32](), reflect.TypeFor[float64](), timeType, reflect.TypeFor[any](),
	}, keyLeaves...)
)

func drawType(t *rapid.T, depth int) reflect.Type {
	if depth == 0 {
		return rapid.SampledFrom(leaves).Draw(t, "leaf")
	}
	switch rapid.IntRange(0, 6).Draw(t, "kind") {
	case 0, 1:
		var fields []reflect.StructField
		for _, name := range rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"A", "AB", "B", "C"}), 0, 4, rapid.ID).Draw(t, "names") {
			fields = append(fields, reflect.StructField{Name: name, Type: drawType(t, depth-1)})
		}
		return reflect.StructOf(fields)
	case 2:
		return reflect.SliceOf(drawType(t, depth-1))
	case 3:
		return reflect.MapOf(rapid.SampledFrom(keyLeaves).Draw(t, "key"), drawType(t, depth-1))
	case 4:
		return reflect.PointerTo(drawType(t, depth-1))
	case 5:
		return reflect.ArrayOf(rapid.IntRange(0, 2).Draw(t, "length"), drawType(t, depth-1))
	default:
		return drawType(t, 0)
	}
}

// drawValue favours the small and the empty, so that two values are often nearly equal.
func drawValue(t *rapid.T, of reflect.Type) reflect.Value {
	v := reflect.New(of).Elem()
	size := rapid.IntRange(-1, 2).Draw(t, "size")
	if size < 0 {
		return v
	}
	switch of.Kind() {
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int8:
		v.SetInt(rapid.Int64().Draw(t, "int"))
	case reflect.Uint, reflect.Uint8:
		v.SetUint(rapid.Uint64().Draw(t, "uint"))
	case reflect.Float32, reflect.Float64:
		v.SetFloat(rapid.Float64().Draw(t, "float"))
	case reflect.String:
		v.SetString(rapid.StringOfN(rapid.SampledFrom([]rune("\x00\x010Asr")), 0, 3, -1).Draw(t, "string"))
	case reflect.Interface:
		v.Set(drawValue(t, rapid.SampledFrom(rules.Variants[2:]).Draw(t, "variant").Type))
	case reflect.Pointer:
		v.Set(drawValue(t, of.Elem()).Addr())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(of, size, size))
		fallthrough
	case reflect.Array:
		for i := range v.Len() {
			v.Index(i).Set(drawValue(t, of.Elem()))
		}
	case reflect.Map:
		v.Set(reflect.MakeMap(of))
		for range size {
			v.SetMapIndex(drawValue(t, of.Key()), drawValue(t, of.Elem()))
		}
	case reflect.Struct:
		if of == timeType {
			v.Set(reflect.ValueOf(time.Unix(int64(rapid.Int32().Draw(t, "seconds")), int64(size)).UTC()))
			break
		}
		for i := range of.NumField() {
			v.Field(i).Set(drawValue(t, of.Field(i).Type))
		}
	}
	return v
}

func drawCompiled(t *rapid.T) (reflect.Type, *Type) {
	of := drawType(t, 3)
	compiled, problems := Compile("value", of, rules)
	if problems != nil {
		t.Fatal(problems)
	}
	return of, compiled
}

func TestRandomValuesComeBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		of, compiled := drawCompiled(t)
		for range 10 {
			want, got := drawValue(t, of), reflect.New(of).Elem()
			data, err := compiled.Append(nil, want, new(Budget))
			if err == nil {
				err = compiled.Decode(data, compiled.Shape(), got, new(Budget))
			}
			if err != nil || len(data) == 0 || !reflect.DeepEqual(got.Interface(), want.Interface()) {
				t.Fatalf("%#v came back from %x as %#v, with the error %v", want, data, got, err)
			}
		}
	})
}

func TestRandomKeysAreEqualJustIfTheirBytesAre(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		of, compiled := drawCompiled(t)
		var values []reflect.Value
		var keys [][]byte
		for range 20 {
			v := drawValue(t, of)
			k, err := compiled.Key(v)
			if err != nil {
				t.Fatal(err)
			}
			for i := range values {
				if reflect.DeepEqual(values[i].Interface(), v.Interface()) != bytes.Equal(keys[i], k) {
					t.Fatalf("%#v is %q, and %#v is %q", values[i], keys[i], v, k)
				}
			}
			values, keys = append(values, v), append(keys, k)
		}
	})
}
