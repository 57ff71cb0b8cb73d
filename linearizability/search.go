package linearizability

import (
	"cmp"
	"html"
	"math/big"
	"slices"

	"github.com/anishathalye/porcupine"
)

// A search looks for an order of one partition's events. Porcupine proposes the
// next event and remembers dead ends; the search says whether the event fits.
type search struct {
	*partition
	execution execution
	steps     int
	maxSteps  int
	exhausted bool
	furthest  *position // where the most answers had been explained
}

// A position is the result of some events in some order.
type position struct {
	// worlds holds every state that the store could be in, since the order does
	// not settle when things expired or what a random command chose.
	worlds []world

	// The rest follows from which events have happened, or serves only reports,
	// so it has no part in comparing positions.
	previous *position
	last     *event
	answered int
	ordered  *big.Int // has a bit for each past event that is in an explicit order
	spent    bool     // nothing more is worth trying from here
}

func newSearch(p *partition, opts Options) *search {
	return &search{
		partition: p,
		execution: execution{keyspace: &p.keys, slack: slack(opts)},
		maxSteps:  cmp.Or(opts.MaxSteps, defaultMaxSteps),
	}
}

func (s *search) model() porcupine.Model {
	return porcupine.Model{
		Init: func() any {
			s.furthest = &position{worlds: []world{emptyWorld(len(s.keys.all))}, ordered: new(big.Int)}
			return s.furthest
		},
		Step: func(state, input, _ any) (bool, any) {
			next := s.step(state.(*position), input.(*event))
			return next != nil, next
		},
		Equal: func(a, b any) bool { return sameWorlds(a.(*position).worlds, b.(*position).worlds) },
		Hash: func(state any) uint64 {
			var sum uint64
			for _, w := range state.(*position).worlds {
				sum += w.hash
			}
			return sum
		},
		DescribeOperation: func(input, _ any) string { return input.(*event).summary() },
		// Porcupine's page shows an operation as text, but a state as HTML.
		DescribeState: func(state any) string {
			return html.EscapeString(join(state.(*position).worlds, " or ", s.describeWorld))
		},
	}
}

// step returns the position after e, or nil if e cannot come next or need not.
func (s *search) step(at *position, e *event) *position {
	if at.answered == s.answered {
		return at // only unknown events are left, and they never happened
	}
	if s.exhausted || at.spent || !at.allows(e) {
		return nil
	}
	worlds := s.outcomes(at.worlds, e)
	if len(worlds) == 0 || s.exhausted {
		return nil
	}
	if sameWorlds(worlds, at.worlds) {
		if e.Outcome == Unknown {
			return nil // the same as not happening, which keeps more options
		}
		// If any order works from here, then one works that starts with this
		// read. Trying no other makes concurrent reads cost n steps, not 2^n.
		at.spent = !e.writes && !slices.ContainsFunc(e.after, at.awaits)
	}

	next := &position{worlds: worlds, previous: at, last: e, answered: at.answered, ordered: at.ordered}
	if len(e.after)+len(e.before) > 0 {
		next.ordered = new(big.Int).SetBit(at.ordered, e.index, 1)
	}
	if e.Outcome == Answered {
		next.answered++
	}
	if next.answered > s.furthest.answered {
		s.furthest = next
	}
	return next
}

// awaits reports whether an event that is in an explicit order has yet to happen.
func (p *position) awaits(e *event) bool { return p.ordered.Bit(e.index) == 0 }

// allows reports whether e may come next, as far as explicit orders go.
func (p *position) allows(e *event) bool {
	for _, earlier := range e.after {
		if earlier.Outcome == Answered && p.awaits(earlier) {
			return false
		}
	}
	return !slices.ContainsFunc(e.before, func(later *event) bool { return !p.awaits(later) })
}

// outcomes returns the distinct worlds that e can leave behind while giving the
// reply that the client got, sorted by hash.
func (s *search) outcomes(worlds []world, e *event) []world {
	var results []world
	for _, w := range worlds {
		for reply := range s.execution.all(w, e) {
			if s.steps++; s.steps > s.maxSteps {
				s.exhausted = true
				return nil
			}
			if e.Outcome == Unknown || e.begins || reply.matches(e.Reply) {
				results = append(results, s.execution.result())
			}
		}
	}
	slices.SortFunc(results, func(a, b world) int { return cmp.Compare(a.hash, b.hash) })
	return s.withoutAged(slices.CompactFunc(results, world.equal), e.now.earliest)
}

// maxCompared limits how many worlds withoutAged compares, each with each.
const maxCompared = 64

// withoutAged drops each world that another can still become by mere expiry. So
// an item vanishes only when it is missed, and not whenever it might have.
func (s *search) withoutAged(worlds []world, now int64) []world {
	if len(worlds) < 2 || len(worlds) > maxCompared {
		return worlds
	}
	return slices.DeleteFunc(slices.Clone(worlds), func(w world) bool {
		dueBy := add(max(now, w.notBefore), s.execution.slack)
		return slices.ContainsFunc(worlds, func(other world) bool { return !other.equal(w) && other.agesInto(w, dueBy) })
	})
}

func sameWorlds(a, b []world) bool { return slices.EqualFunc(a, b, world.equal) }
