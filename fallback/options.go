package fallback

import (
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/fallback/breaker"
)

// An Option changes a setting of one wrapped function.
type Option func(*settings)

type settings struct {
	shaping
	breaker               breaker.Config
	timeout, storeTimeout time.Duration
	retention             time.Duration
	answers               []error
	hooks                 []func(Event)
	logger                *slog.Logger
}

const (
	minRetention = time.Minute
	maxRetention = 500 * 24 * time.Hour
)

// Timeout is how long the backend has to answer, after which its context ends and the call
// has failed. The default is a second. Keep it and the [StoreTimeout] within your callers'
// deadlines: a caller whose context ends gets no saved answer.
func Timeout(d time.Duration) Option { return func(s *settings) { s.timeout = d } }

// StoreTimeout is how long a caller waits for a saved answer. The default is half a second.
// After half of it, any replica may answer from what it has, without a quorum.
func StoreTimeout(d time.Duration) Option { return func(s *settings) { s.storeTimeout = d } }

// Threshold is how many backend calls must fail in a row to open the breaker. The default is 5.
func Threshold(failures int) Option { return func(s *settings) { s.breaker.Threshold = failures } }

// Cooldown is how long an open breaker waits before a probe. The wait doubles after
// each failed probe, from first up to longest. The defaults are a second and a minute.
func Cooldown(first, longest time.Duration) Option {
	return func(s *settings) { s.breaker.FirstWait, s.breaker.LongestWait = first, longest }
}

// Retention is the age up to which an answer is kept and served, from a minute to 500 days.
// The default is a day.
func Retention(d time.Duration) Option { return func(s *settings) { s.retention = d } }

// AnswerErrors names the errors that are answers, such as "not found". A backend's error that matches
// one by [errors.Is] goes to the caller and does not count as a failure. It is saved in place
// of the key's older value, so what was deleted does not come back in an outage: the caller then gets
// the error that is named here. Errors are saved by their text, which must differ.
func AnswerErrors(errs ...error) Option {
	return func(s *settings) { s.answers = append(s.answers, errs...) }
}

// Hook adds a function that is told of every [Event], for metrics. It is called
// from many goroutines, some of them on the way of an answer, and must not block.
func Hook(hook func(Event)) Option { return func(s *settings) { s.hooks = append(s.hooks, hook) } }

// Logger gets changes of state, panics, the start and end of trouble with the store, and once
// a minute why an answer was not saved. The default is [slog.Default].
func Logger(logger *slog.Logger) Option { return func(s *settings) { s.logger = logger } }

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_./-]{0,127}$`)

// newSettings applies the options to the defaults, and reports all that is wrong with the result.
func newSettings(name string, options []Option) (settings, error) {
	s := settings{
		breaker: breaker.Config{Threshold: 5, FirstWait: time.Second, LongestWait: time.Minute},
		timeout: time.Second, storeTimeout: time.Second / 2, retention: 24 * time.Hour, logger: slog.Default(),
	}
	for _, option := range options {
		option(&s)
	}
	var problems []error
	require := func(ok bool, format string, args ...any) {
		if !ok {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	require(validName.MatchString(name), "a name has 1 to 128 letters, digits and _./- and begins with a letter or digit")
	require(s.timeout >= time.Millisecond, "a Timeout of %v is under a millisecond", s.timeout)
	require(s.storeTimeout >= time.Millisecond, "a StoreTimeout of %v is under a millisecond", s.storeTimeout)
	require(s.breaker.Threshold > 0, "a Threshold of %d is not positive", s.breaker.Threshold)
	require(time.Millisecond <= s.breaker.FirstWait && s.breaker.FirstWait <= s.breaker.LongestWait,
		"a Cooldown from %v to %v must begin at a millisecond or more, and not shrink", s.breaker.FirstWait, s.breaker.LongestWait)
	require(minRetention <= s.retention && s.retention <= maxRetention, "a Retention of %v is not between a minute and 500 days", s.retention)
	require(s.logger != nil, "the Logger is nil")
	require(!slices.ContainsFunc(s.hooks, func(hook func(Event)) bool { return hook == nil }), "a Hook is nil")
	texts := map[string]bool{}
	for _, answer := range s.answers {
		if require(answer != nil, "one of the AnswerErrors is nil"); answer != nil {
			require(!texts[answer.Error()], "two of the AnswerErrors have the text %q", answer)
			texts[answer.Error()] = true
		}
	}
	if len(problems) > 0 {
		return s, named(name, errors.Join(problems...))
	}
	return s, nil
}

// answerIn returns the one of the AnswerErrors that err matches, or nil.
func (s *settings) answerIn(err error) error {
	for _, answer := range s.answers {
		if errors.Is(err, answer) {
			return answer
		}
	}
	return nil
}

// answerWith returns the one of the AnswerErrors that has this text, or nil.
func (s *settings) answerWith(text string) error {
	for _, answer := range s.answers {
		if answer.Error() == text {
			return answer
		}
	}
	return nil
}

// named says which function an error of this package is about.
func named(name string, err error) error { return fmt.Errorf("fallback %q: %w", name, err) }
