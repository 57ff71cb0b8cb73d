package router

import (
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/internal/data/txn"
)

// A Pinning is the Task that begins a dump.
type Pinning struct {
	Selection keyspace.Selection
	// Done runs on the router's loop, once the shards are unlocked again.
	Done func(*txn.Reading, error)

	coordinator
}

func (p *Pinning) start(r *Router) {
	var reading *txn.Reading
	p.began, p.renewed = r.Loop.Now(), r.Loop.Now()
	p.protocol, p.routine.tick = txn.NewCoordinator(&p.routine, &r.origin, 0), p.tick
	p.parked = func() {
		if p.answered {
			p.end(reading, p.err)
		}
	}
	p.launch(r, func() {
		reading, p.err = p.protocol.Pin(p.Selection)
		p.finishing, p.failure = true, nil
		_ = p.protocol.Finish() // what it leaves undone, the shards do
		p.answered = true
	})
}

// tick gives up on a silent shard. If that is the anchor, nobody else could free the others.
func (p *Pinning) tick() {
	if p.waited() > p.router.Tuning.Lease() {
		p.interrupt(tooSlow)
	} else {
		p.coordinator.tick()
	}
}

func (p *Pinning) cancel(reason string) {
	if p.Abandon(reason); p.router != nil && !p.finishing {
		p.interrupt(reason)
	}
}

// Abandon implements Task.
func (p *Pinning) Abandon(reason string) { p.end(nil, Failure{Reason: reason}) }

func (p *Pinning) end(reading *txn.Reading, err error) {
	if done := p.Done; done != nil {
		p.Done = nil
		done(reading, err)
	}
}
