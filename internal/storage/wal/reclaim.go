package wal

import (
	"fmt"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/storage/vfs"
)

const (
	// The log is sparse once its sealed segments take more than sparseFactor
	// times what lives in it, plus spareSegments.
	sparseFactor  = 3
	spareSegments = 2

	// maxRewrites bounds the stall of one Append. It exceeds the one segment
	// that an Append can fill, so that reclaiming keeps up with writing.
	maxRewrites = 2
)

// reclaim drops segments, and only ever the oldest: a later one may hold the
// change that discards what an earlier one holds.
func (l *Log) reclaim() error {
	dead := 0
	for rewrites := 0; dead < len(l.segments)-1; dead++ {
		if l.segments[dead].live > 0 {
			if rewrites == maxRewrites || !l.sparse() {
				break
			}
			if err := l.rewrite(l.segments[dead].number); err != nil {
				return err
			}
			rewrites++
			l.reach(probe.SegmentRewritten)
		}
		l.sealedSize -= l.footprint(&l.segments[dead])
	}
	if dead == 0 {
		return nil
	}
	l.reach(probe.SegmentDropped)
	dropped := l.segments[:dead]
	l.segments = l.segments[dead:]
	if err := writeManifest(l.fs, l.segments); err != nil {
		return err
	}
	var names []string
	for _, s := range dropped {
		names = append(names, s.name())
	}
	if l.background == nil {
		return removeAll(l.fs, names)
	}
	l.background(func() error { return removeAll(l.fs, names) })
	return nil
}

// removeAll needs no sync: Open repeats any removal that a crash undoes.
func removeAll(fs vfs.FS, names []string) error {
	for _, name := range names {
		if err := fs.Remove(name); err != nil {
			return fmt.Errorf("removing a segment of the log: %w", err)
		}
	}
	return nil
}

func (l *Log) sparse() bool { return l.sealedSize > sparseFactor*l.live+spareSegments*l.segmentSize }

// footprint counts a short segment as full, so that those left by restarts merge.
func (l *Log) footprint(s *segment) int64 { return max(s.size(), l.segmentSize) }

// rewrite copies all that lives in a segment into one new record.
func (l *Log) rewrite(number uint32) error {
	type key struct{ replica, index uint64 }
	found := map[key]entry{}
	err := l.readLive(l.segment(number), func(replica, index uint64, e entry) { found[key{replica, index}] = e })
	if err != nil {
		return err
	}
	if err := l.beginRecord(); err != nil {
		return err
	}
	for _, id := range l.replicaIDs() {
		r := l.replicas[id]
		for i := 0; i < len(r.entriesAt); i++ {
			c := change{replica: id, summary: r.summary, first: r.base.Index + 1 + uint64(i)}
			for ; i < len(r.entriesAt) && r.entriesAt[i].segment == number; i++ {
				index := r.base.Index + 1 + uint64(i)
				e, ok := found[key{id, index}]
				if !ok {
					return damaged("%s has lost entry %d of replica %d", l.segment(number).name(), index, id)
				}
				c.entries = append(c.entries, e)
			}
			if len(c.entries) > 0 {
				l.addToRecord(c)
			}
		}
		if r.summaryAt.segment == number {
			l.addToRecord(change{replica: id, summary: r.summary})
		}
	}
	return l.commitRecord()
}
