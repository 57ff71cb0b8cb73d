package wal

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"strconv"
	"strings"
)

// A record fills whole sectors, and every sector opens with a header:
//
//	checksum  4 bytes  of the rest of the sector, seeded by where it belongs
//	start     4 bytes  the record's first sector; all before that was synced
//	length    4 bytes  of the whole record's payload
//
// Recovery looks for headers only there, where no payload ever lies, so no
// value can pass for a record however it is crafted. Nor does a write ever
// touch a sector that holds an earlier record.
const (
	sectorSize    = 512
	headerSize    = 12
	sectorPayload = sectorSize - headerSize
	maxRecordSize = math.MaxUint32
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type segment struct {
	number  uint32
	sectors uint32 // how many hold records
	live    int64  // about how many bytes are still needed; 0 only if none are
}

func (s *segment) size() int64 { return int64(s.sectors) * sectorSize }

func (s *segment) name() string { return fmt.Sprintf("%010d.wal", s.number) }

// segmentNumber is the inverse of segment.name.
func segmentNumber(name string) (number uint32, ok bool) {
	n, err := strconv.ParseUint(strings.TrimSuffix(name, ".wal"), 10, 32)
	s := segment{number: uint32(n)}
	return s.number, err == nil && s.name() == name
}

func sectorsFor(length int) int { return (length + sectorPayload - 1) / sectorPayload }

func sectorChecksum(sector []byte, segment, position uint32) uint32 {
	const spread = 0x9e3779b1 // keeps the seeds of nearby segments far apart
	return crc32.Update(segment*spread+position, castagnoli, sector[crc32.Size:])
}

// frameRecord spreads a payload over sectors, in place if its capacity allows.
func frameRecord(data []byte, segment, start uint32) []byte {
	length := len(data)
	count := sectorsFor(length)
	data = append(data, make([]byte, count*sectorSize-length)...)
	for i := count - 1; i >= 0; i-- {
		sector := data[i*sectorSize:][:sectorSize]
		copy(sector[headerSize:], data[i*sectorPayload:][:sectorPayload])
		binary.BigEndian.PutUint32(sector[4:], start)
		binary.BigEndian.PutUint32(sector[8:], uint32(length))
		binary.BigEndian.PutUint32(sector, sectorChecksum(sector, segment, start+uint32(i)))
	}
	return data
}

type sectorHeader struct{ start, length uint32 }

// A recordScanner walks the records in the contents of a segment.
type recordScanner struct {
	segment  uint32
	data     []byte // overwritten up to position
	position uint32 // the sector after the last record returned
}

func (s *recordScanner) sectors() uint32 { return uint32(len(s.data) / sectorSize) }

func (s *recordScanner) sector(position uint32) []byte {
	return s.data[int(position)*sectorSize:][:sectorSize]
}

// header reports false for a sector that is absent, blank or flawed.
func (s *recordScanner) header(position uint32) (sectorHeader, bool) {
	if position >= s.sectors() {
		return sectorHeader{}, false
	}
	sector := s.sector(position)
	h := sectorHeader{start: binary.BigEndian.Uint32(sector[4:]), length: binary.BigEndian.Uint32(sector[8:])}
	return h, h.length > 0 && binary.BigEndian.Uint32(sector) == sectorChecksum(sector, s.segment, position)
}

// next returns the payload of the next record, or nil if there is no whole one.
func (s *recordScanner) next() []byte {
	first, ok := s.header(s.position)
	if !ok || first.start != s.position {
		return nil
	}
	end := first.start + uint32(sectorsFor(int(first.length)))
	for position := first.start + 1; position < end; position++ {
		if h, ok := s.header(position); !ok || h != first {
			return nil
		}
	}
	payload := s.sector(first.start)[:0]
	for ; s.position < end; s.position++ {
		payload = append(payload, s.sector(s.position)[headerSize:]...)
	}
	return payload[:first.length]
}

// stoppedInSyncedData reports whether any sector belongs to a record later than
// the one that next failed to read, which proves that one to have been synced.
func (s *recordScanner) stoppedInSyncedData() bool {
	for position := s.position + 1; position < s.sectors(); position++ {
		if h, ok := s.header(position); ok && h.start > s.position {
			return true
		}
	}
	return false
}
