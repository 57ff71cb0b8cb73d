package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/patchouli/patchouli/internal/tool/loadgen"
)

const startTimeout = 3 * time.Minute

var errNoLeader = errors.New("no leader")

// memberNames names the members of every cluster.
var memberNames = []string{"a", "b", "c"}

// A system is a cluster of one kind of store. It knows nothing of workloads.
type system interface {
	members
	name() string
	// start launches the members, with their files in dir.
	start(ctx context.Context, dir string) error
	// leader returns the index of the member that leads. It fails unless every
	// member is ready to serve.
	leader(ctx context.Context) (int, error)
	// connect returns a client of one member, which lasts as long as ctx.
	connect(ctx context.Context, member int) (loadgen.Store, error)
}

// members are the running parts of a system.
type members interface {
	// kill ends one member, and stop all.
	kill(member int) error
	stop()
	// memory is the bytes that a member holds, on average.
	memory() (int, error)
	// lastWords returns what may explain a failure, to go after an error.
	lastWords() string
}

// A site is where systems are run.
type site struct {
	Dir string `type:"existingdir" help:"Where to put the data, on the disk to be measured. Default: the temporary folder."`
}

// with starts the systems in a new folder, measures, and leaves nothing behind.
func (at site) with(systems []system, measure func(ctx context.Context, dir string) error) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp(at.Dir, "patchouli-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	for _, s := range systems {
		defer s.stop()
		if err := startSystem(ctx, s, dir); err != nil {
			return fmt.Errorf("starting %s: %w%s", s.name(), err, s.lastWords())
		}
	}
	if err = measure(ctx, dir); err != nil {
		for _, s := range systems {
			err = fmt.Errorf("%w%s", err, s.lastWords())
		}
	}
	return err
}

// startSystem starts a system and waits until it is ready.
func startSystem(ctx context.Context, s system, parent string) error {
	dir, err := os.MkdirTemp(parent, "")
	if err != nil {
		return err
	}
	if err := s.start(ctx, dir); err != nil {
		return err
	}
	return awaitReady(ctx, s)
}

func awaitReady(ctx context.Context, s system) error {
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

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
