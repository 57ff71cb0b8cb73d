package main

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/shardctl"
)

type splitShardCommand struct {
	ID   int    `arg:"" help:"The shard."`
	Pool string `placeholder:"POOL" help:"Keep the new shard on the nodes of this pool. Default: the old shard's."`
	changeFlags
}

func (c *splitShardCommand) Run(ctx context.Context, out *console) error {
	return c.run(ctx, out, shardctl.Change{Kind: shardctl.SplitShard, Shard: c.ID, Pool: c.Pool})
}

type shrinkCommand struct {
	KeepShards int `placeholder:"N" help:"Leave at least this many shards."`
	KeepNodes  int `placeholder:"N" help:"Leave at least this many nodes that take replicas."`
	changeFlags
}

func (c *shrinkCommand) Run(ctx context.Context, out *console) error {
	return c.run(ctx, out, shardctl.Change{Kind: shardctl.Shrink, KeepShards: c.KeepShards, KeepNodes: c.KeepNodes})
}

type splitsCommand struct{ remote }

func (c *splitsCommand) Run(ctx context.Context, out *console) error {
	status, _, err := c.status(ctx)
	switch {
	case err != nil:
		return err
	case status.Partial:
		return fmt.Errorf("node %s cannot reach the controller, which keeps the record", status.Name)
	case c.JSON:
		return printJSON(out, map[string][]shardctl.Split{"splits": status.Splits})
	}
	var rows [][]string
	for _, s := range status.Splits {
		plan := "-"
		if s.Plan != 0 {
			plan = fmt.Sprint(s.Plan)
		}
		rows = append(rows, []string{
			s.Time.UTC().Format(time.DateTime), fmt.Sprint(s.Shard), sizeText(s.Bytes), sizeText(s.Threshold), string(s.Outcome), plan, s.Reason,
		})
	}
	if err := out.print(splittingText(status.Settings)); err != nil {
		return err
	}
	printTable(out.results, "TIME (UTC)\tSHARD\tSIZE\tTHRESHOLD\tOUTCOME\tPLAN\tREASON", rows)
	return nil
}

func splittingText(s node.Settings) string {
	if s.SplitSize == 0 {
		return "Automatic splits are off."
	}
	return fmt.Sprintf("Shards split past %s, up to %s.", sizeText(s.SplitSize), counted(s.SplitMaxShards, "shard"))
}

// growthLines tell of the cluster's room and of its latest automatic split.
func (r *report) growthLines() (lines []string) {
	if r.Capacity > 0 && !r.Partial {
		lines = append(lines, fmt.Sprintf("Room: replicas use %s of %s, and %s is free.", sizeText(r.Used), sizeText(r.Capacity), sizeText(r.Free)))
	}
	if r.Settings.SplitSize == 0 {
		return lines
	}
	line := splittingText(r.Settings)
	if n := len(r.Splits); n > 0 {
		last := r.Splits[n-1]
		line += fmt.Sprintf(" Last, shard %d at %s (%s): %s.", last.Shard, sizeText(last.Bytes), last.Outcome, last.Reason)
	}
	return append(lines, line)
}

// roomCells returns a node's bytes used and free.
func (r *report) roomCells(n node.MemberStatus) (used, free string) {
	switch {
	case n.Router:
		return "-", "-"
	case r.Partial:
		return "?", "?"
	case n.Capacity == 0:
		return sizeText(n.Used), "-"
	}
	return sizeText(n.Used), sizeText(n.Free)
}

func sizeText(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
