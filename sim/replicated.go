package sim

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/router"
	"github.com/patchouli/patchouli/raftnode"
)

// An Operation is a request to a state machine of your own. Failures show it with %+v.
type Operation interface {
	// Encode returns the Data that the machine is given.
	Encode() []byte
	// IsRead says whether it goes to the machine's Read, and not its Apply.
	IsRead() bool
}

// Replicated is a Workload that runs a state machine of your own, as node.StartMachine
// would. A run fails if the machine panics, if its replicas differ in a reply or a
// [raftnode.Hashed] hash, or if its replies are not linearizable under the model.
//
// The model is State and Step. It needs no case for an unknown outcome: the simulator
// sees whether such an operation was applied, and with what reply.
type Replicated[State comparable, Op Operation] struct {
	// New returns an empty machine.
	New func() raftnode.StateMachine
	// Draw returns a client's next operation, using no other chance than it is given.
	Draw func(*rand.Rand) Op
	// Step reports whether op may give that reply in a state, and returns the state
	// after it. The first State is the zero value. Step must have no other effect.
	Step func(state State, op Op, reply []byte) (next State, ok bool)
	// Partition, if set, names the part of the machine that an operation concerns, such
	// as its key. Parts must be independent, and each has a State of its own.
	Partition func(Op) string
}

const (
	onlyShard = 1
	// maxAuditReads bounds the different reads that are made again at the end.
	maxAuditReads = 256
)

func (r Replicated[State, Op]) validate() error {
	if r.New == nil || r.Draw == nil || r.Step == nil {
		return errors.New("a Replicated needs New, Draw and Step")
	}
	return nil
}

func (Replicated[State, Op]) fit(s *scenario) {
	s.custom, s.shards = true, 1
	s.roomyQueues()
}

func (r Replicated[State, Op]) bind(c *cluster) subject {
	return &replicatedSubject[State, Op]{cluster: c, Replicated: r, ledger: &ledger{cluster: c}, audited: map[string]bool{}}
}

type replicatedSubject[State comparable, Op Operation] struct {
	*cluster
	Replicated[State, Op]
	ledger *ledger
	// busy counts the clients that wait for an answer.
	busy int
	// reads are the different ones so far, whose encodings are in audited.
	reads   []Op
	audited map[string]bool
}

func (s *replicatedSubject[State, Op]) newShard(int64, slots.Range) raftnode.StateMachine {
	return &witness{StateMachine: s.New(), ledger: s.ledger}
}

func (s *replicatedSubject[State, Op]) start() {
	for id := range s.scenario.clients {
		d, chance := newDice(s.scenario.seed, "client", id), newDice(s.scenario.seed, "workload", id)
		var (
			home *machine
			work func()
		)
		work = func() {
			if s.healed {
				return
			}
			home = s.nextHome(d, home)
			timeout := 4 * time.Second
			if d.percent(10) {
				timeout = d.spread(time.Millisecond, timeout)
			}
			s.violate(checkUsersCode, contain(func() error {
				s.send(s.enter(id, s.Draw(chance.Rand)), home, timeout, func() { s.after(s.rest(d), work) })
				return nil
			}))
		}
		s.after(s.scenario.workFrom, work)
	}
}

func (s *replicatedSubject[State, Op]) enter(client int, op Op) *record {
	r := s.ledger.open(client, op)
	if r.read && len(s.reads) < maxAuditReads && !s.audited[string(r.data)] {
		s.reads, s.audited[string(r.data)] = append(s.reads, op), true
	}
	return r
}

func (s *replicatedSubject[State, Op]) send(r *record, m *machine, timeout time.Duration, done func()) {
	call := new(taskCall)
	op := &router.Op{Group: onlyShard, Data: r.envelope(), Mode: router.Write}
	if r.read {
		op.Mode = router.Read
	}
	op.Done = func(reply []byte, failure *router.Failure) {
		call.end()
		s.busy--
		s.recordBytes(reply)
		s.ledger.close(r, bytes.Clone(reply), failure)
		if failure != nil {
			s.tracef("client %d at %s: %+v -> %v", r.client, m.name, r.op, failure)
		} else {
			s.tracef("client %d at %s: %+v -> %q", r.client, m.name, r.op, reply)
		}
		done()
	}
	s.busy++
	call.submit(m, op)
	s.after(timeout, func() { call.giveUp("timed out") })
}

func (*replicatedSubject[State, Op]) keys() []string { return nil }

func (s *replicatedSubject[State, Op]) unfinished() error {
	if s.busy > 0 {
		return fmt.Errorf("%d clients never got an answer", s.busy)
	}
	return nil
}

func (s *replicatedSubject[State, Op]) demandWrite(m *machine) error {
	return s.demand(s.ledger.open(s.scenario.clients, probeOp{}), m)
}

func (s *replicatedSubject[State, Op]) audit(through []*machine) error {
	for i, op := range s.reads {
		if err := s.demand(s.ledger.open(s.scenario.clients, op), through[i%len(through)]); err != nil {
			return err
		}
	}
	return nil
}

// demand requires an operation to be answered by the machine itself.
func (s *replicatedSubject[State, Op]) demand(r *record, m *machine) error {
	s.send(r, m, recoveryBound, func() {})
	s.runUntil(s.now+2*recoveryBound, func() bool { return r.returned != 0 })
	switch {
	case r.failure != nil:
		return fmt.Errorf("node %s answered %+v with %w", m.name, r.op, r.failure)
	case r.returned == 0:
		return fmt.Errorf("node %s does not answer %+v", m.name, r.op)
	}
	return nil
}

func (s *replicatedSubject[State, Op]) ops() int { return len(s.ledger.history()) }
