package api

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"connectrpc.com/connect"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/caller/relay"
	"github.com/patchouli/patchouli/internal/cluster/pubsub"
	"github.com/patchouli/patchouli/internal/pb"
)

// subscriberPulse is how often an idle stream shows life, and has its rights checked.
const subscriberPulse = time.Second

// broker implements the service PubSub.
type broker struct{ *Door }

// ofStore gives a pubsub.Backend's error the form that failureOf knows.
func ofStore(err error) error {
	if refusal, ok := errors.AsType[pubsub.Refusal](err); ok {
		code, message, _ := strings.Cut(refusal.Error(), " ")
		return &client.Error{Code: code, Message: message}
	}
	return err
}

func (broker) Publish(ctx context.Context, r *pb.PublishRequest) (*pb.PublishResponse, error) {
	if call, ok := connect.CallInfoForHandlerContext(ctx); ok && call.RequestHeader().Get(idempotencyHeader) != "" {
		return nil, refuse(http.StatusBadRequest, "a message leaves no receipt, so it takes no %s", idempotencyHeader)
	}
	receivers, err := callerOf(ctx).counted.Publish(ctx, convert(r.Messages, relay.Message))
	return &pb.PublishResponse{Receivers: convert(receivers, func(n int) int64 { return int64(n) })}, ofStore(err)
}

func (b broker) Subscribe(ctx context.Context, r *pb.SubscribeRequest, out *connect.ServerStream[pb.SubscribeResponse]) error {
	c := callerOf(ctx)
	namespace, topics := relay.Topics(r)
	if len(topics) == 0 {
		return refuse(http.StatusBadRequest, "there is no channel or pattern to subscribe to")
	}
	in, err := c.session.Subscribe(ctx, namespace, topics)
	if err != nil {
		return ofStore(err)
	}
	defer in.Close()
	c.meter.release() // the audience accounts for the topics from here on
	defer context.AfterFunc(b.draining, in.Close)()

	var deliveries []pubsub.Delivery
	for {
		_ = c.control.SetWriteDeadline(time.Now().Add(b.stall))
		if err := out.Send(relay.SubscribeResponse(deliveries)); err != nil {
			return err
		}
		_ = c.control.SetWriteDeadline(time.Time{})
		if deliveries, err = awaitDeliveries(ctx, in); err == nil {
			err = c.session.MaySubscribe(ctx, namespace)
		}
		if errors.Is(err, pubsub.ErrClosed) {
			err = pubsub.Refusal(request.Unavailable + " the node is shutting down")
		}
		if err != nil {
			return ofStore(err)
		}
	}
}

// awaitDeliveries returns none if it is time for a pulse.
func awaitDeliveries(ctx context.Context, in pubsub.Stream) ([]pubsub.Delivery, error) {
	idle, cancel := context.WithTimeout(ctx, subscriberPulse)
	defer cancel()
	deliveries, err := in.Next(idle)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, ctx.Err()
	}
	return deliveries, err
}

func (broker) GetKeyspaceEvents(ctx context.Context, _ *pb.GetKeyspaceEventsRequest) (*pb.GetKeyspaceEventsResponse, error) {
	flags, err := callerOf(ctx).session.KeyspaceEvents(ctx)
	return &pb.GetKeyspaceEventsResponse{Flags: flags}, ofStore(err)
}

func (broker) SetKeyspaceEvents(ctx context.Context, r *pb.SetKeyspaceEventsRequest) (*pb.SetKeyspaceEventsResponse, error) {
	return new(pb.SetKeyspaceEventsResponse), ofStore(callerOf(ctx).session.SetKeyspaceEvents(ctx, r.Flags))
}
