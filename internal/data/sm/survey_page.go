package sm

import (
	"bytes"
	"slices"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// maxPageVisits bounds the time for one page where the shards' slots lie in many small ranges.
const maxPageVisits = 64

// A pageSurvey gathers a page of SCAN. A shard ends its page with a range of its slots, so
// this goes on into the next range while the page is short. As in Redis, a namespace with
// fewer keys than COUNT then comes whole.
type pageSurvey struct {
	scan   request.Request // from the latest cursor
	count  int64
	visits int
	keys   []byte // an array, or nil before the first visit
	reply  []byte // set once the page is done
}

func newPageSurvey(q *decoded) *pageSurvey {
	s := &q.steps[0]
	command := request.Command{Namespace: string(s.namespace), Args: [][]byte{[]byte(s.Name)}}
	for _, arg := range s.args[1:] {
		command.Args = append(command.Args, bytes.Clone(arg))
	}
	p, _ := parsePage(s.args[2:], keyspace.None) // the first shard reports any error
	return &pageSurvey{scan: request.Request{Commands: []request.Command{command}, Stale: q.flags&flagStale != 0}, count: p.count}
}

func (s *pageSurvey) Next() (slot int, run []byte, ok bool) {
	if s.reply != nil {
		return 0, nil, false
	}
	run, route, _ := Encode(nil, &s.scan) // it has passed once, with another cursor
	return route.Slot, run, true
}

func (s *pageSurvey) Take(answer []byte) {
	in := codec.NewReader(answer)
	if reply.Next(&in).Kind == reply.Error {
		s.reply = bytes.Clone(answer)
		return
	}
	text := bytes.Clone(nextOf(&in, reply.Bulk).Bytes)
	cursor, err := parseCursor(text)
	if s.keys == nil {
		s.keys = reply.AppendHeader(nil, reply.Array, 0)
	}
	sofar := codec.NewReader(s.keys)
	if s.keys = mergeKeys(&sofar, &in); err != nil || in.Finish() != nil {
		s.reply = reply.AppendError(nil, errMalformedVisit.Error())
		return
	}

	merged := codec.NewReader(s.keys)
	endedWithRange := cursor != 0 && cursor == keyspace.Start(cursor.Slot())
	short := reply.Next(&merged).Int < s.count && len(s.keys) < maxPageSize
	if s.visits++; endedWithRange && short && s.visits < maxPageVisits {
		s.scan.Commands[0].Args[1] = text
		return
	}
	s.reply = slices.Concat(reply.AppendBulk(reply.AppendHeader(nil, reply.Array, 2), text), s.keys)
}

func (s *pageSurvey) Reply() []byte { return s.reply }
