// Package unsupported lists the commands of Valkey that Patchouli lacks, so that each can
// be refused with its reason and not as a mistake.
package unsupported

import (
	"slices"
	"strings"
)

// A Feature is some commands that are missing for one reason.
type Feature struct {
	Reason string
	// Commands are in lower case, and "parent|child" for a subcommand.
	Commands []string
}

func feature(reason, commands string) Feature { return Feature{reason, strings.Fields(commands)} }

// Features lists them all.
var Features = []Feature{
	feature("Patchouli has no streams",
		"xack xadd xautoclaim xclaim xdel xgroup xinfo xlen xpending xrange xread xreadgroup xrevrange xsetid xtrim"),
	feature("Patchouli has no geospatial indexes",
		"geoadd geodist geohash geopos georadius georadius_ro georadiusbymember georadiusbymember_ro geosearch geosearchstore"),
	feature("Patchouli has no HyperLogLog", "pfadd pfcount pfdebug pfmerge pfselftest"),
	feature("Patchouli has no functions; use EVAL", "fcall fcall_ro function"),
	feature("Patchouli has no modules", "module"),
	feature("use SET in a transaction", "msetex"),
	feature("namespaces cannot be swapped", "swapdb"),
	feature("use patchouli dump, restore or import", "dump migrate restore restore-asking"),
	feature("every write is on disk already; for a backup use patchouli dump", "bgrewriteaof bgsave lastsave save"),
	feature("Patchouli replicates by itself; to copy from Redis use patchouli import",
		"failover psync replconf replicaof slaveof sync client|import-source"),
	feature("use patchouli user", "acl"),
	feature("see SLOWLOG and INFO latencystats", "commandlog latency monitor"),
	feature("the counts run from the node's start, as Prometheus needs", "config|resetstat"),
	feature("keys are not tracked for clients' caches", "client|caching client|getredir client|trackinginfo"),
	feature("connections cannot be closed or paused from another", "client|kill client|pause client|unpause"),
	feature("see INFO memory", "memory|doctor memory|malloc-stats memory|purge memory|stats"),
	feature("use COMMAND GETKEYS", "command|getkeysandflags"),
	feature("what CONFIG SET changes is on disk already", "config|rewrite"),
	feature("SCAN covers the whole cluster from any node", "clusterscan cluster|countkeysinslot cluster|getkeysinslot"),
	feature("the cluster is run with the patchouli command",
		`shutdown cluster|addslots cluster|addslotsrange cluster|bumpepoch cluster|cancelslotmigrations cluster|count-failure-reports
		cluster|delslots cluster|delslotsrange cluster|failover cluster|flushslot cluster|flushslots cluster|forget
		cluster|getslotmigrations cluster|links cluster|meet cluster|migrateslots cluster|myshardid cluster|replicas cluster|replicate
		cluster|reset cluster|saveconfig cluster|set-config-epoch cluster|setslot cluster|slaves cluster|slot-stats cluster|syncslots`),
	feature("it concerns Valkey's own program", "debug lolwut"),
}

// Title returns a command's name as a user types it.
func Title(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "|", " ")) }

// Refusal returns the text of the error reply to a command, named in any case, if it is listed.
func Refusal(name string) (text string, listed bool) {
	name = strings.ToLower(name)
	for _, f := range Features {
		if slices.Contains(f.Commands, name) {
			return "ERR " + Title(name) + " is not supported: " + f.Reason, true
		}
	}
	return "", false
}
