package rows

import (
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// keys differ before, at and after the end of the inline prefix, and by trailing zeros.
var keys = rapid.Custom(func(t *rapid.T) string {
	return strings.Repeat("\x00", rapid.SampledFrom([]int{0, 7, 15}).Draw(t, "padding")) +
		string(rapid.SliceOfN(rapid.SampledFrom([]byte{0, 1, 255}), 0, 3).Draw(t, "tail"))
})

func checkRows(t *rapid.T, rows iter.Seq[Row], wantKeys []string, values map[string]string) {
	t.Helper()
	var got []string
	for row := range rows {
		got = append(got, string(row.Key()))
		if string(row.Value()) != values[string(row.Key())] {
			t.Fatalf("%q holds %q", row.Key(), row.Value())
		}
	}
	if !slices.Equal(got, wantKeys) {
		t.Fatalf("got keys %q, want %q", got, wantKeys)
	}
}

func TestTreeAgreesWithAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var journal Journal
		tree, model := NewTree(&journal), map[string]string{}
		mark, atMark, frozen := 0, map[string]string{}, tree.Freeze()
		checkOld := func(t *rapid.T, key string, old Row) {
			if want, ok := model[key]; old.Exists() != ok || ok && string(old.Value()) != want {
				t.Fatalf("wrong row for %q", key)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) {
				key, value := keys.Draw(t, "key"), rapid.StringN(0, 3, -1).Draw(t, "value")
				checkOld(t, key, tree.Put([]byte(key), []byte(value), []byte("!")))
				model[key] = value + "!"
			},
			"delete": func(t *rapid.T) {
				key := keys.Draw(t, "key")
				checkOld(t, key, tree.Delete([]byte(key)))
				delete(model, key)
			},
			"search": func(t *rapid.T) {
				key := keys.Draw(t, "key")
				checkOld(t, key, tree.Get([]byte(key)))
				sorted := slices.Sorted(maps.Keys(model))
				rank, _ := slices.BinarySearch(sorted, key)
				if tree.Rank([]byte(key)) != rank || tree.At(rank) != tree.Seek([]byte(key)) {
					t.Fatalf("%q is not at rank %d", key, rank)
				}
				prefix := key[:len(key)/2]
				within := slices.DeleteFunc(sorted[rank:], func(k string) bool { return !strings.HasPrefix(k, prefix) })
				checkRows(t, tree.Range([]byte(prefix), []byte(key)), within, model)
			},
			"mark": func(t *rapid.T) {
				if rapid.Bool().Draw(t, "forget") {
					journal.Forget()
				}
				mark, atMark, frozen = journal.Len(), maps.Clone(model), tree.Freeze()
			},
			"undo": func(*rapid.T) {
				journal.Undo(mark)
				model = maps.Clone(atMark)
			},
			"": func(t *rapid.T) {
				checkRows(t, tree.Range(nil, nil), slices.Sorted(maps.Keys(model)), model)
				checkRows(t, frozen, slices.Sorted(maps.Keys(atMark)), atMark)
				fresh := NewTree(new(Journal))
				for key, value := range model {
					fresh.Put([]byte(key), []byte(value))
				}
				if tree.Hash() != fresh.Hash() {
					t.Fatalf("the hash depends on the tree's history")
				}
			},
		})
	})
}

func TestFrozenRowsCanBeReadWhileTheTreeChanges(t *testing.T) {
	const size = 5000
	tree := NewTree(new(Journal))
	for i := range size {
		tree.Put([]byte(strconv.Itoa(i)), []byte("old"))
	}
	frozen, counted := tree.Freeze(), make(chan int)
	go func() {
		old := 0
		for row := range frozen {
			if string(row.Value()) == "old" {
				old++
			}
		}
		counted <- old
	}()
	for i := range size {
		tree.Delete([]byte(strconv.Itoa(i)))
		tree.Put([]byte(strconv.Itoa(2*i)), []byte("new"))
	}
	if old := <-counted; old != size {
		t.Errorf("the view had %d of its %d rows", old, size)
	}
}
