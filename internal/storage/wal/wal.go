// Package wal is a node's one write-ahead log, shared by its Raft replicas so
// that one sync commits them all.
//
// The log is a run of numbered segment files and a manifest that lists them.
// Each Append is one record, which a crash keeps or loses whole. A record is
// synced before the next is written, so only the last can be torn; any other
// flaw is reported as vfs.ErrDamaged. docs/storage.md has the formats.
//
// A Log blocks, and is not safe for concurrent use. Callers make a snapshot
// durable before they name it as a base.
package wal

import (
	"cmp"
	"errors"
	"fmt"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/storage/vfs"
)

const (
	defaultSegmentSize = 16 << 20

	// A segment is zeroed ahead of its records, because a sync that finds the
	// file's size and blocks unchanged needs no journal commit. Doing so in
	// steps that grow with the file keeps an idle log small and each stall short.
	minZeroStep = 64 << 10
	maxZeroStep = 1 << 20

	// maxKeptBuffer is the most scratch space that outlives an Append.
	maxKeptBuffer = 4 << 20
)

var errClosed = errors.New("the log is closed")

// Position names an entry.
type Position struct{ Index, Term uint64 }

// An Update changes one replica. Its fields apply in the order given here.
type Update struct {
	Replica uint64
	// Installed makes a received snapshot the base, and discards all entries.
	Installed *Position
	// Compacted makes a local snapshot the base, and discards the entries up to
	// it. It is ignored unless it is above the current base.
	Compacted *Position
	// Entries replace all from the first one's index on, even if that is at or
	// below the base. They must be contiguous and leave no gap.
	Entries []*raftpb.Entry
	// HardState is nil if unchanged.
	HardState *raftpb.HardState
	// Forget discards all that the log holds for the replica, if anything, so that
	// Open no longer returns it. It must be alone in its update.
	Forget bool
}

// State is what the log holds for one replica.
type State struct {
	Base      Position          // zero if no snapshot was ever named
	HardState *raftpb.HardState // never nil
	Entries   []*raftpb.Entry   // contiguous from Base.Index+1
}

// Options tune a log, and may differ from one Open to the next.
type Options struct {
	// SegmentSize is the size at which a segment is full; its last record may
	// reach beyond. 0 means 16 MiB.
	SegmentSize int64
	// Background, if set, runs the removal of dropped segments, which can take as long
	// as a hundred appends, beside them. It answers for the job's error.
	Background func(job func() error)
	// Reach, if set, is told of the probes.
	Reach func(*probe.Probe)
}

// Log is an open log.
type Log struct {
	fs          vfs.FS
	segmentSize int64
	background  func(job func() error)
	reach       func(*probe.Probe)
	index
	sealedSize int64 // the sum of the footprints of all segments but the last

	file   vfs.File // of the last segment
	zeroed int64    // the size of file
	buffer []byte
	err    error // once set, the answer to every call
}

// Create makes an empty log in place of any other, so that Open can take a
// missing log for damage. No option is stored.
func Create(fs vfs.FS, _ Options) error {
	if err := writeManifest(fs, nil); err != nil {
		return fmt.Errorf("create log: %w", err)
	}
	return nil
}

// Open recovers the log and returns the state of each replica in it. All that
// it returns is durable, even if the last process died before syncing it.
func Open(fs vfs.FS, opts Options) (*Log, map[uint64]*State, error) {
	if opts.SegmentSize < 0 {
		return nil, nil, fmt.Errorf("open log: segment size %d is negative", opts.SegmentSize)
	}
	l := &Log{
		fs:          fs,
		segmentSize: cmp.Or(opts.SegmentSize, defaultSegmentSize),
		background:  opts.Background,
		reach:       opts.Reach,
		index:       index{replicas: map[uint64]*replica{}},
	}
	if l.reach == nil {
		l.reach = func(*probe.Probe) {}
	}
	states, err := l.recover()
	if err != nil {
		return nil, nil, fmt.Errorf("open log: %w", errors.Join(err, l.closeFile()))
	}
	return l, states, nil
}

// Append applies the updates in order, atomically and durably, and keeps no
// reference to them. It also drops old segments. After an error the updates
// may or may not be stored, and every later call fails.
func (l *Log) Append(updates []Update) error {
	if l.err == nil {
		if err := l.append(updates); err != nil {
			l.err = fmt.Errorf("append to log: %w", err)
		}
	}
	return l.err
}

func (l *Log) append(updates []Update) error {
	if len(updates) > 0 {
		if err := l.beginRecord(); err != nil {
			return err
		}
		for _, update := range updates {
			c, err := l.resolve(update)
			if err != nil {
				return fmt.Errorf("replica %d: %w", update.Replica, err)
			}
			l.addToRecord(c)
		}
		if err := l.commitRecord(); err != nil {
			return err
		}
	}
	return l.reclaim()
}

// Close notes in the manifest where the log ends, so that not even a flaw in
// the last record can pass for a torn tail. After an error it only releases the
// file, and returns that error.
func (l *Log) Close() error {
	err := l.err
	if err == nil {
		err = writeManifest(l.fs, l.segments)
		l.err = errClosed
	}
	return errors.Join(err, l.closeFile())
}

func (l *Log) closeFile() error {
	file := l.file
	if file == nil {
		return nil
	}
	l.file = nil
	return file.Close()
}

// beginRecord settles which segment the next record goes to.
func (l *Log) beginRecord() error {
	l.buffer = l.buffer[:0]
	if l.active().size() < l.segmentSize {
		return nil
	}
	return l.startSegment()
}

// addToRecord moves the index ahead of the disk. That is safe because a Log
// whose write fails is never used again.
func (l *Log) addToRecord(c change) {
	l.buffer = c.appendTo(l.buffer)
	l.apply(c, l.active().number)
}

func (l *Log) commitRecord() error {
	if uint64(len(l.buffer)) > maxRecordSize {
		return fmt.Errorf("a record of %d bytes is too large", len(l.buffer))
	}
	active := l.active()
	offset := active.size()
	data := frameRecord(l.buffer, active.number, active.sectors)
	active.sectors += uint32(len(data) / sectorSize)
	if end := active.size(); end > l.zeroed {
		step := min(max(end, minZeroStep), maxZeroStep)
		l.zeroed = max(end, min(end+step, l.segmentSize))
		data = append(data, make([]byte, l.zeroed-end)...)
	}
	if l.buffer = data; cap(data) > maxKeptBuffer {
		l.buffer = nil
	}
	if _, err := l.file.WriteAt(data, offset); err != nil {
		return err
	}
	return l.file.Sync()
}

// startSegment seals the last segment, which must be synced, or unlists it if it
// is empty, and begins another.
func (l *Log) startSegment() error {
	if err := l.closeFile(); err != nil {
		return err
	}
	l.reach(probe.SegmentBegun)
	next := segment{number: 1}
	if len(l.segments) > 0 {
		last := l.active()
		next.number = last.number + 1
		if last.sectors > 0 {
			l.sealedSize += l.footprint(last)
		} else {
			// Or a node that fails at every start would leave one behind each time.
			l.segments = l.segments[:len(l.segments)-1]
		}
	}
	file, err := l.fs.Create(next.name())
	if err != nil {
		return err
	}
	l.file, l.zeroed = file, 0
	// Before the manifest names the file it must exist for good, and be rid of
	// whatever a replaced log kept under its name.
	if err := file.Sync(); err != nil {
		return err
	}
	if err := l.fs.SyncDir(); err != nil {
		return err
	}
	l.segments = append(l.segments, next)
	return writeManifest(l.fs, l.segments)
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", vfs.ErrDamaged, fmt.Sprintf(format, args...))
}
