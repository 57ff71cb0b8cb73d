package simdisk

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/patchouli/patchouli/internal/storage/vfs"
)

// A scene is a disk whose file "a" durably holds two sectors of 'o'.
type scene struct {
	*testing.T
	*Disk
	fs   vfs.FS
	file vfs.File
	hook func(Op) error
}

func newScene(t *testing.T, seed uint64) *scene {
	s := &scene{T: t, Disk: New(rand.New(rand.NewPCG(seed, 0))), hook: func(Op) error { return nil }}
	s.must(vfs.ReplaceFile(s.Mount(nil), "a", sectors("oo")))
	s.boot()
	return s
}

func (s *scene) boot() {
	s.fs = s.Mount(func(op Op) error { return s.hook(op) })
	var err error
	s.file, err = s.fs.Open("a")
	s.must(err)
}

func (s *scene) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scene) write(sector int64, letters string) {
	_, err := s.file.WriteAt(sectors(letters), sector*sectorSize)
	s.must(err)
}

func sectors(letters string) (data []byte) {
	for _, letter := range []byte(letters) {
		data = append(data, bytes.Repeat([]byte{letter}, sectorSize)...)
	}
	return data
}

// picture gives each file with one letter a sector, and _ for zeros.
func (s *scene) picture() string {
	var files []string
	for _, name := range s.visible.names() {
		data, err := vfs.ReadFile(s.Mount(nil), name)
		s.must(err)
		var letters []byte
		for sector := range slices.Chunk(data, sectorSize) {
			letters = append(letters, sector[0])
		}
		if !bytes.Equal(data, sectors(string(letters))) {
			s.Fatalf("%s has a torn sector", name)
		}
		files = append(files, name+"="+strings.ReplaceAll(string(letters), "\x00", "_"))
	}
	return strings.Join(files, ",")
}

func TestPowerCutReachesExactlyThePossibleOutcomes(t *testing.T) {
	tests := map[string]struct {
		act  func(*scene)
		want string
	}{
		"overwrite": {func(s *scene) { s.write(1, "n"); s.write(0, "n") }, "a=nn a=no a=on a=oo"},
		"append":    {func(s *scene) { s.write(2, "n") }, "a=oo a=oo_ a=oon"},
		"synced":    {func(s *scene) { s.write(1, "nn"); s.must(s.file.Sync()) }, "a=onn"},
		"SyncDir is not Sync": {
			func(s *scene) { s.write(0, "n"); s.must(s.fs.SyncDir()) }, "a=no a=oo",
		},
		"Sync is not SyncDir": {
			func(s *scene) { s.must(s.fs.Rename("a", "b")); s.must(s.file.Sync()) }, "a=oo b=oo",
		},
		"shrink and grow": {
			func(s *scene) { s.must(s.file.Truncate(0)); s.write(1, "n") }, "a= a=__ a=_n a=on a=oo",
		},
		"names are independent": {func(s *scene) {
			_, err := s.fs.Create("b")
			s.must(errors.Join(err, s.fs.Remove("a")))
		}, " a=oo a=oo,b= b="},
		"rename over a file": {func(s *scene) {
			s.must(vfs.ReplaceFile(s.fs, "b", sectors("n")))
			s.must(s.fs.Rename("b", "a"))
		}, "a=n a=oo,b=n"},
		"Kill syncs nothing": {func(s *scene) { s.write(0, "n"); s.Kill() }, "a=no a=oo"},
		"Sync after Kill": {
			func(s *scene) { s.write(0, "n"); s.Kill(); s.boot(); s.must(s.file.Sync()) }, "a=no",
		},
		"failed Sync": {func(s *scene) {
			s.write(0, "nn")
			s.hook = func(Op) error { return syscall.EIO }
			if err := s.file.Sync(); !errors.Is(err, syscall.EIO) || s.picture() != "a=nn" {
				s.Fatalf("Sync: %v, leaving %s", err, s.picture())
			}
			s.hook = func(Op) error { return nil }
			s.write(1, "m")
			s.must(s.file.Sync())
		}, "a=om"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			outcome := func(seed uint64) string {
				s := newScene(t, seed)
				test.act(s)
				s.PowerCut()
				first := s.picture()
				if s.PowerCut(); s.picture() != first {
					t.Fatalf("a second cut turned %s into %s", first, s.picture())
				}
				return first
			}
			seen := map[string]bool{}
			for seed := range uint64(200) {
				got := outcome(seed)
				if seen[got] = true; outcome(seed) != got {
					t.Fatalf("seed %d does not replay", seed)
				}
			}
			if got := strings.Join(slices.Sorted(maps.Keys(seen)), " "); got != test.want {
				t.Errorf("outcomes %q; want %q", got, test.want)
			}
		})
	}
}

func (s *scene) everyOperation() map[Op]func() error {
	return map[Op]func() error{
		OpRead:     func() error { _, err := s.file.ReadAt(make([]byte, 1), 0); return err },
		OpWrite:    func() error { _, err := s.file.WriteAt(sectors("n"), 0); return err },
		OpSize:     func() error { _, err := s.file.Size(); return err },
		OpTruncate: func() error { return s.file.Truncate(0) },
		OpSync:     s.file.Sync,
		OpCreate:   func() error { _, err := s.fs.Create("a"); return err },
		OpOpen:     func() error { _, err := s.fs.Open("a"); return err },
		OpList:     func() error { _, err := s.fs.List(); return err },
		OpRename:   func() error { return s.fs.Rename("a", "b") },
		OpRemove:   func() error { return s.fs.Remove("a") },
		OpSyncDir:  s.fs.SyncDir,
	}
}

func TestCrashDuringTheHookFailsThatOperationAndAllLater(t *testing.T) {
	for op := range Op(len(opNames)) {
		s := newScene(t, 0)
		var calls []Op
		s.hook = func(op Op) error { calls = append(calls, op); s.Kill(); return nil }
		for range 2 {
			if err := s.everyOperation()[op](); !errors.Is(err, ErrCrashed) {
				t.Errorf("%v: %v", op, err)
			}
		}
		if !slices.Equal(calls, []Op{op}) || s.picture() != "a=oo" {
			t.Errorf("%v: the hook saw %v, and the disk holds %s", op, calls, s.picture())
		}
	}
}

func TestFullDisk(t *testing.T) {
	s := newScene(t, 0)
	s.SetCapacity(3 * sectorSize)
	if n, err := s.file.WriteAt(sectors("nnn"), sectorSize); n != 2*sectorSize || !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("WriteAt: %d, %v", n, err)
	}
	if err := s.file.Truncate(4 * sectorSize); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("Truncate: %v", err)
	}
	s.write(0, "m")
	if got := s.picture(); got != "a=mnn" {
		t.Errorf("the disk holds %s", got)
	}
	s.must(s.fs.Remove("a"))
	s.must(vfs.ReplaceFile(s.fs, "b", sectors("bbb")))
}
