package bolt

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"runtime"
	"testing"

	"github.com/patchouli/patchouli/internal/storage/snapshot"
	"github.com/patchouli/patchouli/internal/storage/vfs"
)

const name = "file"

func store(e *Folder, value []byte) error {
	w, err := e.Create(name)
	if err != nil {
		return err
	}
	if err = w.Put(1, value); err == nil {
		err = w.Finish()
	}
	return errors.Join(err, w.Close())
}

func storeAndOpen(t *testing.T, e *Folder, value []byte) snapshot.FileReader {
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
	e, value := Engine(t.TempDir()), bytes.Repeat([]byte("0123456789abc"), 10<<20)
	r := storeAndOpen(t, e, value)
	got, err := r.Read(1, 0, r.Size(1))
	if err := errors.Join(err, r.Close()); err != nil || !bytes.Equal(got, value) {
		t.Fatalf("read %d bytes: %v", len(got), err)
	}
	if info, err := os.Stat(e.path(name)); err != nil || runtime.GOOS != "windows" && info.Size() > int64(len(value))*11/10 {
		t.Fatalf("%v, %v", info, err)
	}
}

func TestWritingHoldsBoundedMemory(t *testing.T) {
	w, err := Engine(t.TempDir()).Create(name)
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

func TestReadsCrossChunks(t *testing.T) {
	value := make([]byte, 3*chunkSize+5)
	_, _ = rand.NewChaCha8([32]byte{}).Read(value)
	r := storeAndOpen(t, Engine(t.TempDir()), value)
	defer r.Close()
	edges := []int{0, 1, chunkSize - 1, chunkSize, chunkSize + 1, 3 * chunkSize, len(value)}
	for i, from := range edges {
		for _, to := range edges[i+1:] {
			got, err := r.Read(1, from, to-from)
			if err != nil || !bytes.Equal(got, value[from:to]) {
				t.Fatalf("bytes %d to %d: %v", from, to, err)
			}
			r.Recycle(got)
		}
	}
	if _, err := r.Read(1, len(value)-1, 2); !errors.Is(err, vfs.ErrDamaged) {
		t.Errorf("beyond the value: %v", err)
	}
}

func TestCloseFilesClosesWhatWasLeftOpen(t *testing.T) {
	e := Engine(t.TempDir())
	r := storeAndOpen(t, e, []byte("value"))
	e.CloseFiles()
	if _, err := r.Read(1, 0, 1); !errors.Is(err, os.ErrClosed) {
		t.Fatal(err)
	}
}
