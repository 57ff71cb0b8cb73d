package pubsub

import (
	"slices"

	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/data/keyevent"
)

const (
	// maxNoticeSize bounds the events of one entry, in bytes. More than that are a hole.
	maxNoticeSize = 32 << 20
	// A replica keeps its latest notices, within both bounds, to repeat if it takes office.
	maxRecent     = 32
	maxRecentSize = 512 << 10
)

// A Feed turns what one replica applies into notices.
type Feed struct {
	Group wire.GroupID
	// Last is the latest entry that has had events, or may have: a replica knows nothing of
	// those in its snapshot.
	Last uint64
	// Announce is given the notices while the replica is in office.
	Announce func(Notice)

	inOffice   bool
	recent     []Notice
	recentSize int
}

// Applied takes the events of the next entry, of which there may be none. A replica is in
// office for the entries of its own term, which no other can have announced before it.
func (f *Feed) Applied(index uint64, inOffice bool, flags keyevent.Flags, events []keyevent.Event) {
	if inOffice && !f.inOffice {
		for _, n := range f.recent {
			n.repeat = true
			f.Announce(n)
		}
	}
	if f.inOffice = inOffice; len(events) == 0 {
		return
	}
	n := Notice{group: f.Group, after: f.Last, index: index, flags: flags, events: events}
	if f.Last = index; n.Size() > maxNoticeSize {
		return
	}
	if inOffice {
		f.Announce(n)
	}
	f.recent, f.recentSize = append(f.recent, n), f.recentSize+n.Size()
	for len(f.recent) > maxRecent || f.recentSize > maxRecentSize {
		f.recentSize -= f.recent[0].Size()
		f.recent = slices.Delete(f.recent, 0, 1)
	}
}

// Beat announces that the leader has applied so far, and so shows a hole at the very end.
func (f *Feed) Beat(applied uint64) {
	f.Announce(Notice{group: f.Group, after: f.Last, index: applied})
}

// Setting names the registry's document that holds notify-keyspace-events.
const Setting = "keyspace-events"

// SettingIn returns the flags that a map has.
func SettingIn(m *layout.Map) keyevent.Flags {
	flags, _ := keyevent.Parse(m.Document(Setting).Data) // it was checked when it was set
	return flags
}
