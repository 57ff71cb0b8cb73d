package snapshot

import "context"

const (
	// growth is how many times its own size must lie above a file before it is
	// rewritten. More would write less, and leave more files for each read to look into.
	growth = 2
	// maxFiles bounds a chain, however small its newer files are.
	maxFiles = 12
	// slack is how many times the size of the live rows a chain may take.
	slack = 2
)

// Due returns the newest files if they should be merged now, and else nothing. It
// spares the oldest busy files, up to the last that a running merge reads. Live is
// the size of the keys and values that the chain amounts to, or a little more.
func (c Chain) Due(busy int, live int64) Chain {
	sizes := make([]int64, len(c))
	for i, f := range c {
		sizes[i] = f.bytes
	}
	if from := mergeFrom(sizes, busy, live); from < len(c)-1 {
		return c[from:]
	}
	return nil
}

// mergeFrom returns the oldest file to merge with all newer ones.
func mergeFrom(sizes []int64, busy int, live int64) int {
	from, newer := len(sizes), int64(0)
	for i := len(sizes) - 1; i >= busy; i-- {
		if newer >= growth*sizes[i] {
			from = i
		}
		newer += sizes[i]
	}
	switch {
	case busy == 0 && newer > slack*live:
		return 0
	case len(sizes) > maxFiles:
		return max(busy, min(from, maxFiles-1))
	}
	return from
}

// Merge writes and opens one durable file that can take the place of several
// neighbours in a chain, which must stay retained meanwhile. The log must already
// name their index, or a later one: the new file is of no use for an earlier index.
func (s *Store) Merge(ctx context.Context, files Chain, restated Restated) (*File, error) {
	id := files[0].id
	id.Index = files.Index()
	w, err := s.Create(id)
	if err != nil {
		return nil, err
	}
	defer w.Abort()
	err = files.walkAll(restated, func(r row) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return w.add(r)
	})
	if err != nil {
		return nil, err
	}
	if err := w.Commit(files.Meta()); err != nil {
		return nil, err
	}
	return s.Open(id)
}
