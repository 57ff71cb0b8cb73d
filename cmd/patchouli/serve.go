package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/patchouli/patchouli/node"
)

type serveCommand struct {
	Name    string    `required:"" placeholder:"NAME" help:"This node's name."`
	Data    folder    `required:"" placeholder:"DIR" help:"This node's data folder, created if need be."`
	Peer    address   `placeholder:"HOST:PORT" help:"Where to listen for the other nodes. Default: this node's address in --cluster."`
	RESP    address   `placeholder:"HOST:PORT" help:"Where to serve Redis clients. Default: nowhere."`
	HTTP    address   `placeholder:"HOST:PORT" help:"Where to serve status and readiness. Default: nowhere."`
	Cluster founders  `placeholder:"NAME=HOST:PORT,..." help:"The founding nodes, in the same order on each. Default: a cluster of one."`
	Node    nodeFlags `embed:"" set:"log_level=info"`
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
	case len(c.Cluster) > 1 && c.Peer != address{} && c.Peer.port == 0:
		return errors.New("--peer has port 0, which the other nodes cannot dial")
	default:
		return nil
	}
}

func (c *serveCommand) Run() error {
	ctx := untilSignal()
	config := c.Node.config(c.Name, string(c.Data))
	config.Cluster, config.Listen = c.Cluster, c.Peer.String()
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
	in.drain()
	return cmp.Or(failure, in.node.Close())
}
