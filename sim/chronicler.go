package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/caller/own"
	"github.com/patchouli/patchouli/internal/observe/history"
)

const checkChronicle = "history of figures"

// A chronicler stores samples as nodes do: through any node, again after a failure, and
// beside another writer of the same. Each must then count once.
type chronicler struct {
	*cluster
	dice dice
	// Sample i has the value i. Those before stored have been acknowledged.
	samples []history.Sample
	stored  int
}

func newChronicler(c *cluster) *chronicler {
	return &chronicler{cluster: c, dice: newDice(c.scenario.seed, "chronicler", 0)}
}

func (*chronicler) keys() []string { return []string{history.Cluster.Key(history.Minute)} }

// latest is the time of the newest sample, which has nothing to do with the cluster's.
func (c *chronicler) latest() time.Time {
	return time.Unix(0, 0).Add(1000*24*time.Hour - time.Minute + time.Duration(len(c.samples))*3*history.Interval)
}

func (c *chronicler) start() {
	if c.healed {
		return
	}
	c.after(c.dice.spread(100*time.Millisecond, 2*time.Second), c.start)
	sample := history.NewSample(c.latest())
	sample.Set(history.Requests, float64(len(c.samples)))
	c.samples = append(c.samples, sample)
	for range 1 + c.dice.IntN(2) {
		c.store(oneOf(c.dice, c.machines...))
	}
}

func (c *chronicler) store(m *machine) {
	through := len(c.samples)
	addition := history.Cluster.Add(c.samples[max(0, c.stored-c.dice.IntN(4)):], c.latest())
	if addition == nil {
		return
	}
	c.send(m, addition.Read(), func(found []byte) {
		acknowledge := func([]byte) { c.stored = max(c.stored, through) }
		switch write, err := addition.Write(found); {
		case err != nil:
			c.violate(checkChronicle, err)
		case write == nil:
			acknowledge(nil)
		default:
			c.send(m, *write, acknowledge)
		}
	})
}

// send calls back only if the request succeeds.
func (c *chronicler) send(m *machine, r request.Request, succeeded func(answer []byte)) {
	if p := m.running(); p != nil {
		x := &exchange{process: p, requests: []request.Request{r}}
		x.done = func() {
			c.recordBytes(x.requests[0].Reply)
			if _, err := own.Decode(x.requests[0].Reply); err == nil && !p.dead {
				succeeded(x.requests[0].Reply)
			}
		}
		x.start(tryTimeout)
	}
}

func (c *chronicler) conclude(m *machine) error {
	unchecked := []history.Resolution{history.Minute, history.Hour, history.Day}
	return c.eventually(recoveryBound, func() error {
		switch {
		case c.stored < len(c.samples):
			c.store(m)
			return errors.New("the history takes no samples")
		case len(unchecked) == 0:
			return nil
		}
		r := unchecked[0]
		query := history.Cluster.Query(r)
		query.Stale = false
		c.send(m, query, func(answer []byte) {
			unchecked = slices.DeleteFunc(unchecked, func(other history.Resolution) bool { return other == r })
			c.checkRing(r, answer)
		})
		return errors.New("the history cannot be read")
	})
}

func (c *chronicler) checkRing(r history.Resolution, answer []byte) {
	points, err := r.Read(answer, c.latest())
	c.violate(checkChronicle, err)
	// Like any key with a deadline, a ring may expire early if the clocks do not agree.
	if !c.timingIsPromised() {
		return
	}
	next := 0
	for _, p := range points {
		got, _ := p.Of(history.Requests)
		last := next + got.Samples - 1
		if want := (history.Summary{Samples: got.Samples, Min: float64(next), Mean: float64(next+last) / 2, Max: float64(last)}); got != want {
			c.violate(checkChronicle, fmt.Errorf("a point by %s is %+v, and not %+v", r.Name, got, want))
		}
		next = last + 1
	}
	if next != len(c.samples) {
		c.violate(checkChronicle, fmt.Errorf("the points by %s count %d samples of %d", r.Name, next, len(c.samples)))
	}
}
