package wal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/storage/vfs"
)

// The manifest alone says which segments make up the log, and how far each is
// known to be synced: to its end, for all but the last. Every version keeps the
// magic, the version and the closing checksum where they are.
const (
	manifestName  = "manifest.wal"
	manifestMagic = "patchouli log\n"
	formatVersion = 2
)

func writeManifest(folder vfs.FS, segments []segment) error {
	data := codec.AppendUvarints([]byte(manifestMagic), formatVersion, uint64(len(segments)))
	for _, s := range segments {
		data = codec.AppendUvarints(data, uint64(s.number), uint64(s.sectors))
	}
	data = binary.BigEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
	return vfs.ReplaceFile(folder, manifestName, data)
}

func readManifest(folder vfs.FS) ([]segment, error) {
	data, err := readRequired(folder, manifestName)
	if err != nil {
		return nil, err
	}
	end := len(data) - crc32.Size
	if end < 0 || binary.BigEndian.Uint32(data[end:]) != crc32.Checksum(data[:end], castagnoli) {
		return nil, damaged("%s fails its checksum", manifestName)
	}
	body, ok := bytes.CutPrefix(data[:end], []byte(manifestMagic))
	if !ok {
		return nil, damaged("%s is not a log's manifest", manifestName)
	}
	r := codec.NewReader(body)
	if version := r.Uvarint(); version != formatVersion {
		return nil, fmt.Errorf("the log has format version %d, and this build reads only %d", version, formatVersion)
	}
	segments := make([]segment, r.Count())
	for i := range segments {
		segments[i] = segment{number: uint32(r.Uvarint()), sectors: uint32(r.Uvarint())}
		if i > 0 && segments[i].number <= segments[i-1].number {
			r.Fail()
		}
	}
	if r.Finish() != nil {
		return nil, damaged("%s is malformed", manifestName)
	}
	return segments, nil
}

// readRequired reads a file whose absence is damage.
func readRequired(folder vfs.FS, name string) ([]byte, error) {
	data, err := vfs.ReadFile(folder, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, damaged("%s is missing", name)
	}
	return data, err
}
