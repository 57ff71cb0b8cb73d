package vfs_test

import (
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/patchouli/patchouli/internal/storage/vfs"
	"github.com/patchouli/patchouli/internal/storage/vfs/osfs"
	"github.com/patchouli/patchouli/internal/verify/simdisk"
)

// A checked folder fails its test at any error.
type checked struct {
	*testing.T
	vfs.FS
}

func (c checked) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c checked) wantInA(want string) {
	c.Helper()
	if got, err := vfs.ReadFile(c, "a"); err != nil || string(got) != want {
		c.Fatalf("a holds %q, %v; want %q", got, err, want)
	}
}

func (c checked) wantNames(want ...string) {
	c.Helper()
	if got, err := c.List(); err != nil || !slices.Equal(got, want) {
		c.Fatalf("List: %q, %v; want %q", got, err, want)
	}
}

var conformance = map[string]func(checked){
	"holes read as zeros": func(c checked) {
		file, err := c.Create("a")
		c.must(err)
		defer file.Close()
		_, err = file.WriteAt([]byte("xyz"), 2)
		c.must(err)
		c.wantInA("\x00\x00xyz")
		c.must(file.Truncate(3))
		c.must(file.Truncate(4))
		c.must(file.Sync())
		c.wantInA("\x00\x00x\x00")
	},
	"reads stop at the end": func(c checked) {
		c.must(vfs.ReplaceFile(c, "a", []byte("abc")))
		file, err := c.Open("a")
		c.must(err)
		defer file.Close()
		for offset, want := range []int{3, 2, 1, 0, 0} {
			if n, err := file.ReadAt(make([]byte, 4), int64(offset)); n != want || !errors.Is(err, io.EOF) {
				c.Errorf("at %d: %d, %v", offset, n, err)
			}
		}
	},
	"Open keeps and Create truncates": func(c checked) {
		c.must(vfs.ReplaceFile(c, "a", []byte("abc")))
		file, err := c.Open("a")
		c.must(err)
		_, err = file.WriteAt([]byte("B"), 1)
		c.must(errors.Join(err, file.Close()))
		c.wantInA("aBc")
		file, err = c.Create("a")
		c.must(err)
		c.must(file.Close())
		c.wantInA("")
	},
	"names": func(c checked) {
		c.wantNames()
		for _, name := range []string{"b", "c", "a"} {
			c.must(vfs.ReplaceFile(c, name, []byte(name)))
		}
		c.wantNames("a", "b", "c")
		c.must(c.Rename("c", "a"))
		c.must(c.Remove("b"))
		c.wantNames("a")
		c.wantInA("c")
	},
	"absent files": func(c checked) {
		_, err := c.Open("a")
		for i, err := range []error{err, c.Remove("a"), c.Rename("a", "b")} {
			if !errors.Is(err, fs.ErrNotExist) {
				c.Errorf("call %d: %v", i, err)
			}
		}
	},
	"closed files": func(c checked) {
		file, err := c.Create("a")
		c.must(err)
		c.must(file.Close())
		_, err = file.WriteAt([]byte("x"), 0)
		for i, err := range []error{err, file.Truncate(1), file.Sync(), file.Close()} {
			if !errors.Is(err, fs.ErrClosed) {
				c.Errorf("call %d: %v", i, err)
			}
		}
	},
}

func TestConformance(t *testing.T) {
	for name, test := range conformance {
		t.Run("simdisk/"+name, func(t *testing.T) {
			test(checked{t, simdisk.New(nil).Mount(nil)})
		})
		t.Run("osfs/"+name, func(t *testing.T) {
			dir, err := osfs.Open(t.TempDir())
			c := checked{t, dir}
			c.must(err)
			defer dir.Close()
			test(c)
		})
	}
}

func TestReplaceFileIsAtomicAndDurable(t *testing.T) {
	for seed := range 500 {
		disk := simdisk.New(rand.New(rand.NewPCG(uint64(seed), 0)))
		c := checked{t, disk.Mount(nil)}
		c.must(vfs.ReplaceFile(c, "a", []byte("old")))
		countdown := seed % 8
		replaceErr := vfs.ReplaceFile(disk.Mount(func(simdisk.Op) error {
			if countdown--; countdown < 0 {
				disk.Kill()
			}
			return nil
		}), "a", []byte("newer"))
		disk.PowerCut()
		got, err := vfs.ReadFile(disk.Mount(nil), "a")
		c.must(err)
		if string(got) != "newer" && (string(got) != "old" || replaceErr == nil) {
			t.Fatalf("seed %d: read %q after the result %v", seed, got, replaceErr)
		}
	}
}
