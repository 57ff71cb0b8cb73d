package fallback

import (
	"context"
	"errors"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/fallback/saved"
)

const (
	watchInterval = time.Second
	// recheckInterval is how often the shapes are checked again, in case the store has lost them.
	recheckInterval = time.Minute
	// backgroundTimeout bounds one try at anything that no caller waits for. It outlasts a failover.
	backgroundTimeout = 5 * time.Second
)

// A watcher is the goroutine that checks a function's shapes, follows its
// switch, and notices when trouble with the store is over.
type watcher struct {
	*guard
	bind    func(context.Context, *client.Client) error
	checkAt time.Time
	obeyed  saved.Switch
}

func (g *guard) watch(ctx context.Context, bind func(context.Context, *client.Client) error) {
	defer close(g.stopped)
	w := watcher{guard: g, bind: bind, obeyed: saved.Untouched}
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for {
		if err := w.look(ctx); err != nil && ctx.Err() == nil {
			g.noteTrouble(err)
			g.emit(Event{Kind: StoreFailed, Err: err})
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (w *watcher) look(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, backgroundTimeout)
	defer cancel()
	began := time.Now()
	if err := w.followSwitch(ctx); err != nil {
		return err
	}
	prompt := time.Since(began) <= w.storeTimeout/2
	if err := w.checkShapes(ctx); err != nil {
		return err
	}
	if prompt && w.trouble.Swap(nil) != nil {
		w.logger.Info("the store is answering again")
	}
	if !isClosed(w.checked) {
		close(w.checked)
	}
	return nil
}

func (w *watcher) followSwitch(ctx context.Context) error {
	order, err := saved.ReadSwitch(ctx, w.client, w.name)
	if errors.Is(err, client.ErrNotFound) {
		order = saved.Untouched
		if err = saved.Enlist(ctx, w.client, w.name); errors.Is(err, client.ErrQuota) {
			err = nil // it has no switch until there is room
		}
	}
	if err == nil && order != w.obeyed && order.State().Settable() {
		w.obeyed = order
		w.steer(func() { w.circuit.Set(order.State()) })
	}
	return err
}

// checkShapes fails only if it has no verdict.
func (w *watcher) checkShapes(ctx context.Context) error {
	if time.Now().Before(w.checkAt) {
		return nil
	}
	err := w.bind(ctx, w.client)
	// The shapes are compatible, though there is no room for them yet. Reading needs none.
	unstored := errors.Is(err, client.ErrQuota)
	switch {
	case err == nil || unstored:
		if w.refusal.Swap(nil) != nil {
			w.logger.Info("enabled again")
		}
	case errors.Is(err, ErrIncompatible):
		w.refusal.Store(&err)
		w.logger.Error("disabled: answers are neither saved nor read", "error", err)
		w.emit(Event{Kind: StoreFailed, Err: err})
	default:
		return err
	}
	if unstored {
		w.emit(Event{Kind: StoreFailed, Err: err})
	} else {
		w.checkAt = time.Now().Add(recheckInterval)
	}
	return nil
}

// noteTrouble keeps callers from waiting for a quorum, until the watcher gets a prompt answer.
func (g *guard) noteTrouble(err error) {
	if g.trouble.Swap(&err) == nil {
		g.logger.Warn("trouble with the store", "error", err)
	}
}
