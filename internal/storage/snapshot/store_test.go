package snapshot_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"github.com/patchouli/patchouli/internal/storage/snapshot"
	"github.com/patchouli/patchouli/internal/storage/snapshot/bolt"
	"github.com/patchouli/patchouli/internal/storage/vfs"
	"github.com/patchouli/patchouli/internal/storage/vfs/osfs"
	"github.com/patchouli/patchouli/internal/verify/simdisk"
)

var id = snapshot.ID{Replica: 7, Index: 42}

const fileName = "7-0-42.snap"

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func someRows(count, valueSize int) (rows []row) {
	for i := range count {
		rows = append(rows, row{fmt.Sprintf("key%08d", i), strings.Repeat(string(rune('a'+i%26)), valueSize)})
	}
	return rows
}

type fixture struct {
	testing.TB
	*snapshot.Store
	fs        vfs.FS
	engine    snapshot.Engine
	blockSize int
}

func newFixture(t testing.TB, fs vfs.FS, engine snapshot.Engine) fixture {
	return fixture{t, snapshot.NewStore(fs, engine), fs, engine, 1000}
}

func simulated(t testing.TB, fs vfs.FS) fixture { return newFixture(t, fs, simdisk.Engine(fs)) }

func onBolt(t testing.TB) fixture {
	dir, err := osfs.Open(t.TempDir())
	must(t, err)
	t.Cleanup(func() { dir.Close() })
	return newFixture(t, dir, bolt.Engine(dir.Path("")))
}

func (f fixture) save(id snapshot.ID, rows []row) error {
	w, err := f.Create(id)
	if err != nil {
		return err
	}
	defer w.Abort()
	for block, err := range snapshot.Blocks(each(rows...), f.blockSize) {
		must(f, err)
		if err := w.Append(block); err != nil {
			return err
		}
		clear(block) // the writer may not have kept it
	}
	return w.Commit([]byte("meta"))
}

// visit opens a snapshot, and reads it all.
func (f fixture) visit(id snapshot.ID, visit func(key, value []byte) error) (meta []byte, err error) {
	chain, err := f.OpenChain(id.Replica, id.Index)
	if err != nil {
		return nil, err
	}
	defer chain.Close()
	return chain.Meta(), chain.Rows(nil, visit)
}

func (f fixture) load(id snapshot.ID) (rows []row, err error) {
	meta, err := f.visit(id, collectInto(&rows))
	if err == nil && string(meta) != "meta" {
		f.Fatalf("metadata %q", meta)
	}
	return rows, err
}

func (f fixture) roundTrip(rows []row) {
	f.Helper()
	must(f, f.save(id, rows))
	if got, err := f.load(id); err != nil || !slices.Equal(got, rows) {
		f.Fatalf("loaded %d rows for %d: %v", len(got), len(rows), err)
	}
}

func (f fixture) wantFiles(want ...string) {
	f.Helper()
	if got, err := f.fs.List(); err != nil || !slices.Equal(got, want) {
		f.Fatalf("files %q, %v; want %q", got, err, want)
	}
}

func (f fixture) wantDamage(id snapshot.ID) {
	f.Helper()
	if _, err := f.load(id); !errors.Is(err, vfs.ErrDamaged) {
		f.Fatalf("loading: %v; want damage", err)
	}
}

var conformance = map[string]func(fixture){
	"each commit replaces the last": func(f fixture) {
		for _, rows := range [][]row{someRows(500, 100), nil, {{}}, someRows(3, 0)} {
			f.roundTrip(rows)
			f.wantFiles(fileName)
		}
	},
	"long keys and values": func(f fixture) {
		key := strings.Repeat("k", 130<<10)
		f.roundTrip([]row{{key + "1", "v"}, {key + "2", strings.Repeat("1234567", 2<<20)}, {key + "3", ""}})
	},
	"a half-written file is replaced": func(f fixture) {
		must(f, vfs.ReplaceFile(f.fs, fileName+vfs.TempSuffix, []byte(strings.Repeat("junk", 9999))))
		f.roundTrip(someRows(3, 3))
	},
	"Abort leaves nothing": func(f fixture) {
		w, err := f.Create(id)
		must(f, err)
		must(f, w.Append(snapshot.Block("\x01a\x00")))
		w.Abort()
		if w.Append(snapshot.Block("\x01b\x00")) == nil || w.Commit(nil) == nil {
			f.Error("the writer outlived Abort")
		}
		f.wantFiles()
		f.wantDamage(id)
	},
	"a bad block ends the writer": func(f fixture) {
		for _, bad := range []string{"", "\x01", "\x01n\x05", "\x01z\x00\x01y\x00", "\x01m\x00", "\x01b\x00"} {
			w, err := f.Create(id)
			must(f, err)
			must(f, w.Append(snapshot.Block("\x01a\x00\x01m\x00")))
			if w.Append(snapshot.Block(bad)) == nil || w.Commit(nil) == nil {
				f.Errorf("accepted %q", bad)
			}
			f.wantFiles()
		}
	},
	"an error from visit is not damage": func(f fixture) {
		f.roundTrip(someRows(3, 3))
		stop := errors.New("stop")
		if _, err := f.visit(id, func(_, _ []byte) error { return stop }); !errors.Is(err, stop) || errors.Is(err, vfs.ErrDamaged) {
			f.Fatal(err)
		}
	},
	"Remove and Prune": func(f fixture) {
		for _, id := range []snapshot.ID{id, {Replica: 7, Index: 41}, {Replica: 8, Index: 42}, {Replica: 9, Index: 1}} {
			must(f, f.save(id, nil))
		}
		for _, name := range []string{fileName + vfs.TempSuffix, "07-0-1.snap", "7-0-1.snap.copy", "manifest.wal.tmp"} {
			must(f, vfs.ReplaceFile(f.fs, name, nil))
		}
		must(f, errors.Join(f.Remove(snapshot.ID{Replica: 9, Index: 1}), f.Remove(snapshot.ID{Replica: 9, Index: 1})))
		must(f, f.Prune([]snapshot.ID{id, {Replica: 9, Index: 1}}))
		f.wantFiles("07-0-1.snap", "7-0-1.snap.copy", fileName, "manifest.wal.tmp")
	},
	"another snapshot's file is damage": func(f fixture) {
		must(f, f.save(snapshot.ID{Replica: 7, Index: 41}, nil))
		must(f, f.fs.Rename("7-0-41.snap", fileName))
		f.wantDamage(id)
	},
	"flipped bits and cut files are damage": func(f fixture) {
		must(f, f.save(id, someRows(40, 100)))
		sound, err := vfs.ReadFile(f.fs, fileName)
		must(f, err)
		for offset := 0; offset < len(sound); offset += len(sound)/60 | 1 {
			flipped := slices.Clone(sound)
			flipped[offset] ^= 1 << (offset % 8)
			for _, data := range [][]byte{flipped, sound[:offset]} {
				must(f, vfs.ReplaceFile(f.fs, fileName, data))
				f.wantDamage(id)
			}
		}
	},
	"a lost or altered value is damage": func(f fixture) {
		for target := range 7 { // three extents, their index entries and the header
			for _, alter := range []func([]byte) []byte{
				func([]byte) []byte { return nil },
				func(value []byte) []byte { value[len(value)/2]++; return value },
			} {
				must(f, newFixture(f, f.fs, &meddler{Engine: f.engine, skip: target, alter: alter}).save(id, someRows(3, 16*f.engine.BlockSize())))
				f.wantDamage(id)
			}
		}
	},
	"a newer format is refused but is not damage": func(f fixture) {
		newer := func([]byte) []byte {
			keyAndVersion := append(make([]byte, 8), 2)
			return binary.BigEndian.AppendUint32([]byte{2}, crc32.Checksum(keyAndVersion, crc32.MakeTable(crc32.Castagnoli)))
		}
		must(f, newFixture(f, f.fs, &meddler{Engine: f.engine, alter: newer}).save(id, nil))
		if _, err := f.load(id); err == nil || errors.Is(err, vfs.ErrDamaged) || !strings.Contains(err.Error(), "version 2") {
			f.Fatal(err)
		}
	},
}

// A meddler alters one value on its way to the engine, whose own checks it
// therefore passes.
type meddler struct {
	snapshot.Engine
	snapshot.FileWriter
	skip  int
	alter func([]byte) []byte // nil to lose the value
}

func (m *meddler) Create(name string) (_ snapshot.FileWriter, err error) {
	m.FileWriter, err = m.Engine.Create(name)
	return m, err
}

func (m *meddler) Put(key uint64, value []byte) error {
	if m.skip--; m.skip == -1 {
		if value = m.alter(slices.Clone(value)); value == nil {
			return nil
		}
	}
	return m.FileWriter.Put(key, value)
}

func TestConformance(t *testing.T) {
	tests := maps.Clone(conformance)
	maps.Copy(tests, chainConformance)
	for name, test := range tests {
		t.Run("simdisk/"+name, func(t *testing.T) { test(simulated(t, simdisk.New(nil).Mount(nil))) })
		t.Run("bolt/"+name, func(t *testing.T) { test(onBolt(t)) })
	}
}

func TestFaultAtEveryOperationLeavesAWholeSnapshotOrNone(t *testing.T) {
	rows := someRows(20, 100)
	for seed := range uint64(60) {
		for at, finished := 0, false; !finished; at++ {
			disk := simdisk.New(rand.New(rand.NewPCG(seed, uint64(at))))
			countdown := at
			saveErr := simulated(t, disk.Mount(func(simdisk.Op) error {
				if countdown--; countdown != -1 {
					return nil
				}
				if seed%2 == 0 {
					disk.Kill()
				}
				return syscall.EIO
			})).save(id, rows)
			if finished = countdown >= 0; finished != (saveErr == nil) {
				t.Fatalf("a fault at operation %d gave %v", at, saveErr)
			}
			disk.PowerCut()
			f := simulated(t, disk.Mount(nil))
			must(t, f.Prune([]snapshot.ID{id}))
			if names, _ := f.fs.List(); len(names) == 0 && !finished {
				continue
			}
			f.wantFiles(fileName)
			if got, err := f.load(id); err != nil || !slices.Equal(got, rows) {
				t.Fatalf("seed %d, operation %d: %d rows, %v", seed, at, len(got), err)
			}
		}
	}
}

func TestFullDiskFailsTheWriterAndFreesItsSpace(t *testing.T) {
	disk := simdisk.New(nil)
	disk.SetCapacity(5000)
	f := simulated(t, disk.Mount(nil))
	if err := f.save(id, someRows(100, 100)); !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}
	f.wantFiles()
}

func BenchmarkBolt(b *testing.B) {
	f, rows := onBolt(b), someRows(1_000_000, 100)
	f.blockSize = 256 << 10
	must(b, f.save(id, rows))
	b.Run("save", func(b *testing.B) {
		for b.Loop() {
			must(b, f.save(id, rows))
		}
	})
	b.Run("load", func(b *testing.B) {
		for b.Loop() {
			_, err := f.visit(id, func(_, _ []byte) error { return nil })
			must(b, err)
		}
	})
}
