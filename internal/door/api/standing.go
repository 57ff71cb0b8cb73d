package api

import (
	"context"
	"errors"
	"net/http"

	"github.com/patchouli/patchouli/internal/door/access"
	"github.com/patchouli/patchouli/internal/pb"
)

// forMonitors are the administrators' routes that the right to monitor opens too. None shows a
// key or a secret, or changes anything.
var forMonitors = map[string]bool{
	"/v1/status":                   true,
	metricsPath:                    true,
	pb.AdminGetStatusProcedure:     true,
	pb.MetricsGetFiguresProcedure:  true,
	pb.MetricsListClientsProcedure: true,
	pb.MonitorGetHistoryProcedure:  true,
	pb.MonitorGetSummaryProcedure:  true,
	pb.MonitorListAlertsProcedure:  true,
}

// authorizeRoute is authorize with the exceptions among the administrators' routes.
func authorizeRoute(ctx context.Context, session access.Session, r *http.Request, needsAdmin bool) error {
	rights, _ := session.RightsNow()
	switch path := r.URL.Path; {
	case rights.Admin && (isStatus(r) || path == metricsPath):
		return nil // they must tell of a node that has not heard of any user yet; status checks again
	case forMonitors[path]:
		return authorizeMonitor(ctx, session)
	default:
		return authorize(ctx, session, needsAdmin && path != pb.MetricsGetSlowLogProcedure)
	}
}

func authorizeMonitor(ctx context.Context, session access.Session) error {
	rights, err := session.Rights(ctx)
	if err == nil && !rights.MayMonitor() {
		return denied(http.StatusForbidden, access.NoPerm, errors.New("user "+session.Name()+" is not an administrator, and may not monitor"))
	}
	return err
}

func rightsMessage(r access.Rights) *pb.Rights {
	return &pb.Rights{Admin: r.Admin, Monitor: r.Monitor, Read: r.Read, Write: r.Write}
}
