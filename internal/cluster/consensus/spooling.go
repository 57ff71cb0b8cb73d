package consensus

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/storage/snapshot"
	"github.com/patchouli/patchouli/internal/storage/vfs"
	"github.com/patchouli/patchouli/internal/storage/wal"
)

// maxPages is how many messages' worth of a spool a leader holds in memory.
const maxPages = 3

// spooling keeps the older part of a tiered leader's tail in files, for a follower that lags. A
// state larger than memory takes long to send, and without all that was logged meanwhile the
// follower would need another snapshot, and then another. A spool lasts for one term at most.
type spooling struct {
	spool *spool // or nil
	// pageMissed says that Raft has just been refused entries which are being read back.
	pageMissed bool
}

// A spool has the entries just before those in memory, in files that only file jobs open.
type spool struct {
	files []spoolFile
	// terms has the entry before the first, and then the first of each later term.
	terms            []wal.Position
	pages            [][]*pb.Entry
	writing, reading bool
}

type spoolFile struct {
	snapshot.ID
	bytes int64
}

func (s *spool) isEmpty() bool { return s == nil || len(s.files) == 0 }

// has reports whether the spool has the entry at an index.
func (s *spool) has(index uint64) bool {
	return !s.isEmpty() && s.files[0].After < index && index <= s.files[len(s.files)-1].Index
}

func (s *spool) size() (files int, bytes int64) {
	if s == nil {
		return 0, 0
	}
	for _, f := range s.files {
		bytes += f.bytes
	}
	return len(s.files), bytes
}

func (s *spool) term(index uint64) (term uint64) {
	for _, from := range s.terms {
		if from.Index <= index {
			term = from.Term
		}
	}
	return term
}

// spoolEntries moves the oldest entries in memory to a file.
func (r *replica) spoolEntries(entries []*pb.Entry) {
	after, last := entries[0].GetIndex()-1, entries[len(entries)-1].GetIndex()
	if r.spool == nil {
		term, err := r.entries.Term(after)
		must(err)
		r.spool = &spool{terms: []wal.Position{{Index: after, Term: term}}}
	}
	s := r.spool
	s.writing = true
	// No replica is on node 0, so no snapshot has such a file, and a start removes it.
	file := spoolFile{ID: snapshot.ID{Replica: uint64(r.ID) - uint64(r.ID.Node()), After: after, Index: last}}
	r.queueFileJob(func(context.Context) error { return writeSpool(r.Files, file.ID, entries) }, func() {
		if s.writing = false; r.spool != s {
			r.letGo(base{closed: []snapshot.ID{file.ID}})
			return
		}
		for _, e := range entries {
			if file.bytes += footprint(e); e.GetTerm() != s.terms[len(s.terms)-1].Term {
				s.terms = append(s.terms, wal.Position{Index: e.GetIndex(), Term: e.GetTerm()})
			}
		}
		s.files = append(s.files, file)
		r.dropFromMemory(entries)
		r.Loop.Reach(probe.TailSpooled)
	})
}

// releaseSpool removes the files that have no entry after an index. If the entries in memory
// may then be trimmed too, it ends the spool, which they would no longer follow.
func (r *replica) releaseSpool(through uint64) {
	s := r.spool
	if s == nil {
		return
	}
	for ; len(s.files) > 0 && s.files[0].Index <= through; s.files = s.files[1:] {
		r.letGo(base{closed: []snapshot.ID{s.files[0].ID}})
	}
	if through >= r.firstInMemory() {
		r.spool = nil
	}
}

func (r *replica) endSpool() { r.releaseSpool(math.MaxUint64) }

// spooledEntries gives Raft a page that was read back, or has it read for Raft's next try.
func (r *replica) spooledEntries(from uint64) ([]*pb.Entry, error) {
	s := r.spool
	i := slices.IndexFunc(s.pages, func(page []*pb.Entry) bool { return page[0].GetIndex() == from })
	if r.pageMissed = i < 0; r.pageMissed {
		r.readPage(from)
		return nil, raft.ErrCompacted
	}
	page := s.pages[i]
	s.pages = slices.Delete(s.pages, i, i+1)
	r.readPage(from + uint64(len(page)))
	r.Loop.Reach(probe.SpoolSent)
	return slices.Clip(page), nil
}

func (r *replica) readPage(from uint64) {
	s := r.spool
	if s.reading || !s.has(from) {
		return
	}
	s.reading = true
	id := s.files[slices.IndexFunc(s.files, func(f spoolFile) bool { return from <= f.Index })].ID
	var page []*pb.Entry
	var err error
	r.queueFileJob(func(context.Context) error {
		page, err = readSpool(r.Files, id, from, r.Tuning.EntrySize)
		return nil
	}, func() {
		if s.reading = false; err != nil {
			r.host.ReadFailed(fmt.Errorf("reading the log back for a follower: %w", err))
			return
		}
		if len(s.pages) == maxPages {
			s.pages = slices.Delete(s.pages, 0, 1)
		}
		s.pages = append(s.pages, page)
	})
}

func spoolKey(index uint64) []byte { return binary.BigEndian.AppendUint64(nil, index) }

func writeSpool(files *snapshot.Store, id snapshot.ID, entries []*pb.Entry) error {
	w, err := files.Create(id)
	if err != nil {
		return err
	}
	var value []byte
	for _, e := range entries {
		value = appendRaftEntry(e, value[:0])
		if err := w.Put(spoolKey(e.GetIndex()), value); err != nil {
			return err
		}
	}
	return w.Commit(nil)
}

// readSpool returns at least one entry, and no more than it takes to reach size.
func readSpool(files *snapshot.Store, id snapshot.ID, from uint64, size int) (page []*pb.Entry, err error) {
	file, err := files.Open(id)
	if err != nil {
		return nil, err
	}
	chain := snapshot.Chain{file}
	defer chain.Close()
	err = chain.Scan(spoolKey(from), nil, func(_, value []byte) bool {
		in := codec.NewReader(bytes.Clone(value))
		page, size = append(page, readRaftEntry(&in)), size-len(value)
		return size > 0
	})
	if err == nil && (len(page) == 0 || page[0].GetIndex() != from) {
		err = fmt.Errorf("%w: entry %d is not in its file", vfs.ErrDamaged, from)
	}
	return page, err
}
