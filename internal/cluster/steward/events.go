package steward

import (
	"time"

	"github.com/patchouli/patchouli/internal/cluster/pubsub"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/data/keyevent"
	"github.com/patchouli/patchouli/raftnode"
)

const (
	beatInterval = time.Second
	// maxAnnouncing bounds what waits for a relay that cannot keep up, in bytes.
	maxAnnouncing = 64 << 20
	// foundingIndex is that of the state which a shard is founded with.
	foundingIndex = 1
)

// A reporting is a store's part in keyspace events, while they are on.
type reporting struct {
	pubsub.Feed
	beatDue time.Duration
}

// setEvents passes a new setting on to the replicas.
func (s *Steward) setEvents(flags keyevent.Flags) {
	if flags == s.events {
		return
	}
	s.events = flags
	for _, status := range s.Replicas.Status() {
		s.Replicas.BetweenEntries(status.Group, func() {
			machine, _ := s.Replicas.Machine(status.Group)
			if store, ok := machine.(*Store); ok {
				s.watchEvents(status.Group, store, 0)
			}
		})
	}
}

// watchEvents makes a store follow the setting. It may have had events up to an index.
func (s *Steward) watchEvents(group wire.GroupID, store *Store, unknownUpTo uint64) {
	if store.Events().Wanted = s.events; s.events == 0 {
		store.reporting = nil
	} else if store.reporting == nil {
		store.reporting = &reporting{Feed: pubsub.Feed{Group: group, Last: unknownUpTo, Announce: s.announce}}
	}
}

// passEvents runs for each state of a replica, the first included.
func (s *Steward) passEvents(group wire.GroupID, index uint64, machine raftnode.StateMachine) {
	store, ok := machine.(*Store)
	if !ok {
		return
	}
	switch store.applied = index; {
	case s.events == 0:
	case store.reporting != nil:
		_, inOffice := s.Replicas.Machine(group)
		store.reporting.Applied(index, inOffice, s.events, store.Events().Take())
	case index == foundingIndex:
		s.watchEvents(group, store, 0)
	default:
		s.watchEvents(group, store, index)
	}
}

// announce may drop a notice, since the next one then shows a hole.
func (s *Steward) announce(n pubsub.Notice) {
	if size := n.Size(); s.announcing < maxAnnouncing {
		s.announcing += size
		s.Announce(n, func() { s.loop.Post(func() { s.announcing -= size }) })
	}
}

func (s *Steward) beat(store *Store) {
	if r, now := store.reporting, s.loop.Now(); r != nil && now >= r.beatDue {
		r.beatDue = now + beatInterval
		r.Beat(store.applied)
	}
}
