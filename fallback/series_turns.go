package fallback

import (
	"context"
	"hash/maphash"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/fallback/timeline"
)

// turns keep an instance's saves of one timeline from making each other start again.
type turns struct {
	seed  maphash.Seed
	taken [256]chan struct{}
}

func newTurns() *turns {
	t := &turns{seed: maphash.MakeSeed()}
	for i := range t.taken {
		t.taken[i] = make(chan struct{}, 1)
	}
	return t
}

// A seriesSave is a save that waits for its turn.
type seriesSave struct {
	*timeline.Save
	turns *turns
}

func (s seriesSave) Write(ctx context.Context, c *client.Client) error {
	taken := s.turns.taken[maphash.String(s.turns.seed, s.Key)%uint64(len(s.turns.taken))]
	select {
	case taken <- struct{}{}:
		defer func() { <-taken }()
		return s.Save.Write(ctx, c)
	case <-ctx.Done():
		return ctx.Err()
	}
}
