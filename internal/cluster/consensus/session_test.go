package consensus

import (
	"testing"

	"github.com/patchouli/patchouli/internal/cluster/wire"
)

func TestABatchRunsAtMostOnceAndNeverAfterItsSuccessor(t *testing.T) {
	ss := sessions{}
	for i, step := range []struct {
		why              string
		boot, seq, floor uint64
		runs, wanted     bool
		replies          string
	}{
		{"a first batch", 1, 1, 1, true, true, "a"},
		{"its copy gets the kept replies", 1, 1, 1, false, true, "a"},
		{"a batch may overtake another", 1, 3, 1, true, true, "c"},
		{"the overtaken one learns that it did not run", 1, 2, 1, false, true, ""},
		{"an unacknowledged result is still kept", 1, 1, 1, false, true, "a"},
		{"a higher floor acknowledges it", 1, 4, 3, true, true, "f"},
		{"a copy from below the floor is ignored", 1, 1, 1, false, false, ""},
		{"an old floor does not lower the new", 1, 3, 1, false, true, "c"},
		{"a new boot starts afresh", 2, 1, 1, true, true, "i"},
		{"and fences the old one", 1, 5, 5, false, false, ""},
	} {
		ran := false
		batch := wire.Batch{BatchID: wire.BatchID{Node: 7, Boot: step.boot, Seq: step.seq}, Floor: step.floor}
		replies, wanted := ss.once(batch, func() wire.List {
			ran = true
			return wire.List{'a' + byte(i)}
		})
		if ran != step.runs || wanted != step.wanted || string(replies) != step.replies {
			t.Fatalf("%s: ran %v, wanted %v, replies %q", step.why, ran, wanted, replies)
		}
	}
	if kept := len(ss[7].results); kept != 1 {
		t.Errorf("%d results are kept, want 1", kept)
	}
}
