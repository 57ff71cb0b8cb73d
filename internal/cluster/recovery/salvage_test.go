package recovery

import (
	"math/rand/v2"
	"testing"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/consensus"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/steward"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/storage/snapshot"
	"github.com/patchouli/patchouli/internal/storage/wal"
	"github.com/patchouli/patchouli/internal/verify/simdisk"
	"github.com/patchouli/patchouli/raftnode"
)

// A shard that has lost the end of its log has lost time with it, in which keys may have been seen to expire.
func TestOnlyExposedShardsCatchUpWithTheLatestTime(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	const exposed, intact, latest = 1, 2, 1_000_000
	lost := slots.Set{slots.All}.Without(slots.Range{End: 100})
	m := &layout.Map{Groups: []layout.Group{{ID: exposed, Slots: lost}, {ID: intact, Slots: slots.Set{slots.All}.Without(lost...)}}}
	var assigned []consensus.Assignment
	for _, g := range m.Groups {
		assigned = append(assigned, consensus.Assignment{
			Group: g.ID, ID: wire.NewReplicaID(1, uint32(g.ID)), NewMachine: func() raftnode.StateMachine { return steward.NewStore(0, slots.All) },
		})
	}
	fs := simdisk.New(rand.New(rand.NewPCG(1, 1))).Mount(nil)
	must(wal.Create(fs, wal.Options{}))
	log, _, err := wal.Open(fs, wal.Options{})
	must(err)
	files := snapshot.NewStore(fs, simdisk.Engine(fs))

	s := salvage{Storage: Storage{Log: log, Files: files, ChunkSize: 1 << 10, Assign: func(*layout.Map) []consensus.Assignment { return assigned }}}
	must(s.rebuild(t.Context(), &charter{Exposed: lost, Time: latest}, m))
	must(log.Close())

	log, logged, err := wal.Open(fs, wal.Options{})
	must(err)
	stored, err := consensus.Recover(t.Context(), consensus.Folder{Log: log, Logged: logged, Files: files}, assigned)
	must(err)
	want := map[wire.GroupID]int64{exposed: latest, intact: 0}
	for _, a := range assigned {
		remains, err := consensus.Exhume(a, stored[a.ID])
		must(err)
		if _, got := remains.Machine(); got != want[a.Group] {
			t.Errorf("shard %d starts again at %d, want %d", a.Group, got, want[a.Group])
		}
	}
}
