package api

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/patchouli/patchouli/internal/observe/history"
	"github.com/patchouli/patchouli/internal/pb"
)

// monitoring implements the service Monitor.
type monitoring struct{ *Door }

func (m monitoring) GetHistory(ctx context.Context, r *pb.GetHistoryRequest) (*pb.GetHistoryResponse, error) {
	resolution, known := history.ResolutionNamed(cmp.Or(r.Resolution, history.Minute.Name))
	if !known {
		return nil, refuse(http.StatusBadRequest, "the resolution %.40q is not recent, minute, hour or day", r.Resolution)
	}
	wanted, err := figuresNamed(r.Figures)
	if err != nil {
		return nil, err
	}
	cluster, err := m.backend.Map(ctx)
	if err != nil {
		return nil, err
	}
	// A node that has left still has a history, for as long as that is kept.
	points, err := m.Monitor.History(ctx, history.Series(r.Node), resolution)
	if r.Node != "" && len(points) == 0 && cluster.NodeNamed(r.Node) == nil {
		return nil, refuse(http.StatusNotFound, "the cluster has no node %.80q", r.Node)
	}
	if err != nil {
		return nil, err
	}
	points = slices.DeleteFunc(points, func(p history.Point) bool { return time.Unix(p.Time, 0).Add(resolution.Step).Before(r.Since.AsTime()) })
	return &pb.GetHistoryResponse{
		StepSeconds: int32(resolution.Step / time.Second), Now: timestamppb.New(m.Monitor.Now()),
		Series: convert(wanted, func(f history.Figure) *pb.HistorySeries { return seriesMessage(f, points) }),
	}, nil
}

func figuresNamed(names []string) (wanted []history.Figure, err error) {
	all := slices.Collect(history.Figures)
	if len(names) == 0 {
		return all, nil
	}
	for _, name := range names {
		f, known := history.FigureNamed(name)
		if !known {
			return nil, refuse(http.StatusBadRequest, "the figure %.40q is none of %v", name, all)
		}
		if !slices.Contains(wanted, f) {
			wanted = append(wanted, f)
		}
	}
	return wanted, nil
}

func seriesMessage(f history.Figure, points []history.Point) *pb.HistorySeries {
	series := &pb.HistorySeries{Figure: f.String(), Title: f.Title(), Unit: string(f.Unit())}
	for _, p := range points {
		if s, measured := p.Of(f); measured {
			series.Points = append(series.Points, &pb.HistoryPoint{Time: p.Time, Min: s.Min, Mean: s.Mean, Max: s.Max})
		}
	}
	return series
}
