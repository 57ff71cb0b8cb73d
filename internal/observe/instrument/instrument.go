// Package instrument counts what happens outside a node's core: commands at the doors, the slow
// log, connections, traffic, syncs, and what remote clients say of themselves.
//
// Commands are counted a batch at a time, so that one costs no allocation, lock or reading of
// the clock. Everything here is safe for concurrent use.
package instrument

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/patchouli/patchouli/internal/observe/figures"
)

// A Set is the instruments of one node.
type Set struct {
	RESP, HTTP, Peer Port
	SlowLog          SlowLog
	Clients          Clients

	started time.Time
	stripes [8]stripe
	host    atomic.Pointer[func(dataDir string) figures.Host]

	mu    sync.Mutex
	syncs figures.Histogram
}

// New returns instruments that have counted nothing.
func New() *Set {
	s := &Set{started: time.Now()}
	s.SlowLog.Configure(DefaultSlowLog)
	return s
}

// Synced records one write to the log.
func (s *Set) Synced(took time.Duration) {
	sample := figures.SampleOf(took)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.syncs.Record(sample, 1)
}

// WatchHost says how to read the machine, which package node leaves to a server so as to link less.
func (s *Set) WatchHost(read func(dataDir string) figures.Host) { s.host.Store(&read) }

// Host reads the machine, or returns nil if nobody has said how.
func (s *Set) Host(dataDir string) *figures.Host {
	if read := s.host.Load(); read != nil {
		return new((*read)(dataDir))
	}
	return nil
}

// Read returns a reading with the parts that the set knows, less the host.
func (s *Set) Read() figures.Reading {
	r := figures.Reading{
		At: time.Now(), Started: s.started, Requests: s.requests(), Process: readProcess(),
		RESP: s.RESP.read(), HTTP: s.HTTP.read(), Peer: s.Peer.read(),
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	r.Syncs = s.syncs
	return r
}
