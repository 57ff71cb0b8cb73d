package dump

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/patchouli/patchouli/client"
)

const (
	roundKeys      = 8192
	roundSize      = 4 << 20
	pipelineLength = 1024
	// A collection takes a batch, which cannot be pipelined, so many run side by side.
	maxRequests = 128
)

// A round is keys of one entry each, which are written together.
type round struct {
	atoms, collections []*Entry
	size               int
}

func (r *restorer) addToRound(ctx context.Context, e *Entry) error {
	if e.Type == Atom {
		r.round.atoms = append(r.round.atoms, e)
	} else {
		r.round.collections = append(r.round.collections, e)
	}
	r.round.size += len(e.Key) + e.weight()
	if r.round.size < roundSize && len(r.round.atoms)+len(r.round.collections) < roundKeys {
		return nil
	}
	return r.finishRound(ctx)
}

func (r *restorer) finishRound(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var restored, existing atomic.Int64
	count := func(wrote bool) {
		if wrote {
			restored.Add(1)
		} else {
			existing.Add(1)
		}
	}
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(maxRequests)
	for atoms := range slices.Chunk(r.round.atoms, pipelineLength) {
		requests.Go(func() error { return r.writeAtoms(ctx, atoms, count) })
	}
	for _, e := range r.round.collections {
		requests.Go(func() error {
			wrote, err := r.create(ctx, e, slices.Concat(r.elementSteps(e), r.deadlineSteps(e)))
			if err == nil {
				count(wrote)
			}
			return err
		})
	}
	err := requests.Wait()
	r.round = round{}
	r.counts.Restored += restored.Load()
	r.counts.Existing += existing.Load()
	r.report()
	return err
}

func (r *restorer) writeAtoms(ctx context.Context, atoms []*Entry, count func(wrote bool)) error {
	return persist(ctx, func() (failure error) {
		pipeline, writes := r.client.Pipeline(), make([]*client.Op[client.Reply], len(atoms))
		for i, e := range atoms {
			writes[i] = r.atomStep(e)
			pipeline.Add(writes[i])
		}
		_ = pipeline.Run(ctx) // each step has its own outcome
		var failed []*Entry
		for i, write := range writes {
			reply, err := write.Result()
			if err == nil {
				count(reply.Kind != client.KindNull)
				continue
			}
			if failed = append(failed, atoms[i]); failure == nil {
				failure = fmt.Errorf("%v: %w", atoms[i].name(), err)
			}
		}
		atoms = failed
		return failure
	})
}
