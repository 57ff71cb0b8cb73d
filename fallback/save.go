package fallback

import (
	"context"
	"time"

	"github.com/patchouli/patchouli/internal/caller/host"
	"github.com/patchouli/patchouli/internal/fallback/saved"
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
		g.noteDropped(err)
	} else {
		g.emit(Event{Kind: SaveDone, Duration: time.Since(began)})
	}
	return err
}

// noteDropped also logs, or a service without a hook would learn only in an outage that nothing is saved.
func (g *guard) noteDropped(cause error) {
	g.dropLog.Do(func() { g.logger.Warn("an answer was not saved; this is logged once a minute at most", "error", cause) })
	g.emit(Event{Kind: SaveDropped, Err: cause})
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
