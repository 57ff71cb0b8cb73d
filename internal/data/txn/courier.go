package txn

import (
	"errors"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// An Env is the world of a coordinator or a resolver, which passes on any of its errors.
type Env interface {
	// Owner returns the shard that is thought to serve a slot, and Redirect corrects that.
	// Two calls in a row must agree, or the parts of an edit could overtake each other.
	Owner(slot int) uint32
	Redirect(moved slots.Range, to uint32)
	// Exchange has each message run at most once, side by side, and sets its Result.
	Exchange([]Message) error
	// Release says that nothing is kept of the results so far.
	Release()
	// Sleep waits for between half of d and d.
	Sleep(d time.Duration) error
	// Compute runs work that would hold up others.
	Compute(work func()) error
	Reach(*probe.Probe)
}

// A Path is the way by which a message reaches a shard.
type Path int

// The paths.
const (
	Logged Path = iota
	Read
	StaleRead
)

// A Message is an op on its way.
type Message struct {
	Shard uint32
	Path  Path
	Data  []byte
	// Decides is set if the request takes effect when the op does.
	Decides bool
	// Fetches is set if the result is kept until Release.
	Fetches bool
	// Result stays nil if the shard has left the cluster. Only if Decides is not set
	// may the op have run all the same.
	Result []byte
}

var errMalformed = errors.New("a shard's answer is malformed")

// A courier takes one attempt's ops to the shards.
type courier struct {
	env       Env
	chunkSize int
	setbacks  int // exchanges in a row in which some op was turned away
}

// A letter is an op with its answer, which has no status if the op did not run.
type letter struct {
	op
	shard   uint32
	path    Path
	decides bool
	answer  answer

	items []int // the places of its wants or edits in the list that they came from
	size  int
	left  bool // the shard is no more
}

// pauseAfter grows from half a millisecond, which is less than a commit takes.
func pauseAfter(tries int) time.Duration { return 500 * time.Microsecond << min(tries, 6) }

// send returns how many bytes came back.
func (c *courier) send(letters ...*letter) (received int, err error) {
	// Following a slot through a move takes no pause, but a freeze lasts a few commits.
	if c.setbacks > 1 {
		if err := c.env.Sleep(pauseAfter(c.setbacks - 2)); err != nil {
			return 0, err
		}
	}
	messages := make([]Message, len(letters))
	for i, l := range letters {
		messages[i] = Message{Shard: l.shard, Path: l.path, Data: l.encode(), Decides: l.decides, Fetches: len(l.wants) > 0 || l.kind == widen}
	}
	if err := c.env.Exchange(messages); err != nil {
		return 0, err
	}
	setBack := false
	for i, l := range letters {
		received += len(messages[i].Result)
		l.left = messages[i].Result == nil
		switch in := codec.NewReader(messages[i].Result); request.Verdict(in.Byte()) {
		case request.Answered:
			if l.answer, err = openAnswer(&in); err != nil {
				return 0, err
			}
		case request.Later:
		case request.Moved:
			c.env.Redirect(slots.ReadRange(&in), uint32(in.Uvarint()))
			setBack = true
		default:
			setBack = true
		}
	}
	if c.setbacks++; !setBack {
		c.setbacks = 0
	}
	return received, nil
}

func (c *courier) toAnchor(o op) *letter { return &letter{op: o, shard: c.env.Owner(o.claim.Anchor)} }

// askAnchor sends an op until it has run.
func (c *courier) askAnchor(o op) (answer, error) {
	for {
		l := c.toAnchor(o)
		if _, err := c.send(l); err != nil || l.answer.status != 0 {
			return l.answer, err
		}
	}
}

// A postbag sorts wants or edits into one letter for each shard.
type postbag struct {
	*courier
	blank   op
	letters []*letter
}

// roomFor returns the letter for an item, or nil if that is full.
func (b *postbag) roomFor(item, slot int) *letter {
	shard := b.env.Owner(slot)
	i := slices.IndexFunc(b.letters, func(l *letter) bool { return l.shard == shard })
	if i < 0 {
		i, b.letters = len(b.letters), append(b.letters, &letter{op: b.blank, shard: shard})
	}
	l := b.letters[i]
	if l.size >= b.chunkSize {
		return nil
	}
	l.items = append(l.items, item)
	return l
}

// packEdits keeps the parts of an edit in order, since a full letter stays full.
func (c *courier) packEdits(claim keyspace.Claim, o *keyspace.Outcome) []*letter {
	bag := postbag{courier: c, blank: op{kind: apply, claim: claim, now: o.Now, version: o.Version}}
	for i, e := range o.Edits {
		if l := bag.roomFor(i, e.Key.Slot()); l != nil {
			l.edits, l.size = append(l.edits, e), l.size+e.Size()
		}
	}
	return bag.letters
}

// withoutDelivered returns the items that no letter has got through.
func withoutDelivered[T any](items []T, letters ...*letter) (left []T) {
	delivered := make([]bool, len(items))
	for _, l := range letters {
		for _, item := range l.items {
			delivered[item] = l.answer.status == done
		}
	}
	for i, item := range items {
		if !delivered[i] {
			left = append(left, item)
		}
	}
	return left
}

// carryOut takes from a commit what it has done. Flushes go first, since they would
// hide the edits.
func (c *courier) carryOut(claim keyspace.Claim, rest *commit) error {
	for len(rest.widened) > 0 {
		var letters []*letter
		for i, shard := range rest.widened {
			o := op{kind: unwiden, claim: claim, now: rest.Now, version: rest.Version, namespaces: rest.Flushed}
			letters = append(letters, &letter{op: o, shard: shard, items: []int{i}})
		}
		if _, err := c.send(letters...); err != nil {
			return err
		}
		for _, l := range letters {
			if l.left { // so it had no slots, and no scope
				l.answer.status = done
			}
		}
		rest.widened = withoutDelivered(rest.widened, letters...)
	}
	for len(rest.Edits) > 0 {
		letters := c.packEdits(claim, &rest.Outcome)
		if _, err := c.send(letters...); err != nil {
			return err
		}
		rest.Edits = withoutDelivered(rest.Edits, letters...)
	}
	return nil
}

// askRecord returns what has become of an attempt, with all of a commit's rest.
func (c *courier) askRecord(claim keyspace.Claim) (answer, error) {
	var rest []byte
	for part := 0; ; part++ {
		a, err := c.askAnchor(op{kind: resolve, claim: claim, part: part})
		if rest = append(rest, a.rest...); err != nil || a.status != continued {
			a.rest = rest
			return a, err
		}
	}
}

// Resolve ends the attempt that left a trace in a shard, unless its coordinator is alive.
func Resolve(env Env, chunkSize int, shard uint32, t Trace) error {
	c, claim := courier{env: env, chunkSize: chunkSize}, keyspace.Claim{Attempt: t.Attempt}
	a, err := c.askRecord(claim)
	if err != nil || a.status == alive {
		return err
	}
	if a.status == committed {
		rest, err := decodeCommit(a.rest)
		if err == nil {
			err = c.carryOut(claim, &rest)
		}
		if err == nil {
			_, err = c.askAnchor(op{kind: forget, claim: claim})
		}
		if err != nil {
			return err
		}
		env.Reach(probe.CommitFinished)
	} else if len(t.keys) > 0 {
		env.Reach(probe.LockBroken)
	}
	var unlock commit
	if t.wide {
		unlock.widened = []uint32{shard}
	}
	for _, k := range t.keys {
		unlock.Edits = append(unlock.Edits, keyspace.Edit{Key: k})
	}
	return c.carryOut(claim, &unlock)
}
