package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"

	"github.com/patchouli/patchouli/node"
)

const (
	httpTransferTimeout = 10 * time.Second // to send a request, and to take a response
	httpIdleTimeout     = 2 * time.Minute
	httpMaxHeaderSize   = 16 << 10
)

// httpDoor serves readiness, status and the operations on the cluster.
type httpDoor struct {
	node    *node.Node
	host    string // as configured
	timeout time.Duration
	server  *http.Server
	done    chan struct{} // closed once the listener is
}

func startHTTP(listener net.Listener, n *node.Node, cfg Config) *httpDoor {
	host, _, _ := net.SplitHostPort(cfg.HTTP) // a port alone has none
	d := &httpDoor{node: n, host: host, timeout: cfg.RequestTimeout, done: make(chan struct{})}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /readyz", d.ready)
	for pattern, handle := range (admin{n}).routes() {
		mux.HandleFunc(pattern, d.serve(handle))
	}
	d.server = &http.Server{
		Handler:        mux,
		ReadTimeout:    httpTransferTimeout,
		WriteTimeout:   cfg.RequestTimeout + httpTransferTimeout,
		IdleTimeout:    httpIdleTimeout,
		MaxHeaderBytes: httpMaxHeaderSize,
		ErrorLog:       slog.NewLogLogger(cfg.Logger.Handler(), slog.LevelWarn),
	}
	go func() {
		defer close(d.done)
		if err := d.server.Serve(netutil.LimitListener(listener, cfg.MaxConnections)); !errors.Is(err, http.ErrServerClosed) {
			cfg.Logger.Error("no longer serving HTTP", "error", err)
		}
	}()
	return d
}

func (d *httpDoor) ready(w http.ResponseWriter, _ *http.Request) {
	if !d.node.Ready() {
		http.Error(w, "not ready", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ready")
}

// serve gives a handler the guard, the deadline and the errors that all of /v1 shares.
func (d *httpDoor) serve(handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), d.timeout)
		defer cancel()
		err := checkNotFromPage(r, d.host)
		if err == nil && r.URL.RawQuery != "" && r.Method != http.MethodGet {
			err = refuse(http.StatusBadRequest, "a change takes no query") // such as ?dry_run=1
		}
		if err == nil {
			err = handle(w, r.WithContext(ctx))
		}
		if err != nil {
			f := failureOf(err, d.node.Err())
			writeJSON(w, f.code, f)
		}
	}
}

func (d *httpDoor) shutdown(ctx context.Context) error {
	err := d.server.Shutdown(ctx)
	return errors.Join(err, d.close())
}

func (d *httpDoor) close() error {
	err := d.server.Close()
	<-d.done
	return err
}
