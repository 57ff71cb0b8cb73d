package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/server"
)

// Without a shutdown delay, these stay under the 10 s that Docker allows before SIGKILL.
const (
	handOverTimeout = 3 * time.Second
	drainTimeout    = 5 * time.Second // longer than a request waits for a quorum
)

// untilSignal returns a context that ends at the first SIGINT or SIGTERM. The
// second ends the process, which loses nothing that was acknowledged.
func untilSignal() context.Context {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		<-signals
		cancel()
		exit(exitFailure, fmt.Errorf("stopping at once on a second signal (%v)", <-signals))
	}()
	return ctx
}

// sleep ends early with ctx.
func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// An instance is a running node with its front doors.
type instance struct {
	name   string
	peer   string // known only to dev
	node   *node.Node
	server *server.Server
	logger *slog.Logger
	// delay is the server's ShutdownDelay.
	delay time.Duration
}

// instanceConfig is all that an instance starts from.
type instanceConfig struct {
	node  node.Config
	doors server.Config
}

func (config instanceConfig) start() (*instance, error) {
	n, err := node.Start(config.node)
	if err != nil {
		return nil, err
	}
	config.doors.Logger = config.node.Logger.With("node", config.node.Name)
	s, err := server.Start(n, config.doors)
	if err != nil {
		n.Close()
		return nil, err
	}
	return &instance{name: config.node.Name, node: n, server: s, logger: config.doors.Logger, delay: config.doors.ShutdownDelay}, nil
}

// wait returns nil when ctx ends, or the reason if the node stops before that.
func (in *instance) wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case <-in.node.Done():
		return fmt.Errorf("node %s stopped: %w", in.name, in.node.Err())
	}
}

// handOver spares the other nodes an election. If it fails, they hold one.
func (in *instance) handOver() {
	ctx, cancel := context.WithTimeout(context.Background(), handOverTimeout)
	defer cancel()
	if err := in.node.HandOver(ctx); err != nil {
		in.logger.Warn("stopping without handing leadership over", "error", err)
	}
}

// drain closes the front doors, once the requests in flight have their replies.
func (in *instance) drain() {
	ctx, cancel := context.WithTimeout(context.Background(), in.delay+drainTimeout)
	defer cancel()
	if err := in.server.Shutdown(ctx); err != nil {
		in.logger.Warn("closed connections that were still busy", "error", err)
	}
}
