package router

import (
	"context"
	"iter"
	"time"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/data/txn"
)

var modeOf = [...]Mode{txn.Logged: Write, txn.Read: Read, txn.StaleRead: StaleRead}

// A routine runs a protocol of package txn as a coroutine of the router's loop, and is
// most of its Env.
type routine struct {
	router *Router
	place  int // in router.routines
	// parked is called whenever the coroutine waits or ends, and tick on each of the router's.
	parked, tick func()
	// essential is passed on to its ops.
	essential bool

	next    func() (struct{}, bool)
	stop    func()
	yield   func(struct{}) bool
	running bool

	// awaited counts what must happen before the coroutine goes on.
	awaited   int
	ops       []Op
	decisive  *Op
	computing bool
	naps      int           // tells an interrupted wait's wake-up from the present one's
	since     time.Duration // of the present wait
	travel    time.Duration // how much of it the size of its ops may account for
	// failure is what every wait returns, until the protocol's user clears it.
	failure *Failure
	fetched int // bytes
}

func (t *routine) launch(r *Router, protocol func()) {
	t.router, t.place = r, len(r.routines)
	r.routines = append(r.routines, t)
	r.keepTicking()
	t.next, t.stop = iter.Pull(func(yield func(struct{}) bool) {
		t.yield = yield
		protocol()
	})
	t.resume()
}

func (t *routine) resume() {
	t.running = true
	_, alive := t.next()
	if t.running = false; !alive {
		r, last := t.router, len(t.router.routines)-1
		r.routines[last].place, r.routines[t.place] = t.place, r.routines[last]
		r.routines[last], r.routines = nil, r.routines[:last]
		t.Release()
		t.tick = func() {}
	}
	t.parked()
}

func (t *routine) Release() { t.router.fetched, t.fetched = t.router.fetched-t.fetched, 0 }

// arrive counts one awaited thing as done.
func (t *routine) arrive() {
	if t.awaited--; t.awaited == 0 && !t.running {
		t.resume()
	}
}

// await waits for all that has been counted.
func (t *routine) await() error {
	t.since = t.router.Loop.Now()
	if t.awaited > 0 && !t.yield(struct{}{}) {
		t.yield = nil
	}
	return t.failed()
}

func (t *routine) failed() error {
	switch {
	case t.yield == nil:
		return Failure{Reason: "the node has stopped"}
	case t.failure != nil:
		return *t.failure
	default:
		return nil
	}
}

// alarm returns what ends a wait that only it or interrupt can end.
func (t *routine) alarm() (ring func()) {
	t.naps++
	nap := t.naps
	t.awaited = 1
	return func() {
		if t.naps == nap {
			t.naps++
			t.arrive()
		}
	}
}

// interrupt makes the present wait fail, and all later ones.
func (t *routine) interrupt(reason string) {
	if t.failure == nil {
		t.failure = &Failure{Uncertain: t.undecided(), Reason: reason}
	}
	switch ops := t.ops; {
	case t.computing || t.awaited == 0:
	case len(ops) > 0:
		for i := range ops {
			ops[i].cancel(reason)
		}
	default:
		t.naps++
		t.arrive()
	}
}

// undecided reports whether the request may have taken effect, or may yet.
func (t *routine) undecided() bool { return t.decisive != nil && t.decisive.stage == sent }

func (t *routine) waited() time.Duration {
	if t.computing {
		return 0
	}
	return t.router.Loop.Now() - t.since - t.travel
}

func (t *routine) Owner(slot int) uint32 { return uint32(t.router.owners[slot]) }

func (t *routine) Redirect(moved slots.Range, to uint32) { t.router.redirect(moved, wire.GroupID(to)) }

func (t *routine) Reach(p *probe.Probe) { t.router.Loop.Reach(p) }

func (t *routine) Exchange(messages []txn.Message) error {
	if err := t.failed(); err != nil {
		return err
	}
	t.ops, t.awaited = make([]Op, len(messages)), len(messages)
	for i := range messages {
		m := &messages[i]
		t.ops[i] = Op{Group: wire.GroupID(m.Shard), Data: m.Data, Mode: modeOf[m.Path], Done: func(result []byte, f *Failure) { t.receive(m, result, f) }}
		if t.travel += t.router.Tuning.Patience(len(m.Data)) - t.router.Tuning.Patience(0); m.Decides {
			t.decisive = &t.ops[i]
		}
		t.ops[i].essential = t.essential
		t.Reach(m.Step())
		t.ops[i].start(t.router)
	}
	err := t.await()
	if t.travel = 0; t.yield != nil { // or else Abandon may be asking about them
		t.ops, t.decisive = nil, nil
	}
	return err
}

func (t *routine) receive(m *txn.Message, result []byte, f *Failure) {
	m.Result = result
	if m.Fetches {
		t.fetched += len(result)
		// Its own share has a limit too, and one that is alone must get through.
		if t.router.fetched += len(result); t.router.fetched-t.fetched > t.router.Tuning.QueueSize {
			f = &Failure{Reason: "transactions on this node hold too much data"}
		}
	}
	if f != nil && t.failure == nil {
		if f.Uncertain = f.Uncertain && m.Decides; f.Uncertain || f.Reason != shardGone {
			t.failure = f
		}
	}
	t.arrive()
}

func (t *routine) Sleep(d time.Duration) error {
	if err := t.failed(); err != nil {
		return err
	}
	t.router.Loop.After(d-time.Duration(t.router.Loop.Rand().Int64N(int64(d/2)+1)), t.alarm())
	return t.await()
}

func (t *routine) Compute(work func()) error {
	if err := t.failed(); err != nil {
		return err
	}
	t.computing, t.awaited = true, 1
	t.router.Loop.Go(func(context.Context) error { work(); return nil }, t.arrive)
	err := t.await()
	t.computing = false
	return err
}

// A Resolution is the Task of ending an attempt that has left a trace in a shard,
// unless its coordinator is alive.
type Resolution struct {
	Group wire.GroupID
	Trace txn.Trace
	// Done runs on the router's loop, whatever the outcome.
	Done func()

	routine
}

func (s *Resolution) start(r *Router) {
	ended := false
	// It begins anew if one step is refused, so those who wait for its locks could hold it
	// off for ever. The sweeper bounds the number of resolutions.
	s.essential = true
	s.parked = func() {
		if ended {
			s.Abandon("")
		}
	}
	s.tick = func() {
		if s.waited() > 2*r.Tuning.Lease() {
			s.interrupt(tooSlow)
		}
	}
	s.launch(r, func() {
		// If it fails, the trace is still there and gets another.
		_ = txn.Resolve(&s.routine, r.Tuning.MoveChunkSize, uint32(s.Group), s.Trace)
		ended = true
	})
}

func (s *Resolution) cancel(reason string) {
	if s.Abandon(reason); s.router != nil {
		s.interrupt(reason)
	}
}

// Abandon implements Task.
func (s *Resolution) Abandon(string) {
	if done := s.Done; done != nil {
		s.Done = nil
		done()
	}
}
