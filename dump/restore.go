package dump

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/patchouli/patchouli/client"
)

// RestoreOptions says what to restore, and how. The zero value restores every key of the
// dump that the store lacks, each in its own namespace.
type RestoreOptions struct {
	// Selection is the part of the dump to restore.
	Selection Selection
	// Into, if set, is the namespace to write to. The selected keys must all be of one.
	Into string
	// Replace overwrites keys that exist. Otherwise they are left as they are.
	Replace bool
	// DryRun stops once the dump has been verified and its keys counted.
	DryRun bool
	// Progress, if set, is called on the caller's goroutine once the dump has been
	// verified, and then after each few thousand keys.
	Progress func(Progress)
}

// Progress counts keys. After a success, the last three add up to Total.
type Progress struct {
	// Total is how many of the dump's keys are selected.
	Total int64
	// Existing and Expired keys were skipped.
	Restored, Existing, Expired int64
}

// An IncompleteError is the failure of a restore that may have changed the store.
type IncompleteError struct {
	// Cause is that of one request, and says nothing of the others.
	Cause error
	// Unfinished selects each key of the dump that may be half written.
	Unfinished []Selection
}

func (e *IncompleteError) Error() string { return "the restore is incomplete: " + e.Cause.Error() }

// Restore writes the keys of a dump to a store, with their deadlines and buckets. It first
// verifies the whole dump. Any error but an [*IncompleteError] means that nothing changed.
// It skips what has expired by this machine's clock, deletes no key that the dump lacks,
// and ignores the client's own namespace.
//
// A restore is not atomic: others see the keys arrive. Each is written at one instant,
// unless it is spread or above 256 KiB; such a key gets its deadline last. To resume, run
// it again with Replace. If the store has keys that must not be replaced, use Replace only
// for those that the error calls Unfinished, and then run it again without.
func Restore(ctx context.Context, c *client.Client, dump io.ReadSeeker, o RestoreOptions) (Progress, error) {
	if err := o.check(); err != nil {
		return Progress{}, err
	}
	start, err := dump.Seek(0, io.SeekCurrent)
	if err != nil {
		return Progress{}, fmt.Errorf("a dump is read twice to restore it: %w", err)
	}
	r := &restorer{RestoreOptions: o, client: c, pieced: map[keyName]*piecedKey{}}
	if err := r.eachSelected(ctx, dump, r.surveyor()); err != nil {
		return Progress{}, err
	}
	if _, err := dump.Seek(start, io.SeekStart); err != nil {
		return Progress{}, err
	}

	r.report()
	if o.DryRun {
		return r.counts, nil
	}
	err = r.eachSelected(ctx, dump, func(e *Entry) error { return r.restore(ctx, e) })
	if err == nil {
		err = r.finishRound(ctx)
	}
	if err != nil {
		return r.counts, &IncompleteError{Cause: err, Unfinished: r.unfinished()}
	}
	return r.counts, nil
}

func (o RestoreOptions) check() error {
	if o.Into != "" {
		if err := checkNamespace(o.Into); err != nil {
			return err
		}
	}
	return o.Selection.Check()
}

const (
	// patience bounds the wait for a round or a piece, so that a store that is down ends
	// the restore whatever its context.
	patience   = time.Minute
	retryPause = 200 * time.Millisecond
)

// persist tries again while the store does not take a request, since it refuses overload
// and a restore may well cause some.
func persist(ctx context.Context, try func() error) error {
	for {
		err := try()
		if !errors.Is(err, client.ErrUnavailable) {
			return err
		}
		select {
		case <-time.After(retryPause):
		case <-ctx.Done():
			return err
		}
	}
}

type restorer struct {
	RestoreOptions
	client *client.Client
	counts Progress
	round  round
	pieced map[keyName]*piecedKey
}

func (r *restorer) eachSelected(ctx context.Context, dump io.Reader, visit func(*Entry) error) error {
	reader, err := NewReader(dump)
	if err != nil {
		return err
	}
	for e, err := range reader.Entries() {
		if err == nil {
			err = ctx.Err()
		}
		if err == nil && r.Selection.has(e.name()) {
			err = visit(&e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// surveyor returns the visitor of the first reading, which counts keys and their pieces.
func (r *restorer) surveyor() func(*Entry) error {
	var source string
	return func(e *Entry) error {
		if r.Into != "" && source != "" && source != e.Namespace {
			return fmt.Errorf("keys of the namespaces %q and %q cannot both go into %q: select one", source, e.Namespace, r.Into)
		}
		source = e.Namespace
		if (e.Continued || e.Buckets > 0) && r.pieced[e.name()] == nil {
			r.pieced[e.name()] = &piecedKey{left: 1}
		}
		if e.Continued {
			r.pieced[e.name()].left++
		} else {
			r.counts.Total++
		}
		return nil
	}
}

func (r *restorer) restore(ctx context.Context, e *Entry) error {
	now := time.Now().UnixMilli()
	e.Elements = slices.DeleteFunc(e.Elements, func(element Element) bool { return due(element.Deadline, now) })
	switch key := r.pieced[e.name()]; {
	case key != nil:
		return r.restorePiece(ctx, key, e, due(e.Deadline, now))
	case due(e.Deadline, now) || e.Type != Atom && len(e.Elements) == 0:
		r.counts.Expired++
		return nil
	default:
		return r.addToRound(ctx, e)
	}
}

func due(deadline, now int64) bool { return deadline != 0 && deadline <= now }

func (r *restorer) report() {
	if r.Progress != nil {
		r.Progress(r.counts)
	}
}

func (r *restorer) unfinished() (keys []Selection) {
	for name, key := range r.pieced {
		if key.begun {
			keys = append(keys, name.selection())
		}
	}
	slices.SortFunc(keys, func(a, b Selection) int { return strings.Compare(a.String(), b.String()) })
	return keys
}
