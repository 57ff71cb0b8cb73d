package audience

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/cluster/pubsub"
)

const (
	// takeSize is about how many bytes Take returns at once.
	takeSize = 256 << 10
	// maxPatterns bounds those of a node, since each is tried on every message.
	maxPatterns = 1 << 16
)

// A Subscriber is one client's subscriptions and queue. It is a pubsub.Stream, and safe
// for concurrent use.
type Subscriber struct {
	table      *Table
	mayRead    func(namespace string) bool
	onOverflow func()
	// news holds a token while the queue may have something. It is closed with the subscriber.
	news chan struct{}

	names       [pubsub.Kinds]map[string]bool
	eventTopics int
	queue       []pubsub.Delivery
	// Bytes.
	queued, subscribed int
	// ended says why the subscriber is closed.
	ended error
}

// NewSubscriber returns one with no subscriptions. It gets the messages of the namespaces
// that mayRead allows at the time. If it falls too far behind, onOverflow, if set, is told
// of each message that is dropped. Neither function may block or use the table.
func (t *Table) NewSubscriber(mayRead func(namespace string) bool, onOverflow func()) *Subscriber {
	s := &Subscriber{table: t, mayRead: mayRead, onOverflow: onOverflow, news: make(chan struct{}, 1)}
	for kind := range s.names {
		s.names[kind] = map[string]bool{}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.subscribers[s] = true; t.ended != nil {
		s.end(t.ended)
	}
	return s
}

// Close ends every subscriber, and those to come, for a reason.
func (t *Table) Close(reason error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ended = reason
	for s := range t.subscribers {
		s.end(reason)
	}
}

// Add subscribes to a topic, from a namespace. That only decides who may learn of the
// subscription by a pubsub.Question.
func (s *Subscriber) Add(namespace string, topic pubsub.Topic) error {
	if err := topic.Check(); err != nil {
		return err
	}
	t, size := s.table, len(topic.Name)+overhead
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case s.ended != nil:
		return s.ended
	case s.names[topic.Kind][topic.Name]:
		return nil
	case s.subscribed+size > t.limits.subscribed:
		return pubsub.Refusal(fmt.Sprintf("ERR subscriptions exceed the limit of %d bytes", t.limits.subscribed))
	case t.subscribed+size > t.limits.allSubscribed || topic.Kind == pubsub.Pattern && len(t.patterns) == maxPatterns:
		return pubsub.Refusal(request.Unavailable + " this node holds too many subscriptions")
	}
	s.names[topic.Kind][topic.Name] = true
	t.join(topic, s, namespace)
	s.account(topic, 1)
	return nil
}

// Open adds all the topics, or else closes the subscriber.
func (s *Subscriber) Open(namespace string, topics []pubsub.Topic) (pubsub.Stream, error) {
	for _, topic := range topics {
		if err := s.Add(namespace, topic); err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

// Remove ends a subscription, if there is one. What it has brought stays in the queue.
func (s *Subscriber) Remove(topic pubsub.Topic) {
	s.table.mu.Lock()
	defer s.table.mu.Unlock()
	s.remove(topic)
}

func (s *Subscriber) remove(topic pubsub.Topic) {
	if s.names[topic.Kind][topic.Name] {
		delete(s.names[topic.Kind], topic.Name)
		s.table.leave(topic, s)
		s.account(topic, -1)
	}
}

func (s *Subscriber) account(topic pubsub.Topic, sign int) {
	size := sign * (len(topic.Name) + overhead)
	s.subscribed, s.table.subscribed = s.subscribed+size, s.table.subscribed+size
	if mayBringEvents(topic) {
		s.eventTopics += sign
	}
}

// Names returns those of the subscriptions of a kind, sorted.
func (s *Subscriber) Names(kind pubsub.Kind) []string {
	s.table.mu.Lock()
	defer s.table.mu.Unlock()
	return slices.Sorted(maps.Keys(s.names[kind]))
}

// Counts returns how many subscriptions it has of each kind.
func (s *Subscriber) Counts() (counts [pubsub.Kinds]int) {
	s.table.mu.Lock()
	defer s.table.mu.Unlock()
	for kind, names := range s.names {
		counts[kind] = len(names)
	}
	return counts
}

func sizeOf(d pubsub.Delivery) int { return d.Size() + overhead }

// push lets one message cross the limit, so that none is too large for a prompt subscriber.
func (s *Subscriber) push(d pubsub.Delivery) {
	t := s.table
	if s.queued < t.limits.queued && (t.queued < t.limits.allQueued || s.queued < t.limits.lagging) {
		s.enqueue(d)
		return
	}
	if s.miss(); s.onOverflow != nil {
		s.onOverflow()
	}
}

func (s *Subscriber) miss() {
	if n := len(s.queue); n == 0 || !s.queue[n-1].Missed {
		s.enqueue(pubsub.Delivery{Missed: true})
	}
}

func (s *Subscriber) enqueue(d pubsub.Delivery) {
	s.queue = append(s.queue, d)
	s.queued, s.table.queued = s.queued+sizeOf(d), s.table.queued+sizeOf(d)
	s.wake()
}

func (s *Subscriber) wake() {
	select {
	case s.news <- struct{}{}:
	default:
	}
}

// News can be received from when Take may have something, and is closed with the subscriber.
func (s *Subscriber) News() <-chan struct{} { return s.news }

// Queued returns how many deliveries wait.
func (s *Subscriber) Queued() int {
	s.table.mu.Lock()
	defer s.table.mu.Unlock()
	return len(s.queue)
}

// Take returns the front of the queue, which is nothing if that is empty.
func (s *Subscriber) Take() []pubsub.Delivery {
	s.table.mu.Lock()
	defer s.table.mu.Unlock()
	n, size := 0, 0
	for ; n < len(s.queue) && size < takeSize; n++ {
		size += sizeOf(s.queue[n])
	}
	s.queued, s.table.queued = s.queued-size, s.table.queued-size
	whole := s.queue
	if n == len(whole) {
		s.queue = nil
		return whole
	}
	defer clear(whole[:n])
	s.queue = whole[n:]
	s.wake()
	return slices.Clone(whole[:n])
}

// Next implements pubsub.Stream.
func (s *Subscriber) Next(ctx context.Context) ([]pubsub.Delivery, error) {
	for {
		if taken := s.Take(); len(taken) > 0 {
			return taken, nil
		}
		select {
		case _, open := <-s.news:
			if !open {
				return nil, s.Err()
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Err says why the subscriber is closed, if it is.
func (s *Subscriber) Err() error {
	s.table.mu.Lock()
	defer s.table.mu.Unlock()
	return s.ended
}

// Close implements pubsub.Stream.
func (s *Subscriber) Close() {
	s.table.mu.Lock()
	defer s.table.mu.Unlock()
	s.end(pubsub.ErrClosed)
}

func (s *Subscriber) end(reason error) {
	if s.ended != nil {
		return
	}
	for kind, names := range s.names {
		for name := range names {
			s.remove(pubsub.Topic{Kind: pubsub.Kind(kind), Name: name})
		}
	}
	delete(s.table.subscribers, s)
	s.table.queued -= s.queued
	s.queue, s.queued, s.ended = nil, 0, reason
	close(s.news)
}
