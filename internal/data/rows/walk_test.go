package rows

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestWalkAgreesWithRange(t *testing.T) {
	tree, random := NewTree(new(Journal)), rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		tree.Put(binary.BigEndian.AppendUint32(nil, random.Uint32()))
	}
	all := slices.Collect(tree.Range(nil, nil))
	for rank := 0; rank < len(all); rank += 1 + random.IntN(20) {
		backwards := slices.Collect(tree.Walk(rank, true))
		if slices.Reverse(backwards); !slices.Equal(backwards, all[:rank+1]) || !slices.Equal(slices.Collect(tree.Walk(rank, false)), all[rank:]) {
			t.Fatalf("a walk from rank %d differs", rank)
		}
	}
	for _, rank := range []int{-1, len(all)} {
		if got := slices.Collect(tree.Walk(rank, true)); len(got) > 0 {
			t.Errorf("a walk from rank %d has %d rows", rank, len(got))
		}
	}
}
