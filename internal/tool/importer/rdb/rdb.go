// Package rdb reads the snapshot files of Redis, from 2.6 on, and of Valkey.
//
// It never allocates more than the rest of the file can fill. What Patchouli cannot hold
// is passed over by its structure, and named. The checksum comes last, so trust no entry
// until a reading has ended without an error.
package rdb

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strconv"

	"github.com/patchouli/patchouli/internal/tool/importer/record"
)

// The faults of a file.
var (
	ErrNotRDB      = errors.New("not an RDB file")
	ErrDamaged     = errors.New("the file is damaged")
	ErrUnsupported = errors.New("the file has something that cannot be read or passed over")
)

// An Entry is a key, or else something that belongs to no key.
type Entry struct {
	DB  uint64
	Key *record.Key
	// Other names a library of functions, or a module's own data.
	Other string
}

// The bytes that begin something other than a key.
const (
	opSlotImport = 243 // in Valkey; Redis has a module's notes on a key here
	opSlotInfo   = 244
	opFunction   = 245
	opModuleData = 247
	opIdleTime   = 248
	opFrequency  = 249
	opProperty   = 250
	opSizeHint   = 251
	opDeadline   = 252
	opDeadlineS  = 253
	opSelect     = 254
	opEnd        = 255
)

const (
	headerSize    = 9
	oldestVersion = 6
)

var (
	header      = regexp.MustCompile(`^(REDIS|VALKEY)(\d+)$`)
	libraryName = regexp.MustCompile(`^#!.*\bname=(\S{1,256})`)
)

// Entries yields what a file of that size holds, in its order, and ends at the first error.
func Entries(file io.ReaderAt, size int64) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		p := &parser{input: newInput(file, size)}
		p.readHeader()
		for entry, ok := p.next(); ok; entry, ok = p.next() {
			if !yield(entry, nil) {
				return
			}
		}
		if p.checkEnd(file); p.err != nil {
			yield(Entry{}, p.err)
		}
	}
}

type parser struct {
	*input
	// valkey says whose numbering the types have. The two parted after number 21.
	valkey bool
	db     uint64
}

func (p *parser) readHeader() {
	match := header.FindSubmatch(p.bytes(min(headerSize, uint64(p.size))))
	if match == nil || len(match[0]) < headerSize {
		p.fail(ErrNotRDB)
		return
	}
	p.valkey = string(match[1]) == "VALKEY"
	if version, _ := strconv.Atoi(string(match[2])); version < oldestVersion {
		p.fail(fmt.Errorf("%w: version %d of the format", ErrUnsupported, version))
	}
}

func (p *parser) next() (entry Entry, ok bool) {
	var deadline int64
	for entry == (Entry{}) {
		op := p.byte()
		if op == opEnd || p.err != nil {
			return Entry{}, false
		}
		switch op {
		case opSelect:
			p.db = p.length()
		case opDeadline:
			deadline = max(p.signed(8), 1)
		case opDeadlineS:
			deadline = max(p.signed(4)*1000, 1)
		case opSlotInfo:
			p.skipLengths(3)
		case opSizeHint:
			p.skipLengths(2)
		case opIdleTime:
			p.length()
		case opFrequency:
			p.byte()
		case opProperty:
			p.skipString()
			p.skipString()
		case opFunction:
			entry.Other = "a library of functions"
			if match := libraryName.FindStringSubmatch(p.name()); match != nil {
				entry.Other = "the library of functions " + match[1]
			}
		case opModuleData:
			entry.Other = "the data of the module " + p.skipModule()
		default:
			entry = Entry{DB: p.db, Key: p.key(op, deadline)}
		}
	}
	return entry, p.err == nil
}

func (p *parser) key(encoding byte, deadline int64) *record.Key {
	format, known := p.format(encoding)
	switch {
	case encoding == opSlotImport && p.valkey:
		p.fail(fmt.Errorf("%w: slots that were still arriving from another node", ErrUnsupported))
		return nil
	case !known:
		p.fail(fmt.Errorf("%w: type %d at byte %d, which is damage or comes from a newer server", ErrUnsupported, encoding, p.offset-1))
		return nil
	}
	key := record.New(p.name(), format.holds)
	key.Deadline = deadline
	format.read(value{p.input, key})
	key.Seal()
	return key
}

func (p *parser) checkEnd(file io.ReaderAt) {
	if p.offset < p.size {
		p.damaged("more follows its end, as in an append-only file")
	}
	if p.err != nil {
		return
	}
	stored := make([]byte, checksumSize)
	if n, err := file.ReadAt(stored, p.size); n < len(stored) {
		p.fail(err)
	}
	// A server with rdbchecksum off writes zero.
	if sum := checksum(littleEndian(stored)); sum != 0 && sum != p.sum {
		p.damaged("its checksum is wrong")
	}
}
