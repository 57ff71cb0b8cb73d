package handoff

import (
	"errors"
	"time"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// An Order is what the cluster's map asks of a sender.
type Order struct {
	Move              uint64
	To                uint32
	Slots             slots.Range
	Paused, Cancelled bool
	// Rate is how many bytes a second the first pass may copy, or 0 for no limit.
	Rate int64
}

// An Env is the world of a mover. The machine may go on applying while a method
// blocks, and at no other time. After any error the mover returns it.
type Env interface {
	// Order returns the move that the shard is to make now, if any.
	Order() (Order, bool)
	// AtSender and AtShard have a shard's log apply an op, at most once, and return
	// all that Apply appended. The local machine may apply it later still.
	AtSender(op []byte) ([]byte, error)
	AtShard(id uint32, op []byte) ([]byte, error)
	Sleep(time.Duration) error
	// Aside is a [keyspace.Aside].
	Aside(job func() error, ended func()) error
	// Now reads a monotonic clock.
	Now() time.Duration
	// Progress tells how many logical bytes have been copied. The total is an estimate.
	Progress(move uint64, copied, total int64)
	Reach(*probe.Probe)
}

const (
	// maxChunkRows keeps a chunk of small rows as quick to apply as a step of expiry.
	maxChunkRows = 1024
	// The keys of changed rows may take as much memory as backlogChunks chunks.
	backlogChunks    = 256
	minBacklogMemory = 32 << 10

	// How often a mover looks whether its machine has applied an op, and at anything else.
	applyPoll = time.Millisecond
	poll      = 20 * time.Millisecond
)

var probes = [...]*probe.Probe{
	prepare: probe.MovePrepare, freeze: probe.MoveFreeze, release: probe.MoveRelease, thaw: probe.MoveThaw, cancel: probe.MoveCancel,
	begin: probe.MoveBegin, chunk: probe.MoveChunk, activate: probe.MoveActivate, abort: probe.MoveAbort,
}

// errAttemptOver ends an attempt, but not the mover.
var errAttemptOver = errors.New("the attempt is over")

// Pending reports whether [Run] has work.
func Pending(source Source, order Order, ordered bool) bool {
	s := source.shard()
	return s.phase == handingOver || ordered && !s.isOver(order.Move) && (order.Cancelled || !order.Paused)
}

// Run ends a freeze if it finds one, and then carries out orders until nothing is
// [Pending]. A pause that comes while it is copying keeps it waiting. A chunk ends
// with the row that takes it to chunkSize bytes.
//
// An error may leave the range frozen, so the shard's leader must call Run again
// for as long as work is pending.
func Run(env Env, source Source, chunkSize int) error {
	m := mover{env, source.shard(), keyspace.Volume{Rows: maxChunkRows, Bytes: max(chunkSize, 1)}}
	for {
		order, ordered := env.Order()
		var err error
		switch {
		case !Pending(source, order, ordered):
			return nil
		case m.local.phase == handingOver:
			err = m.resolve(m.local.outgoing)
		case order.Cancelled:
			err = m.cancel(order)
		default:
			err = m.try(order)
		}
		if errors.Is(err, errAttemptOver) {
			err = env.Sleep(applyPoll)
		}
		if err != nil {
			return err
		}
	}
}

type mover struct {
	env       Env
	local     *Shard
	chunkSize keyspace.Volume
}

func (m *mover) atSender(o op) (outcome, error) {
	m.env.Reach(probes[o.kind])
	return outcomeOf(m.env.AtSender(o.encode()))
}

func (m *mover) atReceiver(o op) (outcome, error) {
	m.env.Reach(probes[o.kind])
	return outcomeOf(m.env.AtShard(o.to, o.encode()))
}

func outcomeOf(result []byte, err error) (outcome, error) {
	if err != nil {
		return outcome{}, err
	}
	return decodeOutcome(result)
}

// await waits for the local machine to apply what the sender's log is known to have.
func (m *mover) await(applied func() bool) error {
	for !applied() {
		if err := m.env.Sleep(applyPoll); err != nil {
			return err
		}
	}
	return nil
}

// resolve ends a freeze, whichever way the receiver's log says.
func (m *mover) resolve(a attempt) error {
	out, err := m.atReceiver(op{kind: abort, attempt: a})
	if err != nil {
		return err
	}
	if out.status == activated {
		return m.unfreeze(release, a)
	}
	return m.unfreeze(thaw, a)
}

func (m *mover) unfreeze(how kind, a attempt) error {
	if _, err := m.atSender(op{kind: how, attempt: a}); err != nil {
		return err
	}
	return m.await(func() bool { return m.local.outgoing.after(a.Token) || m.local.in(resting, a.Token) })
}

// cancel fences every attempt at the move, those that a deposed mover has yet to
// begin too, so that nothing is staged once the move has finished.
func (m *mover) cancel(order Order) error {
	all := attempt{lastOf(order.Move), order.To, order.Slots}
	if _, err := m.atReceiver(op{kind: abort, attempt: all}); err != nil {
		return err
	}
	out, err := m.atSender(op{kind: cancel, attempt: all})
	if err != nil {
		return err
	}
	return m.follow(out, order)
}

// follow acts on the news that a move is frozen or over.
func (m *mover) follow(out outcome, order Order) error {
	if out.status == frozen {
		return m.resolve(out.attempt)
	}
	return m.await(func() bool { return m.local.isOver(order.Move) })
}

// try makes one attempt.
func (m *mover) try(order Order) error {
	out, err := m.atSender(op{kind: prepare, attempt: attempt{Token{Move: order.Move}, order.To, order.Slots}})
	if err != nil {
		return err
	}
	if out.status != done {
		return m.follow(out, order)
	}
	t := transfer{mover: m, attempt: out.attempt}
	if err := m.await(func() bool { return !t.after(m.local.outgoing.Token) }); err != nil {
		return err
	}
	if err := t.begin(); err != nil {
		return err
	}
	t.export = m.local.store.Export(t.slots, max(backlogChunks*m.chunkSize.Bytes, minBacklogMemory))
	defer t.export.Close()
	if err := t.copyAll(); err != nil {
		return err
	}
	if err := t.freeze(); err != nil {
		return err
	}
	return t.handOver()
}
