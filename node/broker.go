package node

import (
	"cmp"
	"context"
	"errors"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/cluster/pubsub"
	"github.com/patchouli/patchouli/internal/data/keyevent"
	"github.com/patchouli/patchouli/internal/data/sm"
	"github.com/patchouli/patchouli/internal/door/audience"
)

func failure(uncertain bool, reason string) error {
	return pubsub.Refusal(request.FailureText(uncertain, reason))
}

func checkNamespace(name string) error {
	if err := sm.CheckNamespace(name); err != nil {
		return pubsub.Refusal(err.Error())
	}
	return nil
}

// relay starts an errand once the node has its relay, and waits for the result.
func relay[T any](ctx context.Context, m *member, start func(r *pubsub.Relay, done func(T))) (result T, err error) {
	if m.Idle() {
		return result, failure(false, whyIdle)
	}
	results, early := make(chan T, 1), make(chan struct{}, 1)
	for ; ctx.Err() == nil && m.reason() == nil; pause(ctx) {
		in := m.core.Load()
		in.WithRelay(func(r *pubsub.Relay) {
			if r.Connected() {
				start(r, func(result T) { results <- result })
			} else {
				early <- struct{}{}
			}
		})
		select {
		case result = <-results:
			return result, nil
		case <-early:
		case <-ctx.Done():
			return result, failure(true, "not every node answered in time")
		case <-in.world.Context().Done():
			return result, failure(true, in.whyEnded())
		}
	}
	return result, failure(false, "the node is not running, or the caller gave up")
}

func (n inside) Publish(ctx context.Context, messages []pubsub.Message) ([]int, error) {
	for _, m := range messages {
		if err := cmp.Or(checkNamespace(m.Namespace), m.Check()); err != nil {
			return nil, err
		}
	}
	return relay(ctx, n.member, func(r *pubsub.Relay, done func([]int)) { r.Publish(messages, done) })
}

func (n inside) Census(ctx context.Context, q pubsub.Question) (pubsub.Census, error) {
	return relay(ctx, n.member, func(r *pubsub.Relay, done func(pubsub.Census)) { r.Ask(q, done) })
}

func (n inside) Audience() *audience.Table { return n.audience }

func (n inside) Subscribe(_ context.Context, namespace string, topics []pubsub.Topic) (pubsub.Stream, error) {
	if err := checkNamespace(namespace); err != nil {
		return nil, err
	}
	return n.audience.NewSubscriber(func(string) bool { return true }, nil).Open(namespace, topics)
}

func (n inside) KeyspaceEvents(ctx context.Context) (string, error) {
	m, err := n.Map(ctx)
	if err != nil {
		return "", failure(false, "the node does not know the cluster's settings")
	}
	return pubsub.SettingIn(m).String(), nil
}

func (n inside) SetKeyspaceEvents(ctx context.Context, text string) error {
	flags, err := keyevent.Parse(text)
	if err != nil {
		return pubsub.Refusal("ERR " + err.Error())
	}
	if err := n.Revise(ctx, pubsub.Setting, func(string) (string, error) { return flags.String(), nil }); err != nil {
		return failure(errors.Is(err, client.ErrUnknownOutcome), "the controller did not take the setting")
	}
	if n.AwaitSpread(ctx); ctx.Err() != nil {
		return failure(true, "the setting is stored, but has not reached every node yet")
	}
	return nil
}
