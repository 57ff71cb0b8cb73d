package live

import (
	"context"
	"errors"
)

// Nested returns a world that stops together with this one, but for the one reason that
// stops it alone. The two share their clock, their network and their counts.
func (w *World) Nested(alone error) *World {
	ctx, stop := context.WithCancelCause(w.ctx)
	return &World{ctx: ctx, started: w.started, send: w.send, reached: w.reached, stop: func(reason error) {
		if !errors.Is(reason, alone) {
			w.stop(reason)
		}
		stop(reason)
	}}
}
