package api

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/patchouli/patchouli/dump"
	"github.com/patchouli/patchouli/internal/pb"
	"github.com/patchouli/patchouli/internal/tool/schedule"
)

const (
	// dumpChunkSize is well within the 4 MiB that gRPC clients take by default.
	dumpChunkSize = 1 << 20
	// A narrow selection may find nothing for a long time, which must not look like a dead node.
	dumpPulse = 500 * time.Millisecond
	// dumpStall is for how long a caller that takes nothing may make the shards keep its views.
	dumpStall = time.Minute
)

// dumps implements the service Dumps.
type dumps struct{ *Door }

func (d dumps) Take(ctx context.Context, r *pb.TakeRequest, stream *connect.ServerStream[pb.TakeResponse]) error {
	selection := SelectionOf(r.Selection)
	if err := selection.Check(); err != nil {
		return refuse(http.StatusBadRequest, "%v", err)
	}
	out := &dumpStream{stream: stream, caller: callerOf(ctx)}
	pulsing, stop := context.WithCancel(ctx)
	var pulse sync.WaitGroup
	defer pulse.Wait()
	defer stop()
	pulse.Go(func() { out.pulse(pulsing) })
	return d.Node.Admin().Dump(ctx, selection, out)
}

// A dumpStream is safe for concurrent use.
type dumpStream struct {
	mu     sync.Mutex
	stream *connect.ServerStream[pb.TakeResponse]
	caller *caller
}

func (s *dumpStream) Write(data []byte) (n int, err error) {
	// A dump may outlast its caller's rights.
	if err := authorize(s.caller.ctx, s.caller.session, true); err != nil {
		return 0, err
	}
	for chunk := range slices.Chunk(data, dumpChunkSize) {
		if err := s.send(chunk); err != nil {
			return n, err
		}
		n += len(chunk)
	}
	return n, nil
}

func (s *dumpStream) pulse(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(dumpPulse):
			_ = s.send(nil) // a broken stream fails its next write too
		}
	}
}

func (s *dumpStream) send(data []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.caller.control.SetWriteDeadline(time.Now().Add(dumpStall))
	return s.stream.Send(&pb.TakeResponse{Data: data})
}

func (d dumps) ListSchedules(ctx context.Context, _ *pb.ListSchedulesRequest) (*pb.ListSchedulesResponse, error) {
	list, err := schedule.List(ctx, d.Node)
	return &pb.ListSchedulesResponse{Schedules: convert(list, scheduleMessage)}, err
}

func (d dumps) PutSchedule(ctx context.Context, r *pb.PutScheduleRequest) (*pb.PutScheduleResponse, error) {
	m := r.Schedule
	s := schedule.Schedule{Name: m.GetName(), Cron: m.GetCron(), Selection: SelectionOf(m.GetSelection()), Keep: int(m.GetKeep())}
	if err := s.Validate(); err != nil {
		return nil, refuse(http.StatusBadRequest, "%v", err)
	}
	status, err := schedule.Put(ctx, d.Node, s)
	return &pb.PutScheduleResponse{Status: scheduleMessage(status)}, err
}

func (d dumps) DeleteSchedule(ctx context.Context, r *pb.DeleteScheduleRequest) (*pb.DeleteScheduleResponse, error) {
	return &pb.DeleteScheduleResponse{}, schedule.Delete(ctx, d.Node, r.Name)
}

func scheduleMessage(s schedule.Status) *pb.ScheduleStatus {
	m := &pb.ScheduleStatus{
		Schedule: &pb.Schedule{Name: s.Name, Cron: s.Cron, Selection: SelectionMessage(s.Selection), Keep: int32(s.Keep)},
		LastRun:  runMessage(s.Run), LastDone: runMessage(s.LastDone),
	}
	if !s.Next.IsZero() {
		m.Next = timestamppb.New(s.Next)
	}
	return m
}

func runMessage(r schedule.Run) *pb.ScheduledRun {
	if r.State == "" {
		return nil
	}
	return &pb.ScheduledRun{Due: timestamppb.New(r.Due), Attempt: int32(r.Attempt), Node: r.Node, State: string(r.State), File: r.File, Error: r.Error}
}

// SelectionOf converts a message, which may be nil.
func SelectionOf(m *pb.Selection) dump.Selection {
	s := dump.Selection{Namespace: string(m.GetNamespace()), Pattern: string(m.GetPattern())}
	if key, exact := m.GetKeys().(*pb.Selection_Key); exact {
		s.Pattern, s.Exact = string(key.Key), true
	}
	return s
}

// SelectionMessage is the inverse of SelectionOf.
func SelectionMessage(s dump.Selection) *pb.Selection {
	m := &pb.Selection{Namespace: []byte(s.Namespace)}
	if s.Exact {
		m.Keys = &pb.Selection_Key{Key: []byte(s.Pattern)}
	} else if s.Pattern != "" {
		m.Keys = &pb.Selection_Pattern{Pattern: []byte(s.Pattern)}
	}
	return m
}
