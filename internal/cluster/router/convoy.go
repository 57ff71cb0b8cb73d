package router

import (
	"errors"
	"slices"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/data/txn"
)

// A convoy takes so many riders at most, and no more once they have so many bytes.
const (
	maxRiders     = 256
	maxRidersSize = 256 << 10
)

// maxStrangers is small because a conflict on any rider's key repeats the work of all.
const maxStrangers = 16

const waryConvoys = 64

// A depot is where a node's scripts wait for others that have declared one of the same keys.
// All that are waiting leave together, as a convoy: one transaction, with one commit. So
// scripts on a hot key do not fail each other's checks, and the busier it is the less each costs.
type depot struct {
	router  *Router
	keys    []string // under which router.depots has it
	waiting []*rider
	aboard  []*rider
	convoy  *coordinator
	// wary is how many more convoys lock at once, since one has met others at its keys.
	wary int
	// recalled says that the convoy has been stopped before its decision, for the sake of one rider.
	recalled bool
}

// A rider is a call whose first request is in a depot.
type rider struct {
	call    *Call // nil once it has been answered
	program *txn.Program
	keys    []string
	depot   *depot
}

// rides reports whether a request may share a transaction with others.
func (p *part) rides(program *txn.Program) bool {
	return program.Scripted && program.Writes && !program.Wide && len(program.Keys) > 0 && p.request.Hold == 0
}

func (r *Router) board(call *Call, program *txn.Program) {
	x := &rider{call: call, program: program}
	for _, use := range program.Keys {
		key := use.Key.ID()
		if x.keys = append(x.keys, key); x.depot == nil {
			x.depot = r.depots[key]
		}
	}
	if x.depot == nil {
		x.depot = r.depotForStranger(program.Keys)
	}
	call.rider, x.depot.waiting = x, append(x.depot.waiting, x)
	x.depot.claimKeys(x)
}

// depotForStranger finds one for a script that shares no key with any other. A few that are for
// one shard go together if they come at once, which saves much work and makes none wait.
func (r *Router) depotForStranger(uses []txn.Use) *depot {
	shard := r.owners[uses[0].Key.Slot()]
	mixed := slices.ContainsFunc(uses, func(u txn.Use) bool { return r.owners[u.Key.Slot()] != shard })
	if d := r.boarding[shard]; d != nil && !mixed && len(d.waiting) < maxStrangers {
		return d
	}
	d := &depot{router: r}
	if !mixed {
		r.boarding[shard] = d
	}
	r.Loop.Post(func() {
		if r.boarding[shard] == d {
			delete(r.boarding, shard)
		}
		d.depart()
	})
	return d
}

func (d *depot) claimKeys(x *rider) {
	for _, key := range x.keys {
		if d.router.depots[key] == nil {
			d.router.depots[key], d.keys = d, append(d.keys, key)
		}
	}
}

func (d *depot) releaseKeys() {
	for _, key := range d.keys {
		delete(d.router.depots, key)
	}
	d.keys = d.keys[:0]
}

// depart starts the next convoy, or ends the depot if nobody waits.
func (d *depot) depart() {
	d.releaseKeys()
	d.waiting = slices.DeleteFunc(d.waiting, func(x *rider) bool { return x.call == nil })
	var programs []*txn.Program
	size := 0
	for _, x := range d.waiting {
		if d.claimKeys(x); len(programs) < maxRiders && size < maxRidersSize {
			programs, size = append(programs, x.program), size+x.program.Size
		}
	}
	if len(programs) == 0 {
		return
	}
	if len(programs) > 1 {
		d.router.Loop.Reach(probe.ScriptsShareCommit)
	}
	d.aboard, d.waiting = d.waiting[:len(programs)], slices.Clone(d.waiting[len(programs):])
	d.convoy, d.recalled = d.router.newCoordinator(0), false
	d.convoy.depot, d.convoy.program = d, txn.Join(programs)
	d.convoy.program.Contended = d.wary > 0
	d.convoy.start(d.router, &convoyEnv{routine: &d.convoy.routine, depot: d})
}

// arrive answers the riders. If they have failed together and none has taken effect, each
// tries alone, since the cause may lie with another.
func (d *depot) arrive(joint *txn.Program, result []byte, err error) {
	riders, replies := d.aboard, codec.NewReader(result)
	if d.aboard, d.convoy = nil, nil; d.wary > 0 {
		d.wary--
	} else if joint.Contended {
		d.wary = waryConvoys
	}
	_, refused := errors.AsType[txn.Refusal](err)
	disbanded := d.recalled || refused && len(riders) > 1 || err == nil && len(result) == 0
	for _, x := range riders {
		reply := replies.Bytes()
		if call := x.call; disbanded {
			x.goAlone()
		} else if call != nil {
			x.getOff()
			call.endCoordination(reply, err)
		}
	}
	d.router.Loop.Post(d.depart)
}

func (x *rider) getOff() { x.call.rider, x.call = nil, nil }

func (x *rider) goAlone() {
	if call := x.call; call != nil {
		x.getOff()
		x.depot.router.coordinateAlone(call, x.program)
	}
}

// decided reports whether the convoy may have taken effect, or may yet.
func (d *depot) decided() bool { return d.convoy.undecided() || d.convoy.withheld }

// giveUp answers a rider whose caller will wait no longer.
func (x *rider) giveUp(reason string) {
	call := x.call
	x.getOff()
	call.endCoordination(nil, Failure{Uncertain: slices.Contains(x.depot.aboard, x) && x.depot.decided(), Reason: reason})
}

// lose follows giveUp, and keeps the rider out of all decisions that are yet to be sent.
func (d *depot) lose(x *rider, reason string) {
	switch {
	case !slices.Contains(d.aboard, x):
	case !d.decided():
		d.recall(reason)
	case slices.ContainsFunc(d.aboard, func(other *rider) bool { return other.call != nil }):
		x.program.Dropped = true
	case !d.convoy.withheld:
		d.convoy.interrupt(reason)
	}
}

func (d *depot) recall(reason string) {
	d.recalled = true
	d.convoy.interrupt(reason)
}

// stall breaks up a depot whose convoy waits for a shard that not all may need.
func (d *depot) stall() {
	waiting := d.waiting
	d.waiting = nil
	d.releaseKeys()
	if len(d.aboard) > 1 && !d.decided() {
		d.recall(tooSlow)
	}
	for _, x := range waiting {
		x.goAlone()
	}
}

// A convoyEnv breaks a convoy up sooner than repeat a slow run, which would use up the time of all its riders.
type convoyEnv struct {
	*routine
	depot *depot
	slow  bool
}

func (e *convoyEnv) Compute(work func()) error {
	if e.slow && len(e.depot.aboard) > 1 {
		e.depot.recall("a script is slow")
	}
	began := e.router.Loop.Now()
	err := e.routine.Compute(work)
	e.slow = err == nil && e.router.Loop.Now()-began > e.router.Tuning.Lease()/4
	return err
}
