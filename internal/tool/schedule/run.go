package schedule

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/door/backend"
	"github.com/patchouli/patchouli/internal/tool/dumpdir"
)

var (
	errOvertaken   = errors.New("another node has the run, or the schedule has been removed")
	errUnpublished = errors.New("the node stopped before the dump had its name")
)

func (r Run) same(other Run) bool {
	return r.Claim == other.Claim && r.State == other.State && r.Renewals == other.Renewals
}

// run returns only the errors that it could not record.
func (r *Runner) run(ctx context.Context, name string, run Run, now time.Time) error {
	w := r.watches[name]
	run.Claim = rand.Uint64() | 1
	var series dumpdir.Series
	err := r.revise(ctx, name, func(stored *record) error {
		series = dumpdir.Series{Dir: r.dir, Label: name, Selection: stored.selection(), Keep: stored.Keep}
		if stored.Run.Claim == run.Claim {
			return nil
		}
		if !stored.Run.same(w.Run) || !stored.Claimed.Equal(w.Claimed) {
			return errOvertaken
		}
		if stored.Run = run; now.After(stored.Claimed) {
			stored.Claimed = now.UTC()
		}
		return nil
	})
	if err == nil {
		err = r.carryOut(ctx, name, run.Claim, series)
	}
	if errors.Is(err, errOvertaken) {
		return nil
	}
	return err
}

func (r *Runner) carryOut(ctx context.Context, name string, claim uint64, series dumpdir.Series) error {
	draft, err := r.draft(ctx, name, claim, series)
	if err != nil {
		return r.end(ctx, name, claim, "", err)
	}
	defer draft.Discard()
	err = r.advance(ctx, name, claim, func(stored *record) {
		stored.Run.State, stored.Run.File = Publishing, filepath.Base(draft.Path)
	})
	if err != nil {
		return err
	}
	failure := draft.Publish()
	return r.endPublishing(ctx, name, claim, filepath.Base(draft.Path), failure)
}

// draft renews the claim meanwhile, and gives up if that is lost.
func (r *Runner) draft(ctx context.Context, name string, claim uint64, series dumpdir.Series) (*dumpdir.Draft, error) {
	ctx, stop := context.WithCancel(ctx)
	var renewer sync.WaitGroup
	defer renewer.Wait()
	defer stop()
	renewer.Go(func() {
		for sleep(ctx, r.lease/3) {
			if errors.Is(r.advance(ctx, name, claim, func(stored *record) { stored.Run.Renewals++ }), errOvertaken) {
				stop()
			}
		}
	})
	return series.Draft(func(w io.Writer) error { return r.take(ctx, series.Selection, w) })
}

// settle ends a run of this node that was left as publishing.
func (r *Runner) settle(ctx context.Context, name string, run Run) error {
	if err := r.endPublishing(ctx, name, run.Claim, run.File, nil); !errors.Is(err, errOvertaken) {
		return err
	}
	return nil
}

// endPublishing goes by whether the file is there: a run that has left one is never repeated.
func (r *Runner) endPublishing(ctx context.Context, name string, claim uint64, file string, failure error) error {
	switch _, err := os.Lstat(filepath.Join(r.dir, file)); {
	case !errors.Is(err, fs.ErrNotExist):
		return r.end(ctx, name, claim, file, errors.Join(failure, err))
	case failure == nil:
		failure = errUnpublished
	}
	return r.end(ctx, name, claim, "", failure)
}

// end records a run as done if it has left a file, and otherwise as failed.
func (r *Runner) end(ctx context.Context, name string, claim uint64, file string, failure error) error {
	state, reason := Done, ""
	if file == "" {
		state = Failed
	}
	if failure != nil {
		reason = failure.Error()
	}
	var news bool
	err := r.advance(ctx, name, claim, func(stored *record) {
		if run := &stored.Run; run.State == Running || run.State == Publishing {
			news = true
			run.State, run.File, run.Error = state, file, strings.ToValidUTF8(reason[:min(len(reason), maxErrorSize)], "")
			if state == Done {
				stored.LastDone = *run
			}
		}
	})
	switch {
	case !news:
	case failure != nil:
		r.log.Error("a scheduled dump has had a failure", "schedule", name, "state", state, "error", failure)
	default:
		r.log.Info("took a scheduled dump", "schedule", name, "file", filepath.Join(r.dir, file))
	}
	return err
}

// advance changes a schedule's record for as long as its run has that claim.
func (r *Runner) advance(ctx context.Context, name string, claim uint64, change func(*record)) error {
	return r.revise(ctx, name, func(stored *record) error {
		if stored.Run.Claim != claim {
			return errOvertaken
		}
		change(stored)
		return nil
	})
}

// revise waits out a failover of the controller, so change must be safe to apply twice.
func (r *Runner) revise(ctx context.Context, name string, change func(*record) error) error {
	for {
		err := document.Update(ctx, backend.Of(r.node), func(all *records) error {
			stored, exists := (*all)[name]
			if !exists {
				return errOvertaken
			}
			err := change(&stored)
			(*all)[name] = stored
			return err
		})
		if !errors.Is(err, client.ErrUnknownOutcome) || !sleep(ctx, pollInterval) {
			return err
		}
	}
}
