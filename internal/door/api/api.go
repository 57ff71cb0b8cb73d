// Package api is the front door for HTTP: the services of the protobuf schema, as gRPC and
// as JSON, and the plain routes under /v1.
//
// [Door.ServeHTTP] decides who may reach what before any handler runs. Everything but the
// data and the few open routes needs an administrator, so a new route is closed by default.
package api

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"
	"connectrpc.com/grpcreflect"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/door/access"
	"github.com/patchouli/patchouli/internal/door/backend"
	"github.com/patchouli/patchouli/internal/door/console"
	"github.com/patchouli/patchouli/internal/observe/monitor"
	"github.com/patchouli/patchouli/internal/pb"
	"github.com/patchouli/patchouli/node"
)

const (
	// maxMessageSize allows for the largest request in base64.
	maxMessageSize      = request.MaxSize / 2 * 3
	maxAdminMessageSize = 256 << 10
)

// Config configures a Door.
type Config struct {
	Node    *node.Node
	Gate    *access.Gate
	Monitor *monitor.Monitor
	// RequestTimeout is how long a request waits for a quorum.
	RequestTimeout time.Duration
	// Hosts are the names by which a browser, or anyone over loopback, may reach the node, beside localhost.
	Hosts []string
}

// A Door is an http.Handler.
type Door struct {
	Config
	backend  backend.Node
	budget   *budget
	stall    time.Duration
	topology topologyCache
	// open serves anyone, data any user, and admin all the rest.
	open, data, admin *http.ServeMux
	rpcErrors         *connect.ErrorWriter

	withdrawn atomic.Bool
	draining  context.Context
	// Drain makes the streams of remote clients answer what they have begun, and end.
	Drain context.CancelFunc
}

// New returns a door to a node.
func New(cfg Config) *Door {
	d := &Door{
		Config: cfg, backend: backend.Of(cfg.Node), budget: newBudget(budgetSize), stall: stallTimeout,
		open: http.NewServeMux(), data: http.NewServeMux(), admin: http.NewServeMux(), rpcErrors: connect.NewErrorWriter(),
	}
	d.draining, d.Drain = context.WithCancel(context.Background())
	small, large := d.options(maxAdminMessageSize), d.options(maxMessageSize)

	d.data.Handle(pb.NewStoreHandler(store{}, large))
	d.data.Handle(pb.NewGatewayHandler(gateway{d}, large))
	d.data.Handle(pb.NewPubSubHandler(broker{d}, large))
	d.data.Handle(pb.NewKeysHandler(keys{d}, small))

	d.admin.Handle(pb.NewAdminHandler(admin{d}, small))
	d.admin.Handle(pb.NewDumpsHandler(dumps{d}, small))
	d.admin.Handle(pb.NewRecoveryHandler(recovery{d}, small))
	_, restorer := pb.NewDumpsHandler(dumps{d}, large)
	d.admin.Handle(pb.DumpsRestoreProcedure, restorer)
	d.admin.Handle(pb.NewMonitorHandler(monitoring{d}, small))
	d.admin.Handle(pb.NewPoolHandler(pool{d}, small))
	d.serveMetrics(small)
	for pattern, handle := range (admin{d}).routes() {
		d.admin.HandleFunc(pattern, d.plain(withoutQuery(handle)))
	}

	reflector := grpcreflect.NewStaticReflector(append(serviceNames(), grpchealth.HealthV1ServiceName)...)
	d.open.Handle(grpcreflect.NewHandlerV1(reflector, small))
	d.open.Handle(grpcreflect.NewHandlerV1Alpha(reflector, small))
	d.open.Handle(grpchealth.NewHandler(health{d}, small))
	d.open.Handle(pb.NewIdentityHandler(identity{d}, small))
	d.open.HandleFunc("GET /openapi.yaml", serveOpenAPI)
	return d
}

func (d *Door) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if d.answerProbe(w, r.URL.Path) {
		return
	}
	if console.Owns(r) {
		console.Serve(w, r)
		return
	}
	if err := d.checkPage(r); err != nil {
		d.fail(w, r, err)
		return
	}
	if serves(d.open, r) {
		d.open.ServeHTTP(w, r)
		return
	}
	// EscapedPath alone would turn %2F into a slash, in a path that also has a bare brace.
	path, isData := parseDataPath(cmp.Or(r.URL.RawPath, r.URL.EscapedPath()))
	var next http.Handler = d.admin
	switch {
	case isData:
		next = d.plain(path.serve)
	case serves(d.data, r):
		next, isData = d.data, true
	}
	c, err := d.admit(r, !isData)
	if err != nil {
		d.fail(w, r, err)
		return
	}
	defer c.meter.release()
	if isStreaming(r) || r.URL.Path == pb.RecoveryRecoverProcedure {
		// A stream lasts as long as its caller likes, and a recovery as its data needs. Pings tell if the caller is gone.
		c.control = http.NewResponseController(w)
		_, _ = c.control.SetReadDeadline(time.Time{}), c.control.SetWriteDeadline(time.Time{})
	}
	c.ctx = context.WithValue(r.Context(), callerKey{}, c)
	r = r.WithContext(c.ctx)
	r.Body = c.body
	next.ServeHTTP(w, r)
}

func serves(mux *http.ServeMux, r *http.Request) bool {
	_, pattern := mux.Handler(r)
	return pattern != ""
}

// A handler of a plain route either writes its answer or returns an error.
type handler func(http.ResponseWriter, *http.Request) error

func (d *Door) plain(handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), d.RequestTimeout)
		defer cancel()
		if err := handle(w, r.WithContext(ctx)); err != nil {
			d.fail(w, r, err)
		}
	}
}

func (d *Door) fail(w http.ResponseWriter, r *http.Request, err error) {
	f := failureOf(err, d.Node.Err())
	if f.status == http.StatusUnauthorized {
		// Not Basic, for which a browser would ask for a password and then keep it.
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	if !strings.HasPrefix(r.URL.Path, "/v1/") && d.rpcErrors.IsSupported(r) {
		_ = d.rpcErrors.Write(w, r, f.rpc()) // fails only if the client has gone
		return
	}
	f.describe(w.Header())
	writeJSON(w, f.status, f)
}
