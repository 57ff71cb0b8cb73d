package wal

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/patchouli/patchouli/internal/storage/vfs"
	"github.com/patchouli/patchouli/internal/storage/vfs/osfs"
	"github.com/patchouli/patchouli/internal/verify/simdisk"
)

func write(replica, index uint64, data []byte) Update {
	return Update{Replica: replica, Entries: []*raftpb.Entry{newEntry(index, 1, data)}}
}

func TestOverwriteBelowTheBaseStillDiscardsTheTail(t *testing.T) {
	r := newRig(t, 0, 0)
	r.reopen()
	r.append(write(1, 1, nil), write(1, 2, nil), write(1, 3, nil), write(1, 4, nil))
	r.append(Update{Replica: 1, Compacted: &Position{2, 2}, Entries: []*raftpb.Entry{newEntry(2, 2, nil)}})
	r.verify()
	if got := r.acknowledged[1]; got.Base != (Position{2, 2}) || len(got.Entries) != 0 {
		t.Fatalf("recovered %v", got)
	}
}

func TestInvalidUpdatesStoreNothing(t *testing.T) {
	for name, update := range map[string]Update{
		"gap before":         {Entries: []*raftpb.Entry{newEntry(2, 1, nil)}},
		"gap within":         {Entries: []*raftpb.Entry{newEntry(1, 1, nil), newEntry(3, 1, nil)}},
		"forget and write":   {Forget: true, Entries: []*raftpb.Entry{newEntry(1, 1, nil)}},
		"forget and vote":    {Forget: true, HardState: &raftpb.HardState{}},
		"forget and install": {Forget: true, Installed: &Position{1, 1}},
		"forget and compact": {Forget: true, Compacted: &Position{1, 1}},
	} {
		r := newRig(t, 0, 0)
		r.reopen()
		if r.log.Append([]Update{write(2, 1, nil), update}) == nil {
			t.Errorf("%s: accepted", name)
		}
		r.verify()
	}
}

func TestAppendIsOneWriteAndOneSync(t *testing.T) {
	r := newRig(t, 0, 0)
	var ops []simdisk.Op
	log, _, err := Open(r.disk.Mount(func(op simdisk.Op) error { ops = append(ops, op); return nil }), r.opts)
	r.must(err)
	if used := r.disk.Used(); used > sectorSize {
		t.Errorf("an empty log takes %d bytes", used)
	}
	growths := 0
	for i := range uint64(2000) {
		ops = nil
		used := r.disk.Used()
		r.must(log.Append([]Update{write(1, i+1, make([]byte, 1000)), write(2, i+1, nil)}))
		if !slices.Equal(ops, []simdisk.Op{simdisk.OpWrite, simdisk.OpSync}) {
			t.Fatalf("append %d did %v", i, ops)
		}
		if r.disk.Used() != used {
			growths++
		}
	}
	if growths > 10 {
		t.Errorf("%d appends changed the size of the file", growths)
	}
}

func TestLogStaysSmallBesideIdleReplicas(t *testing.T) {
	const segmentSize = 8192
	r := newRig(t, 0, segmentSize)
	r.reopen()
	r.append(vote(2, 5))
	for i := uint64(1); i <= 1000; i++ {
		busy := write(1, i, make([]byte, 2*segmentSize*(i%7/6)))
		busy.Compacted = &Position{i - 1, 1}
		r.append(busy)
		if i%20 == 1 {
			r.append(write(3, i/20+1, []byte("seldom")))
		}
		if used := r.disk.Used(); used > 16*segmentSize {
			t.Fatalf("after %d appends the log takes %d bytes", i, used)
		}
	}
	r.verify()
}

// addIdleReplicas adds replicas from 2 on, each with a vote and an entry.
func addIdleReplicas(count uint64) (updates []Update) {
	for id := range count {
		updates = append(updates, vote(2+id, 1), write(2+id, 1, []byte("idle")))
	}
	return updates
}

func busyWrite(index uint64) Update {
	u := write(1, index, make([]byte, 1000))
	u.Compacted = &Position{index - 1, 1}
	return u
}

func TestThousandIdleReplicasCostLittle(t *testing.T) {
	const segmentSize, appends = 64 << 10, 5000
	r := newRig(t, 0, segmentSize)
	syncs := 0
	log, _, err := Open(r.disk.Mount(func(op simdisk.Op) error {
		if op == simdisk.OpSync {
			syncs++
		}
		return nil
	}), r.opts)
	r.must(err)
	updates := addIdleReplicas(1000)
	r.must(log.Append(updates))
	for i := range uint64(appends) {
		updates = append(updates, busyWrite(i+1), vote(2+i%100*10, i))
		r.must(log.Append(updates[len(updates)-2:]))
		if used := r.disk.Used(); used > 7*segmentSize {
			t.Fatalf("after %d appends the log takes %d bytes", i, used)
		}
	}
	if syncs > appends*11/10 {
		t.Errorf("%d appends took %d syncs", appends, syncs)
	}
	r.acknowledged = r.acknowledged.after(updates...)
	r.attempted = r.acknowledged
	r.verify()
}

func TestReplicaMayWaitForItsFirstSnapshot(t *testing.T) {
	r := newRig(t, 0, 2048)
	r.reopen()
	r.append(vote(2, 5))
	for i := uint64(1); r.log.segments[0].number == 1; i++ {
		r.append(busyWrite(i))
	}
	r.verify()
	if got, ok := r.acknowledged[2]; !ok || got.Base != (Position{}) || got.Hard != [3]uint64{5, 3, 0} {
		t.Fatalf("recovered %v", r.acknowledged)
	}
	r.reopen()
	r.append(Update{Replica: 2, Installed: &Position{70, 5}}, write(2, 71, nil))
	r.verify()
}

func TestForgettingFreesSegmentsAtOnce(t *testing.T) {
	r := newRig(t, 0, 4096)
	r.reopen()
	for i := range uint64(100) {
		r.append(write(1, i+1, make([]byte, 900)))
	}
	r.append(Update{Replica: 1, Forget: true}, Update{Replica: 7, Forget: true})
	if files := r.files(); len(files) != 2 {
		t.Fatalf("files: %v", files)
	}
	r.verify()
	if len(r.acknowledged) > 0 {
		t.Fatalf("recovered %v", r.acknowledged)
	}
}

func TestStartsThatAppendNothingLeaveNothing(t *testing.T) {
	r := newRig(t, 0, 0)
	r.reopen()
	r.append(write(1, 1, nil))
	for i := range 30 {
		r.reopen()
		if files := r.files(); len(files) != 3 {
			t.Fatalf("after %d starts: %v", i+1, files)
		}
		switch i % 3 {
		case 0:
			r.must(r.log.Close())
		case 1:
			r.disk.PowerCut()
		}
	}
}

func TestDenseLogIsNotRewritten(t *testing.T) {
	r := newRig(t, 0, 4096)
	r.reopen()
	for i := range uint64(100) {
		r.append(write(1, i+1, make([]byte, 900)))
	}
	if first := r.log.segments[0].number; first != 1 {
		t.Fatalf("the log begins with segment %d", first)
	}
	r.append(Update{Replica: 1, Compacted: &Position{100, 1}})
	if files := r.files(); len(files) != 2 {
		t.Fatalf("after compaction: %v", files)
	}
}

func TestRestartsLeaveFewFilesAndSpareOthers(t *testing.T) {
	r := newRig(t, 0, 0)
	others := []string{"1-2.snap", "7.wal", "identity"}
	for _, name := range others {
		r.must(vfs.ReplaceFile(r.disk.Mount(nil), name, []byte("x")))
	}
	for i := range uint64(30) {
		r.reopen()
		r.append(write(1, i+1, nil))
		r.disk.PowerCut()
	}
	r.verify()
	files := r.files()
	if len(files) > 10 || slices.ContainsFunc(others, func(name string) bool { return !slices.Contains(files, name) }) {
		t.Fatalf("files: %v", files)
	}
}

func realFolder(t testing.TB) vfs.FS {
	dir, err := osfs.Open(t.TempDir())
	if err == nil {
		t.Cleanup(func() { dir.Close() })
		err = Create(dir, Options{})
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestHugeEntryOnARealDisk(t *testing.T) {
	dir, must := realFolder(t), (&rig{t: t}).must
	log, _, err := Open(dir, Options{})
	must(err)
	huge := bytes.Repeat([]byte("1234567"), 10<<20)
	must(log.Append([]Update{write(1, 1, huge)}))
	if cap(log.buffer) > maxKeptBuffer {
		t.Errorf("the log keeps a buffer of %d bytes", cap(log.buffer))
	}
	must(log.Append([]Update{write(1, 2, nil)}))
	must(log.Close())
	if log.Append(nil) == nil {
		t.Error("Append succeeded after Close")
	}
	log, states, err := Open(dir, Options{})
	must(err)
	defer log.Close()
	if entries := states[1].Entries; len(entries) != 2 || !bytes.Equal(entries[0].GetData(), huge) {
		t.Fatal("the entries differ")
	}
}

// The disk is simulated, so that no sync hides the cost of the bookkeeping.
func BenchmarkAppendBesideIdleReplicas(b *testing.B) {
	for _, idle := range []uint64{1, 1000} {
		b.Run(fmt.Sprint(idle), func(b *testing.B) {
			r := newRig(b, 0, 0)
			r.reopen()
			r.must(r.log.Append(addIdleReplicas(idle)))
			for i := uint64(1); b.Loop(); i++ {
				r.must(r.log.Append([]Update{busyWrite(i)}))
			}
		})
	}
}

func BenchmarkAppend(b *testing.B) {
	for _, size := range []int{128, 8 << 10, 1 << 20} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			must := (&rig{t: b}).must
			log, _, err := Open(realFolder(b), Options{})
			must(err)
			defer log.Close()
			updates := []Update{write(1, 0, make([]byte, size))}
			b.SetBytes(int64(size))
			b.ReportAllocs()
			for b.Loop() {
				*updates[0].Entries[0].Index++
				must(log.Append(updates))
			}
		})
	}
}
