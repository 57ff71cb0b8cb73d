package consensus

import (
	"context"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/data/rows"
)

const (
	gapsPerJob = 8
	// How many jobs fetch at once for an entry, which all wait for, and for one read.
	entryJobs, readJobs = 16, 4
	// maxRounds is how often rows are fetched for an entry or a read on a guess. Each round may
	// show more: a key's record leads to its elements.
	maxRounds = 3
)

// fetching brings a tiered replica's cold rows in, by jobs.
type fetching struct {
	// fetches has when each job began that is under way, oldest first.
	fetches []time.Duration
}

// runFetch leaves it to done to admit the fetch.
func (r *replica) runFetch(f *rows.Fetch, done func()) {
	began := r.Loop.Now()
	r.fetches = append(r.fetches, began)
	r.Loop.Go(func(context.Context) error {
		f.Run()
		return nil
	}, func() {
		i := slices.Index(r.fetches, began)
		r.fetches = slices.Delete(r.fetches, i, i+1)
		done()
		r.advance.Pull()
	})
}

// fetchWanted fetches what the tree wants in up to so many jobs at once, and then calls done. It
// stops early rather than bring in more than there is room to keep. If nothing is wanted it
// only reports false.
func (r *replica) fetchWanted(jobs int, done func()) bool {
	tree := r.state.tree
	rest := tree.Fetch()
	if rest == nil {
		return false
	}
	room, running := r.changesAllowed(), 0
	var startJob func()
	startJob = func() {
		f := rest.Split(gapsPerJob)
		if f == nil {
			f, rest = rest, nil
		}
		running++
		r.runFetch(f, func() {
			running--
			before := tree.Usage().Rows
			err := f.Admit()
			if err != nil {
				r.host.ReadFailed(err)
			}
			if room -= tree.Usage().Rows - before; room < 0 || err != nil || r.removed || r.state.tree != tree {
				forgo(rest)
				rest = nil
			}
			if rest != nil {
				startJob()
			} else if running == 0 {
				done()
			}
		})
	}
	for running < jobs && rest != nil {
		startJob()
	}
	return true
}

// forgo ends a fetch, if any, whose rows are of no use.
func forgo(f *rows.Fetch) {
	if f != nil {
		_ = f.Admit() // a flaw in the files is left to the next that needs them
	}
}
