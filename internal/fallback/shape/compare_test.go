package shape

import (
	"net/netip"
	"testing"
)

func TestCompare(t *testing.T) {
	type address struct{ Street, City string }
	type before struct {
		ID, Count  int32
		Home, Work address
		Tags, More []string
		Host       netip.Addr
		Digest     [4]byte
		Index      map[address]bool
		Figure     figure
		Tree       tree
		Dropped    bool
	}
	type place struct{ Street, Town string }
	type after struct {
		ID         int64
		Count      int8
		Home, Work place
		Tags, More []int
		Host       netip.Prefix
		Digest     [8]byte
		Index      map[struct{ Street string }]bool
		Figure     figure
		Forest     tree `fallback:"Tree"`
		Added      bool `fallback:",new"`
		Unlike     string
	}
	now := compile[after](t, Rules{Variants: []Variant{variant[figure, circle]("circle"), variant[figure, stray]("stray")}})
	same(t, now.CompareValue(compile[before](t, rules).Shape()), Difference{
		Conflicts: []string{
			"value.Digest: was byte array of 4, and is now byte array of 8",
			"value.Host: was Addr as binary, and is now Prefix as binary",
			"value.More[]: was string, and is now int64",
			"value.Tags[]: was string, and is now int64",
		},
		Losses: []string{
			"value.Count: narrowed from int32 to int8",
			"value.Home.Town: added while City went; if that is a rename, tag it `fallback:\"City\"`, and if not, `fallback:\"Town,new\"`",
			"value.Index[key].City: removed from a key, so what was saved under it cannot be found",
		},
		Changes: []string{
			"value.Dropped: removed", "value.Added: added",
			"value.Figure.(group): removed, so what was saved with it is a miss", "value.Figure.(stray): added",
			"value.Home.City: removed", "value.ID: widened from int32 to int64", "value.Unlike: added",
		},
	})
}

func TestRecursiveTypesEqualThemselves(t *testing.T) {
	type nest []nest
	for _, compiled := range []*Type{compile[everything](t, rules), compile[loop](t, rules), compile[nest](t, rules)} {
		must(t, compiled.Shape().Validate())
		same(t, compiled.CompareKey(compiled.Shape()), Difference{})
	}
}

func TestMalformedShapes(t *testing.T) {
	for _, s := range []Shape{
		{}, {{Kind: kindSlice, Elem: 1}}, {{Kind: kindMap, Key: -1}}, {{Kind: kindArray, Len: -1}},
		{{Kind: kindStruct, Members: []member{{"A", 1}}}}, {{Kind: kindStruct, Members: []member{{"B", 0}, {"A", 0}}}},
	} {
		if s.Validate() == nil {
			t.Errorf("%v is valid", s)
		}
	}
}
