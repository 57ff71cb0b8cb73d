package wal

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/storage/vfs"
	"github.com/patchouli/patchouli/internal/verify/fuzzing"
	"github.com/patchouli/patchouli/internal/verify/simdisk"
)

// recoverAny opens a log that may hold anything. It must be refused as damaged or too new,
// with its files untouched, or else be a sound log from then on.
func (r *rig) recoverAny() (recovered model, ok bool) {
	r.t.Helper()
	r.disk.Kill()
	changed := false
	_, states, err := Open(r.disk.Mount(func(op simdisk.Op) error {
		changed = changed || !slices.Contains([]simdisk.Op{simdisk.OpOpen, simdisk.OpSize, simdisk.OpRead}, op)
		return nil
	}), r.opts)
	if err != nil {
		if changed || !errors.Is(err, vfs.ErrDamaged) && !strings.Contains(err.Error(), "format version") {
			r.t.Fatalf("Open changed files: %v; and failed with %v", changed, err)
		}
		return nil, false
	}
	recovered = modelOf(states)
	for id, replica := range recovered {
		for i, e := range replica.Entries {
			if e.Index != replica.Base.Index+1+uint64(i) {
				r.t.Fatalf("replica %d is not contiguous: %v", id, replica)
			}
		}
	}
	r.acknowledged, r.attempted = recovered, recovered
	r.reopen()
	r.append(vote(1, 9))
	r.verify()
	return recovered, true
}

// A real log, written by the choices in history, has bytes of one file overwritten.
func FuzzHarmedLog(f *testing.F) {
	f.Add([]byte("a history of some appends, long enough to fill and drop a few segments"), uint8(1), uint16(600), []byte("harm"), false)
	f.Add([]byte{0, 0, 1, 0, 0, 0, 0, 2, 5, 1, 0, 4, 2, 0}, uint8(0), uint16(20), []byte{1}, false)
	f.Add([]byte{0, 0, 1, 0, 0, 0, 0, 2, 5, 1, 0, 4, 2, 0}, uint8(0), uint16(700), []byte{}, true)
	f.Fuzz(func(t *testing.T, history []byte, file uint8, offset uint16, harm []byte, closed bool) {
		const maxAppends = 20
		choose := func(n int) (choice int) {
			if len(history) > 0 {
				choice, history = int(history[0])%n, history[1:]
			}
			return choice
		}
		r := newRig(t, 0, 4*sectorSize)
		r.reopen()
		var previous model
		for i := 0; i < maxAppends && len(history) > 0; i++ {
			previous = r.acknowledged
			r.append(r.acknowledged.drawBatch(choose)...)
		}
		written, tail := r.acknowledged, r.log.active().name()
		if closed {
			r.must(r.log.Close())
		}

		// Harm is confined to one sector. More could wipe out several last records without a trace.
		name := r.files()[int(file)%len(r.files())]
		r.edit(name, func(data []byte) []byte {
			at := int(offset) % (len(data) + 1)
			copy(data[at:min(len(data), (at/sectorSize+1)*sectorSize)], harm)
			return data
		})
		got, ok := r.recoverAny()
		if mayBeTorn := !closed && name == tail; ok && !got.equal(written) && (!mayBeTorn || !got.equal(previous)) {
			t.Fatalf("recovered %v\nwritten   %v", got, written)
		}
		if !ok && len(harm) == 0 {
			t.Fatal("a log that came to no harm was refused")
		}
	})
}

// Two segments and a manifest hold any bytes at all, behind good checksums.
func FuzzForgedLog(f *testing.F) {
	entries := []entry{{term: 1, data: []byte("first")}, {term: 1, data: make([]byte, sectorSize)}, {term: 2}}
	encode := func(c change) []byte { return c.appendTo(nil) }
	appended := encode(change{replica: 1, summary: summary{last: 3, term: 2, commit: 1}, first: 1, entries: entries})
	compacted := encode(change{replica: 1, summary: summary{base: Position{2, 1}, last: 4}, first: 4, entries: entries[2:]})
	manifest := codec.AppendUvarints(nil, formatVersion, 2, 1, 2, 2, 0)
	f.Add(manifest, appended, compacted, encode(change{replica: 2, summary: summary{term: 5, vote: 2}}))
	f.Add(manifest, appended, encode(change{replica: 1, summary: forgotten}), compacted)
	f.Add(manifest, appended, compacted, encode(change{replica: 1, summary: summary{last: math.MaxUint64}}))

	f.Fuzz(func(t *testing.T, manifest, sealed, earlier, last []byte) {
		if slices.ContainsFunc([][]byte{sealed, earlier, last}, claimsCostlyEntries) {
			t.Skip()
		}
		r := newRig(t, 0, 4*sectorSize)
		folder := r.disk.Mount(nil)
		for i, records := range [][][]byte{{sealed}, {earlier, last}} {
			s := segment{number: uint32(i + 1)}
			var data []byte
			for _, payload := range records {
				data = append(data, frameRecord(slices.Clone(payload), s.number, uint32(len(data)/sectorSize))...)
			}
			r.must(vfs.ReplaceFile(folder, s.name(), data))
		}
		manifest = append([]byte(manifestMagic), manifest...)
		r.must(vfs.ReplaceFile(folder, manifestName, binary.BigEndian.AppendUint32(manifest, crc32.Checksum(manifest, castagnoli))))

		const zeroedAhead = 1 << 20
		fuzzing.Bounded(t, zeroedAhead, slices.Concat(manifest, sealed, earlier, last), func() { r.recoverAny() })
	})
}

// claimsCostlyEntries reports whether a replica is said to have many entries, yet not too
// many to be real. Recovery has to make room for those: they may have been in dropped segments.
func claimsCostlyEntries(payload []byte) bool {
	const cheap = 64
	for in := codec.NewReader(payload); in.Len() > 0; {
		if c := readChange(&in); in.Err() == nil && c.last > c.base.Index && c.last-c.base.Index > cheap && c.last-c.base.Index <= maxEntries {
			return true
		}
	}
	return false
}
