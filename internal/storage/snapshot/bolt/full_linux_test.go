package bolt

import (
	"errors"
	"syscall"
	"testing"
)

// A limit on this process's file size stands in for a full disk.
func TestFullDiskIsAnError(t *testing.T) {
	var old syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &old); err != nil {
		t.Fatal(err)
	}
	for _, limit := range []uint64{10_000, batchSize / 2, batchSize * 5 / 4} {
		e := Engine(t.TempDir())
		setErr := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: limit, Max: old.Max})
		err := store(e, make([]byte, batchSize*3/2))
		if err := errors.Join(setErr, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &old)); err != nil {
			t.Fatal(err)
		}
		if !errors.Is(err, syscall.EFBIG) {
			t.Errorf("with room for %d bytes: %v", limit, err)
		}
	}
}
