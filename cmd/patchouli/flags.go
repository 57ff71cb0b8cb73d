package main

import (
	"log/slog"
	"strconv"

	"github.com/alecthomas/kong"

	"github.com/patchouli/patchouli/node"
)

const loopback = "127.0.0.1"

// nodeFlags are the flags that dev and serve share.
type nodeFlags struct {
	Shards       quantity   `default:"1" placeholder:"N" help:"Number of shards, up to 1,024. Counts only when the cluster is founded."`
	Replicas     quantity   `default:"${replicas}" placeholder:"N" help:"Copies of each shard: 1, 3 or 5. Counts only when the cluster is founded."`
	Quota        byteSize   `default:"${quota}" placeholder:"SIZE" help:"The quota past which writes that grow the data are refused. Counts only when the cluster is founded; SETQUOTA changes it later."`
	MemoryBudget byteSize   `placeholder:"SIZE" help:"How much memory a node's data may take, from 1MiB. The most used keys stay there, and the others on disk. Default: all data stays in memory."`
	LogLevel     slog.Level `default:"${log_level}" placeholder:"LEVEL" help:"Least severe level to log: debug, info, warn or error."`
}

var nodeDefaults = kong.Vars{"replicas": strconv.Itoa(node.DefaultReplicas), "quota": byteSize(node.DefaultQuota).String()}

func (f nodeFlags) config(name, dir string, level slog.Leveler) node.Config {
	return node.Config{
		Name:         name,
		Dir:          dir,
		Shards:       int(f.Shards),
		Replicas:     int(f.Replicas),
		Quota:        int64(f.Quota),
		MemoryBudget: int64(f.MemoryBudget),
		Logger:       slog.New(slog.NewTextHandler(&stderr, &slog.HandlerOptions{Level: level})),
	}
}
