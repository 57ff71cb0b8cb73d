package snapshot_test

import (
	"iter"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/patchouli/patchouli/internal/storage/snapshot"
)

type row struct{ key, value string }

// each reuses its buffers, as a state machine may.
func each(rows ...row) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		var key, value []byte
		for _, r := range rows {
			key, value = append(key[:0], r.key...), append(value[:0], r.value...)
			if !yield(key, value) {
				return
			}
		}
	}
}

func collectInto(rows *[]row) func(key, value []byte) error {
	return func(key, value []byte) error {
		*rows = append(*rows, row{string(key), string(value)})
		return nil
	}
}

func TestBlocksHoldTheRows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.MapOf(rapid.String(), rapid.String()).Draw(t, "rows")
		size := rapid.IntRange(0, 300).Draw(t, "size")
		var want, got []row
		for _, key := range slices.Sorted(maps.Keys(values)) {
			want = append(want, row{key, values[key]})
		}
		// Collecting first shows that no block reuses another's memory.
		var blocks []snapshot.Block
		for block, err := range snapshot.Blocks(each(want...), size) {
			must(t, err)
			blocks = append(blocks, block)
		}
		for _, block := range blocks {
			before := len(got)
			must(t, block.Rows(collectInto(&got)))
			if count := len(got) - before; count == 0 || count > 1 && len(block) > size {
				t.Fatalf("a block has %d rows in %d bytes", count, len(block))
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %q", got)
		}
	})
}

func TestBlocksRefuseKeysOutOfOrder(t *testing.T) {
	for _, rows := range [][]row{{{key: "b"}, {key: "a"}}, {{key: "a"}, {key: "a"}}, {{}, {}}} {
		for _, size := range []int{1, 100} {
			var last error
			for _, last = range snapshot.Blocks(each(rows...), size) {
				continue
			}
			if last == nil {
				t.Errorf("%q in blocks of %d: no error", rows, size)
			}
		}
	}
}
