// Package workload decides what test clients ask, and keeps the history of what
// they were told, for package linearizability to check.
//
// Requests go to families: a few keys that are used in one way and that no other
// family touches. Values are unique and most writes are not idempotent, so a
// lost, repeated, reordered or half-applied write shows in a later reply. To
// keep the check cheap, a family never has more than a few writes in doubt, and
// gives way to a fresh one when it has grown old.
//
// A Workload is deterministic, and not safe for concurrent use. The store must
// start empty, and every request from Next or Audit that was sent must reach
// Record, each client's in order.
package workload

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/linearizability"
)

// Options says what a Workload may ask for.
type Options struct {
	// TTLs adds families whose keys and elements expire.
	TTLs bool
	// Skew is the checker's. TTLs are a few times as long, so that early and late
	// expiry can be told from an error of the clock.
	Skew time.Duration
	// OnlyRESP leaves out what plain commands and MULTI cannot say: conditions,
	// rehearsals, holds, and transactions that are all or nothing.
	OnlyRESP bool
	// Sharded is for a cluster whose slots move between shards. Most families have
	// their keys in several slots. It adds spread collections, and families that show
	// what a move might lose.
	Sharded bool
	// StaleReads adds reads that may see any earlier state.
	StaleReads bool
	// Ordered gives about half of the families to lists, sorted sets, SORT and bits. Some
	// of their commands block, for less than a second.
	Ordered bool
}

const (
	// maxInDoubt limits a family's writes that are in flight or of unknown outcome.
	// Checking may have to try every order of them.
	maxInDoubt = 5
	// maxUnknown is how many unknown outcomes retire a family.
	maxUnknown = 2
	// maxPipeline limits the requests from one call of Next.
	maxPipeline = 4
	// recentlyRetired is how many retired families still get a read now and then.
	recentlyRetired = 8
	// maxQuiet limits the families that hold writes back for a TTL, so that each
	// gets many reads around its deadline however fast the clients are.
	maxQuiet = 4
)

// A Workload generates requests and records their outcomes.
type Workload struct {
	rng  *rand.Rand
	opts Options

	patterns []*pattern // this seed's mix; one that is there twice is twice as likely
	breadth  int        // how many families are in use when none is busy or quiet
	families []*family
	active   []*family
	retired  []*family
	serial   int          // makes values unique
	taken    map[int]bool // the slots of recent keys

	clients map[int]*client
	history []linearizability.Operation
}

type client struct {
	outstanding []ticket // for the requests from Next that Record has yet to see

	// What it has yet to finish:
	series *series
	scan   *scan
	probe  probe

	// readBack reads a key of its last acknowledged write, until ReadBack takes it.
	readBack []request.Command
}

// A ticket remembers what a request was for.
type ticket struct {
	family *family
	role   role
	series *series // if it is part of one
}

type role int

const (
	reading role = iota
	writing
	watching
	scanning // a page after the first
)

// New returns a Workload with a mix of families that is drawn from rng.
func New(rng *rand.Rand, opts Options) *Workload {
	w := &Workload{rng: rng, opts: opts, breadth: 1 + rng.IntN(4), taken: map[int]bool{}, clients: map[int]*client{}}
	draw := func(from []*pattern, n int) {
		for range n {
			w.patterns = append(w.patterns, from[rng.IntN(len(from))])
		}
	}
	draw(lastingPatterns, 1+rng.IntN(len(lastingPatterns)))
	draw(spanningPatterns, 1+rng.IntN(len(spanningPatterns)))
	if opts.TTLs {
		draw(expiringPatterns, 1+rng.IntN(2*len(expiringPatterns)))
		draw(carryingPatterns, rng.IntN(len(carryingPatterns)))
	}
	if opts.Sharded {
		// Whatever else was drawn, these are at least two fifths of the mix.
		for range 1 + len(w.patterns)/6 {
			w.patterns = append(w.patterns, catalog, catalog, versioned)
			draw(spanningPatterns, 1)
			draw(spreadPatterns, 1+rng.IntN(2))
			if opts.TTLs {
				draw(enduringPatterns, 1)
				draw([]*pattern{shifts}, rng.IntN(3))
				draw(expiringSpreadPatterns, rng.IntN(2))
			}
		}
		w.breadth += 2 // so that pipelines mix slots
	}
	if opts.Ordered {
		share := 1 + len(w.patterns)/5
		draw(orderedPatterns, 3*share)
		draw(queuePatterns, share+w.rng.IntN(share))
		if opts.TTLs {
			draw(expiringOrderedPatterns, share)
		}
	}
	return w
}

func (w *Workload) client(id int) *client {
	if w.clients[id] == nil {
		w.clients[id] = &client{}
	}
	return w.clients[id]
}

// Next returns a client's next request, or a short pipeline. Now is true time.
func (w *Workload) Next(client int, now time.Time) []request.Request {
	c := w.client(client)
	if s := c.series; s != nil {
		c.series = nil
		if r, role, ok := s.next(w.dice(s.family, now)); ok {
			return []request.Request{c.issue(ticket{s.family, role, s}, r)}
		}
	}
	if len(c.probe.reads) > 0 {
		return w.continueProbe(c)
	}
	if s := c.scan; s != nil && w.rng.IntN(2) == 0 {
		return []request.Request{c.issue(ticket{family: s.family, role: scanning}, s.nextPage())}
	}
	if reads := w.keepVigil(c, now); reads != nil {
		return reads
	}
	if w.opts.StaleReads && w.rng.IntN(4) == 0 {
		f := w.pick(true, now)
		if r, ok := w.staleRead(f); ok {
			return []request.Request{c.issue(ticket{family: f, role: reading}, r)}
		}
	}
	return w.pipeline(c, now)
}

// pipeline returns requests that follow from no earlier one.
func (w *Workload) pipeline(c *client, now time.Time) []request.Request {
	length := 1
	if w.rng.IntN(3) == 0 {
		length = 2 + w.rng.IntN(maxPipeline-1)
	}
	onlyReads := w.rng.IntN(5) == 0
	f := w.pick(onlyReads, now)
	if onlyReads && f.inFlight > 0 && w.rng.IntN(2) == 0 {
		if c.probe = w.newProbe(f); len(c.probe.reads) > 0 {
			return w.continueProbe(c)
		}
	}
	requests := make([]request.Request, length)
	for i := range requests {
		if i > 0 && w.rng.IntN(4) == 0 {
			f = w.pick(onlyReads, now)
		}
		d := w.dice(f, now)
		switch {
		case onlyReads || w.rng.IntN(6) == 0 || !f.takesWrites(now):
			requests[i] = c.issue(ticket{family: f, role: reading}, d.read())
		case length == 1 && !w.opts.OnlyRESP && w.rng.IntN(10) < f.pattern.watches:
			s := w.newSeries(f)
			requests[i] = c.issue(ticket{f, watching, s}, s.watch(d))
		case !w.opts.OnlyRESP && w.rng.IntN(30) == 0:
			requests[i] = c.issue(ticket{family: f, role: reading}, d.write())
			requests[i].Rehearse = true
		default:
			requests[i] = c.issue(ticket{family: f, role: writing}, d.write())
		}
	}
	return requests
}

func (c *client) issue(t ticket, r request.Request) request.Request {
	c.outstanding = append(c.outstanding, t)
	if t.role == writing {
		t.family.inFlight++
		t.family.writesLeft--
	}
	return r
}

// pick chooses a family, and starts a new one if none takes writes. One that is
// quiet makes room for another: time, not requests, will end its wait.
func (w *Workload) pick(onlyReads bool, now time.Time) *family {
	if onlyReads && len(w.retired) > 0 && w.rng.IntN(16) == 0 {
		return w.retired[len(w.retired)-1-w.rng.IntN(min(len(w.retired), recentlyRetired))]
	}
	w.active = slices.DeleteFunc(w.active, func(f *family) bool {
		if f.isSpent() {
			w.retired = append(w.retired, f)
		}
		return f.isSpent()
	})
	hot := slices.IndexFunc(w.active, func(f *family) bool { return f.pattern.hot && f.takesWrites(now) })
	if hot >= 0 && w.rng.IntN(4) > 0 {
		return w.active[hot]
	}
	if len(w.active)-w.quiet(now) >= w.breadth {
		start := w.rng.IntN(len(w.active))
		for i := range w.active {
			if f := w.active[(start+i)%len(w.active)]; onlyReads || f.takesWrites(now) {
				return f
			}
		}
	}
	f := w.newFamily(w.patterns[w.rng.IntN(len(w.patterns))])
	w.families, w.active = append(w.families, f), append(w.active, f)
	return f
}

// quiet counts the active families that hold writes back for a TTL.
func (w *Workload) quiet(now time.Time) (n int) {
	for _, f := range w.active {
		if f.isQuiet(now) {
			n++
		}
	}
	return n
}

// Keys returns the keys of the families that are in use, oldest first. Moves that
// are aimed at their slots meet requests.
func (w *Workload) Keys() (keys []string) {
	for _, f := range w.active {
		if !f.isSpent() {
			keys = append(keys, f.keys...)
		}
	}
	return keys
}

// A Moment is when a call or a return happened.
type Moment struct {
	// Order must grow from one moment to the next, across all clients.
	Order int64
	// Time is true time.
	Time time.Time
}

// Record adds requests that were sent as one pipeline to the history. One that
// has no Reply has an unknown outcome.
func (w *Workload) Record(client int, requests []request.Request, call, ret Moment) {
	c := w.client(client)
	for i := range requests {
		op := Operation(&requests[i], call, ret)
		op.Client, op.Pipelined = client, i > 0
		if len(c.outstanding) > 0 { // or it is from Audit
			t := c.outstanding[0]
			c.outstanding = c.outstanding[1:]
			if t.series != nil {
				t.series.backdate(&op)
			}
			if requests[i].Stale {
				w.history = append(w.history, t.family.fromThePast(&requests[i], op)...)
				continue
			}
			w.settle(c, t, &requests[i], &op)
		}
		w.history = append(w.history, op)
	}
}

// settle notes what came of a request, for those that follow it.
func (w *Workload) settle(c *client, t ticket, r *request.Request, op *linearizability.Operation) {
	if t.role == writing {
		t.family.inFlight--
		if op.Outcome == linearizability.Unknown {
			t.family.unknown++
		}
		if op.Outcome == linearizability.Answered {
			c.readBack = t.family.readOf(r)
		}
		if w.rng.IntN(8) == 0 {
			c.probe = w.newProbe(t.family)
		}
	}
	switch {
	case op.Outcome != linearizability.Answered: // a series ends, and a scan asks for the same page again
	case t.series != nil:
		if t.series.settle(t, r, op.Reply) {
			c.series = t.series
		}
	case t.role == scanning || c.scan == nil:
		c.scan = unfinishedScan(t.family, op)
	}
}

// Audit returns reads of everything that was ever written, each of one key. Run
// and Record them once faults have stopped.
func (w *Workload) Audit() []request.Request {
	var requests []request.Request
	for _, f := range w.families {
		for _, c := range f.onEachKey(append([]string{f.pattern.readWhole}, f.pattern.audits...)...) {
			requests = append(requests, request.Request{Commands: []request.Command{c}})
		}
	}
	return requests
}

// History returns all that has been recorded. The caller must not modify it.
func (w *Workload) History() []linearizability.Operation { return slices.Clip(w.history) }
