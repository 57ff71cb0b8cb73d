package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/patchouli/patchouli/node"
)

// farewell is how long a removed node goes on saying so over HTTP. Whoever follows the
// removal through this very node could not otherwise tell it from a crash.
const farewell = 2 * time.Second

type serveCommand struct {
	Flags serveFlags `embed:""`
}

// Help says what the list of flags does not.
func (*serveCommand) Help() string {
	return "Each flag is also a variable, as PATCHOULI_LOG_LEVEL is for --log-level, and a setting in the --config file. " +
		"A flag overrides a variable, and a variable the file. `patchouli config check` prints what would take effect."
}

func (c *serveCommand) Run(ctx context.Context) error {
	config, err := c.Flags.load()
	if err != nil {
		return err
	}
	for _, warning := range c.Flags.warnings() {
		config.node.Logger.Warn("ignored a variable", "reason", warning)
	}
	paceCollector(config.node.MemoryBudget)
	in, err := config.start()
	if err != nil {
		return err
	}
	in.logger.Info("listening", "resp", in.server.RESPAddr(), "http", in.server.HTTPAddr())
	if addr := cmp.Or(config.doors.AdvertiseHTTP, in.server.HTTPAddr()); addr != "" {
		scheme := "http"
		if config.doors.TLS != nil {
			scheme = "https"
		}
		in.logger.Info("serving the console", "url", scheme+"://"+addr+"/")
	}

	failure := in.wait(ctx)
	if failure == nil {
		in.logger.Info("stopping on a signal")
		in.handOver()
	}
	if errors.Is(failure, node.ErrRemoved) {
		failure = fmt.Errorf("node %s has been removed from its cluster, or another data folder has taken its name; "+
			"to add it again, start it with --join and an empty data folder", in.name)
		if c.Flags.HTTP.isSet() {
			sleep(ctx, farewell)
		}
	}
	in.drain()
	return cmp.Or(failure, in.node.Close())
}
