package schedule

import (
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// A timetable returns the first due time after an instant, or zero if there is none.
type timetable func(after time.Time) time.Time

func parseCron(expression string) (timetable, error) {
	// The library panics on a zone with nothing after it.
	if !strings.Contains(expression, " ") && !strings.HasPrefix(expression, "@") {
		return nil, fmt.Errorf("the cron expression %q is neither five fields nor a word such as @daily", expression)
	}
	parsed, err := cron.ParseStandard(expression)
	if err != nil {
		return nil, fmt.Errorf("the cron expression %q: %w", expression, err)
	}
	if every, ok := parsed.(cron.ConstantDelaySchedule); ok {
		// The library rounds a period silently, and counts it from the last run, so it drifts.
		_, text, _ := strings.Cut(expression, "@every ")
		if period, _ := time.ParseDuration(text); period != every.Delay {
			return nil, fmt.Errorf("the period in %q is not a positive, whole number of seconds", expression)
		}
		return func(after time.Time) time.Time { return after.UTC().Truncate(every.Delay).Add(every.Delay) }, nil
	}
	// An expression without a zone takes that of the instant.
	next := func(after time.Time) time.Time { return parsed.Next(after.UTC()) }
	if next(time.Unix(0, 0)).IsZero() {
		return nil, fmt.Errorf("the cron expression %q never falls due", expression)
	}
	return next, nil
}
