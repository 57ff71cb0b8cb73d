package respserver

import (
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/patchouli/patchouli/internal/reply"
)

// infoSections holds only what is true here. What the store cannot say for want
// of a quorum is left out, so that INFO still serves during an outage.
var infoSections = []struct {
	title     string
	fields    func(c *conn) (lines []string, known bool)
	fromStore bool
}{
	{title: "Server", fields: (*conn).serverFields},
	{title: "Clients", fields: (*conn).clientFields},
	{title: "Memory", fields: (*conn).memoryFields, fromStore: true},
	{title: "Persistence", fields: fixedFields("loading:0")},
	{title: "Stats", fields: (*conn).statsFields},
	{title: "Replication", fields: fixedFields("role:master")}, // to a client: this node takes writes
	{title: "Cluster", fields: fixedFields("cluster_enabled:0")},
	{title: "Keyspace", fields: (*conn).keyspaceFields, fromStore: true},
}

func (c *conn) info(args [][]byte) []byte {
	asked := func(names ...string) bool {
		return slices.ContainsFunc(args[1:], func(arg []byte) bool {
			return slices.ContainsFunc(names, func(name string) bool { return is(arg, name) })
		})
	}
	var sections []string
	storeAnswers := true
	for _, section := range infoSections {
		if len(args) > 1 && !asked(section.title, "default", "all", "everything") {
			continue
		}
		if section.fromStore && !storeAnswers {
			continue // one wait for a quorum is all that a client's patience covers
		}
		lines, known := section.fields(c)
		if !known {
			storeAnswers = false
			continue
		}
		sections = append(sections, strings.Join(slices.Concat([]string{"# " + section.title}, lines, []string{""}), "\r\n"))
	}
	return reply.AppendVerbatim(nil, strings.Join(sections, "\r\n"))
}

func fixedFields(lines ...string) func(*conn) ([]string, bool) {
	return func(*conn) ([]string, bool) { return lines, true }
}

func field[T int | int64](name string, n T) string { return fmt.Sprintf("%s:%d", name, n) }

func (c *conn) serverFields() ([]string, bool) {
	uptime := time.Since(c.server.started)
	_, port, _ := net.SplitHostPort(c.server.listener.Addr().String())
	return []string{
		"redis_version:" + redisVersion,
		"server_name:patchouli",
		"redis_mode:standalone",
		"os:" + runtime.GOOS + " " + runtime.GOARCH,
		field("arch_bits", strconv.IntSize),
		field("process_id", os.Getpid()),
		"tcp_port:" + port,
		field("server_time_usec", time.Now().UnixMicro()),
		field("uptime_in_seconds", int64(uptime/time.Second)),
		field("uptime_in_days", int64(uptime/(24*time.Hour))),
	}, true
}

func (c *conn) clientFields() ([]string, bool) {
	s := c.server
	s.mu.Lock()
	defer s.mu.Unlock()
	return []string{
		field("connected_clients", len(s.conns)),
		field("maxclients", s.config.MaxConnections),
		field("large_buffers_bytes", s.budget.used.Load()),
		field("large_buffers_limit", s.budget.size),
	}, true
}

func (c *conn) statsFields() ([]string, bool) {
	s := c.server
	s.mu.Lock()
	defer s.mu.Unlock()
	return []string{field("total_connections_received", s.accepted), field("rejected_connections", s.refused)}, true
}

func (c *conn) memoryFields() ([]string, bool) {
	used, limit, problem := c.quota()
	return []string{
		field("used_memory", used),
		field("maxmemory", limit),
		"maxmemory_policy:noeviction",
	}, problem == nil
}

func (c *conn) keyspaceFields() (lines []string, known bool) {
	keys, problem := c.askCounts("NAMESPACES")
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		lines = append(lines, fmt.Sprintf("db%s:keys=%d", url.QueryEscape(name), keys[name]))
	}
	return lines, problem == nil
}
