package remote

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"connectrpc.com/connect"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/caller/host"
	"github.com/patchouli/patchouli/internal/caller/relay"
	"github.com/patchouli/patchouli/internal/cluster/pubsub"
	"github.com/patchouli/patchouli/internal/pb"
)

// silenceLimit is for how long a node may leave out the signs of life in a subscription.
const silenceLimit = 5 * time.Second

// refusalOf returns an error as a node would have worded it. mayHaveRun is for one that is
// not a node's own.
func refusalOf(err error, mayHaveRun bool) pubsub.Refusal {
	if denial, ok := errors.AsType[deniedError](err); ok {
		return pubsub.Refusal("NOAUTH " + denial.reason)
	}
	if answer, ok := errors.AsType[*connect.Error](err); ok && answer.Meta().Get("Patchouli-Code") != "" {
		return pubsub.Refusal(answer.Meta().Get("Patchouli-Code") + " " + answer.Message())
	}
	return pubsub.Refusal(request.FailureText(mayHaveRun, err.Error()))
}

// callOnce makes one try, through the node that the client keeps to while it answers. So
// messages keep their order, and none is sent twice.
func callOnce[R any](ctx context.Context, p *pool, writes bool, call func(context.Context, pb.PubSubClient) (R, error)) (response R, err error) {
	timeout := time.Duration(p.topology.Load().TimeoutNs)
	trying, cancel := context.WithTimeout(ctx, max(timeout, silenceLimit))
	defer cancel()
	s, err := p.choose(trying, anySlot)
	if err != nil {
		return response, refusalOf(err, false)
	}
	if response, err = call(trying, s.pubsub); err == nil {
		return response, nil
	}
	if trying.Err() != nil && ctx.Err() == nil {
		s.endpoint.shun(2 * timeout)
	}
	return response, refusalOf(err, writes)
}

// Publish implements pubsub.Backend.
func (b *backend) Publish(ctx context.Context, messages []pubsub.Message) (receivers []int, err error) {
	r := new(pb.PublishRequest)
	for _, m := range messages {
		if err := m.Check(); err != nil {
			return nil, err
		}
		r.Messages = append(r.Messages, relay.Publication(m))
	}
	response, err := callOnce(ctx, b.pool, true, func(ctx context.Context, c pb.PubSubClient) (*pb.PublishResponse, error) { return c.Publish(ctx, r) })
	if err != nil {
		return nil, err
	}
	if len(response.Receivers) != len(messages) {
		return nil, refusalOf(errors.New("the node's answer has an unexpected form"), true)
	}
	for _, n := range response.Receivers {
		receivers = append(receivers, int(n))
	}
	return receivers, nil
}

// KeyspaceEvents implements pubsub.Backend.
func (b *backend) KeyspaceEvents(ctx context.Context) (string, error) {
	response, err := callOnce(ctx, b.pool, false, func(ctx context.Context, c pb.PubSubClient) (*pb.GetKeyspaceEventsResponse, error) {
		return c.GetKeyspaceEvents(ctx, new(pb.GetKeyspaceEventsRequest))
	})
	return response.GetFlags(), err
}

// SetKeyspaceEvents implements pubsub.Backend.
func (b *backend) SetKeyspaceEvents(ctx context.Context, flags string) error {
	_, err := callOnce(ctx, b.pool, true, func(ctx context.Context, c pb.PubSubClient) (*pb.SetKeyspaceEventsResponse, error) {
		return c.SetKeyspaceEvents(ctx, &pb.SetKeyspaceEventsRequest{Flags: strings.ToValidUTF8(flags, "?")})
	})
	return err
}

// A subscription is a pubsub.Stream that outlasts its connections. It has one of its own at
// a time, so that a slow receiver holds up nothing else.
type subscription struct {
	pool    *pool
	request *pb.SubscribeRequest
	ctx     context.Context // its cause is a pubsub.Refusal, unless the pool is closed
	end     context.CancelCauseFunc
	// inForce is closed once it first is.
	inForce    chan struct{}
	deliveries chan []pubsub.Delivery
}

// Subscribe implements pubsub.Backend.
func (b *backend) Subscribe(ctx context.Context, namespace string, topics []pubsub.Topic) (pubsub.Stream, error) {
	p := b.pool
	s := &subscription{pool: p, request: relay.SubscribeRequest(namespace, topics), inForce: make(chan struct{}), deliveries: make(chan []pubsub.Delivery)}
	s.ctx, s.end = context.WithCancelCause(p.ctx)
	p.mu.Lock()
	if p.ctx.Err() == nil {
		p.running.Go(s.run)
	}
	p.mu.Unlock()
	select {
	case <-s.inForce:
		return s, nil
	case <-s.ctx.Done():
		return nil, s.reason()
	case <-ctx.Done():
		s.Close()
		return nil, ctx.Err()
	}
}

// run subscribes again and again, until a node refuses for a reason that will last.
func (s *subscription) run() {
	begun, pause := false, firstPause
	for s.ctx.Err() == nil {
		err := s.listen(func() {
			if pause = firstPause; begun {
				s.pass([]pubsub.Delivery{{Missed: true}})
			} else {
				begun = true
				close(s.inForce)
			}
		})
		if refusal := refusalOf(err, false); !strings.HasPrefix(string(refusal), request.Unavailable) {
			s.end(refusal)
		}
		host.Sleep(s.ctx, host.Real{}, pause)
		pause = min(2*pause, longestPause)
	}
}

// listen serves one connection, and returns why that has ended.
func (s *subscription) listen(onInForce func()) error {
	way, err := s.pool.choose(s.ctx, anySlot)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	silence := time.AfterFunc(silenceLimit, func() {
		way.endpoint.shun(silenceLimit)
		cancel()
	})
	defer silence.Stop()
	conn, url, err := way.endpoint.open(ctx)
	if err != nil {
		return err
	}
	responses, err := pb.NewPubSubClient(conn, url, callOptions).Subscribe(ctx, s.request)
	if err != nil {
		return err
	}
	defer responses.Close()
	for first := true; responses.Receive(); first = false {
		if silence.Stop(); first {
			onInForce()
		}
		s.pass(relay.Deliveries(responses.Msg()))
		silence.Reset(silenceLimit)
	}
	return cmp.Or(responses.Err(), errors.New("the node has ended the subscription"))
}

func (s *subscription) pass(deliveries []pubsub.Delivery) {
	if len(deliveries) > 0 {
		select {
		case s.deliveries <- deliveries:
		case <-s.ctx.Done():
		}
	}
}

// Next implements pubsub.Stream.
func (s *subscription) Next(ctx context.Context) ([]pubsub.Delivery, error) {
	select {
	case deliveries := <-s.deliveries:
		return deliveries, nil
	case <-s.ctx.Done():
		return nil, s.reason()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *subscription) reason() pubsub.Refusal {
	if refusal, ok := errors.AsType[pubsub.Refusal](context.Cause(s.ctx)); ok {
		return refusal
	}
	return pubsub.ErrClosed
}

// Close implements pubsub.Stream.
func (s *subscription) Close() { s.end(pubsub.ErrClosed) }
