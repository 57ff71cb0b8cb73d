package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/patchouli/patchouli/node"
)

// farewell is how long a removed node goes on saying so over HTTP. Whoever follows the
// removal through this very node could not otherwise tell it from a crash.
const farewell = 2 * time.Second

type serveCommand struct {
	Name      string    `required:"" placeholder:"NAME" help:"This node's name."`
	Data      folder    `required:"" placeholder:"DIR" help:"This node's data folder, created if need be."`
	Peer      address   `placeholder:"HOST:PORT" help:"Where to listen for the other nodes. Default: this node's address in --cluster."`
	RESP      address   `placeholder:"HOST:PORT" help:"Where to serve Redis clients. Default: nowhere."`
	HTTP      address   `placeholder:"HOST:PORT" help:"Where to serve status, readiness and the commands that change the cluster. Default: nowhere."`
	Cluster   founders  `placeholder:"NAME=HOST:PORT,..." help:"The founding nodes, in the same order on each. Default: a cluster of one."`
	Join      address   `placeholder:"PEER" help:"The peer address of any node of a running cluster, to join it."`
	Advertise address   `placeholder:"HOST:PORT" help:"Where the other nodes reach this one. Default: its address in --cluster, or else --peer."`
	Zone      string    `placeholder:"ZONE" help:"A label for the nodes that may fail together. Replicas are spread over zones."`
	Router    bool      `help:"Hold no data, for good, and only pass requests on. Needs --join."`
	Node      nodeFlags `embed:"" set:"log_level=info"`
}

// AfterApply checks the flags against each other, once kong has found those
// that are required.
func (c *serveCommand) AfterApply() error {
	isSelf := func(m node.Member) bool { return m.Name == c.Name }
	switch {
	case c.Name == "":
		return errors.New("--name is empty")
	case len(c.Cluster) > 0 && !slices.ContainsFunc(c.Cluster, isSelf):
		return fmt.Errorf("--cluster does not list this node, whose --name is %q", c.Name)
	case len(c.Cluster) > 1 && c.Peer.anyPort():
		return errors.New("--peer has port 0, which the other nodes cannot dial")
	case c.Join.anyPort() || c.Advertise.anyPort():
		return errors.New("--join and --advertise cannot have port 0, which nobody can dial")
	case c.Join.isSet() && len(c.Cluster) > 0:
		return errors.New("--cluster founds a cluster and --join joins one: give one or the other")
	case c.Join.isSet() && !c.Peer.isSet():
		return errors.New("--join needs --peer, the address at which this node listens for the others")
	case c.Join.isSet() && c.Join == cmp.Or(c.Advertise, c.Peer):
		return errors.New("--join is this node's own address: give that of a node which is in the cluster")
	case c.Advertise.isSet() && !c.Peer.isSet() && len(c.Cluster) == 0:
		return errors.New("--advertise needs --peer, the address to listen on")
	case c.Router && !c.Join.isSet():
		return errors.New("--router needs --join: a node that holds no data cannot found a cluster")
	default:
		return nil
	}
}

func (c *serveCommand) Run(ctx context.Context) error {
	paceCollector()
	config := c.Node.config(c.Name, string(c.Data), c.Node.LogLevel)
	config.Cluster, config.Listen = c.Cluster, c.Peer.String()
	config.Join, config.Advertise, config.Zone, config.Router = c.Join.String(), c.Advertise.String(), c.Zone, c.Router
	in, err := startInstance(config, c.RESP, c.HTTP)
	if err != nil {
		return err
	}
	in.logger.Info("listening", "resp", in.server.RESPAddr(), "http", in.server.HTTPAddr())

	failure := in.wait(ctx)
	if failure == nil {
		in.logger.Info("stopping on a signal")
		in.handOver()
	}
	if errors.Is(failure, node.ErrRemoved) {
		failure = fmt.Errorf("node %s has been removed from its cluster, or another data folder has taken its name; "+
			"to add it again, start it with --join and an empty data folder", c.Name)
		if c.HTTP.isSet() {
			sleep(ctx, farewell)
		}
	}
	in.drain()
	return cmp.Or(failure, in.node.Close())
}
