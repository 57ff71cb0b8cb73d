// Command bench measures Patchouli against its peers, side by side on one
// machine. Run it from this folder, with "go run .".
//
// Each system is three processes on loopback with default settings, reached
// through its stock Go client. One load generator takes them in turn, for
// several rounds, so that a change in the machine's speed falls on all alike.
// Any failed request ends the run.
//
// The subcommands measure Patchouli alone: "move" what clients notice of a large
// move between shards, "idle" what many shards cost at rest, "txn" transactions
// across shards, and "spread" a large set that is spread over them.
//
// It is a module of its own, to keep the peers' dependencies out of Patchouli's.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
)

func main() {
	var cli struct {
		Compare    comparison  `cmd:"" default:"withargs" help:"Measure every system (the default)."`
		Move       moveBench   `cmd:"" help:"Measure the longest wait of writers while a large dict moves between shards."`
		Idle       idleBench   `cmd:"" help:"Measure the CPU and memory of many idle shards. Needs Linux."`
		Txn        txnBench    `cmd:"" help:"Measure transactions on two shards against those on one, and on two hot keys."`
		Spread     spreadBench `cmd:"" help:"Measure the spreading of a large set, its balance, and SADD on it."`
		EtcdMember etcdMember  `cmd:"" hidden:""`
	}
	command := kong.Parse(&cli, kong.Name("bench"))
	command.FatalIfErrorf(command.Run())
}

// A site is where systems are run.
type site struct {
	Dir string `type:"existingdir" help:"Where to put the data, on the disk to be measured. Default: the temporary folder."`
}

// with starts the systems in a new folder, measures, and leaves nothing behind.
func (at site) with(systems []system, measure func(ctx context.Context, dir string, running processes) error) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp(at.Dir, "patchouli-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	var running processes
	defer running.stop()
	for _, s := range systems {
		if err := startSystem(ctx, s, filepath.Join(dir, s.name()), &running); err != nil {
			return fmt.Errorf("starting %s: %w%s", s.name(), err, running.lastWords())
		}
	}
	if err := measure(ctx, dir, running); err != nil {
		return fmt.Errorf("%w%s", err, running.lastWords())
	}
	return nil
}

var errNotPositive = errors.New("counts, sizes and times must be positive")

type comparison struct {
	Rounds    int           `default:"5" help:"How many times each system is measured."`
	Duration  time.Duration `default:"10s" help:"Length of one measurement."`
	WarmUp    time.Duration `default:"1s" help:"Unmeasured load before each measurement."`
	Clients   int           `default:"64" help:"Closed-loop clients, each with its own connection."`
	Placement placement     `default:"spread" enum:"spread,leader" help:"Where the clients connect: spread over all nodes, or all on the leader."`
	Keys      int           `default:"100000" help:"Number of keys that requests are drawn from."`
	ValueSize int           `default:"100" help:"Bytes in a value."`
	Site      site          `embed:""`
}

// Validate is called by kong.
func (c *comparison) Validate() error {
	if min(c.Rounds, c.Clients, c.Keys, c.ValueSize) < 1 || c.Duration <= 0 || c.WarmUp < 0 {
		return errNotPositive
	}
	return nil
}

func (c *comparison) Run() error {
	// The first is the one that the others are compared with.
	systems := []system{&patchouli{shards: 1}, new(etcd)}
	return c.Site.with(systems, func(ctx context.Context, dir string, _ processes) error {
		return c.compare(ctx, systems, durableWrites(c.Keys, c.ValueSize), dir)
	})
}

func (c *comparison) compare(ctx context.Context, systems []system, w workload, dir string) error {
	l := load{workload: w, clients: c.Clients, placement: c.Placement, warmUp: c.WarmUp, duration: c.Duration}
	printHeading(os.Stdout, l, c.Rounds, dir)
	results := make([]series, len(systems))
	for round := range c.Rounds {
		for turn := range systems {
			i := (round + turn) % len(systems) // each takes its turn at going first
			m, err := l.measure(ctx, systems[i])
			if err != nil {
				return fmt.Errorf("%s, round %d: %w", systems[i].name(), round+1, err)
			}
			results[i] = series{systems[i].name(), append(results[i].rounds, m)}
			printRound(os.Stdout, round+1, systems[i].name(), m)
		}
	}
	printSummary(os.Stdout, results)
	return nil
}
