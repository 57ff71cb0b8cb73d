package api

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/caller/relay"
	"github.com/patchouli/patchouli/internal/cluster/pubsub"
	"github.com/patchouli/patchouli/internal/door/access"
	"github.com/patchouli/patchouli/internal/observe/figures"
	"github.com/patchouli/patchouli/internal/observe/instrument"
	"github.com/patchouli/patchouli/internal/pb"
)

// A counted is a caller's session, whose commands show in the node's figures.
type counted struct {
	session     access.Session
	instruments *instrument.Set
	who         figures.Caller
}

func (d *Door) count(session access.Session, r *http.Request) *counted {
	door := figures.HTTP
	switch {
	case r.URL.Path == pb.GatewayRunProcedure:
		door = figures.Remote
	case strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc"):
		door = figures.GRPC
	}
	return &counted{session, d.backend.Instruments(), figures.Caller{Door: door, Addr: r.RemoteAddr, User: session.Name()}}
}

func (c *counted) caller() figures.Caller { return c.who }

func (c *counted) Execute(ctx context.Context, requests []request.Request) {
	c.instruments.Measure(c.who.Door, requests, func() { c.session.Execute(ctx, requests) }, c.caller)
}

func (c *counted) Publish(ctx context.Context, messages []pubsub.Message) (receivers []int, err error) {
	began := time.Now()
	receivers, err = c.session.Publish(ctx, messages)
	c.instruments.Published(c.who.Door, messages, err, time.Since(began), c.caller)
	return receivers, err
}

// report takes a remote client's. A bad one is dropped, since an error would end the stream
// and all the calls on it.
func (c *counted) report(m *pb.ClientReport) {
	if m == nil || relay.CheckClientName(m.Name) != nil || m.IntervalNs <= 0 || min(m.P50Ns, m.P90Ns, m.P99Ns, m.P999Ns) < 0 {
		return
	}
	report := figures.Client{
		Caller: c.who, At: time.Now(), Interval: time.Duration(m.IntervalNs), Calls: m.Calls, Errors: m.Errors,
		P50: time.Duration(m.P50Ns), P90: time.Duration(m.P90Ns), P99: time.Duration(m.P99Ns), P999: time.Duration(m.P999Ns),
	}
	report.Name = m.Name
	c.instruments.Clients.Report(report)
}
