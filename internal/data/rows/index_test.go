package rows

import (
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

// checkShape returns the depth of a node whose keys must be from low on, and below high unless
// that is empty.
func checkShape(t *testing.T, n *node, low, high string, isRoot bool) (depth int) {
	t.Helper()
	if n.len < minWidth && !isRoot || n.len < 2 && !n.isLeaf() {
		t.Fatalf("a node has %d entries", n.len)
	}
	size := 0
	for i := range width {
		if i >= n.len {
			if n.tails[i].header != nil || !n.isLeaf() && n.children[i] != nil {
				t.Fatal("a node keeps what it has lost")
			}
			continue
		}
		key, next := string(n.entry(i).Key()), high
		if i+1 < n.len {
			next = string(n.entry(i + 1).Key())
		}
		if key < low || next != "" && key >= next {
			t.Fatalf("%q is not from %q on and below %q", key, low, next)
		}
		if n.isLeaf() {
			if size++; n.size != n.len {
				size += n.entry(i).weight() - 1
			}
			continue
		}
		below := checkShape(t, n.children[i], key, next, false)
		if i > 0 && below+1 != depth || len(n.entry(i).Value()) > 0 || i == 0 && key != low {
			t.Fatalf("the child at %q has another depth, or a wrong bound", key)
		}
		depth, size = below+1, size+n.children[i].size
	}
	if size != n.size {
		t.Fatalf("a node counts %d of its %d rows", n.size, size)
	}
	return depth
}

func contents(rows iter.Seq[Row]) (keys []string, values map[string]string) {
	values = map[string]string{}
	for row := range rows {
		keys, values[string(row.Key())] = append(keys, string(row.Key())), string(row.Value())
	}
	return keys, values
}

func TestADeepTreeGrowsAndShrinksUnderItsViews(t *testing.T) {
	const keySpace, steps = 6000, 1500
	orders := map[string]func(random *rand.Rand, step int) int{
		"random":     func(random *rand.Rand, _ int) int { return random.IntN(keySpace) },
		"ascending":  func(_ *rand.Rand, step int) int { return step % keySpace },
		"descending": func(_ *rand.Rand, step int) int { return keySpace - 1 - step%keySpace },
	}
	for name, order := range orders {
		for _, digits := range []int{4, 12, 20} { // keys differ in the first word, the second or neither
			t.Run(fmt.Sprint(name, digits), func(t *testing.T) {
				random, tree, model := rand.New(rand.NewPCG(1, uint64(digits))), NewTree(new(Journal)), map[string]string{}
				deepest := 0
				for round, putPercent := range []int{100, 100, 100, 100, 50, 50, 50, 50, 5, 5, 5, 5, 0, 0, 0, 0} {
					view, viewed := tree.Freeze(), maps.Clone(model)
					for step := round * steps; step < (round+1)*steps; step++ {
						key := fmt.Sprintf("%0*d", digits, order(random, step))
						var was Row
						want, had := model[key]
						if random.IntN(100) < putPercent {
							model[key] = fmt.Sprint(step)
							was = tree.Put([]byte(key), []byte(model[key]))
						} else {
							delete(model, key)
							was = tree.Delete([]byte(key))
						}
						if was.Exists() != had || had && string(was.Value()) != want {
							t.Fatalf("step %d replaced the wrong row at %q", step, key)
						}
					}
					if _, got := contents(view); !maps.Equal(got, viewed) {
						t.Fatalf("the view from before round %d has changed", round)
					}
					deepest = max(deepest, checkShape(t, tree.rows.top(), "", "", true))
					checkSearches(t, tree, model)
				}
				if deepest < 2 {
					t.Errorf("no branch had branches")
				}
			})
		}
	}
}

func checkSearches(t *testing.T, tree *Tree, model map[string]string) {
	t.Helper()
	keys, values := contents(tree.Range(nil, nil))
	if !slices.IsSorted(keys) || len(keys) != len(model) || !maps.Equal(values, model) || tree.Len() != len(keys) {
		t.Fatalf("the tree has %d rows, not the model's %d", len(keys), len(model))
	}
	for rank, key := range keys {
		row, after := tree.At(rank), []byte(key+"!")
		if string(row.Key()) != key || tree.Get([]byte(key)) != row || tree.Rank([]byte(key)) != rank ||
			tree.Get(after).Exists() || tree.Rank(after) != rank+1 || tree.Seek(after) != tree.At(rank+1) {
			t.Fatalf("%q is not found at rank %d", key, rank)
		}
	}
	if tree.First() != tree.At(0) || tree.Last() != tree.At(len(keys)-1) {
		t.Fatal("the ends are wrong")
	}
}
