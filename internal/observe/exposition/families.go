package exposition

import (
	"slices"
	"strconv"

	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/observe/figures"
)

// groups are the tables of docs/metrics.md, which a test writes from them.
var groups = []struct {
	title    string
	families []family
}{
	{"The node", ofNode}, {"Commands", ofCommands}, {"Connections", ofPorts}, {"Data", ofData},
	{"The cold tier", ofTier}, {"Replication", ofRaft}, {"The machine", ofHost}, {"Remote clients", ofClients}, {"Alerts", ofAlerts},
}

var families = func() (all []family) {
	for _, group := range groups {
		all = append(all, group.families...)
	}
	return all
}()

type number interface{ int | int64 | uint64 | float64 }

// one is for a family with one series.
func one[N number](value func(*scrape) N) func(*scrape, series) {
	return func(s *scrape, out series) { put(out, value(s)) }
}

// ofMember leaves a family out while the core has not answered, or its counters would seem to begin anew.
func ofMember[N number](value func(*scrape) N) func(*scrape, series) {
	return func(s *scrape, out series) {
		if s.Member {
			put(out, value(s))
		}
	}
}

var ofNode = []family{
	{gauge, "node_info", "Always 1, with the node's name.", "node", func(s *scrape, out series) { put(out, 1, s.Node) }},
	{gauge, "start_time_seconds", "When the node started, in Unix time.", "", one(func(s *scrape) int64 { return s.Started.Unix() })},
	{gauge, "ready", "1 if the node can serve every slot.", "", one(func(s *scrape) int { return truth(s.Ready) })},
	{gauge, "responsive", "0 if the node's event loops have not answered this scrape in time.", "", one(func(s *scrape) int { return truth(s.responsive) })},
	{gauge, "nodes", "Members of the cluster.", "", ofMember(func(s *scrape) int { return s.Nodes })},
	{gauge, "unreachable_nodes", "Members that do not answer this node.", "", ofMember(func(s *scrape) int { return s.Unreachable })},
	{gauge, "leaderless_shards", "Shards for which this node knows no leader.", "", ofMember(func(s *scrape) int { return s.Leaderless })},
	{gauge, "clock_ahead_seconds", "How far the node's clock is ahead of the time that the cluster agrees on.", "", ofMember(func(s *scrape) float64 { return s.ClockAhead.Seconds() })},
	{gauge, "clock_alarm", "1 if no majority of clocks agrees.", "", ofMember(func(s *scrape) int { return truth(s.ClockAlarm) })},
}

func eachCommand[N number](value func(*figures.Command) N) func(*scrape, series) {
	return func(s *scrape, out series) {
		for i := range s.Commands {
			c := &s.Commands[i]
			put(out, value(c), string(c.Door), c.Name)
		}
	}
}

var ofCommands = []family{
	{counter, "commands_total", "Commands answered.", "door command", eachCommand(func(c *figures.Command) uint64 { return c.Latency.Count })},
	{counter, "command_errors_total", "Those that were answered with an error.", "door command", eachCommand(func(c *figures.Command) uint64 { return c.Errors.Total() })},
	{counter, "command_seconds_total", "The sum of their latencies.", "door command", eachCommand(func(c *figures.Command) float64 { return c.Latency.Seconds })},
	{counter, "errors_total", "The same errors by cause: unavailable, uncertain, denied, over_quota or other.", "door cause", func(s *scrape, out series) {
		for _, door := range figures.Doors {
			_, e := s.Sum(func(c *figures.Command) bool { return c.Door == door })
			for cause, n := range map[string]uint64{"unavailable": e.Unavailable, "uncertain": e.Uncertain, "denied": e.Denied, "over_quota": e.OverQuota, "other": e.Other} {
				put(out, n, string(door), cause)
			}
		}
	}},
	{histogram, "command_duration_seconds", "Latencies, by kind of command: read, write, blocking or local.", "door kind", func(s *scrape, out series) {
		for _, door := range figures.Doors {
			for _, kind := range [...]figures.Kind{figures.Read, figures.Write, figures.Blocking, figures.Local} {
				if latency, _ := s.Sum(func(c *figures.Command) bool { return c.Door == door && c.Kind == kind }); latency.Count > 0 {
					out.putHistogram(&latency, string(door), string(kind))
				}
			}
		}
	}},
	{counter, "hits_total", "Values that were asked for and found.", "", one(func(s *scrape) uint64 { return s.Hits })},
	{counter, "misses_total", "Values that were asked for and not found.", "", one(func(s *scrape) uint64 { return s.Misses })},
	{counter, "slow_log_entries_total", "Entries made in the slow log.", "", one(func(s *scrape) uint64 { return s.Slow })},
	{counter, "transactions_aborted_total", "Transactions whose watched keys or conditions did not hold.", "", one(func(s *scrape) uint64 { return s.Aborted })},
	{counter, "transactions_coordinated_total", "Scripts and requests across shards that this node has run to their end.", "", ofMember(func(s *scrape) uint64 { return s.Commits })},
	{counter, "transaction_conflicts_total", "Their tries that met another's change or lock, and began again.", "", ofMember(func(s *scrape) uint64 { return s.Conflicts })},
}

func eachDoorPort[N number](value func(figures.Port) N) func(*scrape, series) {
	return func(s *scrape, out series) {
		put(out, value(s.RESP), "resp")
		put(out, value(s.HTTP), "http")
	}
}

func eachPort(value func(figures.Port) uint64) func(*scrape, series) {
	return func(s *scrape, out series) {
		eachDoorPort(value)(s, out)
		put(out, value(s.Peer), "peer")
	}
}

var ofPorts = []family{
	{gauge, "connections", "Open connections, at the port resp or http.", "port", eachDoorPort(func(p figures.Port) int64 { return p.Open })},
	{gauge, "max_connections", "Their limit, or 0 if the port is shut.", "port", eachDoorPort(func(p figures.Port) int64 { return p.Limit })},
	{counter, "connections_accepted_total", "Connections accepted.", "port", eachDoorPort(func(p figures.Port) uint64 { return p.Accepted })},
	{counter, "connections_refused_total", "Connections turned away at the limit. The HTTP port lets them wait instead.", "port", eachDoorPort(func(p figures.Port) uint64 { return p.Refused })},
	{counter, "received_bytes_total", "Bytes received, at the port resp, http or peer.", "port", eachPort(func(p figures.Port) uint64 { return p.Received })},
	{counter, "sent_bytes_total", "Bytes sent.", "port", eachPort(func(p figures.Port) uint64 { return p.Sent })},
}

func eachNamespace(value func(figures.Namespace) (n int64, known bool)) func(*scrape, series) {
	return func(s *scrape, out series) {
		for _, namespace := range s.Namespaces {
			if n, known := value(namespace); known {
				put(out, n, labelOf(namespace.Name))
			}
		}
	}
}

var ofData = []family{
	{gauge, "keys", "Keys in the shards that this node leads.", "", ofMember(func(s *scrape) int64 { keys, _ := s.Led(); return keys })},
	{gauge, "data_bytes", "Their size, as the quota counts it.", "", ofMember(func(s *scrape) int64 { _, bytes := s.Led(); return bytes })},
	{gauge, "quota_bytes", "The whole cluster's quota, or 0 for none.", "", ofMember(func(s *scrape) int64 { return s.Quota })},
	{gauge, "namespace_keys", "A namespace's keys in the shards that this node leads.", "namespace", eachNamespace(func(n figures.Namespace) (int64, bool) { return n.Keys, true })},
	{gauge, "namespace_bytes", "Their size.", "namespace", eachNamespace(func(n figures.Namespace) (int64, bool) { return n.Bytes, true })},
	{gauge, "namespace_quota_bytes", "The whole namespace's quota, if it has one.", "namespace", eachNamespace(func(n figures.Namespace) (int64, bool) { return n.Quota, n.Quota > 0 })},
	{counter, "expired_keys_total", "Keys removed at their deadlines.", "", ofMember(func(s *scrape) uint64 { return s.Expired })},
	{counter, "evicted_keys_total", "Keys removed to make room.", "", ofMember(func(s *scrape) uint64 { return s.Evicted })},
	{gauge, "heap_bytes", "The process's objects, live or not yet collected.", "", one(func(s *scrape) uint64 { return s.Process.Heap })},
}

func eachReplica[N number](value func(figures.Replica) N) func(*scrape, series) {
	return func(s *scrape, out series) {
		for _, r := range s.Replicas {
			put(out, value(r), strconv.Itoa(r.Shard))
		}
	}
}

func eachLedShard[N number](value func(figures.Replica) N) func(*scrape, series) {
	return func(s *scrape, out series) {
		for _, r := range s.Replicas {
			if r.Leading {
				put(out, value(r), strconv.Itoa(r.Shard))
			}
		}
	}
}

// eachTier has series only on a node with a memory budget.
func eachTier[N number](value func(wire.TierStatus) N) func(*scrape, series) {
	return func(s *scrape, out series) {
		for _, r := range s.Replicas {
			if r.Tier.Budget > 0 {
				put(out, value(r.Tier), strconv.Itoa(r.Shard))
			}
		}
	}
}

var ofTier = []family{
	{gauge, "replica_budget_bytes", "This replica's share of the node's memory budget. Without a budget, this table has no series.", "shard", eachTier(func(t wire.TierStatus) int64 { return t.Budget })},
	{gauge, "replica_memory_bytes", "What it uses.", "shard", eachTier(func(t wire.TierStatus) int64 { return t.Memory })},
	{gauge, "replica_unsaved_bytes", "The part of that which waits to be written to a file.", "shard", eachTier(func(t wire.TierStatus) int64 { return t.Unsaved })},
	{gauge, "replica_index_bytes", "The part that can never leave memory.", "shard", eachTier(func(t wire.TierStatus) int64 { return t.Fixed })},
	{gauge, "replica_cold_rows", "Its rows that are only on disk.", "shard", eachTier(func(t wire.TierStatus) int64 { return t.ColdRows })},
	{gauge, "replica_cold_bytes", "About what they would take in memory.", "shard", eachTier(func(t wire.TierStatus) int64 { return t.ColdBytes })},
	{counter, "replica_cold_reads_total", "Its reads of such rows.", "shard", eachTier(func(t wire.TierStatus) uint64 { return t.ColdReads })},
	{gauge, "replica_files", "The files of its snapshot. A cold read looks into each.", "shard", eachTier(func(t wire.TierStatus) int { return t.Files })},
	{gauge, "replica_file_bytes", "The size of their rows, with those that newer ones hide.", "shard", eachTier(func(t wire.TierStatus) int64 { return t.FileBytes })},
	{counter, "replica_saved_bytes_total", "Bytes of changes that it has written to files.", "shard", eachTier(func(t wire.TierStatus) uint64 { return t.CutBytes })},
	{counter, "replica_merged_bytes_total", "Bytes that it has written again, in merging files.", "shard", eachTier(func(t wire.TierStatus) uint64 { return t.MergedBytes })},
}

var ofRaft = []family{
	{gauge, "replica_leading", "1 if this node's replica leads the shard. Shard 0 is the controller.", "shard", eachReplica(func(r figures.Replica) int { return truth(r.Leading) })},
	{gauge, "replica_term", "Its Raft term.", "shard", eachReplica(func(r figures.Replica) uint64 { return r.Term })},
	{gauge, "replica_applied_index", "The last entry that it has applied.", "shard", eachReplica(func(r figures.Replica) uint64 { return r.Applied })},
	{gauge, "replica_bytes", "The size of its data.", "shard", eachReplica(func(r figures.Replica) int64 { return r.Bytes })},
	{gauge, "replica_diverged", "1 if its state has differed from a leader's.", "shard", eachReplica(func(r figures.Replica) int { return truth(r.Diverged) })},
	{gauge, "shard_lag_entries", "How far the slowest replica is behind, for a shard that this node leads.", "shard", eachLedShard(func(r figures.Replica) uint64 { return r.Lag })},
	{gauge, "shard_quota_bytes", "That shard's share of the quota, or 0 for none.", "shard", eachLedShard(func(r figures.Replica) int64 { return r.Quota })},
	{counter, "elections_total", "Elections won by this node's replicas.", "", one(func(s *scrape) uint64 { return s.Elections })},
	{histogram, "sync_duration_seconds", "Writes to the log, each with its sync.", "", func(s *scrape, out series) { out.putHistogram(&s.Syncs) }},
	{gauge, "disk_stalled", "1 if such a write has not finished in seconds.", "", ofMember(func(s *scrape) int {
		return truth(slices.ContainsFunc(s.Replicas, func(r figures.Replica) bool { return r.DiskStalled }))
	})},
	{counter, "snapshots_written_total", "Snapshots that replicas have written of their own state.", "", one(func(s *scrape) uint64 { return s.SnapshotsWritten })},
	{counter, "snapshots_installed_total", "Snapshots that they have taken over from a leader.", "", one(func(s *scrape) uint64 { return s.SnapshotsInstalled })},
	{gauge, "moves_running", "Moves of up to 1,024 slots out of the shards that this node leads.", "", ofMember(func(s *scrape) int { return s.Moving })},
	{counter, "moves_done_total", "Those that have ended with the slots moved.", "", ofMember(func(s *scrape) uint64 { return s.MovesDone })},
	{counter, "moves_cancelled_total", "Those that were given up.", "", ofMember(func(s *scrape) uint64 { return s.MovesCancelled })},
}

func ofMachine[N number](value func(*figures.Host) N) func(*scrape, series) {
	return func(s *scrape, out series) {
		if s.Host != nil {
			put(out, value(s.Host))
		}
	}
}

var ofHost = []family{
	{gauge, "host_cpus", "The machine's processors.", "", ofMachine(func(h *figures.Host) int { return h.CPUs })},
	{counter, "host_cpu_busy_seconds_total", "The time for which they have been busy, summed.", "", ofMachine(func(h *figures.Host) float64 { return h.CPUBusy })},
	{gauge, "host_memory_bytes", "The machine's memory.", "", ofMachine(func(h *figures.Host) uint64 { return h.Memory })},
	{gauge, "host_memory_available_bytes", "What programs could still take of it.", "", ofMachine(func(h *figures.Host) uint64 { return h.MemoryAvailable })},
	{gauge, "host_disk_size_bytes", "The size of the volume that holds the data folder.", "", ofMachine(func(h *figures.Host) uint64 { return h.DiskSize })},
	{gauge, "host_disk_free_bytes", "What can still be written to it.", "", ofMachine(func(h *figures.Host) uint64 { return h.DiskFree })},
	{counter, "host_disk_read_bytes_total", "Bytes read from its device, by any program.", "", ofMachine(func(h *figures.Host) uint64 { return h.DiskRead })},
	{counter, "host_disk_written_bytes_total", "Bytes written to that device.", "", ofMachine(func(h *figures.Host) uint64 { return h.DiskWritten })},
	{counter, "host_disk_busy_seconds_total", "The time for which it has been busy.", "", ofMachine(func(h *figures.Host) float64 { return h.DiskBusy.Seconds() })},
	{counter, "host_network_received_bytes_total", "Bytes received on all interfaces but loopback.", "", ofMachine(func(h *figures.Host) uint64 { return h.NetworkReceived })},
	{counter, "host_network_sent_bytes_total", "Bytes sent on those.", "", ofMachine(func(h *figures.Host) uint64 { return h.NetworkSent })},
}

func eachClient(count func(figures.Client) uint64) func(*scrape, series) {
	return func(s *scrape, out series) {
		for _, c := range s.clients {
			put(out, float64(count(c))/c.Interval.Seconds(), c.Name, c.User)
		}
	}
}

var ofClients = []family{
	{gauge, "client_latency_seconds", "A remote client's percentile 50, 90, 99 or 99.9, in its last interval.", "client user percentile", func(s *scrape, out series) {
		for _, c := range s.clients {
			if c.Calls > 0 {
				put(out, c.P50.Seconds(), c.Name, c.User, "50")
				put(out, c.P90.Seconds(), c.Name, c.User, "90")
				put(out, c.P99.Seconds(), c.Name, c.User, "99")
				put(out, c.P999.Seconds(), c.Name, c.User, "99.9")
			}
		}
	}},
	{gauge, "client_calls_per_second", "Its calls in that interval.", "client user", eachClient(func(c figures.Client) uint64 { return c.Calls })},
	{gauge, "client_errors_per_second", "Those that ended as unavailable or uncertain.", "client user", eachClient(func(c figures.Client) uint64 { return c.Errors })},
}
