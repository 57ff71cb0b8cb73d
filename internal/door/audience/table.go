// Package audience keeps the subscribers of one node, and the messages that wait for each.
//
// The core's relay fills the queues, and the doors' goroutines empty them. Nothing here
// blocks the relay: a subscriber that falls too far behind loses messages, and is told.
package audience

import (
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/patchouli/patchouli/internal/base/glob"
	"github.com/patchouli/patchouli/internal/cluster/pubsub"
	"github.com/patchouli/patchouli/internal/data/keyevent"
)

// A Table is a pubsub.Audience. It is safe for concurrent use.
type Table struct {
	limits limits

	mu sync.Mutex // guards the subscribers too
	// members holds, for each kind and name, who has subscribed and in which namespace.
	members [pubsub.Kinds]map[string]map[*Subscriber]string
	// patterns is sorted, so that a message takes its turns in the same order every time.
	patterns    []string
	subscribers map[*Subscriber]bool
	// Bytes, of all subscribers.
	queued, subscribed int
	ended              error // why it is closed
}

// limits are in bytes. Each message and subscription counts for overhead more than its text.
type limits struct {
	queued, subscribed int // of one subscriber
	// Past allQueued, a subscriber is too slow once it has lagging.
	allQueued, lagging int
	allSubscribed      int
}

const overhead = 128

var defaultLimits = limits{queued: 32 << 20, subscribed: 64 << 20, allQueued: 1 << 30, lagging: 1 << 20, allSubscribed: 512 << 20}

// NewTable returns a table with no subscribers.
func NewTable() *Table {
	t := &Table{limits: defaultLimits, subscribers: map[*Subscriber]bool{}}
	for kind := range t.members {
		t.members[kind] = map[string]map[*Subscriber]string{}
	}
	return t
}

// Deliver implements pubsub.Audience.
func (t *Table) Deliver(m pubsub.Message) (receivers int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for s, via := range t.listeners(m) {
		s.push(pubsub.Delivery{Message: m, Via: via})
		receivers++
	}
	return receivers
}

// Receivers returns what Deliver would.
func (t *Table) Receivers(m pubsub.Message) (receivers int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for range t.listeners(m) {
		receivers++
	}
	return receivers
}

func (t *Table) listeners(m pubsub.Message) iter.Seq2[*Subscriber, pubsub.Topic] {
	return func(yield func(*Subscriber, pubsub.Topic) bool) {
		visit := func(kind pubsub.Kind, name string) bool {
			for s := range t.members[kind][name] {
				if s.mayRead(m.Namespace) && !yield(s, pubsub.Topic{Kind: kind, Name: name}) {
					return false
				}
			}
			return true
		}
		if m.Sharded {
			visit(pubsub.ShardChannel, m.Channel)
			return
		}
		more := visit(pubsub.Channel, m.Channel)
		for _, pattern := range t.patterns {
			more = more && (!matches(pattern, m.Channel) || visit(pubsub.Pattern, pattern))
		}
	}
}

func matches(pattern, name string) bool { return glob.Match([]byte(pattern), []byte(name)) }

// Count implements pubsub.Audience.
func (t *Table) Count(q pubsub.Question) pubsub.Census {
	t.mu.Lock()
	defer t.mu.Unlock()
	census, size := pubsub.Census{Counts: map[string]int{}}, 0
	count := func(name string) {
		if census.Counts[name] > 0 {
			return
		}
		for _, namespace := range t.members[q.Kind][name] {
			if q.Everywhere || slices.Contains(q.Namespaces, namespace) {
				census.Counts[name]++
			}
		}
		if census.Counts[name] > 0 {
			size += len(name) + 1
		}
	}
	for _, name := range q.Names {
		count(name)
	}
	if len(q.Names) == 0 {
		for name := range t.members[q.Kind] {
			if matches(q.Pattern, name) {
				count(name)
			}
		}
	}
	if size > pubsub.MaxCensusSize {
		return pubsub.Census{Counts: map[string]int{}, TooLarge: true}
	}
	return census
}

// Miss implements pubsub.Audience.
func (t *Table) Miss(gap pubsub.Gap) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for s := range t.subscribers {
		if s.subscribed > 0 && (!gap.Events || s.eventTopics > 0) && (gap.Namespace == "" || s.mayRead(gap.Namespace)) {
			s.miss()
		}
	}
}

// mayBringEvents goes by how a pattern begins, so it may be true of one that cannot.
func mayBringEvents(t pubsub.Topic) bool {
	if wildcard := strings.IndexAny(t.Name, `*?[\`); t.Kind == pubsub.Pattern && wildcard >= 0 {
		for _, channel := range [...]string{keyevent.KeyspacePrefix, keyevent.KeyeventPrefix} {
			if strings.HasPrefix(channel, t.Name[:wildcard]) {
				return true
			}
		}
	}
	return t.Kind != pubsub.ShardChannel && keyevent.IsChannel(t.Name)
}

func (t *Table) join(topic pubsub.Topic, s *Subscriber, namespace string) {
	byName := t.members[topic.Kind]
	if byName[topic.Name] == nil {
		byName[topic.Name] = map[*Subscriber]string{}
		if topic.Kind == pubsub.Pattern {
			i, _ := slices.BinarySearch(t.patterns, topic.Name)
			t.patterns = slices.Insert(t.patterns, i, topic.Name)
		}
	}
	byName[topic.Name][s] = namespace
}

func (t *Table) leave(topic pubsub.Topic, s *Subscriber) {
	byName := t.members[topic.Kind]
	if delete(byName[topic.Name], s); len(byName[topic.Name]) > 0 {
		return
	}
	if delete(byName, topic.Name); topic.Kind == pubsub.Pattern {
		i, _ := slices.BinarySearch(t.patterns, topic.Name)
		t.patterns = slices.Delete(t.patterns, i, i+1)
	}
}
