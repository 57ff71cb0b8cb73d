package txn

import (
	"time"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// Join returns a program that runs several scripted ones in order, in one transaction. Each
// fails by itself. The reply is theirs, each as codec.AppendBytes writes it, or empty if they
// must go apart and nothing was changed.
func Join(members []*Program) *Program {
	joint := &Program{Writes: true, Scripted: true, Instants: len(members)}
	shared := len(members) > 1
	gather := func() {
		joint.Keys = joint.Keys[:0]
		for _, p := range members {
			joint.Keys = append(joint.Keys, p.Keys...)
		}
		if !shared {
			joint.Wide, joint.Listed = members[0].Wide, members[0].Listed
		}
	}
	gather()
	for _, p := range members {
		joint.Size, joint.SpareReceipts = joint.Size+p.Size, max(joint.SpareReceipts, p.SpareReceipts)
	}
	joint.Run = func(view keyspace.View, seed uint64) (replies []byte, ok bool) {
		defer gather()
		for i, p := range members {
			if p.Clock = joint.Clock; p.Clock != 0 {
				p.Clock += int64(i)
			}
			var reply []byte
			if before := view.Savepoint(); !p.Dropped {
				if reply, ok = p.Run(view, seed+uint64(i)); !ok {
					view.Rollback(before)
				}
			}
			// One that needs whole shards goes alone, and none is charged for what others have written.
			if shared && (p.Wide || view.Written() > request.MaxShipped) {
				return nil, false
			}
			if replies = codec.AppendBytes(replies, reply); len(replies) > request.MaxReplySize {
				return nil, false
			}
		}
		return replies, true
	}
	return joint
}

const maxClockLead = 50 * time.Millisecond

// setClock gives a scripted program the time of its first run that knows any. A clock that
// moved with every fetch would never let a script finish that makes names from it.
func (e *evaluation) setClock() {
	p, o := e.program, e.origin
	if !p.Scripted || p.Clock != 0 || e.draft.Now() == 0 {
		return
	}
	// Shards count milliseconds. The rest tells scripts apart, unless another shard is far ahead.
	if p.Clock = e.draft.Now() * 1000; o.clock > p.Clock && o.clock < p.Clock+maxClockLead.Microseconds() {
		p.Clock = o.clock
	}
	o.clock = p.Clock + int64(max(p.Instants, 1))
}
