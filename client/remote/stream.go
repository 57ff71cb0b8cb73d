package remote

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/caller/relay"
	"github.com/patchouli/patchouli/internal/pb"
)

const (
	dialTimeout = 5 * time.Second
	// pingAfter is the silence after which a connection is tested.
	pingAfter = 15 * time.Second
)

var (
	errSilent  = errors.New("the node has not answered in time")
	errRetired = errors.New("the connection is no longer needed")
)

// A deniedError is a node's refusal of the configuration's secret.
type deniedError struct{ reason string }

func (e deniedError) Error() string { return e.reason }

// A stream is one connection, with one call of Gateway.Run that carries the pipelines of
// any number of callers.
type stream struct {
	endpoint *endpoint
	call     *connect.BidiStreamForClientSimple[pb.RunRequest, pb.RunResponse]
	pubsub   pb.PubSubClient // on the same connection
	ctx      context.Context
	end      context.CancelCauseFunc
	ids      atomic.Uint64
	wake     chan struct{} // holds a token whenever the queue may have something

	mu      sync.Mutex
	queue   []*flight
	flights map[uint64]*flight // those whose callers still wait
	heard   time.Time
	retired bool
	posted  []byte // a RunRequest that wants no answer
}

// A flight is one try of one pipeline.
type flight struct {
	id uint64
	// encoded is a RunRequest of its own. Those of several flights, end to end, are one too.
	encoded []byte
	sent    bool
	answer  chan *pb.Answer
}

// dial returns once the node has greeted. The caller must serve the stream.
func dial(e *endpoint) (*stream, *pb.Topology, error) {
	s := &stream{endpoint: e, wake: make(chan struct{}, 1), flights: map[uint64]*flight{}}
	s.ctx, s.end = context.WithCancelCause(e.pool.ctx)
	defer time.AfterFunc(dialTimeout, func() { s.end(errSilent) }).Stop()
	greeting, err := s.open()
	if err == nil && greeting.Topology == nil {
		err = errors.New("the node has not described its cluster")
	}
	if err != nil {
		s.end(err)
		if refusal, ok := errors.AsType[*connect.Error](err); ok && refusal.Code() == connect.CodeUnauthenticated {
			return nil, nil, deniedError{refusal.Message()}
		}
		return nil, nil, context.Cause(s.ctx)
	}
	return s, greeting.Topology, nil
}

var callOptions = connect.WithClientOptions(connect.WithGRPC(), connect.WithAcceptCompression("gzip", nil, nil))

func (s *stream) open() (*pb.RunResponse, error) {
	conn, url, err := s.endpoint.open(s.ctx)
	if err != nil {
		return nil, err
	}
	s.pubsub = pb.NewPubSubClient(conn, url, callOptions)
	if s.call, err = pb.NewGatewayClient(conn, url, callOptions).Run(s.ctx); err != nil {
		return nil, err
	}
	return s.call.Receive()
}

// open makes a connection that lasts until ctx ends.
func (e *endpoint) open(ctx context.Context) (_ connect.HTTPClient, url string, _ error) {
	cfg := e.pool.config
	transport := &http.Transport{TLSClientConfig: cfg.TLS.Clone(), Protocols: new(http.Protocols), HTTP2: &http.HTTP2Config{SendPingTimeout: pingAfter}}
	scheme := "http"
	if transport.Protocols.SetUnencryptedHTTP2(cfg.TLS == nil); cfg.TLS != nil {
		scheme = "https"
		transport.Protocols.SetHTTP2(true)
	}
	conn, err := transport.NewClientConn(ctx, scheme, e.addr)
	if err != nil {
		return nil, "", err
	}
	e.pool.running.Go(func() {
		<-ctx.Done()
		conn.Close()
	})
	return authorized{conn, cfg.authorization()}, scheme + "://" + e.addr, nil
}

// authorized is an HTTP client that follows no redirect.
type authorized struct {
	conn   *http.ClientConn
	header string
}

func (a authorized) Do(r *http.Request) (*http.Response, error) {
	if a.header != "" {
		r.Header.Set("Authorization", a.header)
	}
	return a.conn.RoundTrip(r)
}

// serve returns when the stream has ended.
func (s *stream) serve() {
	s.endpoint.pool.running.Go(s.send)
	for {
		response, err := s.call.Receive()
		if err != nil {
			s.endpoint.drop(s)
			s.end(fmt.Errorf("the connection to %s has ended: %w", s.endpoint.addr, err))
			_, _ = s.call.CloseRequest(), s.call.CloseResponse()
			return
		}
		s.deliver(response.Answers)
		if p := s.endpoint.pool; response.Topology != nil {
			p.mu.Lock()
			_ = p.hear(response.Topology, s) // or the next Receive fails
			p.mu.Unlock()
		}
	}
}

func (s *stream) deliver(answers []*pb.Answer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.heard = time.Now()
	for _, a := range answers {
		if f := s.flights[a.Id]; f != nil && len(f.answer) == 0 {
			f.answer <- a
		}
	}
}

// send leaves it to serve to say why a stream has failed.
func (s *stream) send() {
	for {
		select {
		case <-s.wake:
		case <-s.ctx.Done():
			return
		}
		runtime.Gosched() // one response wakes many callers
		for batch := s.take(); len(batch) > 0; batch = s.take() {
			message := new(pb.RunRequest)
			if message.ProtoReflect().SetUnknown(batch); s.call.Send(message) != nil {
				return
			}
		}
	}
}

func (s *stream) take() (batch []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	batch, s.posted = s.posted, nil
	for len(s.queue) > 0 && len(batch) < relay.BatchSize {
		f := s.queue[0]
		if s.queue[0], s.queue = nil, s.queue[1:]; s.flights[f.id] != nil {
			batch, f.encoded, f.sent = append(batch, f.encoded...), nil, true
		}
	}
	return batch
}

func (s *stream) rouse() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// post sends a message with the next pipelines, or alone. It takes the place of one that still waits.
func (s *stream) post(message *pb.RunRequest) {
	encoded, err := proto.Marshal(message)
	if err != nil {
		return
	}
	s.mu.Lock()
	s.posted = encoded
	s.mu.Unlock()
	s.rouse()
}

// exchange gives the node some time to run the requests, and sets the replies that it has.
// If it fails, sent says whether the node may have got them.
func (s *stream) exchange(ctx context.Context, requests []request.Request, timeout time.Duration) (sent bool, err error) {
	f := &flight{id: s.ids.Add(1), answer: make(chan *pb.Answer, 1)}
	pipeline := &pb.Pipeline{Id: f.id, TimeoutMs: uint32(max(timeout.Milliseconds(), 1)), Calls: relay.Calls(requests)}
	if f.encoded, err = proto.Marshal(&pb.RunRequest{Pipelines: []*pb.Pipeline{pipeline}}); err != nil {
		return false, err
	}
	s.mu.Lock()
	s.queue, s.flights[f.id] = append(s.queue, f), f
	s.mu.Unlock()
	s.rouse()

	var answer *pb.Answer
	select {
	case answer = <-f.answer:
	case <-s.ctx.Done():
		err = context.Cause(s.ctx)
	case <-ctx.Done():
		err = errSilent
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(f.answer) > 0 && answer == nil {
		answer, err = <-f.answer, nil
	}
	delete(s.flights, f.id)
	f.encoded = nil
	s.endIfSpent()
	if err == nil && !relay.Answer(requests, answer.Outcomes) {
		err = errors.New("the node's answer has an unexpected form")
	}
	return f.sent, err
}

func (s *stream) endIfSilentSince(began time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.heard.Before(began) {
		s.end(errSilent)
	}
}

// retire ends the stream once nobody waits on it.
func (s *stream) retire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retired = true
	s.endIfSpent()
}

func (s *stream) endIfSpent() {
	if s.retired && len(s.flights) == 0 {
		s.end(errRetired)
	}
}
