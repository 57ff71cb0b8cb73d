package fallback

import (
	"context"
	"time"

	"github.com/patchouli/patchouli/internal/host"
	"github.com/patchouli/patchouli/internal/saved"
)

// The pause before a write is tried again doubles from the first to the last.
const (
	firstPause = 50 * time.Millisecond
	lastPause  = time.Second
)

// save runs a job of the queue.
func (g *guard) save(ctx context.Context, job saved.Job) error {
	began := time.Now()
	err := g.usable(ctx)
	if err == nil {
		err = persist(ctx, func(ctx context.Context) error { return job.Write(ctx, g.client) })
	}
	if err != nil {
		g.emit(Event{Kind: SaveDropped, Err: err})
	} else {
		g.emit(Event{Kind: SaveDone, Duration: time.Since(began)})
	}
	return err
}

// persist repeats a request until the store has taken or refused it, or ctx ends.
func persist(ctx context.Context, request func(context.Context) error) error {
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		try, cancel := context.WithTimeout(ctx, backgroundTimeout)
		err := request(try)
		cancel()
		if !transient(err) {
			return err
		}
		if host.Sleep(ctx, host.Real{}, pause); ctx.Err() != nil {
			return err
		}
	}
}
