package importer

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/patchouli/patchouli/internal/tool/importer/record"
)

const (
	// maxListed bounds each list of a report.
	maxListed = 100_000
	// maxShownName bounds a key's name in a finding.
	maxShownName = 512
)

// A Phase is what an import is doing.
type Phase int

// The phases.
const (
	Copying Phase = iota
	Following
	Verifying
)

// Progress is how far an import has got.
type Progress struct {
	Phase Phase
	// Read counts the keys of the current pass, and Total those that their databases had when it began.
	Read, Total int64
	// Written and Deleted count the changes to the target's keys.
	Written, Deleted int64
	// CurrentAt, while following, is a time before which every change has reached the target.
	CurrentAt time.Time
}

// A Finding is something that was not carried, or that differs.
type Finding struct {
	DB     string // empty if it is not a key
	Key    string
	Reason string
}

func (f Finding) String() string {
	if f.DB == "" {
		return f.Reason
	}
	return fmt.Sprintf("%s of database %q: %s", quote(f.Key), f.DB, f.Reason)
}

func quote(name string) string { return strconv.Quote(shorten(name)) }

func shorten(name string) string {
	if len(name) > maxShownName {
		return name[:maxShownName] + "..."
	}
	return name
}

// Findings are a list of bounded length, and a count of the rest, which were given as notices.
type Findings struct {
	Listed []Finding
	More   int64
}

// Count returns how many there are.
func (f Findings) Count() int64 { return int64(len(f.Listed)) + f.More }

// A Report is the outcome of an import so far.
type Report struct {
	Progress
	// Touched says that the target may have been changed.
	Touched bool
	// Omitted is what the latest pass could not carry, and Different what Verify found.
	Omitted, Different Findings
}

// Progress may be called from any goroutine.
func (im *Import) Progress() Progress {
	im.ledger.mu.Lock()
	defer im.ledger.mu.Unlock()
	return im.ledger.progress
}

// Report returns what has been done and found.
func (im *Import) Report() Report {
	l := &im.ledger
	return Report{Progress: im.Progress(), Touched: l.touched, Omitted: l.omitted.findings(), Different: l.different.findings()}
}

// A ledger keeps the counts and the findings.
type ledger struct {
	notice func(string)
	// eager makes a notice of each omission, since the end is far off.
	eager              bool
	touched            bool
	omitted, different findingSet
	// announced is what was omitted in the pass before, and so needs no new notice.
	announced findingSet

	mu       sync.Mutex
	progress Progress
}

func (l *ledger) update(change func(*Progress)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.progress)
}

func (l *ledger) touch() { l.touched = true }

func (l *ledger) begin(phase Phase, total int64, others []string) {
	l.update(func(p *Progress) { p.Phase, p.Read, p.Total = phase, 0, total })
	l.announced, l.omitted, l.different = l.omitted, findingSet{}, findingSet{}
	for _, other := range others {
		l.omit(subject{name: other}, Finding{Reason: other})
	}
}

// account lists the key if it cannot be carried, and takes it off the list if it now can.
func (l *ledger) account(db string, key *record.Key) {
	if about := subjectOf(db, key.Name); key.Obstacle == "" {
		delete(l.omitted.listed, about)
	} else {
		l.omit(about, Finding{DB: db, Key: shorten(key.Name), Reason: key.Obstacle})
	}
}

func (l *ledger) omit(about subject, f Finding) {
	known := l.omitted.has(about) || l.announced.has(about)
	if listed := l.omitted.add(about, f); !listed || l.eager && !known {
		l.notice(fmt.Sprintf("Not carried: %v.", f))
	}
}

func (l *ledger) differ(f Finding) {
	about := subjectOf(f.DB, f.Key)
	if f.Key = shorten(f.Key); !l.different.add(about, f) {
		l.notice(fmt.Sprintf("Differs: %v.", f))
	}
}

// A subject tells findings apart, and is short however long a key's name is.
type subject struct {
	db, name string
	hash     uint64
}

func subjectOf(db, name string) subject { return subject{db, shorten(name), hashName(name)} }

type findingSet struct {
	listed map[subject]Finding
	more   int64
}

func (s *findingSet) has(about subject) bool {
	_, has := s.listed[about]
	return has
}

// add reports whether there was room to list the finding.
func (s *findingSet) add(about subject, f Finding) bool {
	if len(s.listed) == maxListed && !s.has(about) {
		s.more++
		return false
	}
	if s.listed == nil {
		s.listed = map[subject]Finding{}
	}
	s.listed[about] = f
	return true
}

func (s *findingSet) findings() Findings {
	all := Findings{More: s.more}
	for _, f := range s.listed {
		all.Listed = append(all.Listed, f)
	}
	slices.SortFunc(all.Listed, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.DB, b.DB), cmp.Compare(a.Key, b.Key), cmp.Compare(a.Reason, b.Reason))
	})
	return all
}
