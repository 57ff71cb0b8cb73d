package client

import (
	"context"
	"errors"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/cluster/pubsub"
)

// Topics are what a subscription listens to.
type Topics struct {
	Channels []string
	// Patterns are Redis globs for the names of channels.
	Patterns []string
}

// A Message is what has been published, or a keyspace event.
type Message struct {
	// Namespace is the publisher's, or that of the event's key.
	Namespace string
	Channel   string
	// Pattern is the one that the channel has matched, if the message has come by one.
	Pattern string
	Payload string
}

func (c *Client) broker() (pubsub.Backend, error) {
	if c.store.attempt != nil || c.once != nil {
		return nil, newError(codeGeneric, "pub/sub has no part in a transaction or an idempotent write")
	}
	b, ok := c.store.backend.(pubsub.Backend)
	if !ok {
		return nil, newError(codeGeneric, "this store has no pub/sub")
	}
	return b, nil
}

func brokerError(ctx context.Context, err error) error {
	if refusal, ok := errors.AsType[pubsub.Refusal](err); ok {
		return storeError(ctx, refusal.Error())
	}
	if err != nil {
		return storeError(ctx, request.Unavailable+" the wait has ended")
	}
	return nil
}

// Publish sends a message to the channel's subscribers on every node, at most once, and
// returns how many subscriptions it has reached. It needs no quorum, and is not stored.
//
// As in Redis, all namespaces share the channels. But only a subscriber that may read the
// client's namespace gets the message.
func (c *Client) Publish(ctx context.Context, channel, payload string) (receivers int, err error) {
	b, err := c.broker()
	if err != nil {
		return 0, err
	}
	counts, err := b.Publish(ctx, []pubsub.Message{{Namespace: c.namespace, Channel: channel, Payload: payload}})
	if err != nil {
		return 0, brokerError(ctx, err)
	}
	return counts[0], nil
}

// Subscribe returns once the subscription is in force. The context bounds only that: the
// subscription lasts until it is closed. A remote one reconnects by itself.
func (c *Client) Subscribe(ctx context.Context, topics Topics) (*Subscription, error) {
	b, err := c.broker()
	if err != nil {
		return nil, err
	}
	var all []pubsub.Topic
	for kind, names := range [...][]string{pubsub.Channel: topics.Channels, pubsub.Pattern: topics.Patterns} {
		for _, name := range names {
			all = append(all, pubsub.Topic{Kind: pubsub.Kind(kind), Name: name})
		}
	}
	if len(all) == 0 {
		return nil, newError(codeGeneric, "there is no channel or pattern to subscribe to")
	}
	stream, err := b.Subscribe(ctx, c.namespace, all)
	if err != nil {
		return nil, brokerError(ctx, err)
	}
	return &Subscription{stream: stream}, nil
}

// A Subscription is a queue of messages, for one goroutine to receive from.
type Subscription struct {
	stream pubsub.Stream
	taken  []pubsub.Delivery
}

// Receive waits for the next message. Those of one publisher come in order, and so do the
// events of one key.
//
// [ErrMissed] stands where something may have been lost: read again whatever you keep up to
// date by messages, and go on receiving. You may also go on after the context has ended. Any
// other error is final.
func (s *Subscription) Receive(ctx context.Context) (Message, error) {
	if len(s.taken) == 0 {
		var err error
		if s.taken, err = s.stream.Next(ctx); err != nil {
			return Message{}, brokerError(ctx, err)
		}
	}
	d := s.taken[0]
	if s.taken[0], s.taken = (pubsub.Delivery{}), s.taken[1:]; d.Missed {
		return Message{}, newError(codeMissed, "some messages may have been lost")
	}
	m := Message{Namespace: d.Namespace, Channel: d.Channel, Payload: d.Payload}
	if d.Via.Kind == pubsub.Pattern {
		m.Pattern = d.Via.Name
	}
	return m, nil
}

// Close ends the subscription. Any goroutine may call it, also during Receive.
func (s *Subscription) Close() { s.stream.Close() }

// KeyspaceEvents returns which changes to keys are published, in the letters of Redis's
// setting notify-keyspace-events. At first none are.
func (c *Client) KeyspaceEvents(ctx context.Context) (flags string, err error) {
	b, err := c.broker()
	if err != nil {
		return "", err
	}
	flags, err = b.KeyspaceEvents(ctx)
	return flags, brokerError(ctx, err)
}

// SetKeyspaceEvents changes that for the whole cluster, and returns once every node that is
// in touch has the setting. "KEA" publishes all changes, and "Ex" the keys that expire.
func (c *Client) SetKeyspaceEvents(ctx context.Context, flags string) error {
	b, err := c.broker()
	if err != nil {
		return err
	}
	return brokerError(ctx, b.SetKeyspaceEvents(ctx, flags))
}
