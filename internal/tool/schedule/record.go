package schedule

import (
	"time"

	"github.com/patchouli/patchouli/dump"
	"github.com/patchouli/patchouli/internal/cluster/registry"
)

const document = registry.Document[records]("schedules")

// records are by name.
type records map[string]record

// A record is a schedule as it is stored. Names are bytes, which JSON's strings would not keep.
type record struct {
	Cron      string `json:"cron"`
	Namespace []byte `json:"namespace,omitempty"`
	Pattern   []byte `json:"pattern,omitempty"`
	Exact     bool   `json:"exact,omitempty"`
	Keep      int    `json:"keep,omitempty"`
	// Claimed is the instant up to which due times have been claimed or do not count.
	Claimed  time.Time `json:"claimed"`
	Run      Run       `json:"run,omitzero"`
	LastDone Run       `json:"last_done,omitzero"`
}

// A Run is an attempt at the dump of one due time.
type Run struct {
	Due time.Time `json:"due"`
	// Attempt counts from 1.
	Attempt int    `json:"attempt"`
	Node    string `json:"node"`
	State   State  `json:"state"`
	// File is a name in the node's dump folder.
	File string `json:"file,omitempty"`
	// Error says why the run failed or, if it is done, what went wrong after the rename.
	Error string `json:"error,omitempty"`

	// Claim is random, and Renewals counts its holder's signs of life.
	Claim    uint64 `json:"claim"`
	Renewals int    `json:"renewals,omitempty"`
}

// State is how far a run has got.
type State string

// The states.
const (
	Running State = "running"
	// Publishing means that the dump is whole, and may or may not have its name yet.
	Publishing State = "publishing"
	Done       State = "done"
	Failed     State = "failed"
)

func (r *record) define(s Schedule, now time.Time) {
	if r.Cron != s.Cron {
		r.Claimed = now.UTC()
	}
	r.Cron, r.Keep = s.Cron, s.Keep
	r.Namespace, r.Pattern, r.Exact = []byte(s.Selection.Namespace), []byte(s.Selection.Pattern), s.Selection.Exact
}

func (r record) selection() dump.Selection {
	return dump.Selection{Namespace: string(r.Namespace), Pattern: string(r.Pattern), Exact: r.Exact}
}

// next returns the first due time that is not claimed. It is zero if this node cannot
// tell, as when it lacks the time zone.
func (r record) next() time.Time {
	timetable, err := parseCron(r.Cron)
	if err != nil {
		return time.Time{}
	}
	return timetable(r.Claimed)
}

func (r record) status(name string) Status {
	return Status{Schedule{name, r.Cron, r.selection(), r.Keep}, r.next(), r.Run, r.LastDone}
}
