package txn

import (
	"errors"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// PinLife is how long the shards keep a dump's views after the last word of its reader.
const PinLife = time.Minute

// firstPatience is how many exchanges a dump waits for other locks or a freeze to go. Its own
// hold up every request meanwhile, so it soon lets go, and only slowly grows more stubborn.
const firstPatience = 4

// ErrPinLost says that a dump cannot be finished. Another may well succeed.
var ErrPinLost = errors.New("a shard no longer has the dump's view of it: its replica has been restarted or replaced, or the dump has stalled")

// Pin has every shard keep a view of one and the same instant. The caller must then call
// Finish, also after an error.
func (c *Coordinator) Pin(selection keyspace.Selection) (*Reading, error) {
	for try := 0; ; try++ {
		e := c.newEvaluation(&Program{Wide: true})
		e.pinLife, e.patience = PinLife, firstPatience+try
		err := e.widen()
		if err == nil {
			// What the dump leaves out as expired must be so on every shard.
			e.outcome.Now = e.draft.Now()
			err = c.decide(e)
		}
		if err == nil {
			return &Reading{
				At: e.draft.Now(), owner: c.attempt.Claim, shards: e.granted,
				bookmark: keyspace.Bookmark{Selection: selection}, room: c.chunkSize,
			}, nil
		}
		if !errors.Is(err, errConflict) {
			return nil, err
		}
		if err = c.Finish(); err == nil {
			err = c.env.Sleep(pauseAfter(try + 2))
		}
		if err != nil {
			return nil, err
		}
	}
}

// A Reading goes through the views of one Pin, a page at a time. Its user sends the messages.
type Reading struct {
	// At is the instant, in Unix milliseconds.
	At int64

	owner    keyspace.Claim
	shards   []uint32
	finished int // of the shards
	bookmark keyspace.Bookmark
	room     int
}

// Next returns the message that asks for the next page, if any. It is the same until Take.
func (r *Reading) Next() (m Message, ok bool) {
	if r.finished == len(r.shards) {
		return Message{}, false
	}
	o := op{kind: page, claim: r.owner, now: r.At, room: r.room, rest: r.bookmark.Append(nil)}
	return Message{Shard: r.shards[r.finished], Path: Read, Data: o.encode()}, true
}

// Take returns what is in the result of that message, to which it refers.
func (r *Reading) Take(result []byte) ([]keyspace.Excerpt, error) {
	in := codec.NewReader(result)
	if request.Verdict(in.Byte()) != request.Answered {
		return nil, errMalformed
	}
	a, err := openAnswer(&in)
	if err != nil {
		return nil, err
	}
	if a.status == gone {
		return nil, ErrPinLost
	}
	body := codec.NewReader(a.rest)
	r.bookmark = keyspace.ReadBookmark(&body)
	excerpts := codec.ReadList(&body, keyspace.ReadExcerpt)
	if a.status == done {
		r.finished, r.bookmark = r.finished+1, keyspace.Bookmark{Selection: r.bookmark.Selection}
	}
	return excerpts, body.Finish()
}

// Renewals returns the messages that keep the unread views for another PinLife, and
// let go of the others.
func (r *Reading) Renewals() []Message {
	return slices.Concat(r.repins(r.shards[:r.finished], 0), r.repins(r.shards[r.finished:], PinLife))
}

// Releases returns the messages that let go of all views.
func (r *Reading) Releases() []Message { return r.repins(r.shards, 0) }

func (r *Reading) repins(shards []uint32, life time.Duration) (messages []Message) {
	o := op{kind: repin, claim: r.owner, lease: life.Milliseconds()}
	for _, shard := range shards {
		messages = append(messages, Message{Shard: shard, Data: o.encode()})
	}
	return messages
}

func (p Participant) page(o *op) answer {
	in := codec.NewReader(o.rest)
	from := keyspace.ReadBookmark(&in)
	if in.Finish() != nil {
		return answer{status: malformed}
	}
	page, ok := p.Store.Page(o.claim, o.now, from, o.room)
	if !ok {
		return answer{status: gone}
	}
	a := answer{status: continued, rest: codec.AppendList(page.Next.Append(nil), page.Excerpts, keyspace.Excerpt.Append)}
	if page.Last {
		a.status = done
	}
	return a
}
