package bolt

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"

	"github.com/patchouli/patchouli/internal/storage/vfs"
)

// The trailer keeps damaged pages away from bbolt, which trusts them: a branch
// that points to itself overflows the stack, and no recover catches that.
const trailerSize = crc32.Size

func trailerFor(file *os.File, size int64) ([]byte, error) {
	hash := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	_, err := io.CopyBuffer(hash, io.NewSectionReader(file, 0, size), make([]byte, chunkSize))
	return hash.Sum(nil), err
}

// appendTrailer completes a file and syncs it.
func appendTrailer(path string) (err error) {
	file, err := os.OpenFile(path, os.O_RDWR, fileMode)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	trailer, err := trailerFor(file, size)
	if err != nil {
		return err
	}
	if _, err := file.WriteAt(trailer, size); err != nil {
		return err
	}
	return file.Sync()
}

func checkTrailer(file *os.File) error {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if size <= trailerSize {
		return fmt.Errorf("%w: the file has only %d bytes", vfs.ErrDamaged, size)
	}
	want, err := trailerFor(file, size-trailerSize)
	if err != nil {
		return err
	}
	got := make([]byte, trailerSize)
	if _, err := file.ReadAt(got, size-trailerSize); err != nil {
		return err
	}
	if !bytes.Equal(got, want) {
		return fmt.Errorf("%w: the file fails its checksum", vfs.ErrDamaged)
	}
	return nil
}
