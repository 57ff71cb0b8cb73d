package sm

import (
	"bytes"
	"encoding/binary"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/base/slots"
)

// A Survey answers a request with Route.Survey by visiting shards one after another.
type Survey interface {
	// Next returns a run of one request to Read or Apply, and the slot whose owner
	// should get it. It returns the same until Take. If ok is false, Reply is ready.
	Next() (slot int, run []byte, ok bool)
	// Take adds the reply to the last run: what follows request.Answered, without its
	// length. It keeps no reference to it. An error reply ends the survey.
	Take(answer []byte)
	// Reply returns the reply to the request, once Next has no more runs.
	Reply() []byte
}

// A fullSurvey covers all slots. Each visit names those not yet covered, and the shard
// answers for those that it serves, so every slot counts once however they move meanwhile.
type fullSurvey struct {
	flags     byte
	command   []byte
	merger    merger
	start     int
	uncovered slots.Set
	merged    []byte // the reply so far
}

// A merger combines the reply so far with one more shard's. It fails the readers
// if a reply has the wrong shape.
type merger func(sofar, next *codec.Reader) []byte

// NewSurvey starts the survey of one request as [Encode] wrote it, which it copies.
// The random number decides where RANDOMKEY starts.
func NewSurvey(encodedRequest []byte, random uint64) Survey {
	var q decoded
	in := codec.NewReader(encodedRequest)
	wellFormed := q.decode(&in) == nil && in.Len() == 0 && q.flags&flagVisit == 0
	if wellFormed && q.flags&flagTransaction == 0 && q.steps[0].reach == itsCursor {
		return newPageSurvey(&q)
	}
	if !wellFormed || !q.isSurvey() {
		return &fullSurvey{merged: reply.AppendError(nil, errMalformed.Error())}
	}
	s := &fullSurvey{
		flags: q.flags | flagVisit, command: bytes.Clone(encodedRequest[1:]),
		merger: q.steps[0].merger, uncovered: slots.Set{slots.All},
	}
	if q.steps[0].Name == "randomkey" {
		s.start = int(random % slots.Count)
	}
	return s
}

func (s *fullSurvey) Next() (slot int, run []byte, ok bool) {
	if len(s.uncovered) == 0 {
		return 0, nil, false
	}
	slot = s.uncovered[0].Start
	if rest := s.uncovered.Within(slots.Range{Start: s.start, End: slots.Count}); len(rest) > 0 {
		slot = rest[0].Start
	}
	run = s.uncovered.Append(binary.AppendUvarint([]byte{s.flags}, uint64(slot)))
	return slot, append(run, s.command...), true
}

func (s *fullSurvey) Take(answer []byte) {
	in := codec.NewReader(answer)
	head := reply.Next(&in)
	if head.Kind == reply.Error {
		s.merged, s.uncovered = bytes.Clone(answer), nil
		return
	}
	set := codec.NewReader(reply.Next(&in).Bytes)
	covered := slots.ReadSet(&set)
	left := s.uncovered.Without(covered...)
	if head.Kind != reply.Array || set.Finish() != nil || len(covered) == 0 || left.Len()+covered.Len() != s.uncovered.Len() || in.Len() == 0 {
		s.fail(errMalformedVisit)
		return
	}

	sofar := codec.NewReader(s.merged)
	if s.uncovered = left; s.merged == nil {
		s.merged = bytes.Clone(in.Rest())
	} else {
		s.merged = s.merger(&sofar, &in)
	}
	switch {
	case sofar.Finish() != nil || in.Finish() != nil:
		s.fail(errMalformedVisit)
	case len(s.merged) > request.MaxReplySize:
		s.fail(errReplyTooLarge)
	case reply.Kind(s.merged[0]) == reply.Bulk: // RANDOMKEY has found a key
		s.uncovered = nil
	}
}

func (s *fullSurvey) fail(err error) {
	s.merged, s.uncovered = reply.AppendError(nil, err.Error()), nil
}

func (s *fullSurvey) Reply() []byte { return s.merged }

func nextOf(in *codec.Reader, kind reply.Kind) reply.Token {
	token := reply.Next(in)
	if token.Kind != kind {
		in.Fail()
		return reply.Token{}
	}
	return token
}

func mergeCounts(sofar, next *codec.Reader) []byte {
	return reply.AppendInt(nil, nextOf(sofar, reply.Int).Int+nextOf(next, reply.Int).Int)
}

func mergeRandomKey(sofar, next *codec.Reader) []byte {
	nextOf(sofar, reply.Null)
	return bytes.Clone(next.Rest())
}

// mergeQuota keeps the first limit, which is that of slot 0's owner.
func mergeQuota(sofar, next *codec.Reader) []byte {
	read := func(in *codec.Reader) (used, limit int64) {
		nextOf(in, reply.Map)
		nextOf(in, reply.Bulk)
		used = nextOf(in, reply.Int).Int
		nextOf(in, reply.Bulk)
		return used, nextOf(in, reply.Int).Int
	}
	used, limit := read(sofar)
	more, _ := read(next)
	return appendQuota(nil, used+more, limit)
}

func mergeKeys(sofar, next *codec.Reader) []byte { return mergeSorted(sofar, next, reply.Array) }

func mergeNamespaces(sofar, next *codec.Reader) []byte { return mergeSorted(sofar, next, reply.Map) }

// mergeSorted merges two arrays of names, or two maps from names to counts.
func mergeSorted(sofar, next *codec.Reader, kind reply.Kind) []byte {
	items, n := make([]byte, 0, sofar.Len()+next.Len()), 0
	a, b := openList(sofar, kind), openList(next, kind)
	for ; a.more || b.more; n++ {
		least := &a
		if !a.more || b.more && bytes.Compare(b.name, a.name) < 0 {
			least = &b
		}
		name, count := least.name, int64(0)
		for _, l := range [...]*sortedList{&a, &b} {
			if l.more && bytes.Equal(l.name, name) {
				count += l.count
				l.advance()
			}
		}
		if items = reply.AppendBulk(items, name); kind == reply.Map {
			items = reply.AppendInt(items, count)
		}
	}
	return append(reply.AppendHeader(nil, kind, n), items...)
}

// A sortedList is a cursor in a reply.
type sortedList struct {
	in      *codec.Reader
	counted bool
	left    int64

	more  bool // whether name and count are an item
	name  []byte
	count int64
}

func openList(in *codec.Reader, kind reply.Kind) sortedList {
	l := sortedList{in: in, counted: kind == reply.Map, left: nextOf(in, kind).Int}
	l.advance()
	return l
}

func (l *sortedList) advance() {
	if l.more = l.left > 0; !l.more {
		return
	}
	l.left--
	if l.name = nextOf(l.in, reply.Bulk).Bytes; l.counted {
		l.count = nextOf(l.in, reply.Int).Int
	}
}
