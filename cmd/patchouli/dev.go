package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/patchouli/patchouli/internal/cluster/capacity"
	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/server"
)

const (
	maxDevNodes = 64
	maxFounders = 7 // the rest join
	quietStart  = 2 * time.Second
)

type devCommand struct {
	Data        localPath `placeholder:"DIR" help:"Folder for the nodes' data. Default: a temporary one, removed at exit."`
	Nodes       int       `default:"3" help:"Number of nodes. The first 7 found the cluster, and the rest join it."`
	Idle        int       `placeholder:"N" help:"Number of spare nodes, which wait in the pool until they are deployed."`
	RESP        address   `default:"127.0.0.1:6379" help:"Where the first node serves Redis clients. The others take the next ports."`
	RESPCluster bool      `help:"Describe the cluster to Redis clients in cluster mode, so that they go straight to each leader."`
	HTTP        address   `default:"127.0.0.1:7379" help:"Where the first node serves gRPC, HTTP and the other commands. The others take the next ports."`
	Insecure    bool      `help:"Allow --resp and --http beyond loopback with no authentication."`
	DumpDir     localPath `placeholder:"DIR" help:"The folder for scheduled dumps, which all the nodes share. Default: none are taken."`
	Node        nodeFlags `embed:"" set:"log_level=warn"`
}

// AfterApply checks the flags against each other.
func (c *devCommand) AfterApply() error {
	low, high := int(min(c.RESP.port, c.HTTP.port)), int(max(c.RESP.port, c.HTTP.port))
	all := c.Nodes + c.Idle
	switch {
	case c.Nodes < 1 || c.Nodes > maxDevNodes:
		return fmt.Errorf("--nodes is %d, and must be from 1 to %d", c.Nodes, maxDevNodes)
	case c.Idle < 0 || c.Idle > maxDevNodes-c.Nodes:
		return fmt.Errorf("--idle is %d, and must be from 0 to %d beside %d nodes", c.Idle, maxDevNodes-c.Nodes, c.Nodes)
	case high+all-1 > math.MaxUint16:
		return fmt.Errorf("%d nodes need %[1]d ports from %d on, and the last port is 65535", all, high)
	case low != 0 && c.RESP.host == c.HTTP.host && high < low+all:
		return fmt.Errorf("--resp and --http overlap: each takes %d ports in a row, one for each node", all)
	default:
		return nil
	}
}

func (c *devCommand) Run(ctx context.Context) error {
	if err := checkExposure(c.doors(0), "--insecure"); err != nil {
		return err
	}
	dir := string(c.Data)
	if dir == "" {
		var err error
		if dir, err = os.MkdirTemp("", "patchouli-dev-"); err != nil {
			return err
		}
		defer os.RemoveAll(dir)
	}
	instances, err := c.start(ctx, dir)
	if err == nil {
		err = c.watch(ctx, dir, instances)
	}
	return cmp.Or(err, stopAll(instances))
}

// start returns the instances that it has started, also with an error.
func (c *devCommand) start(ctx context.Context, dir string) (instances []*instance, err error) {
	// Each node needs every peer address, so all the ports are opened first.
	var members []node.Member
	var listeners []net.Listener
	defer func() {
		for _, unused := range listeners[len(instances):] {
			unused.Close()
		}
	}()
	for i := range c.Nodes + c.Idle {
		listener, err := net.Listen("tcp", loopback+":0")
		if err != nil {
			return nil, err
		}
		listeners = append(listeners, listener)
		members = append(members, node.Member{Name: devName(i), Addr: listener.Addr().String()})
	}
	level, founders := c.logLevel(), members[:min(c.Nodes, maxFounders)]
	for i, member := range members {
		config := c.Node.config(member.Name, filepath.Join(dir, member.Name), level)
		config.Listener, config.Idle = listeners[i], i >= c.Nodes
		if config.MemoryBudget == 0 {
			config.Capacity = capacity.Default() / int64(len(members)) // They share the machine.
		}
		if i < len(founders) {
			config.Cluster = founders
		} else {
			config.Join = sponsor(ctx, instances).peer
		}
		in, err := instanceConfig{config, c.doors(i)}.start()
		if err != nil {
			return instances, fmt.Errorf("node %s: %w", member.Name, err)
		}
		in.peer = member.Addr
		instances = append(instances, in)
	}
	return instances, nil
}

func (c *devCommand) doors(i int) server.Config {
	return server.Config{
		RESP: c.RESP.plus(i).String(), RESPCluster: c.RESPCluster, HTTP: c.HTTP.plus(i).String(), Insecure: c.Insecure, DumpDir: string(c.DumpDir),
	}
}

// logLevel leaves out the first warnings, unless more than those was asked for: after
// a restart, each node warns that every other is no longer at its old port.
func (c *devCommand) logLevel() slog.Leveler {
	if c.Node.LogLevel != slog.LevelWarn {
		return c.Node.LogLevel
	}
	level := new(slog.LevelVar)
	level.Set(slog.LevelError)
	time.AfterFunc(quietStart, func() { level.Set(slog.LevelWarn) })
	return level
}

// devName counts a to z, then aa, ab and so on.
func devName(i int) string {
	const letters = 26
	name := string(rune('a' + i%letters))
	if i >= letters {
		return devName(i/letters-1) + name
	}
	return name
}

// sponsor returns a node to join through. The peer ports are new at each start, so
// that is the only address which a joiner has, and it must not be of a removed node.
func sponsor(ctx context.Context, started []*instance) *instance {
	for _, in := range started {
		// A node that answers has read from its folder whether it is still a member.
		if _, err := in.node.Status(ctx); err == nil && in.node.Err() == nil {
			return in
		}
	}
	return started[0]
}

// watch greets the user once all nodes are ready, and returns when ctx ends or
// any node stops, unless it stops because it was removed.
func (c *devCommand) watch(ctx context.Context, dir string, instances []*instance) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, in := range instances {
		group.Go(func() error {
			err := in.wait(ctx)
			if errors.Is(err, node.ErrRemoved) {
				fmt.Fprintf(&stderr, "Node %s has been removed from the cluster. The others go on.\n", in.name)
				return nil
			}
			return err
		})
	}
	var ready []*instance
	for _, in := range instances {
		if in.node.Idle() {
			ready = append(ready, in)
		} else if err := in.node.WaitReady(ctx); err == nil {
			ready = append(ready, in)
		} else if !errors.Is(err, node.ErrRemoved) {
			return group.Wait()
		}
	}
	if len(ready) > 0 {
		c.greet(dir, ready)
	}
	return group.Wait()
}

func (c *devCommand) greet(dir string, instances []*instance) {
	var rows [][]string
	for _, in := range instances {
		name := in.name
		if in.node.Idle() {
			name += " (idle)"
		}
		rows = append(rows, []string{name, in.server.RESPAddr(), in.server.HTTPAddr(), in.peer})
	}
	fmt.Println("Patchouli is ready.")
	printTable(os.Stdout, "NODE\tRESP\tHTTP\tPEER", rows)
	first := instances[0]
	fmt.Printf("\nConsole:  http://%s/\n", first.server.HTTPAddr())
	fmt.Printf("Connect:  valkey-cli -u redis://%s\n", first.server.RESPAddr())
	fmt.Printf("Inspect:  patchouli status --addr %s\n", first.server.HTTPAddr())
	if slices.ContainsFunc(instances, func(in *instance) bool { return in.node.Idle() }) {
		fmt.Printf("Grow:     patchouli deploy --addr %s\n", first.server.HTTPAddr())
	}
	fmt.Printf("Join:     patchouli serve --name extra --data DIR --peer 0 --join %s\n", first.peer)
	fmt.Printf("Spread:   patchouli rebalance --addr %s\n\n", first.server.HTTPAddr())
	if c.Data == "" {
		fmt.Printf("The data is in %s, a temporary folder that is removed at exit. Pass --data DIR to keep it.\n", printable(dir))
	} else {
		fmt.Printf("The data is in %s.\n", printable(dir))
	}
	fmt.Println("Press Ctrl-C to stop.")
}

// stopAll drains every node before it closes any, since the replies in flight
// need a quorum.
func stopAll(instances []*instance) error {
	var drains sync.WaitGroup
	for _, in := range instances {
		drains.Go(in.drain)
	}
	drains.Wait()
	var closes errgroup.Group
	for _, in := range instances {
		closes.Go(in.node.Close)
	}
	return closes.Wait()
}
