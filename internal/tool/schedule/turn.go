package schedule

import "time"

// maxAttempts bounds the failures at one due time.
const maxAttempts = 5

// A watch is a schedule as one runner sees it.
type watch struct {
	record
	due time.Time // the record's next
	// unchanged is since when, by the runner's monotonic clock, the run has been as it is.
	unchanged time.Time
}

// A turn is an idle runner's look at the schedules.
type turn struct {
	node string
	// now is the cluster's time.
	now time.Time
	// lease is the silence after which a claim may be taken over, and the pause after a failure.
	lease time.Duration
}

// wanted returns the run that the node should claim, if any, given for how long the
// latest has been unchanged. One run stands for all the due times that have been missed.
func (t turn) wanted(w *watch, quiet time.Duration) (run Run, ok bool) {
	last, isDue := w.Run, !w.due.IsZero() && !t.now.Before(w.due)
	own := last.Node == t.node
	run = Run{Due: last.Due, Attempt: last.Attempt + 1, Node: t.node, State: Running}
	if isDue {
		run.Due, run.Attempt = w.due, 1
	}
	switch last.State {
	case Running: // if it is this node's, the node has been restarted
		return run, own || quiet > t.lease
	case Publishing: // only its own node can tell whether it left a file
		return run, isDue && quiet > t.lease
	case Failed: // the fault may be in the node, so the others go first
		return run, (isDue || last.Attempt < maxAttempts) && (quiet > 2*t.lease || !own && quiet > t.lease)
	case Done: // its node goes first, so that a series stays in one folder
		return run, isDue && (own || t.now.Sub(w.due) > t.lease/10)
	default:
		return run, isDue
	}
}
