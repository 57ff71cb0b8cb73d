package respserver

import (
	"fmt"
	"maps"
	"math/bits"
	"net"
	"net/url"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/observe/figures"
)

// infoSections holds only what is true here. What the store cannot say for want
// of a quorum is left out, so that INFO still serves during an outage.
var infoSections = []struct {
	title  string
	local  func(c *conn) []string
	stored func(c *conn) (lines []string, known bool)
	// measured are of the whole node, and so for those who may monitor it.
	measured func(c *conn, r *figures.Reading) []string
	long     bool // and so not among the default ones
}{
	{title: "Server", local: (*conn).serverFields},
	{title: "Clients", local: (*conn).clientFields},
	{title: "Memory", stored: (*conn).memoryFields, measured: (*conn).processFields},
	{title: "Persistence", local: fixedFields("loading:0", "aof_enabled:1")},
	{title: "Stats", local: (*conn).statsFields, stored: (*conn).evictionFields, measured: (*conn).activityFields},
	{title: "Replication", local: fixedFields("role:master", "connected_slaves:0")}, // to a client: this node takes writes
	{title: "CPU", measured: (*conn).cpuFields},
	{title: "Commandstats", measured: eachCommand(commandLine), long: true},
	{title: "Latencystats", measured: eachCommand(latencyLine), long: true},
	{title: "Cluster", local: (*conn).clusterFields},
	{title: "Keyspace", stored: (*conn).keyspaceFields},
}

func (c *conn) info(args [][]byte) []byte {
	asked := func(names ...string) bool {
		return slices.ContainsFunc(args[1:], func(arg []byte) bool {
			return slices.ContainsFunc(names, func(name string) bool { return is(arg, name) })
		})
	}
	var sections []string
	storeAnswers, reading := true, sync.OnceValue(c.reading)
	for _, section := range infoSections {
		if !asked(section.title, "all", "everything") && (section.long || len(args) > 1 && !asked("default")) {
			continue
		}
		var lines []string
		known := section.local != nil
		if known {
			lines = section.local(c)
		}
		if section.stored != nil && storeAnswers { // one wait for a quorum is all that a client's patience covers
			var more []string
			if more, storeAnswers = section.stored(c); storeAnswers {
				lines, known = append(lines, more...), true
			}
		}
		if section.measured != nil && (known || section.stored == nil) && reading() != nil {
			lines, known = append(lines, section.measured(c, reading())...), true
		}
		if known {
			sections = append(sections, strings.Join(slices.Concat([]string{"# " + section.title}, lines, []string{""}), "\r\n"))
		}
	}
	return reply.AppendVerbatim(nil, strings.Join(sections, "\r\n"))
}

func fixedFields(lines ...string) func(*conn) []string {
	return func(*conn) []string { return lines }
}

func field[T int | int64 | uint64](name string, n T) string { return fmt.Sprintf("%s:%d", name, n) }

func (c *conn) serverFields() []string {
	mode, _ := c.server.mode()
	uptime := time.Since(c.server.started)
	_, port, _ := net.SplitHostPort(c.server.listener.Addr().String())
	return []string{
		"redis_version:" + redisVersion,
		"server_name:patchouli",
		"redis_mode:" + mode,
		"os:" + runtime.GOOS + " " + runtime.GOARCH,
		field("arch_bits", strconv.IntSize),
		field("process_id", os.Getpid()),
		"tcp_port:" + port,
		field("server_time_usec", time.Now().UnixMicro()),
		field("uptime_in_seconds", int64(uptime/time.Second)),
		field("uptime_in_days", int64(uptime/(24*time.Hour))),
	}
}

func (c *conn) clientFields() []string {
	s := c.server
	conns, blocked, subscribed := s.connections(), 0, 0
	for _, other := range conns {
		p := other.shared()
		if p.unblock != nil {
			blocked++
		}
		if p.isSubscribed() {
			subscribed++
		}
	}
	return []string{
		field("connected_clients", len(conns)),
		field("maxclients", s.config.MaxConnections),
		field("blocked_clients", blocked),
		field("pubsub_clients", subscribed),
		field("large_buffers_bytes", s.budget.used.Load()),
		field("large_buffers_limit", s.budget.size),
	}
}

func (c *conn) statsFields() []string {
	port := &c.server.instruments.RESP
	return []string{field("total_connections_received", port.Accepted.Load()), field("rejected_connections", port.Refused.Load())}
}

func (c *conn) memoryFields() ([]string, bool) {
	used, limit, problem := c.quota()
	return []string{
		field("used_memory", used),
		"used_memory_human:" + humanBytes(used),
		field("maxmemory", limit),
		"maxmemory_human:" + humanBytes(limit),
		"maxmemory_policy:" + c.eviction().String(),
	}, problem == nil
}

// humanBytes writes a size as Redis does.
func humanBytes(n int64) string {
	if n < 1024 {
		return fmt.Sprintf("%dB", n)
	}
	power := (bits.Len64(uint64(n)) - 1) / 10
	return fmt.Sprintf("%.2f%c", float64(n)/float64(int64(1)<<(10*power)), "BKMGTPE"[power])
}

func (c *conn) clusterFields() []string {
	_, clustered := c.server.mode()
	return []string{field("cluster_enabled", clustered)}
}

func (c *conn) keyspaceFields() (lines []string, known bool) {
	keys, problem := c.askCounts("NAMESPACES")
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		lines = append(lines, fmt.Sprintf("db%s:keys=%d", url.QueryEscape(name), keys[name]))
	}
	return lines, problem == nil
}
