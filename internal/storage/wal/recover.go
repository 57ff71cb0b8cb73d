package wal

import (
	"bytes"
	"errors"
	"slices"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/probe"
)

// recover changes nothing on disk until it has found all of the log sound.
func (l *Log) recover() (map[uint64]*State, error) {
	var err error
	if l.segments, err = readManifest(l.fs); err != nil {
		return nil, err
	}
	var tail []byte
	for i := range l.segments {
		s := &l.segments[i]
		tail, err = l.replay(s, s == l.active(), func(c change) { l.apply(c, s.number) })
		if err != nil {
			return nil, err
		}
		if s != l.active() {
			l.sealedSize += l.footprint(s)
		}
	}
	states, err := l.loadStates()
	if err != nil {
		return nil, err
	}
	if len(l.segments) > 0 {
		if err := l.cutTail(tail); err != nil {
			return nil, err
		}
	}
	// No segment is written by two processes, so none holds stale sectors
	// among good ones.
	if err := l.startSegment(); err != nil {
		return nil, err
	}
	return states, l.removeUnlisted()
}

// replay visits the changes in a segment and returns its last record. If the
// segment is open-ended it may reach beyond s.sectors, which replay then raises.
func (l *Log) replay(s *segment, openEnded bool, visit func(change)) (last []byte, err error) {
	data, err := readRequired(l.fs, s.name())
	if err != nil {
		return nil, err
	}
	if !openEnded {
		data = data[:min(int64(len(data)), s.size())]
	}
	scanner := recordScanner{segment: s.number, data: data}
	for payload := scanner.next(); payload != nil; payload = scanner.next() {
		for r := codec.NewReader(payload); r.Len() > 0; {
			c := readChange(&r)
			if r.Err() != nil {
				return nil, damaged("%s has a malformed record before sector %d", s.name(), scanner.position)
			}
			visit(c)
		}
		last = payload
	}
	if scanner.position < s.sectors || scanner.stoppedInSyncedData() {
		return nil, damaged("%s has lost the synced record at sector %d", s.name(), scanner.position)
	}
	s.sectors = scanner.position
	if rest := data[min(s.size(), int64(len(data))):]; bytes.Count(rest, []byte{0}) < len(rest) {
		l.reach(probe.TornTail)
	}
	return last, nil
}

// readLive visits the entries that the index places in a segment. An index that
// was overwritten within the segment comes more than once, the right one last.
func (l *Log) readLive(s *segment, visit func(replica, index uint64, e entry)) error {
	if s.live == 0 {
		return nil
	}
	_, err := l.replay(s, false, func(c change) {
		r := l.replicas[c.replica]
		if r == nil {
			return // forgotten since
		}
		for i, e := range c.entries {
			index := c.first + uint64(i)
			if at := r.locate(index); at != nil && at.segment == s.number {
				visit(c.replica, index, e)
			}
		}
	})
	return err
}

// loadStates is a second pass, so that entries which a later record discards
// are never held in memory.
func (l *Log) loadStates() (map[uint64]*State, error) {
	states := make(map[uint64]*State, len(l.replicas))
	for _, id := range l.replicaIDs() {
		r := l.replicas[id]
		if i := slices.Index(r.entriesAt, location{}); i >= 0 {
			return nil, damaged("no segment holds entry %d of replica %d", r.base.Index+1+uint64(i), id)
		}
		states[id] = &State{
			Base:      r.base,
			HardState: &raftpb.HardState{Term: new(r.term), Vote: new(r.vote), Commit: new(r.commit)},
			Entries:   make([]*raftpb.Entry, len(r.entriesAt)),
		}
	}
	for i := range l.segments {
		err := l.readLive(&l.segments[i], func(replica, index uint64, e entry) {
			state := states[replica]
			state.Entries[index-state.Base.Index-1] = e.toRaft(index)
		})
		if err != nil {
			return nil, err
		}
	}
	return states, nil
}

// cutTail makes the last segment end, durably, with the given record. Syncing
// is not enough: if the record's own sync failed, it may now be only in the
// kernel's cache and marked clean. So it is written again.
func (l *Log) cutTail(last []byte) error {
	s := l.active()
	file, err := l.fs.Open(s.name())
	if err != nil {
		return err
	}
	start := s.sectors - uint32(sectorsFor(len(last)))
	_, err = file.WriteAt(frameRecord(bytes.Clone(last), s.number, start), int64(start)*sectorSize)
	if err == nil {
		err = file.Truncate(s.size())
	}
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// removeUnlisted removes the segments that a crash or Create left behind.
func (l *Log) removeUnlisted() error {
	names, err := l.fs.List()
	if err != nil {
		return err
	}
	for _, name := range names {
		if n, ok := segmentNumber(name); ok && l.segment(n) == nil {
			if err := l.fs.Remove(name); err != nil {
				return err
			}
		}
	}
	return nil
}
