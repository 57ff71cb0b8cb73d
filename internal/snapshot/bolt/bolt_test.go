package bolt

import (
	"bytes"
	"errors"
	"os"
	"runtime"
	"testing"

	"github.com/patchouli/patchouli/internal/snapshot"
	"github.com/patchouli/patchouli/internal/vfs"
)

const name = "file"

func store(e engine, value []byte) error {
	w, err := e.Create(name)
	if err != nil {
		return err
	}
	if err = w.Put(1, value); err == nil {
		err = w.Finish()
	}
	return errors.Join(err, w.Close())
}

func storeAndOpen(t *testing.T, e engine, value []byte) snapshot.FileReader {
	t.Helper()
	if err := store(e, value); err != nil {
		t.Fatal(err)
	}
	r, err := e.Open(name)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestHugeValueWastesLittleAndOutlivesTheFile(t *testing.T) {
	e, value := engine{t.TempDir()}, bytes.Repeat([]byte("0123456789abc"), 10<<20)
	r := storeAndOpen(t, e, value)
	got, err := r.Get(1)
	if err := errors.Join(err, r.Close()); err != nil || !bytes.Equal(got, value) {
		t.Fatalf("read %d bytes: %v", len(got), err)
	}
	if info, err := os.Stat(e.path(name)); err != nil || runtime.GOOS != "windows" && info.Size() > int64(len(value))*11/10 {
		t.Fatalf("%v, %v", info, err)
	}
}

func TestWritingHoldsBoundedMemory(t *testing.T) {
	w, err := engine{t.TempDir()}.Create(name)
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	value := make([]byte, 1<<20)
	for key := range uint64(8 * batchSize / len(value)) {
		if err := w.Put(key, value); err != nil {
			t.Fatal(err)
		}
	}
	runtime.GC()
	var stats runtime.MemStats
	if runtime.ReadMemStats(&stats); stats.HeapAlloc > 3*batchSize {
		t.Fatalf("%d bytes are live", stats.HeapAlloc)
	}
}

func TestHarmAfterOpenIsDamage(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a mapped file cannot be cut short")
	}
	for harm, apply := range map[string]func(*os.File) error{
		"fault": func(f *os.File) error { return f.Truncate(0) },
		"panic": func(f *os.File) error { _, err := f.Write(make([]byte, 2<<20)); return err },
	} {
		e := engine{t.TempDir()}
		r := storeAndOpen(t, e, make([]byte, 1<<20))
		file, err := os.OpenFile(e.path(name), os.O_RDWR, 0)
		if err := errors.Join(err, apply(file), file.Close()); err != nil {
			t.Fatal(err)
		}
		if _, err := r.Get(1); !errors.Is(err, vfs.ErrDamaged) {
			t.Errorf("%s: Get: %v", harm, err)
		}
		if err := r.Close(); err != nil {
			t.Errorf("%s: Close: %v", harm, err)
		}
	}
}
