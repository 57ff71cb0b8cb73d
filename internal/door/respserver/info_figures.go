package respserver

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/observe/figures"
)

// paceInterval is what INFO's instantaneous figures are means over.
const paceInterval = time.Second

// A pace is commands, bytes received and bytes sent: so far, or in a second.
type pace struct{ commands, received, sent float64 }

func totalsOf(r *figures.Reading) pace {
	latency, _ := r.Sum(nil)
	return pace{float64(latency.Count), float64(r.RESP.Received + r.HTTP.Received), float64(r.RESP.Sent + r.HTTP.Sent)}
}

func (s *Server) keepPace() {
	ticker := time.NewTicker(paceInterval)
	defer ticker.Stop()
	for last := s.instruments.Read(); ; {
		select {
		case <-s.waits.Done():
			return
		case <-ticker.C:
		}
		next := s.instruments.Read()
		from, to, seconds := totalsOf(&last), totalsOf(&next), next.At.Sub(last.At).Seconds()
		s.mu.Lock()
		s.pace = pace{(to.commands - from.commands) / seconds, (to.received - from.received) / seconds, (to.sent - from.sent) / seconds}
		s.mu.Unlock()
		last = next
	}
}

// reading returns nil to a user without the right to monitor.
func (c *conn) reading() *figures.Reading {
	if rights, _ := c.session.RightsNow(); !rights.MayMonitor() {
		return nil
	}
	ctx, cancel := context.WithTimeout(c.server.requests, sightingWait)
	defer cancel()
	r, _ := c.server.config.Node.Reading(ctx) // what the loops have not told is left out
	return &r
}

func (c *conn) activityFields(r *figures.Reading) []string {
	c.server.mu.Lock()
	now := c.server.pace
	c.server.mu.Unlock()
	latency, errors := r.Sum(nil)
	lines := []string{
		field("total_commands_processed", latency.Count),
		field("instantaneous_ops_per_sec", int64(now.commands+0.5)),
		field("total_net_input_bytes", r.RESP.Received+r.HTTP.Received),
		field("total_net_output_bytes", r.RESP.Sent+r.HTTP.Sent),
		field("total_net_repl_input_bytes", r.Peer.Received),
		field("total_net_repl_output_bytes", r.Peer.Sent),
		fmt.Sprintf("instantaneous_input_kbps:%.2f", now.received/1024),
		fmt.Sprintf("instantaneous_output_kbps:%.2f", now.sent/1024),
		field("keyspace_hits", r.Hits),
		field("keyspace_misses", r.Misses),
		field("total_error_replies", errors.Total()),
	}
	if r.Member {
		lines = append(lines, field("expired_keys", r.Expired))
	}
	return lines
}

func (*conn) processFields(r *figures.Reading) []string {
	lines := []string{field("allocator_allocated", r.Process.Heap), field("allocator_resident", r.Process.Total)}
	lines = append(lines, tierFields(r.Replicas)...)
	if r.Host == nil {
		return lines
	}
	return append(lines,
		field("used_memory_rss", r.Host.Resident), "used_memory_rss_human:"+humanBytes(int64(r.Host.Resident)),
		field("total_system_memory", r.Host.Memory), "total_system_memory_human:"+humanBytes(int64(r.Host.Memory)))
}

// tierFields are absent on a node without a memory budget.
func tierFields(replicas []figures.Replica) []string {
	var budget, used, cold int64
	var reads uint64
	for _, r := range replicas {
		budget, used, cold, reads = budget+r.Tier.Budget, used+r.Tier.Memory, cold+r.Tier.ColdBytes, reads+r.Tier.ColdReads
	}
	if budget == 0 {
		return nil
	}
	return []string{field("memory_budget", budget), field("memory_budget_used", used), field("cold_bytes", cold), field("cold_reads", reads)}
}

func (*conn) cpuFields(r *figures.Reading) []string {
	if r.Host == nil {
		return nil
	}
	return []string{fmt.Sprintf("used_cpu_sys:%.6f", r.Host.ProcessSystem.Seconds()), fmt.Sprintf("used_cpu_user:%.6f", r.Host.ProcessUser.Seconds())}
}

// eachCommand gives a line for each command that has been called through any door.
func eachCommand(line func(*figures.Command) string) func(*conn, *figures.Reading) []string {
	return func(_ *conn, r *figures.Reading) (lines []string) {
		sums := map[string]*figures.Command{}
		for i := range r.Commands {
			c := &r.Commands[i]
			if sums[c.Name] == nil {
				sums[c.Name] = &figures.Command{Name: c.Name}
			}
			sums[c.Name].Latency.Add(&c.Latency)
			sums[c.Name].Errors.Add(c.Errors)
		}
		for _, name := range slices.Sorted(maps.Keys(sums)) {
			lines = append(lines, line(sums[name]))
		}
		return lines
	}
}

// commandLine counts as rejected what was refused before it could run, which is then no call, as in Redis.
func commandLine(c *figures.Command) string {
	rejected := c.Errors.Denied + c.Errors.OverQuota + c.Errors.Unavailable
	micros := c.Latency.Seconds * 1e6
	return fmt.Sprintf("cmdstat_%s:calls=%d,usec=%.0f,usec_per_call=%.2f,rejected_calls=%d,failed_calls=%d",
		c.Name, c.Latency.Count-rejected, micros, micros/float64(c.Latency.Count), rejected, c.Errors.Total()-rejected)
}

func latencyLine(c *figures.Command) string {
	micros := func(q float64) float64 { return c.Latency.Quantile(q).Seconds() * 1e6 }
	return fmt.Sprintf("latency_percentiles_usec_%s:p50=%.3f,p99=%.3f,p99.9=%.3f", c.Name, micros(0.5), micros(0.99), micros(0.999))
}
