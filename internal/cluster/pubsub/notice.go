package pubsub

import (
	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/data/keyevent"
)

// A Notice has the events of one entry of a shard's log. With none, it only says how far
// the log has got.
type Notice struct {
	group wire.GroupID
	// No entry between after and index has events.
	after, index uint64
	// repeat says that an earlier leader may have announced it.
	repeat bool
	// flags say on which channels the events go.
	flags  keyevent.Flags
	events []keyevent.Event
}

// Size returns about how many bytes the notice takes.
func (n Notice) Size() int {
	bytes := itemOverhead
	for _, e := range n.events {
		bytes += e.Size()
	}
	return bytes
}

func (n Notice) appendTo(dst []byte) []byte {
	dst = codec.AppendUvarints(dst, uint64(n.group), n.after, n.index, uint64(n.flags))
	return codec.AppendList(codec.AppendBool(dst, n.repeat), n.events, keyevent.Event.Append)
}

func readNotice(in *codec.Reader) Notice {
	return Notice{
		group: wire.GroupID(in.Uvarint()), after: in.Uvarint(), index: in.Uvarint(), flags: keyevent.Flags(in.Uvarint()),
		repeat: in.Bool(), events: codec.ReadList(in, keyevent.Read),
	}
}

// hear publishes a notice's events on this node, unless that may have been done before.
func (r *Relay) hear(n Notice) {
	position := r.positions[n.group]
	switch {
	case n.index <= position:
		return
	case n.repeat && position == 0:
		return // perhaps before a restart; the next notice will show the hole
	case n.after > position:
		r.Loop.Reach(probe.EventsMissed)
		r.Audience.Miss(Gap{Events: true})
	case n.repeat:
		r.Loop.Reach(probe.EventsRepeated)
	}
	r.positions[n.group] = n.index
	for _, e := range n.events {
		if e.Class == keyevent.Flush {
			r.Audience.Miss(Gap{Events: true, Namespace: e.Namespace})
			continue
		}
		if n.flags&keyevent.Keyspace != 0 {
			r.Audience.Deliver(Message{Namespace: e.Namespace, Channel: e.KeyspaceChannel(), Payload: e.Name})
		}
		if n.flags&keyevent.Keyevent != 0 {
			r.Audience.Deliver(Message{Namespace: e.Namespace, Channel: e.KeyeventChannel(), Payload: e.Key})
		}
	}
}
