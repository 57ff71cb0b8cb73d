package alert

import (
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/observe/history"
)

// A Severity says whether to wake someone.
type Severity string

// The severities.
const (
	Critical Severity = "critical"
	Warning  Severity = "warning"
)

// A Rule is a kind of alert.
type Rule struct {
	Name     string
	Severity Severity
	// Description says when it fires, and Remedy what to do.
	Description, Remedy string
	// Unit is that of the threshold, or empty if the rule has none.
	Unit     history.Unit
	Defaults Settings

	check func(*Facts) []finding
}

// Settings are what an operator may change of a rule.
type Settings struct {
	Enabled bool
	// Threshold is the greatest value that is still good.
	Threshold float64
	// For is how long the condition must last.
	For time.Duration
}

// Rules are all there are. Their names are stored.
var Rules = []Rule{
	{
		Name: "no-leader", Severity: Critical, check: noLeader, Defaults: Settings{true, 0, 4 * time.Second},
		Description: "A shard or the controller has no leader.",
		Remedy:      "Start the nodes that are down, or mend the network between them; recover only if a majority is gone for good.",
	},
	{
		Name: "node-down", Severity: Critical, check: nodeDown, Defaults: Settings{true, 0, 4 * time.Second},
		Description: "A node does not answer.",
		Remedy:      "Start the node again with its old flags, or remove it if it is gone for good.",
	},
	{
		Name: "too-few-replicas", Severity: Warning, check: tooFewReplicas, Defaults: Settings{true, 0, 5 * time.Minute},
		Description: "A shard or the controller has fewer live replicas than it should.",
		Remedy:      "Bring the missing node back, or join a new one to take its replicas.",
	},
	{
		Name: "replicas-differ", Severity: Critical, check: replicasDiffer, Defaults: Settings{true, 0, 0},
		Description: "A replica's state was not the same as its leader's.",
		Remedy:      "Stop the node that is the odd one out, keep its folder, and start it with an empty one.",
	},
	{
		Name: "lag", Severity: Warning, check: lag, Unit: history.Count, Defaults: Settings{true, 5000, time.Minute},
		Description: "A live replica is more entries behind its leader than the threshold.",
		Remedy:      "Look for a slow disk or link on the shard's nodes, and pause a plan that competes with them.",
	},
	{
		Name: "quota", Severity: Warning, check: quota, Unit: history.Percent, Defaults: Settings{true, 90, 10 * time.Second},
		Description: "A shard, or a namespace that does not evict, has used more of its quota than the threshold.",
		Remedy:      "Raise the quota or delete keys, before writes are refused.",
	},
	{
		Name: "capacity", Severity: Warning, check: capacity, Unit: history.Percent, Defaults: Settings{true, 90, time.Minute},
		Description: "A node's replicas take more of its capacity than the threshold.",
		Remedy:      "Rebalance, or add nodes and shards, before the node runs out of memory.",
	},
	{
		Name: "disk", Severity: Warning, check: disk, Unit: history.Percent, Defaults: Settings{true, 85, 30 * time.Second},
		Description: "The disk with a node's folder is fuller than the threshold.",
		Remedy:      "Free space on that disk or drain the node, since a node stops when it cannot write.",
	},
	{
		Name: "disk-stalled", Severity: Critical, check: diskStalled, Defaults: Settings{true, 0, 10 * time.Second},
		Description: "A node's disk does not finish a write.",
		Remedy:      "Check the disk and what else uses it, and replace the node if the disk is failing.",
	},
	{
		Name: "request-rate", Severity: Warning, check: requestRate, Unit: history.PerSecond, Defaults: Settings{true, 200_000, time.Minute},
		Description: "A node takes more requests a second than the threshold.",
		Remedy:      "Find the client or the hot key behind the load, and spread clients over more nodes.",
	},
	{
		Name: "traffic", Severity: Warning, check: traffic, Unit: history.BytesPerSecond, Defaults: Settings{true, 100 << 20, time.Minute},
		Description: "A node exchanges more bytes a second with its clients, in either direction, than the threshold.",
		Remedy:      "Look for large values that are read or written whole, and spread clients over more nodes.",
	},
	{
		Name: "connections", Severity: Warning, check: connections, Unit: history.Percent, Defaults: Settings{true, 80, 30 * time.Second},
		Description: "A door of a node has used more of its limit on connections than the threshold.",
		Remedy:      "Find the client that leaks connections, or raise --max-connections.",
	},
	{
		Name: "clock", Severity: Warning, check: clock, Unit: history.Seconds, Defaults: Settings{true, 0.5, 30 * time.Second},
		Description: "A node's clock is further from the cluster's time than the threshold, or no majority of clocks agrees.",
		Remedy:      "Mend time synchronization on the nodes whose clocks are off.",
	},
	{
		Name: "dump-failed", Severity: Warning, check: dumpFailed, Defaults: Settings{true, 0, 0},
		Description: "A scheduled dump has failed, or has not begun 15 minutes after it was due.",
		Remedy:      "Mend the dump folder that the error names, and take a dump by hand meanwhile.",
	},
}

// RuleNamed finds one of the Rules.
func RuleNamed(name string) (_ Rule, ok bool) {
	if i := slices.IndexFunc(Rules, func(r Rule) bool { return r.Name == name }); i >= 0 {
		return Rules[i], true
	}
	return Rule{}, false
}

// Runbook returns the path of the rule's section, in the source tree.
func (r Rule) Runbook() string { return "docs/runbook.md#" + r.Name }
