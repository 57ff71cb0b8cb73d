package consensus

import (
	"context"
	"fmt"
	"slices"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/storage/snapshot"
)

const (
	// maxMerges lets the small files be merged while a long merge of the large ones goes on.
	maxMerges = 3
	// At maxChain files, cuts wait for the merges, and so in the end do writes.
	maxChain = 24
)

// merging joins the files of a tiered replica. It runs beside the file jobs, which it would
// hold up: none of those can touch a file that it reads, or have the name of one that it writes.
type merging struct {
	// mergeable is the last snapshot that the log has synced.
	mergeable uint64
	// merges has the last index of each that is under way.
	merges []uint64
}

func (r *replica) maybeMerge() {
	if !r.isTiered() || r.removed || len(r.merges) == maxMerges {
		return
	}
	busy := 0
	if len(r.merges) > 0 {
		busy = len(filesThrough(r.base.chain, slices.Max(r.merges)))
	}
	inputs := filesThrough(r.base.chain, r.mergeable).Due(busy, r.baseSize+r.state.sessions.bytes())
	if len(inputs) == 0 {
		return
	}
	inputs.Retain()
	r.merges = append(r.merges, inputs.Index())
	r.Loop.Reach(probe.MergeBegun)
	var merged *snapshot.File
	var err error
	r.Loop.Go(func(ctx context.Context) error {
		merged, err = r.Files.Merge(ctx, inputs, isRestated)
		return nil
	}, func() {
		if err != nil {
			r.host.ReadFailed(fmt.Errorf("merging snapshot files: %w", err))
		} else {
			r.endMerge(inputs, merged)
		}
	})
}

func (r *replica) endMerge(inputs snapshot.Chain, merged *snapshot.File) {
	r.merges = slices.DeleteFunc(r.merges, func(index uint64) bool { return index == inputs.Index() })
	r.counted.MergedBytes += uint64(merged.Bytes())
	if previous := r.base.chain; r.removed || !slices.Contains(previous, inputs[0]) { // or a received snapshot has come
		r.discard([]*snapshot.File{merged})
	} else {
		r.base.chain = previous.With(merged)
		r.base.bytes = r.base.chain.Bytes()
		r.state.tree.SetDisk(r.disk())
		r.setBudget(r.budget)
		r.discard(previous.Release())
		r.Loop.Reach(probe.MergeSaved)
		r.log.Debug("merged files", "files", len(inputs), "bytes", merged.Bytes())
	}
	r.discard(inputs.Release())
	r.maybeMerge()
	r.advance.Pull()
}

func filesThrough(c snapshot.Chain, index uint64) snapshot.Chain {
	for c.Index() > index {
		c = c[:len(c)-1]
	}
	return c
}
