package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/patchouli/patchouli/internal/cluster/peercall"
	"github.com/patchouli/patchouli/internal/observe/exposition"
	"github.com/patchouli/patchouli/internal/observe/figures"
	"github.com/patchouli/patchouli/internal/observe/instrument"
	"github.com/patchouli/patchouli/internal/pb"
)

const (
	metricsPath        = "/metrics"
	defaultSlowEntries = 128
)

// metrics implements the service Metrics.
type metrics struct{ *Door }

// serveMetrics adds that service, Prometheus's route and the profiles.
func (d *Door) serveMetrics(options connect.HandlerOption) {
	d.admin.Handle(pb.NewMetricsHandler(metrics{d}, options))
	d.admin.Handle("GET "+metricsPath, exposition.Handler(exposition.Source{Reading: d.backend.Reading, Clients: d.backend.Instruments().Clients.List, Alerts: d.Monitor.Ledger}))
	d.admin.HandleFunc("GET "+profilesPath+"{name...}", d.serveProfile)
}

// gather passes on the answers of a node or of all, and returns those that have given none.
func gather[Q, A any](ctx context.Context, d *Door, topic peercall.Topic[Q, A], node string, question Q, take func(node string, answer A)) (silent []*pb.SilentNode, err error) {
	answers, err := topic.Ask(ctx, d.backend.Peers(), node, question)
	if errors.Is(err, peercall.ErrNoSuchNode) {
		return nil, refuse(http.StatusNotFound, "%v", err)
	}
	for _, a := range answers {
		if a.Err == nil {
			take(a.Node, a.Value)
		} else {
			silent = append(silent, &pb.SilentNode{Node: a.Node, Reason: a.Err.Error()})
		}
	}
	return silent, err
}

func (m metrics) GetFigures(ctx context.Context, r *pb.GetFiguresRequest) (response *pb.GetFiguresResponse, err error) {
	response = new(pb.GetFiguresResponse)
	response.Silent, err = gather(ctx, m.Door, instrument.Readings, r.Node, struct{}{}, func(_ string, reading figures.Reading) {
		response.Nodes = append(response.Nodes, figuresMessage(&reading))
	})
	return response, err
}

func (m metrics) ListClients(ctx context.Context, r *pb.ListClientsRequest) (response *pb.ListClientsResponse, err error) {
	var all []*pb.ReportingClient
	response = new(pb.ListClientsResponse)
	response.Silent, err = gather(ctx, m.Door, instrument.Reports, r.Node, struct{}{}, func(node string, reports []figures.Client) {
		for _, c := range reports {
			all = append(all, &pb.ReportingClient{Node: node, Addr: c.Addr, User: c.User, At: timestamppb.New(c.At), Report: &pb.ClientReport{
				Name: c.Name, IntervalNs: int64(c.Interval), Calls: c.Calls, Errors: c.Errors,
				P50Ns: int64(c.P50), P90Ns: int64(c.P90), P99Ns: int64(c.P99), P999Ns: int64(c.P999),
			}})
		}
	})
	// A client that has turned to another node leaves its last report at the first.
	byClient := func(a, b *pb.ReportingClient) int {
		return cmp.Or(cmp.Compare(a.Report.Name, b.Report.Name), cmp.Compare(a.User, b.User))
	}
	slices.SortFunc(all, func(a, b *pb.ReportingClient) int {
		return cmp.Or(byClient(a, b), b.At.AsTime().Compare(a.At.AsTime()))
	})
	response.Clients = slices.CompactFunc(all, func(a, b *pb.ReportingClient) bool { return byClient(a, b) == 0 })
	return response, err
}

func (m metrics) GetSlowLog(ctx context.Context, r *pb.GetSlowLogRequest) (*pb.GetSlowLogResponse, error) {
	if r.Limit < 0 || r.Limit > instrument.MaxSlowEntries {
		return nil, refuse(http.StatusBadRequest, "the limit is not from 0 to %d", instrument.MaxSlowEntries)
	}
	all, named, err := readable(ctx)
	if err != nil {
		return nil, err
	}
	q := instrument.SlowLogQuestion{Limit: cmp.Or(int(r.Limit), defaultSlowEntries), Namespaces: named, Everywhere: all}
	var newest []*pb.SlowEntry
	silent, err := gather(ctx, m.Door, instrument.SlowEntries, r.Node, q, func(node string, entries []figures.SlowEntry) {
		for _, e := range entries {
			newest = append(newest, &pb.SlowEntry{
				Node: node, Id: e.ID, At: timestamppb.New(e.At), DurationNs: int64(e.Duration), Args: e.Args, Commands: int32(e.Commands),
				Namespace: []byte(e.Namespaces[0]), Door: string(e.Door), Addr: e.Addr, User: e.User, ClientName: e.Name,
			})
		}
	})
	slices.SortStableFunc(newest, func(a, b *pb.SlowEntry) int { return b.At.AsTime().Compare(a.At.AsTime()) })
	return &pb.GetSlowLogResponse{
		Entries: newest[:min(len(newest), q.Limit)], Silent: silent, Settings: slowLogMessage(m.backend.Instruments().SlowLog.Settings()),
	}, err
}

func (m metrics) ResetSlowLog(ctx context.Context, r *pb.ResetSlowLogRequest) (*pb.ResetSlowLogResponse, error) {
	silent, err := gather(ctx, m.Door, instrument.SlowLogReset, r.Node, struct{}{}, func(string, struct{}) {})
	return &pb.ResetSlowLogResponse{Silent: silent}, err
}

func (m metrics) UpdateSlowLog(ctx context.Context, r *pb.UpdateSlowLogRequest) (*pb.UpdateSlowLogResponse, error) {
	edit := instrument.SlowLogEdit{SlowerThan: r.SlowerThanUs}
	if r.MaxEntries != nil {
		edit.MaxEntries = new(int64(*r.MaxEntries))
	}
	if err := edit.Check(); err != nil {
		return nil, refuse(http.StatusBadRequest, "%v", err)
	}
	now, err := edit.Store(ctx, m.backend)
	return &pb.UpdateSlowLogResponse{Settings: slowLogMessage(now)}, err
}

func slowLogMessage(s instrument.SlowLogSettings) *pb.SlowLogSettings {
	return &pb.SlowLogSettings{SlowerThanUs: s.SlowerThan, MaxEntries: int32(s.MaxEntries)}
}
