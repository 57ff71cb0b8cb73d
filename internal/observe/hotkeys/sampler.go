// Package hotkeys finds the keys that a node's callers use most.
//
// A [Sampler] looks at a few hundred keys a second however busy the node is, and so at
// every key while it is quiet. It keeps a small tally for each ten seconds of the last minute.
package hotkeys

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/sm"
)

const (
	// samplesPerSecond is the aim. Twice as many double the stride without waiting for the second to end.
	samplesPerSecond = 256
	// maxKeysPerRequest bounds the time to count a request. Its later keys go unseen.
	maxKeysPerRequest = 256

	period  = 10 * time.Second
	periods = 6
)

// A Sampler is safe for concurrent use.
type Sampler struct {
	// stride is how many requests one sample stands for.
	stride atomic.Int64
	random func(n int64) int64
	start  time.Time

	mu      sync.Mutex
	tallies [periods]tally
	// samples counts since the stride last changed, and weight since the second began.
	samples, weight int64
	timing          bool // whether a second has begun
}

// NewSampler returns a sampler that needs no closing.
func NewSampler() *Sampler {
	s := &Sampler{random: rand.Int64N, start: time.Now()}
	s.stride.Store(1)
	return s
}

// A Sample is some requests of a pipeline, and on a busy node mostly none.
type Sample struct {
	requests []*request.Request
	stride   int64
}

// Choose picks among requests that are about to run. It costs one random number.
func (s *Sampler) Choose(requests []request.Request) Sample {
	sample := Sample{stride: s.stride.Load()}
	for i := s.random(sample.stride); i < int64(len(requests)); i += sample.stride {
		if requests[i].Reply == nil && !requests[i].Own {
			sample.requests = append(sample.requests, &requests[i])
		}
	}
	return sample
}

type unseenKey struct{}

// Unseen returns a context whose requests are not counted, so that looking at keys does not heat them.
func Unseen(ctx context.Context) context.Context { return context.WithValue(ctx, unseenKey{}, true) }

// Count takes in those of a sample that have now been answered. The others will be passed again.
func (s *Sampler) Count(ctx context.Context, sample Sample) {
	if len(sample.requests) > 0 && ctx.Value(unseenKey{}) == nil {
		s.count(sample)
	}
}

func (s *Sampler) count(sample Sample) {
	s.mu.Lock()
	defer s.mu.Unlock()
	number := s.periodNow()
	current := &s.tallies[number%periods]
	if current.counters == nil || current.period != number {
		*current = newTally(number)
	}
	for _, r := range sample.requests {
		if r.Reply != nil {
			s.pace(int64(max(1, countKeys(current, r, sample.stride))), sample.stride)
		}
	}
}

func countKeys(t *tally, r *request.Request, weight int64) (counted int) {
	for _, c := range r.Commands {
		if len(c.Args) == 0 || sm.CheckNamespace(c.Namespace) != nil {
			continue
		}
		command, _ := sm.Lookup(c.Args[0])
		for _, at := range command.Keys(c.Args) {
			t.add(keyOf(c.Namespace, c.Args[at]), command.Write, weight)
			if counted++; counted == maxKeysPerRequest {
				return counted
			}
		}
	}
	return counted
}

func (s *Sampler) periodNow() int64 { return int64(time.Since(s.start) / period) }

// pace keeps the stride in step with the traffic.
func (s *Sampler) pace(samples, stride int64) {
	s.samples, s.weight = s.samples+samples, s.weight+samples*stride
	if s.samples >= 2*samplesPerSecond {
		s.samples = 0
		s.stride.Store(2 * stride)
	}
	s.beginSecond()
}

func (s *Sampler) beginSecond() {
	if !s.timing {
		s.timing = true
		time.AfterFunc(time.Second, s.endSecond)
	}
}

// endSecond is on a timer because the next sample may be hours away, if a long stride outlives its burst.
func (s *Sampler) endSecond() {
	s.mu.Lock()
	defer s.mu.Unlock()
	stride := max(1, s.weight/samplesPerSecond)
	s.stride.Store(stride)
	if s.samples, s.weight, s.timing = 0, 0, false; stride > 1 {
		s.beginSecond()
	}
}

// Hottest returns the last minute's hottest keys that a query asks for.
func (s *Sampler) Hottest(q Query) []Heat {
	var all []Heat
	s.mu.Lock()
	for _, t := range s.tallies {
		if t.period > s.periodNow()-periods {
			all = t.appendHeats(all)
		}
	}
	s.mu.Unlock()
	return q.merge(all)
}
