package txn

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/keyevent"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// A Program is a request as a coordinator sees it.
type Program struct {
	Keys []Use
	// Wide is set if it flushes or lists. Listed names the namespaces that it lists,
	// with "" for all.
	Wide   bool
	Listed [][]byte
	// Writes is not set for a rehearsal, whose changes are thrown away.
	Writes, Stale bool
	// Size is that of the request, in bytes.
	Size int
	// SpareReceipts is how much of a shard's room for receipts it must leave.
	SpareReceipts int64
	// Run may be called many times. With ok false its changes are void.
	Run func(view keyspace.View, seed uint64) (reply []byte, ok bool)

	// Scripted says that Run is a user's code. It may take long, and may add to Keys, Wide and Listed.
	Scripted bool
	// Contended says that it is not worth trying without locks.
	Contended bool
	// Clock is the time in microseconds for a scripted Run, or 0 until a shard has told it.
	// The next Instants microseconds are its own.
	Clock    int64
	Instants int
	// Dropped leaves it out of the later runs of a Join.
	Dropped bool
}

// A Use is a key, and what a program is known to need of it.
type Use struct {
	Key   keyspace.Key
	Value bool     // of an atom
	Names [][]byte // of elements
}

// A Refusal is the text of an error reply. The request has had no effect.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// ErrOverQuota refuses a write that would grow a shard beyond its share.
const ErrOverQuota Refusal = "OOM command not allowed when the data would exceed its quota"

// ErrTooManyReceipts refuses a guarded write, for a shard that has request.MaxReceiptBytes of them.
const ErrTooManyReceipts Refusal = request.Unavailable + " the shard holds too many receipts of recent writes"

func pastLimit(limit int, what string) error {
	return Refusal(fmt.Sprintf("ERR request across shards exceeds the limit of %d %s", limit, what))
}

var errTooManyKeys = pastLimit(request.MaxLockedKeys, "keys and buckets")

// errConflict ends an attempt, but not the transaction.
var errConflict = errors.New("conflict")

// glances is how often a request that writes nothing tries to do without locks.
const glances = 2

// chunksInPart sizes the parts of a record, which cost a shard far less work than edits.
const chunksInPart = 8

// An Origin is what the coordinators of one node share.
type Origin struct {
	// ID differs between nodes, and between the runs of one.
	ID        uint64
	ChunkSize int
	Lease     time.Duration
	// Events is the setting in effect, which decides what edits carry to their shards.
	Events keyevent.Flags
	// OnBuckets is told over how many buckets a key was found spread, which may be 0.
	OnBuckets func(k keyspace.Key, buckets int)
	// Commits counts the programs that have run to their end, and Conflicts the tries that have not.
	Commits, Conflicts uint64

	stamp uint64
	// now is the latest time heard from any shard. Ages come from it, and not from the
	// node's clock, which could make all its transactions the youngest for hours.
	now int64
	// clock is the first microsecond that no script has been given.
	clock int64
}

func (o *Origin) nextStamp() uint64 {
	o.stamp++
	return o.stamp
}

// A Coordinator runs one transaction.
type Coordinator struct {
	courier
	origin  *Origin
	age     keyspace.Claim
	seed    uint64
	attempt *attempt
}

// An attempt is what a coordinator must undo, or finish.
type attempt struct {
	keyspace.Claim
	opened bool
	// asked is the keys that it may hold or be the heir to.
	asked    []keyspace.Key
	askedIDs map[string]bool
	widened  []uint32
	staged   []byte // the parts that its record has

	doubtful *commit // what is left to do if a decision has run, while that is not known
	rest     *commit // once the outcome is known
	recorded bool    // whether the record may still be there
}

// NewCoordinator begins a transaction, whose random commands draw from seed.
func NewCoordinator(env Env, origin *Origin, seed uint64) *Coordinator {
	age := keyspace.Claim{Attempt: keyspace.Attempt{Origin: origin.ID}, Born: origin.now, Ticket: origin.nextStamp()}
	return &Coordinator{courier: courier{env: env, chunkSize: origin.ChunkSize}, origin: origin, age: age, seed: seed}
}

// Execute returns a program's reply as soon as it is certain. The caller must then
// call Finish, also after an error. Before any lock is taken, queue may wait for others.
func (c *Coordinator) Execute(p *Program, queue func([]Use) error) ([]byte, error) {
	for try := 0; try < glances && c.mayGlance(p); try++ {
		result, err := c.glance(p, p.Stale && !p.Writes && try == 0)
		if err == nil {
			c.origin.Commits++
		}
		if !errors.Is(err, errConflict) {
			return result, err
		}
		c.origin.Conflicts++
		p.Contended = p.Contended || try == glances-1
		if err := c.env.Sleep(pauseAfter(try)); err != nil {
			return nil, err
		}
	}
	if err := queue(p.Keys); err != nil {
		return nil, err
	}
	result, _, err := c.persist(p, func([]byte) bool { return false })
	return result, err
}

// Hold is Execute for one of a series of programs. After a rehearsal, or a condition
// that has failed, the locks are held for the next.
func (c *Coordinator) Hold(p *Program, rehearsal bool) (result []byte, held bool, err error) {
	return c.persist(p, func(result []byte) bool { return rehearsal || reply.Kind(result[0]) == reply.NullArray })
}

// glance runs a program without locks.
func (c *Coordinator) glance(p *Program, stale bool) ([]byte, error) {
	e := c.newEvaluation(p)
	if e.path = Read; stale {
		e.path = StaleRead
	}
	err := e.run()
	switch {
	case err != nil:
	case e.lapsed:
		err = errConflict
	case len(e.outcome.Edits) > 0:
		err = e.swap()
	case p.Scripted && e.instants <= 1:
	case !stale:
		err = e.validate()
	}
	return e.reply, err
}

func (c *Coordinator) persist(p *Program, holds func(result []byte) bool) (result []byte, held bool, err error) {
	for try := 0; ; try++ {
		e := c.newEvaluation(p)
		if err = e.run(); err == nil {
			if held = !e.lapsed && holds(e.reply); held {
				err = e.confirmLocks()
			} else {
				err = c.decide(e)
			}
			if err == nil && !e.lapsed {
				if !held {
					c.origin.Commits++
				}
				return e.reply, held, nil
			}
		}
		if err != nil && !errors.Is(err, errConflict) {
			return nil, false, err
		}
		if err != nil {
			c.origin.Conflicts++
		}
		if err = c.Finish(); err == nil {
			err = c.env.Sleep(pauseAfter(min(try, 4)))
		}
		if err != nil {
			return nil, false, err
		}
	}
}

// begin starts an attempt, unless one is under way.
func (c *Coordinator) begin(anchor int) *attempt {
	if c.attempt == nil {
		c.attempt = &attempt{Claim: c.age, askedIDs: map[string]bool{}, recorded: true}
		c.attempt.Stamp, c.attempt.Anchor = c.origin.nextStamp(), anchor
	}
	return c.attempt
}

func (a *attempt) ask(k keyspace.Key) error {
	if id := k.ID(); !a.askedIDs[id] {
		if len(a.asked) == request.MaxLockedKeys {
			return errTooManyKeys
		}
		a.askedIDs[id], a.asked = true, append(a.asked, k)
	}
	return nil
}

// ending returns an outcome together with all that unlocks the rest.
func (a *attempt) ending(o keyspace.Outcome) *commit {
	edited := make(map[string]bool, len(o.Edits))
	for _, e := range o.Edits {
		edited[e.Key.ID()] = true
	}
	for _, k := range a.asked {
		if !edited[k.ID()] {
			o.Edits = append(o.Edits, keyspace.Edit{Key: k})
		}
	}
	return &commit{o, a.widened}
}

// decide commits. Even an attempt that changes nothing must, since that is its only
// proof that no lock was broken while it read.
func (c *Coordinator) decide(e *evaluation) error {
	a := c.attempt
	if a == nil {
		return nil // it touches nothing
	}
	if err := e.awaitOpen(); err != nil {
		return err
	}
	writes := len(e.outcome.Edits)+len(e.outcome.Flushed) > 0
	for whole := a.ending(e.outcome); ; {
		l := c.toAnchor(op{claim: a.Claim, now: whole.Now, version: whole.Version})
		rest := *whole
		if len(rest.Flushed) == 0 {
			letters := c.packEdits(a.Claim, &whole.Outcome)
			if i := slices.IndexFunc(letters, func(other *letter) bool { return other.shard == l.shard }); i >= 0 {
				l = letters[i]
				rest.Edits = withoutDelivered(whole.Edits, &letter{items: l.items, answer: answer{status: done}})
			}
		}
		l.kind, l.lease, l.decides = decide, c.origin.Lease.Milliseconds(), writes && !e.lapsed
		if err := c.stage(&l.op, rest.encode()); err != nil {
			return err
		}

		if _, err := c.send(l); err != nil {
			a.doubtful = &rest
			return err
		}
		switch {
		case l.answer.status == done:
			a.rest, a.recorded = &rest, len(l.rest) > 0
			return nil
		case l.answer.status == gone:
			return errConflict
		case l.left && !l.decides: // it may have run all the same
			a.doubtful = &rest
			return errConflict
		}
	}
}

// stage gives a decision the last part of a commit, and sends the others ahead. One entry
// with it all would hold up renewals and heartbeats, until the attempt was ended for us.
func (c *Coordinator) stage(decision *op, rest []byte) error {
	a, size := c.attempt, chunksInPart*c.chunkSize
	decision.part = max(len(rest)-1, 0) / size
	ahead := rest[:decision.part*size]
	if decision.rest = rest[len(ahead):]; bytes.Equal(ahead, a.staged) {
		return nil
	}
	for part := range decision.part {
		answer, err := c.askAnchor(op{kind: stage, claim: a.Claim, part: part, rest: ahead[part*size:][:size]})
		if err != nil {
			return err
		}
		if answer.status != done {
			return errConflict
		}
	}
	a.staged = ahead
	return nil
}

// Lengthy reports whether Finish has so much to carry out that the keys will stay locked for long.
func (c *Coordinator) Lengthy() bool { return c.attempt != nil && len(c.attempt.staged) > 0 }

// Finish carries out what has been decided, or gives up the locks. If it fails, the
// shards do so themselves once the lease has run out.
func (c *Coordinator) Finish() error {
	a := c.attempt
	if a == nil {
		return nil
	}
	if a.doubtful != nil {
		outcome, err := c.askAnchor(op{kind: withdraw, claim: a.Claim})
		if err != nil {
			return err
		}
		if a.recorded = outcome.status == committed; a.recorded {
			a.rest = a.doubtful
		}
		a.doubtful = nil
	}
	if a.rest == nil {
		a.rest = a.ending(keyspace.Outcome{})
	}
	err := c.carryOut(a.Claim, a.rest)
	if err == nil && a.recorded {
		_, err = c.askAnchor(op{kind: forget, claim: a.Claim})
	}
	if err == nil {
		c.attempt = nil
	}
	return err
}

// Renewal returns the message that extends the lease, if there is one to extend.
func (c *Coordinator) Renewal() (m Message, ok bool) {
	a := c.attempt
	if a == nil || !a.opened || !a.recorded {
		return Message{}, false
	}
	o := c.renewal()
	return Message{Shard: c.env.Owner(a.Anchor), Data: o.encode()}, true
}

func (c *Coordinator) renewal() op {
	return op{kind: renew, claim: c.attempt.Claim, lease: c.origin.Lease.Milliseconds()}
}
