package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/door/access"
	"github.com/patchouli/patchouli/internal/door/api"
	"github.com/patchouli/patchouli/internal/door/backend"
	"github.com/patchouli/patchouli/internal/observe/monitor"
	"github.com/patchouli/patchouli/node"
)

const (
	httpHeaderTimeout   = 10 * time.Second
	httpTransferTimeout = 30 * time.Second // to send a request, and to take a response
	httpIdleTimeout     = 2 * time.Minute
	httpMaxHeaderSize   = 512 << 10 // a key and a field of the greatest size, escaped
	httpMaxStreams      = 256       // of one HTTP/2 connection
)

// httpDoor serves HTTP/1.1 and HTTP/2, and so gRPC, on one port.
type httpDoor struct {
	door   *api.Door
	server *http.Server
	done   chan struct{} // closed once the listener is
}

func startHTTP(listener net.Listener, n *node.Node, gate *access.Gate, watch *monitor.Monitor, cfg Config) *httpDoor {
	door := api.New(api.Config{Node: n, Gate: gate, Monitor: watch, RequestTimeout: cfg.RequestTimeout, Hosts: []string{hostOf(cfg.HTTP), hostOf(cfg.AdvertiseHTTP)}})
	d := &httpDoor{door: door, done: make(chan struct{}), server: &http.Server{
		Handler:           door,
		Protocols:         new(http.Protocols),
		HTTP2:             &http.HTTP2Config{MaxConcurrentStreams: httpMaxStreams, SendPingTimeout: httpTransferTimeout, WriteByteTimeout: httpTransferTimeout},
		ReadHeaderTimeout: httpHeaderTimeout,
		ReadTimeout:       httpTransferTimeout,
		WriteTimeout:      max(cfg.RequestTimeout, request.MaxDuration) + 2*httpTransferTimeout,
		IdleTimeout:       httpIdleTimeout,
		MaxHeaderBytes:    httpMaxHeaderSize,
		ErrorLog:          slog.NewLogLogger(cfg.Logger.Handler(), slog.LevelWarn),
	}}
	d.server.Protocols.SetHTTP1(true)
	d.server.Protocols.SetHTTP2(true)
	d.server.Protocols.SetUnencryptedHTTP2(true)
	d.server.RegisterOnShutdown(door.Drain)
	port := &backend.Of(n).Instruments().HTTP
	port.Limit.Store(int64(cfg.MaxConnections))
	listener = encrypted(netutil.LimitListener(port.Watch(listener), cfg.MaxConnections), cfg.TLS, "h2", "http/1.1")
	go func() {
		defer close(d.done)
		if err := d.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			cfg.Logger.Error("no longer serving HTTP", "error", err)
		}
	}()
	return d
}

// hostOf is empty for a port alone.
func hostOf(addr string) string {
	host, _, _ := net.SplitHostPort(addr)
	return host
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
