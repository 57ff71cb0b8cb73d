package server

import (
	"context"
	"encoding/json"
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

// httpDoor serves readiness and status.
type httpDoor struct {
	node    *node.Node
	timeout time.Duration
	server  *http.Server
	done    chan struct{} // closed once the listener is
}

func startHTTP(listener net.Listener, n *node.Node, cfg Config) *httpDoor {
	d := &httpDoor{node: n, timeout: cfg.RequestTimeout, done: make(chan struct{})}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /readyz", d.ready)
	mux.HandleFunc("GET /v1/status", d.status)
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

func (d *httpDoor) status(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), d.timeout)
	defer cancel()
	status, err := d.node.Status(ctx)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(status) // fails only if the client has gone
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
