package fallback

import "time"

// An Event is something that a [Hook] is told. Its strings make good labels for metrics.
type Event struct {
	// Function is the name that the function was wrapped under.
	Function string
	Kind     EventKind
	// State is the breaker's, just after the event.
	State State
	// Duration and Err are as the Kind says, and otherwise zero.
	Duration time.Duration
	Err      error
}

// An EventKind says what has happened. Later versions may add kinds.
type EventKind string

// The kinds of event.
const (
	// BackendAnswered is a backend call that took Duration. Err is set if it is one of the [AnswerErrors].
	BackendAnswered EventKind = "backend_answered"
	// BackendFailed is a backend call that failed with Err after Duration.
	BackendFailed EventKind = "backend_failed"
	// CallShared is a caller that joined a backend call under way.
	CallShared EventKind = "call_shared"
	// SavedServed is a caller that got a saved answer, whose age is Duration.
	SavedServed EventKind = "saved_served"
	// SavedMissed is a saved answer that was wanted and not had. Err says why, unless there was none.
	SavedMissed EventKind = "saved_missed"
	// SaveDone is an answer that was written, or found a newer one, after Duration.
	SaveDone EventKind = "save_done"
	// SaveDropped is an answer that was not saved, because of Err.
	SaveDropped EventKind = "save_dropped"
	// StateChanged is a change to State.
	StateChanged EventKind = "state_changed"
	// StoreFailed is a check of the shapes or a reading of the switch that failed with Err.
	StoreFailed EventKind = "store_failed"
)

// emit tells the hooks. Its caller holds no lock, so they may use the function.
func (g *guard) emit(e Event) {
	if len(g.hooks) == 0 {
		return
	}
	if e.Function = g.name; e.State == "" {
		e.State = g.State()
	}
	for _, hook := range g.hooks {
		hook(e)
	}
}
