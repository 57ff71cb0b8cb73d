// Package schedule takes dumps at set times. The schedules are one document in the
// cluster's registry, and every node with a dump folder has a [Runner] that watches it.
//
// A runner claims a due time by compare-and-set, and renews the claim while it writes a
// draft. If the renewals stop, another takes over. Only the holder of the claim can
// record that it is publishing, and only after that does it rename its draft. Nobody else
// repeats such a run, so a due time never yields two files, whatever the clocks do.
package schedule

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/dump"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/door/backend"
	"github.com/patchouli/patchouli/node"
)

// These keep the document within its limit, so that a run can always be recorded.
const (
	maxSchedules   = 100
	maxCronSize    = 128
	maxPatternSize = 1024
	maxErrorSize   = 200
)

var validName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,62}$`)

// A Schedule says what to dump and when.
type Schedule struct {
	// Name also begins the names of its files.
	Name string
	// Cron is five fields or a word such as @daily, in UTC unless it begins with CRON_TZ=.
	Cron      string
	Selection dump.Selection
	// Keep is how many files to leave in a folder. Zero means all.
	Keep int
}

// A Status is a schedule and what has come of it.
type Status struct {
	Schedule
	// Next is in the past if a run is overdue.
	Next time.Time
	// Run is the latest, and LastDone the latest that left a file. Each may be zero.
	Run, LastDone Run
}

// Validate says what is wrong with a schedule.
func (s Schedule) Validate() error {
	switch {
	case !validName.MatchString(s.Name):
		return fmt.Errorf("the name %.80q is not 1 to 63 lower-case letters, digits, dashes and underscores, with a letter or digit first", s.Name)
	case len(s.Cron) > maxCronSize:
		return fmt.Errorf("the cron expression is longer than %d bytes", maxCronSize)
	case len(s.Selection.Pattern) > maxPatternSize:
		return fmt.Errorf("a schedule's key or pattern is longer than %d bytes", maxPatternSize)
	case s.Keep < 0:
		return fmt.Errorf("the number of dumps to keep is negative: %d", s.Keep)
	}
	_, err := parseCron(s.Cron)
	return cmp.Or(err, s.Selection.Check())
}

// Put adds a schedule, or changes the one of that name. A new or changed Cron counts from
// now. Here and below, errors are those of a node.Admin.
func Put(ctx context.Context, n *node.Node, s Schedule) (Status, error) {
	s.Cron = strings.Join(strings.Fields(s.Cron), " ")
	if err := s.Validate(); err != nil {
		return Status{}, refusal{err}
	}
	lead, err := clockLead(ctx, n)
	if err != nil {
		return Status{}, fmt.Errorf("%w: %w", client.ErrNotApplied, err)
	}
	var r record
	err = document.Update(ctx, backend.Of(n), func(all *records) error {
		var exists bool
		if r, exists = (*all)[s.Name]; !exists && len(*all) >= maxSchedules {
			return fmt.Errorf("a cluster has at most %d schedules", maxSchedules)
		}
		r.define(s, time.Now().Add(-lead))
		if *all == nil {
			*all = records{}
		}
		(*all)[s.Name] = r
		return nil
	})
	if err != nil {
		return Status{}, err
	}
	return r.status(s.Name), nil
}

// Delete removes a schedule, and none of its files. A run in progress is given up.
func Delete(ctx context.Context, n *node.Node, name string) error {
	return document.Update(ctx, backend.Of(n), func(all *records) error {
		if _, exists := (*all)[name]; !exists {
			return fmt.Errorf("there is no schedule %.80q", name)
		}
		delete(*all, name)
		return nil
	})
}

// List returns the schedules by name.
func List(ctx context.Context, n *node.Node) ([]Status, error) {
	all, err := document.Fetch(ctx, backend.Of(n))
	return all.list(), err
}

// In is List for a map that the node has. It lists none if they cannot be read.
func In(m *layout.Map) []Status {
	all, _ := document.In(m)
	return all.list()
}

func (all records) list() (list []Status) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		list = append(list, all[name].status(name))
	}
	return list
}

type refusal struct{ error }

func (r refusal) Unwrap() []error { return []error{r.error, node.ErrRefused, client.ErrNotApplied} }

// clockLead returns how far the node's clock is ahead of the time that the cluster agrees
// on. Without it, one clock far ahead would use up every due time until then.
func clockLead(ctx context.Context, n *node.Node) (time.Duration, error) {
	status, err := n.Status(ctx)
	for _, peer := range status.Nodes {
		if peer.Name == status.Name {
			return peer.ClockAhead, nil
		}
	}
	return 0, err
}
