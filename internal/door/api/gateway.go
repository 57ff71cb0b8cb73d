package api

import (
	"context"
	"errors"
	"io"
	"net/http"
	"runtime"
	"sync"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/caller/relay"
	"github.com/patchouli/patchouli/internal/pb"
)

// stallTimeout is for how long a client may sit on its answers.
const stallTimeout = 30 * time.Second

// gateway implements the service Gateway.
type gateway struct{ *Door }

// A relayed is one stream. It runs each pipeline in a goroutine, and sends together all the
// answers that have come while it was sending the last.
type relayed struct {
	*Door
	caller *caller
	stream *connect.BidiStream[pb.RunRequest, pb.RunResponse]
	// places holds a token for each pipeline until its answer has been sent.
	places  chan struct{}
	answers chan answer
}

type answer struct {
	*pb.Answer
	meter *meter
}

func (g gateway) Run(ctx context.Context, stream *connect.BidiStream[pb.RunRequest, pb.RunResponse]) error {
	topology, err := g.currentTopology(ctx)
	if err == nil {
		err = stream.Send(&pb.RunResponse{Topology: topology})
	}
	if err != nil {
		return err
	}
	r := &relayed{
		Door: g.Door, caller: callerOf(ctx), stream: stream,
		places: make(chan struct{}, relay.MaxPipelines), answers: make(chan answer, relay.MaxPipelines),
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stopReceiving := func() { r.caller.body.Close() }
	defer context.AfterFunc(g.draining, stopReceiving)()

	received := make(chan error, 1)
	go func() {
		defer close(r.answers)
		received <- r.receive(ctx)
	}()
	err = r.send(ctx, topology)
	cancel()
	stopReceiving()
	for a := range r.answers {
		a.meter.release()
	}
	if failure := <-received; err == nil && g.draining.Err() == nil && !errors.Is(failure, io.EOF) {
		return failure
	}
	return err
}

// receive returns once the stream has ended and all of its pipelines have.
func (r *relayed) receive(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	for {
		message, err := r.stream.Receive()
		if err != nil {
			return err
		}
		r.caller.counted.report(message.Report)
		if len(message.Pipelines) > cap(r.places)-len(r.places) && !r.caller.meter.take(weigh(message.ProtoReflect())) {
			return errNoRoom // to keep it while it waits
		}
		for _, pipeline := range message.Pipelines {
			if len(pipeline.Calls) > relay.MaxCalls {
				return refuse(http.StatusBadRequest, "a pipeline has more than %d calls", relay.MaxCalls)
			}
			select {
			case r.places <- struct{}{}:
				running.Go(func() { r.answers <- r.run(ctx, pipeline) })
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		r.caller.meter.release()
	}
}

func (r *relayed) run(ctx context.Context, p *pb.Pipeline) answer {
	requests, m := relay.Requests(p.Calls), &meter{budget: r.budget, free: pipelineAllowance}
	if m.take(relay.Size(requests...)) {
		ctx, cancel := context.WithTimeout(ctx, min(time.Duration(p.TimeoutMs)*time.Millisecond, request.MaxDuration))
		defer cancel()
		r.admitWaits(requests) // the client has allowed for them
		metered{r.caller.counted, m}.Execute(ctx, requests)
	} else {
		for i := range requests {
			requests[i].Reply = noRoomForRequest
		}
	}
	return answer{&pb.Answer{Id: p.Id, Outcomes: relay.Outcomes(requests)}, m}
}

func (r *relayed) send(ctx context.Context, known *pb.Topology) error {
	ticker := time.NewTicker(topologyInterval)
	defer ticker.Stop()
	// A send that blocks keeps the ticks from putting the deadline off.
	stayAlive := func() { _ = r.caller.control.SetWriteDeadline(time.Now().Add(r.stall)) }
	stayAlive()
	for {
		select {
		case a, open := <-r.answers:
			if !open {
				return nil
			}
			if err := r.sendAnswers(a); err != nil {
				return err
			}
		case <-ticker.C:
			stayAlive()
			// Ending the stream makes its client log in again, with what it has.
			if err := authorize(ctx, r.caller.session, false); err != nil {
				r.caller.body.Close()
			} else if t, err := r.currentTopology(ctx); err == nil && !proto.Equal(t, known) {
				if err := r.stream.Send(&pb.RunResponse{Topology: t}); err != nil {
					return err
				}
				known = t
			}
		}
	}
}

func (r *relayed) sendAnswers(first answer) error {
	runtime.Gosched() // one commit ends many pipelines
	batch, size := []answer{first}, 0
	for size += relay.AnswerSize(first.Answer); len(r.answers) > 0 && size < relay.BatchSize; {
		a := <-r.answers
		batch, size = append(batch, a), size+relay.AnswerSize(a.Answer)
	}
	defer func() {
		for _, a := range batch {
			a.meter.release()
			<-r.places
		}
	}()
	return r.stream.Send(&pb.RunResponse{Answers: convert(batch, func(a answer) *pb.Answer { return a.Answer })})
}
