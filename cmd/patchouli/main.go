// Command patchouli runs, inspects, reshapes, measures and simulates Patchouli clusters.
// It adds only flags, signals and display to the other packages.
//
// Results go to standard output; logs, progress and errors go to standard error.
package main

import (
	"errors"
	"os"

	"github.com/alecthomas/kong"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

type commandLine struct {
	Dev       devCommand       `cmd:"" help:"Run a whole cluster in this process, to try things out."`
	Serve     serveCommand     `cmd:"" help:"Run one node of a cluster."`
	Config    configCommand    `cmd:"" help:"Check the flags, variables and file that serve would start from."`
	Status    statusCommand    `cmd:"" help:"Show a cluster's nodes, shards and current plan."`
	Pool      poolCommand      `cmd:"" help:"List the idle nodes."`
	Deploy    deployCommand    `cmd:"" help:"Found a cluster on idle nodes, or grow one."`
	Shard     shardCommand     `cmd:"" help:"Add, split and remove shards, and choose their leaders."`
	Slots     slotsCommand     `cmd:"" help:"Move slots between shards."`
	Rebalance rebalanceCommand `cmd:"" help:"Even out slots, replicas and leaders."`
	Shrink    shrinkCommand    `cmd:"" help:"Merge the shards, and remove the nodes, that the data does not need."`
	Node      nodeCommand      `cmd:"" help:"Drain, remove and replace nodes."`
	Zone      zoneCommand      `cmd:"" help:"Choose the zone that leads, and one that holds non-voting copies."`
	Plan      planCommand      `cmd:"" help:"Follow and steer the plan that carries out a change."`
	Recover   recoverCommand   `cmd:"" help:"Rebuild the cluster from its survivors, when a majority is gone for good."`
	Settings  settingsCommand  `cmd:"" help:"Show or change the cluster's settings."`
	Keys      keysCommand      `cmd:"" help:"Find the largest and the hottest keys."`
	Fallback  fallbackCommand  `cmd:"" help:"List the functions that package fallback guards, and switch their state."`
	Monitor   monitorCommands  `embed:""`
	Metrics   metricsCommands  `embed:""`
	Access    accessCommands   `embed:""`
	Dumps     dumpCommands     `embed:""`
	Import    importCommand    `cmd:"" help:"Copy keys from Redis, Valkey, another Patchouli or an RDB file."`
	Bench     benchCommand     `cmd:"" help:"Measure the rate and the waits of a cluster under load."`
	Sim       simCommand       `cmd:"" help:"Run clusters in the simulator, under faults, and check their histories."`
	Check     checkCommand     `cmd:"" help:"Check that a recorded history is linearizable."`
	Version   versionCommand   `cmd:"" help:"Name this build."`
}

func newParser(cli *commandLine) *kong.Kong {
	return kong.Must(cli,
		kong.Name("patchouli"),
		nodeDefaults,
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Description("A replicated store with Redis's data structures, linearizable and durable."))
}

func main() {
	args := os.Args[1:]
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := newParser(new(commandLine)).Parse(args)
	if err != nil {
		exit(exitUsage, err)
	}
	// Signals are caught only for the commands that take a context.
	if err := command.BindToProvider(untilSignal); err != nil {
		exit(exitFailure, err)
	}
	err = command.Run(standardConsole())
	if coded, ok := errors.AsType[exitError](err); ok {
		exit(coded.code, err)
	}
	if err != nil {
		exit(exitFailure, err)
	}
}

// An exitError is a failure with an exit code of its own.
type exitError struct {
	error
	code int
}
