package importer

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/patchouli/patchouli/internal/tool/importer/record"
	"github.com/patchouli/patchouli/internal/verify/valkeytest"
	doors "github.com/patchouli/patchouli/server"
)

func drawKey(t *rapid.T, kind record.Type) *record.Key {
	word, deadline := rapid.SampledFrom([]string{"a", "b", "c", "d", ""}), rapid.SampledFrom([]int64{0, valkeytest.FarOff, valkeytest.FarOff + 1})
	key := record.New("key", kind)
	key.Deadline = deadline.Draw(t, "deadline")
	for range rapid.IntRange(1, 8).Draw(t, "count") {
		var e record.Element
		if kind != record.List {
			e.Name = word.Draw(t, "name")
		}
		if kind == record.List || kind == record.Dict {
			e.Value = word.Draw(t, "value")
		}
		if kind == record.SortedSet {
			e.Score = float64(rapid.IntRange(0, 2).Draw(t, "score"))
		}
		if kind == record.Dict || kind == record.Set {
			e.Deadline = deadline.Draw(t, "element's deadline")
		}
		key.Add(e)
	}
	key.Seal()
	return key
}

func TestAPatchTurnsOneKeyIntoTheOther(t *testing.T) {
	t.Parallel()
	ctx, target := t.Context(), newTarget(startPatchouli(t, doors.Config{}).Client, &retrier{})
	rapid.Check(t, func(t *rapid.T) {
		kind := rapid.SampledFrom([]record.Type{record.Dict, record.Set, record.List, record.SortedSet}).Draw(t, "type")
		have, want := drawKey(t, kind), drawKey(t, kind)
		commands := slices.Concat(append(rewrite(have), patch(want, have)...)...)
		if _, err := target.store.must(ctx, "0", commands...); err != nil {
			t.Fatal(err)
		}
		err := target.read(ctx, "0", []string{"key"}, func(got []*record.Key) error {
			if !slices.Equal(got[0].Elements, want.Elements) || got[0].Deadline != want.Deadline {
				return fmt.Errorf("%q made %+v, want %+v", commands, got[0], want)
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	})
}

func TestAQueueCostsWhatPassedThroughIt(t *testing.T) {
	queue := func(from, to int) *record.Key {
		key := record.New("q", record.List)
		for i := from; i < to; i++ {
			key.Add(record.Element{Value: fmt.Sprint(i)})
		}
		return key
	}
	for want, pieces := range map[string][]piece{
		"[[[LTRIM q 2 9999]] [[RPUSH q 10000 10001]]]": patch(queue(2, 10002), queue(0, 10000)),
		"[[[LTRIM q 0 9997]] [[LPUSH q 1 0]]]":         patch(queue(0, 10000), queue(2, 10002)),
	} {
		if got := fmt.Sprint(pieces); got != want {
			t.Errorf("got %.200s, want %s", got, want)
		}
	}
}
