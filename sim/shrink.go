package sim

import (
	"context"
	"iter"
	"runtime"
	"slices"
	"time"
)

// A change to a script shifts all that comes after it, and may lose the failure by mere
// timing. So each is tried in several variations, and in more once few are left to try.
var variationsToTry = []uint64{1, 4, 16, 48}

// Shrink looks for a run with fewer faults and operations that fails by the same check.
// It uses every core, and returns the smallest that it has found when ctx ends or no
// change helps. If the run does not fail, it is returned as it is.
func Shrink(ctx context.Context, opts Options) (Options, Result) {
	for smaller := range Shrinking(ctx, opts) {
		opts = smaller
	}
	opts.Trace = nil
	return opts, Run(opts)
}

// Shrinking yields the run, if it fails, and then each smaller one that [Shrink] finds.
func Shrinking(ctx context.Context, opts Options) iter.Seq[Options] {
	opts.Trace = nil
	return func(yield func(Options) bool) {
		s := shrinker{opts, Run(opts)}
		if s.result.Check == "" {
			return
		}
		s.best.Duration, s.best.Script = opts.duration(), new(s.result.Script)
		if s.best.Script.Clients == 0 {
			s.best.Script.Clients = drawScenario(opts.Seed, s.best.Duration, s.best.Script).clients
		}
		if !yield(s.best) {
			return
		}
		for _, variations := range variationsToTry {
			for changed := true; changed; {
				changed = false
				for _, pass := range []pass{endEarlier, withoutFaults, beginLater, withoutGaps, withFewerClients} {
					for ctx.Err() == nil && s.improve(ctx, pass, variations) {
						if changed = true; !yield(s.best) {
							return
						}
					}
				}
			}
		}
	}
}

type shrinker struct {
	best   Options
	result Result
}

// A pass proposes smaller runs, the boldest first.
type pass func(Options) iter.Seq[Options]

// improve takes the first proposal that fails in the same way.
func (s *shrinker) improve(ctx context.Context, propose pass, variations uint64) bool {
	tries := func(yield func(Options) bool) {
		for variation := range variations {
			for o := range propose(s.best) {
				if ctx.Err() != nil || !yield(o.edited(func(s *Script) { s.Variation += variation })) {
					return
				}
			}
		}
	}
	for o, result := range runAll(tries, runtime.GOMAXPROCS(0)) {
		if result.Check == s.result.Check && (len(o.Script.Faults) < len(s.best.Script.Faults) || result.Ops <= s.result.Ops) {
			s.best, s.result = o, result
			return true
		}
	}
	return false
}

// edited returns a copy that shares nothing with o's script.
func (o Options) edited(edit func(*Script)) Options {
	o.Script = new(*o.Script)
	o.Script.Faults = slices.Clone(o.Script.Faults)
	edit(o.Script)
	return o
}

const shortestRun = time.Second

// endEarlier leaves the beginning of the run as it was, so it is the safest change.
func endEarlier(o Options) iter.Seq[Options] {
	return func(yield func(Options) bool) {
		for _, eighths := range []time.Duration{2, 4, 6, 7} {
			end := (o.Duration * eighths / 8).Truncate(time.Millisecond)
			if end >= shortestRun && !yield(o.without(end, o.Duration)) {
				return
			}
		}
	}
}

// beginLater drops the first faults, and leaves the cluster time to be founded.
func beginLater(o Options) iter.Seq[Options] {
	return func(yield func(Options) bool) {
		for _, eighths := range []time.Duration{6, 4, 2} {
			until := (o.Duration * eighths / 8).Truncate(time.Millisecond)
			if until > 2*shortestRun && !yield(o.without(shortestRun, until)) {
				return
			}
		}
	}
}

// withoutGaps halves the time between two faults.
func withoutGaps(o Options) iter.Seq[Options] {
	return func(yield func(Options) bool) {
		var previous time.Duration
		for _, f := range o.Script.Faults {
			if gap := f.At - previous; gap >= shortestRun && !yield(o.without((f.At-gap/2).Truncate(time.Millisecond), f.At)) {
				return
			}
			previous = f.At
		}
	}
}

// without cuts a stretch of time out of the run, with the faults that begin in it.
func (o Options) without(from, until time.Duration) Options {
	closeUp := func(t time.Duration) time.Duration { return max(min(t, from), t-(until-from)) }
	o.Duration = closeUp(o.Duration)
	return o.edited(func(s *Script) {
		s.Faults = slices.DeleteFunc(s.Faults, func(f Fault) bool { return from <= f.At && f.At < until })
		for i := range s.Faults {
			s.Faults[i].At = closeUp(s.Faults[i].At)
		}
		s.ClientsFrom = closeUp(s.ClientsFrom)
	})
}

// withoutFaults drops all faults, and then ever shorter runs of them.
func withoutFaults(o Options) iter.Seq[Options] {
	faults := o.Script.Faults
	return func(yield func(Options) bool) {
		for size := len(faults); size > 0; size /= 2 {
			for from := 0; from < len(faults); from += size {
				if !yield(o.edited(func(s *Script) { s.Faults = slices.Delete(s.Faults, from, min(from+size, len(faults))) })) {
					return
				}
			}
		}
	}
}

// withFewerClients also has them begin later.
func withFewerClients(o Options) iter.Seq[Options] {
	return func(yield func(Options) bool) {
		working := o.Duration - o.Script.ClientsFrom
		for _, part := range []time.Duration{2, 4} {
			if working >= shortestRun/2 && !yield(o.edited(func(s *Script) { s.ClientsFrom += (working / part).Truncate(time.Millisecond) })) {
				return
			}
		}
		if o.Script.Clients > 1 {
			yield(o.edited(func(s *Script) { s.Clients-- }))
		}
	}
}
