package dump

import (
	"context"
	"errors"
	"fmt"

	"github.com/patchouli/patchouli/client"
)

// A piecedKey is spread, or too large for one entry. It is written an entry at a time.
type piecedKey struct {
	left int // entries
	// begun says that the store may have a part of it, and not all.
	begun bool
}

func (r *restorer) restorePiece(ctx context.Context, key *piecedKey, e *Entry, expired bool) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	key.left--
	var err error
	switch {
	case e.Continued && key.begun:
		err = r.write(ctx, e, r.elementSteps(e))
	case e.Continued: // its key was skipped
	case expired:
		r.counts.Expired++
	default:
		err = r.begin(ctx, key, e)
	}
	if err != nil || !key.begun || key.left > 0 {
		return err
	}
	// Had the key expired midway, the next piece would have made it anew, without a deadline.
	if err := r.write(ctx, e, r.deadlineSteps(e)); err != nil {
		return err
	}
	key.begun = false
	r.counts.Restored++
	r.report()
	return nil
}

func (r *restorer) begin(ctx context.Context, key *piecedKey, e *Entry) error {
	first, rest := r.elementSteps(e), []client.Step(nil)
	if e.Buckets > 0 {
		first, rest = []client.Step{r.spreadStep(e)}, first
	}
	wrote, err := r.create(ctx, e, first)
	key.begun = wrote || errors.Is(err, client.ErrUnknownOutcome)
	if wrote {
		return r.write(ctx, e, rest)
	}
	if err == nil {
		r.counts.Existing++
	}
	return err
}

// write runs steps on the entry's key, not atomically, and perhaps more than once.
func (r *restorer) write(ctx context.Context, e *Entry, steps []client.Step) error {
	return persist(ctx, func() error {
		_ = r.client.Pipeline(steps...).Run(ctx) // a step's own error names the cause
		for _, step := range steps {
			if err := step.Err(); err != nil {
				return fmt.Errorf("%v: %w", e.name(), err)
			}
		}
		return nil
	})
}
