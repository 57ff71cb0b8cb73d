package access

import (
	"context"
	"errors"
	"slices"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/cluster/pubsub"
	"github.com/patchouli/patchouli/internal/data/keyevent"
	"github.com/patchouli/patchouli/internal/data/sm"
	"github.com/patchouli/patchouli/internal/door/audience"
)

// As in Redis, a channel's name is the same in every namespace. But each message is of one,
// and only those who may read that hear it.

var _ pubsub.Backend = Session{}

// require returns the caller's rights if they meet a need.
func (s Session) require(ctx context.Context, need sm.Need) (Rights, error) {
	rights, err := s.Rights(ctx)
	switch {
	case errors.Is(err, ErrAnonymous):
		return rights, pubsub.Refusal(NoAuthText)
	case err != nil:
		return rights, pubsub.Refusal(request.FailureText(false, "the node does not know the cluster's users"))
	case !rights.meets(need):
		return rights, pubsub.Refusal(s.lacks(need))
	default:
		return rights, nil
	}
}

// MayPublish returns the error that Publish would give for a message before sending it.
func (s Session) MayPublish(ctx context.Context, m pubsub.Message) error {
	need := sm.Need{Namespace: m.Namespace, Right: sm.Write}
	if keyevent.IsChannel(m.Channel) { // or it could pass for another namespace's event
		need = sm.Need{Right: sm.Administer}
	}
	if _, err := s.require(ctx, need); err != nil {
		return err
	}
	return m.Check()
}

// Publish implements pubsub.Backend. It sends all the messages or none.
func (s Session) Publish(ctx context.Context, messages []pubsub.Message) (receivers []int, err error) {
	for _, m := range messages {
		if err := s.MayPublish(ctx, m); err != nil {
			return nil, err
		}
	}
	return s.gate.node.Publish(ctx, messages)
}

// MaySubscribe says why the caller cannot subscribe from a namespace.
func (s Session) MaySubscribe(ctx context.Context, namespace string) error {
	if err := sm.CheckNamespace(namespace); err != nil {
		return pubsub.Refusal(err.Error())
	}
	_, err := s.require(ctx, sm.Need{Namespace: namespace, Right: sm.Read})
	return err
}

// MayRead reports whether the caller hears a namespace's messages now. It does not wait.
func (s Session) MayRead(namespace string) bool {
	rights, known := s.RightsNow()
	return known && rights.meets(sm.Need{Namespace: namespace, Right: sm.Read})
}

// NewSubscriber is that of audience.Table, for a caller that may log in again as another.
func (g *Gate) NewSubscriber(current func() Session, onOverflow func()) *audience.Subscriber {
	return g.node.Audience().NewSubscriber(func(namespace string) bool { return current().MayRead(namespace) }, onOverflow)
}

// Subscribe implements pubsub.Backend.
func (s Session) Subscribe(ctx context.Context, namespace string, topics []pubsub.Topic) (pubsub.Stream, error) {
	if err := s.MaySubscribe(ctx, namespace); err != nil {
		return nil, err
	}
	return s.gate.NewSubscriber(func() Session { return s }, nil).Open(namespace, topics)
}

// Census counts the subscriptions that were made in the namespaces that the caller may read.
func (s Session) Census(ctx context.Context, q pubsub.Question) (pubsub.Census, error) {
	rights, err := s.require(ctx, sm.Need{})
	if err != nil {
		return pubsub.Census{}, err
	}
	q.Namespaces = slices.Concat(rights.Read, rights.Write)
	q.Everywhere = rights.Admin || slices.Contains(q.Namespaces, Everywhere)
	return s.gate.node.Census(ctx, q)
}

// KeyspaceEvents implements pubsub.Backend.
func (s Session) KeyspaceEvents(ctx context.Context) (string, error) {
	if _, err := s.require(ctx, sm.Need{}); err != nil {
		return "", err
	}
	m, err := s.gate.node.Map(ctx)
	if err != nil {
		return "", err
	}
	return pubsub.SettingIn(m).String(), nil
}

// SetKeyspaceEvents implements pubsub.Backend.
func (s Session) SetKeyspaceEvents(ctx context.Context, flags string) error {
	if _, err := s.require(ctx, sm.Need{Right: sm.Administer}); err != nil {
		return err
	}
	return s.gate.node.SetKeyspaceEvents(ctx, flags)
}
