package sim

import "time"

// A timeline is what a failure's page shows of a run.
type timeline struct {
	boots, offices, faults []span
}

// A span is something that held for a while.
type span struct {
	lane, label string
	from, until time.Duration
}

func (t *timeline) boot(node string, now time.Duration) {
	t.boots = append(t.boots, span{node, node, now, forever})
}

func (t *timeline) crash(node string, now time.Duration) {
	endSpans(t.boots, now, func(s span) bool { return s.label == node })
	endSpans(t.offices, now, func(s span) bool { return s.label == node })
}

func (t *timeline) elect(node, group string, now time.Duration) {
	t.offices = append(t.offices, span{group, node, now, forever})
}

func (t *timeline) depose(node, group string, now time.Duration) {
	endSpans(t.offices, now, func(s span) bool { return s.lane == group && s.label == node })
}

func (t *timeline) fault(what string, now, lasting time.Duration) {
	t.faults = append(t.faults, span{label: what, from: now, until: now + lasting})
}

func endSpans(spans []span, now time.Duration, matches func(span) bool) {
	for i := range spans {
		if spans[i].until == forever && matches(spans[i]) {
			spans[i].until = now
		}
	}
}
