package wal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/patchouli/patchouli/internal/storage/vfs"
	"github.com/patchouli/patchouli/internal/verify/simdisk"
)

func (r *rig) read(name string) []byte {
	data, err := vfs.ReadFile(r.disk.Mount(nil), name)
	r.must(err)
	return data
}

func (r *rig) edit(name string, change func([]byte) []byte) {
	r.must(vfs.ReplaceFile(r.disk.Mount(nil), name, change(r.read(name))))
}

func (r *rig) files() []string {
	names, err := r.disk.Mount(nil).List()
	r.must(err)
	return names
}

// refused returns why Open fails, and checks that it leaves the evidence alone.
func (r *rig) refused() error {
	r.t.Helper()
	r.disk.Kill()
	_, _, err := Open(r.disk.Mount(func(op simdisk.Op) error {
		if op != simdisk.OpOpen && op != simdisk.OpSize && op != simdisk.OpRead {
			r.t.Fatalf("Open went on to %v", op)
		}
		return nil
	}), r.opts)
	return err
}

func (r *rig) wantDamage() {
	r.t.Helper()
	if err := r.refused(); !errors.Is(err, vfs.ErrDamaged) {
		r.t.Fatalf("Open: %v; want damage", err)
	}
}

func TestHarmToSyncedDataIsDamage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		choose := rapidChooser(t)
		r := newRig(t, 0, int64(1+choose(8000)))
		r.live(choose, 1+choose(30))
		s := r.log.segments[choose(len(r.log.segments))]
		if choose(2) == 1 {
			r.must(r.log.Close())
		} else {
			// Only a later record vouches for those so far. Append might also drop s.
			r.must(r.log.beginRecord())
			r.log.addToRecord(change{replica: 9})
			r.must(r.log.commitRecord())
		}
		offset := choose(int(s.size()))
		sector := offset / sectorSize * sectorSize
		r.edit(s.name(), func(data []byte) []byte {
			switch harm := choose(4); {
			case harm == 0:
				clear(data[sector:][:sectorSize])
			case harm == 1 && sector > 0: // a misdirected write
				copy(data[sector:], data[sector-sectorSize:sector])
			case harm == 2 && s.number != r.log.active().number:
				return data[:offset]
			default:
				data[offset] ^= 1 << choose(8)
			}
			return data
		})
		r.wantDamage()
	})
}

// threeSegments leaves a log whose process was killed.
func threeSegments(t *testing.T) *rig {
	r := newRig(t, 0, 1)
	r.reopen()
	for i := range uint64(3) {
		r.append(write(1, i+1, make([]byte, 2000)))
	}
	if len(r.files()) != 4 {
		t.Fatalf("files: %v", r.files())
	}
	return r
}

func TestAnyMissingFileIsDamage(t *testing.T) {
	for _, name := range threeSegments(t).files() {
		r := threeSegments(t)
		r.must(r.disk.Mount(nil).Remove(name))
		if err := r.refused(); !errors.Is(err, vfs.ErrDamaged) || !strings.Contains(err.Error(), name) {
			t.Errorf("without %s: %v", name, err)
		}
	}
}

func TestSegmentUnderAnotherNameIsDamage(t *testing.T) {
	r := threeSegments(t)
	r.edit(r.files()[1], func([]byte) []byte { return r.read(r.files()[0]) })
	r.wantDamage()
}

func TestHarmToManifestIsDamage(t *testing.T) {
	for i := range threeSegments(t).read(manifestName) {
		r := threeSegments(t)
		r.edit(manifestName, func(data []byte) []byte { data[i] ^= 2; return data })
		r.wantDamage()
		r = threeSegments(t)
		r.edit(manifestName, func(data []byte) []byte { return data[:i] })
		r.wantDamage()
	}
}

func (r *rig) setFormat(version byte) {
	r.edit(manifestName, func(data []byte) []byte {
		data = data[:len(data)-crc32.Size]
		data[len(manifestMagic)] = version
		return binary.BigEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
	})
}

// A node sets a damaged log aside, which must not happen on a downgrade.
func TestNewerFormatIsRefusedButNotDamage(t *testing.T) {
	r := threeSegments(t)
	r.setFormat(formatVersion + 1)
	if err := r.refused(); err == nil || errors.Is(err, vfs.ErrDamaged) || !strings.Contains(err.Error(), "version 3") {
		t.Fatal(err)
	}
}

// The torn record's value is made of valid sectors of later records, which
// would prove it synced, at every alignment.
func TestTornTailIsCutWhateverItHolds(t *testing.T) {
	for shift := range sectorSize {
		r := newRig(t, 0, 8192)
		r.reopen()
		r.append(write(1, 1, []byte("kept")))
		kept := r.acknowledged
		value := make([]byte, shift)
		for position := uint32(2); position < 6; position++ {
			value = append(value, frameRecord(new(change{replica: 7}).appendTo(nil), 1, position)...)
		}
		r.append(write(1, 2, value))
		r.edit(r.log.active().name(), func(data []byte) []byte {
			copy(data[sectorSize:], bytes.Repeat([]byte{byte(shift)}, sectorSize))
			return data
		})
		r.acknowledged, r.attempted = kept, kept
		r.reopen()
		r.append(write(1, 2, []byte("shorter")))
		r.verify()
	}
}
