package main

import (
	"context"
	"fmt"
	"os"
	"time"
)

const startTimeout = time.Minute

// memberNames names the members of every cluster.
var memberNames = []string{"a", "b", "c"}

// A system is a cluster of one kind of store. It knows nothing of workloads.
type system interface {
	name() string
	// start launches the members, with their files in dir.
	start(ctx context.Context, dir string, running *processes) error
	// leader returns the index of the member that leads. It fails unless every
	// member is ready to serve.
	leader(ctx context.Context) (int, error)
	// connect returns a client with a connection of its own to one member.
	connect(member int) (conn, error)
}

// A conn has the operations that workloads are written in. Each returns once
// the store has acknowledged it.
type conn interface {
	put(ctx context.Context, key, value string) error
	Close() error
}

// startSystem starts a system and waits until it is ready.
func startSystem(ctx context.Context, s system, dir string, running *processes) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	if err := s.start(ctx, dir, running); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		_, err := s.leader(ctx)
		if err == nil {
			return nil
		}
		if sleep(ctx, 100*time.Millisecond) != nil {
			return fmt.Errorf("not ready: %w", err)
		}
	}
}
