// Package pubsub carries published messages and keyspace events to every node.
//
// A message touches no log. The [Relay] of the publisher's node gives it to its own
// [Audience] and sends it to all the other nodes, which answer how many subscribers they
// had for it. So subscribing is a node's own affair, and takes effect at once.
//
// Between two nodes one numbered batch is in flight, and is sent again until it is
// answered. That keeps the order, and a copy is known by its number. What a silent node
// cannot be given is dropped, and the next batch says so.
//
// Events start from the logs. Each replica of a shard has a [Feed], and that of the leader
// hands its relay a [Notice] for each entry with events. A notice names the one before it,
// so every node can tell a copy and a hole, whichever leader it comes from.
package pubsub

import (
	"context"
	"fmt"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/request"
)

// A Refusal is the text of an error reply.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// A Message is what a publisher sends.
type Message struct {
	// Namespace is the publisher's, or an event's key's. It decides who may hear the
	// message, and is no part of the channel's name.
	Namespace        string
	Channel, Payload string
	// Sharded puts it on the channel of that name for SSUBSCRIBE, which no pattern matches.
	Sharded bool
}

// Size returns the bytes of the message's strings.
func (m Message) Size() int { return len(m.Namespace) + len(m.Channel) + len(m.Payload) }

// Check says why the message cannot be published.
func (m Message) Check() error {
	if len(m.Payload) > request.MaxValueSize {
		return Refusal(fmt.Sprintf("ERR message exceeds the limit of %d bytes", request.MaxValueSize))
	}
	return Topic{Kind: Channel, Name: m.Channel}.Check()
}

func (m Message) appendTo(dst []byte) []byte {
	dst = codec.AppendBytes(codec.AppendBytes(dst, m.Namespace), m.Channel)
	return codec.AppendBool(codec.AppendBytes(dst, m.Payload), m.Sharded)
}

func readMessage(in *codec.Reader) Message {
	return Message{in.Text(), in.Text(), in.Text(), in.Bool()}
}

// A Kind is a way to subscribe.
type Kind byte

// The numbers are transmitted: add kinds at the end.
const (
	Channel Kind = iota
	Pattern
	ShardChannel

	Kinds = iota
)

// MaxPatternSize bounds the work of matching, which is done for every message.
const MaxPatternSize = 1 << 10

// A Topic is what one subscription is to.
type Topic struct {
	Kind Kind
	Name string
}

// Check says why nobody can subscribe to the topic.
func (t Topic) Check() error {
	switch {
	case t.Kind == Pattern && len(t.Name) > MaxPatternSize:
		return Refusal(fmt.Sprintf("ERR pattern exceeds the limit of %d bytes", MaxPatternSize))
	case len(t.Name) > request.MaxKeySize:
		return Refusal(fmt.Sprintf("ERR channel name exceeds the limit of %d bytes", request.MaxKeySize))
	default:
		return nil
	}
}

// A Gap says that subscribers may have missed something. The zero Gap is in anything.
type Gap struct {
	// Events confines it to keyspace events, and Namespace, unless empty, to that one's.
	Events    bool
	Namespace string
}

// An Audience is the subscribers of one node. Its methods must not block.
type Audience interface {
	// Deliver returns how many subscriptions the message has reached.
	Deliver(Message) int
	// Count answers for this node.
	Count(Question) Census
	// Miss tells those whom it may concern, in order with their messages.
	Miss(Gap)
}

// A Delivery is one item in a subscriber's queue.
type Delivery struct {
	Message
	// Via is the subscription that it has come by.
	Via Topic
	// Missed makes it the news of a gap, and no message.
	Missed bool
}

// A Backend is a request.Backend's part in pub/sub. The text of its errors is that of an
// error reply.
type Backend interface {
	// Publish sends messages in order, and returns how many subscriptions each has reached.
	Publish(ctx context.Context, messages []Message) (receivers []int, err error)
	// Subscribe returns once the subscriptions are in force. The context bounds only that.
	Subscribe(ctx context.Context, namespace string, topics []Topic) (Stream, error)
	// KeyspaceEvents returns the setting notify-keyspace-events.
	KeyspaceEvents(ctx context.Context) (string, error)
	// SetKeyspaceEvents returns once every node that is in touch has the new setting.
	SetKeyspaceEvents(ctx context.Context, flags string) error
}

// A Stream is what one subscriber gets.
type Stream interface {
	// Next waits for at least one delivery. An error other than the context's is final.
	Next(ctx context.Context) ([]Delivery, error)
	// Close may be called during Next, and more than once.
	Close()
}

// ErrClosed ends a Stream that has been closed.
const ErrClosed Refusal = "CLOSED the subscription is closed"
