// Command bench measures Patchouli against its peers, side by side on one
// machine. Run it from this folder, with "go run .". It needs Linux, and
// valkey-server on the PATH.
//
// Each system runs on loopback with default settings. One load generator takes
// Patchouli and a peer in turn, for several rounds, so that a change in the
// machine's speed falls on both alike. Any failed request ends the run.
//
// The subcommands measure Patchouli alone: "move" what clients notice of a large
// move between shards, "idle" what many shards cost at rest, "txn" transactions
// across shards, "spread" a large set that is spread over them, "growth" what
// more keys, shards, connections and load cost, "dump" a dump and its restore, and
// "cold" a node with ten times more data than its memory budget.
//
// It is a module of its own, to keep the peers' dependencies out of Patchouli's.
package main

import (
	"errors"

	"github.com/alecthomas/kong"
)

var errNotPositive = errors.New("counts, sizes and times must be positive")

func main() {
	var cli struct {
		Compare    comparison  `cmd:"" default:"withargs" help:"Measure Patchouli against its peers (the default)."`
		Move       moveBench   `cmd:"" help:"Measure the longest wait of writers while a large dict moves between shards."`
		Idle       idleBench   `cmd:"" help:"Measure the CPU and memory of many idle shards."`
		Txn        txnBench    `cmd:"" help:"Measure transactions on two shards against those on one, and on two hot keys."`
		Spread     spreadBench `cmd:"" help:"Measure the spreading of a large set, its balance, and SADD on it."`
		Growth     growthBench `cmd:"" help:"Measure what more keys, shards, connections and load cost."`
		Dump       dumpBench   `cmd:"" help:"Measure a dump of four shards, and its restore into two."`
		Cold       coldBench   `cmd:"" help:"Measure a node whose data is far larger than its memory budget."`
		EtcdMember etcdMember  `cmd:"" hidden:""`
	}
	command := kong.Parse(&cli, kong.Name("bench"))
	command.FatalIfErrorf(command.Run())
}
