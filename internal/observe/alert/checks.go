package alert

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/observe/history"
	"github.com/patchouli/patchouli/internal/tool/schedule"
	"github.com/patchouli/patchouli/node"
)

const (
	dumpOverdue = 15 * time.Minute
	// maxListed is how many shards a summary names.
	maxListed = 8
)

// Facts are what the judging node knows at one instant.
type Facts struct {
	Now    time.Time
	Status node.Status
	// Vitals are those of the nodes that have reported lately.
	Vitals map[string]Vitals
	// Excused are the nodes that were shut down a short while ago, and may be restarting.
	Excused []string
	// Recovered says that the cluster was once rebuilt from the survivors of a lost majority.
	Recovered bool
	// Quota is the cluster's, or zero.
	Quota int64
	// Namespaces are those that refuse writes at a quota.
	Namespaces map[string]Usage
	Schedules  []schedule.Status
}

// Vitals are what only a node itself knows.
type Vitals struct {
	// Connections is the greatest share of its limit that a door has used, in percent.
	Connections float64
	// Diverged lists the shards whose replica here has differed from its leader.
	Diverged    []int
	DiskStalled bool
	ClockAlarm  bool

	Sample history.Sample
}

// Usage is a namespace's size against its quota.
type Usage struct {
	Known bool
	// Percent is of the fullest shard's share, since each shard enforces its own.
	Percent float64
	Limit   int64
}

// A finding is what a rule makes of one subject. A subject without one is good.
type finding struct {
	subject string
	// value is to be held against the threshold.
	value   float64
	summary string
}

var (
	// unknown is a value that neither fires an alert nor clears it.
	unknown = math.NaN()
	// wrong is a value past every threshold.
	wrong = math.Inf(1)
)

func wrongIf(condition bool) float64 {
	if condition {
		return wrong
	}
	return 0
}

func percent(part, whole float64) float64 { return 100 * part / whole }

func (f *Facts) reachable(name string) bool {
	return slices.ContainsFunc(f.Status.Nodes, func(n node.MemberStatus) bool { return n.Name == name && n.Reachable })
}

func (f *Facts) liveReplicas(s node.ShardStatus) (live int) {
	for _, name := range s.Replicas {
		if f.reachable(name) {
			live++
		}
	}
	return live
}

// groups makes one finding for all the shards, so that a lost node does not raise a thousand
// alerts, and one for the controller.
func (f *Facts) groups(isWrong func(node.ShardStatus) bool, what string) []finding {
	var ids []int
	for _, s := range f.Status.Shards {
		if s.Slots > 0 && isWrong(s) {
			ids = append(ids, s.ID)
		}
	}
	verb := " has "
	if len(ids) > 1 {
		verb = " have "
	}
	return []finding{
		{"shards", wrongIf(len(ids) > 0), shardList(ids) + verb + what},
		{"controller", wrongIf(isWrong(f.Status.Controller)), "the controller has " + what},
	}
}

func shardList(ids []int) string {
	var words []string
	for _, id := range ids[:min(len(ids), maxListed)] {
		words = append(words, strconv.Itoa(id))
	}
	switch list := strings.Join(words, ", "); {
	case len(ids) == 1:
		return "shard " + list
	case len(ids) > maxListed:
		return fmt.Sprintf("shards %s and %d more", list, len(ids)-maxListed)
	default:
		return "shards " + list
	}
}

// eachNode makes a finding of every node's vitals. The summary goes on from the node's name.
func (f *Facts) eachNode(measure func(*Vitals) (value float64, summary string)) (all []finding) {
	for _, n := range f.Status.Nodes {
		found := finding{subject: "node " + n.Name, value: unknown}
		if vitals, reported := f.Vitals[n.Name]; reported {
			found.value, found.summary = measure(&vitals)
			found.summary = found.subject + " " + found.summary
		}
		all = append(all, found)
	}
	return all
}

func (v *Vitals) figure(f history.Figure) float64 {
	if value, measured := v.Sample.Get(f); measured {
		return value
	}
	return unknown
}

func noLeader(f *Facts) []finding {
	// A node without a replica of the group may go on believing in a leader that has lost its majority.
	return f.groups(func(s node.ShardStatus) bool { return s.Leader == "" || 2*f.liveReplicas(s) <= len(s.Replicas) }, "no leader")
}

func nodeDown(f *Facts) (all []finding) {
	for _, n := range f.Status.Nodes {
		found := finding{"node " + n.Name, wrongIf(!n.Reachable), fmt.Sprintf("node %s does not answer node %s", n.Name, f.Status.Name)}
		if !n.Reachable && slices.Contains(f.Excused, n.Name) {
			found.value = unknown
		}
		all = append(all, found)
	}
	return all
}

func tooFewReplicas(f *Facts) []finding {
	// A cluster that has never had enough nodes is as its operator made it. One that was
	// recovered has forgotten the nodes that it lost, so only its setting shows the lack.
	least := 0
	if f.Recovered {
		least = f.Status.Settings.Replicas
	}
	return f.groups(func(s node.ShardStatus) bool { return f.liveReplicas(s) < max(least, len(s.Replicas)) }, "too few live replicas")
}

func replicasDiffer(f *Facts) []finding {
	return f.eachNode(func(v *Vitals) (float64, string) {
		return wrongIf(len(v.Diverged) > 0), "differed from the leader in " + shardList(v.Diverged)
	})
}

func lag(f *Facts) []finding {
	worst := finding{subject: "shards"}
	if f.Status.Partial {
		worst.value = unknown
	}
	for _, s := range f.Status.Shards {
		// A replica that is down, or is being filled, lags for a reason that is known.
		if !s.Changing && f.liveReplicas(s) == len(s.Replicas) && float64(s.Lag) > worst.value {
			worst.value, worst.summary = float64(s.Lag), fmt.Sprintf("a replica of shard %d is %d entries behind its leader", s.ID, s.Lag)
		}
	}
	return []finding{worst}
}

func quota(f *Facts) []finding {
	fullest := finding{subject: "shards"}
	if f.Quota > 0 && f.Status.Partial {
		fullest.value = unknown
	}
	for _, s := range f.Status.Shards {
		share := float64(f.Quota) * float64(s.Slots) / slots.Count
		if used := percent(float64(s.Bytes), share); share > 0 && used > fullest.value {
			fullest.value, fullest.summary = used, fmt.Sprintf("shard %d has used %.0f%% of its share of the cluster's quota", s.ID, used)
		}
	}
	all := []finding{fullest}
	for _, name := range slices.Sorted(maps.Keys(f.Namespaces)) {
		found, usage := finding{subject: fmt.Sprintf("namespace %q", name), value: unknown}, f.Namespaces[name]
		if usage.Known {
			found.value = usage.Percent
			found.summary = fmt.Sprintf("%s has used %.0f%% of a shard's share of its quota of %s", found.subject, found.value, humanize.IBytes(uint64(usage.Limit)))
		}
		all = append(all, found)
	}
	return all
}

func capacity(f *Facts) (all []finding) {
	for _, n := range f.Status.Nodes {
		if n.Capacity == 0 {
			continue
		}
		used := percent(float64(n.Used), float64(n.Capacity))
		found := finding{"node " + n.Name, used, fmt.Sprintf("node %s holds %.0f%% of its capacity of %s", n.Name, used, humanize.IBytes(uint64(n.Capacity)))}
		if f.Status.Partial {
			found.value = unknown
		}
		all = append(all, found)
	}
	return all
}

func disk(f *Facts) []finding {
	return f.eachNode(func(v *Vitals) (float64, string) {
		used := v.figure(history.Disk)
		return used, fmt.Sprintf("has a disk that is %.0f%% full", used)
	})
}

func diskStalled(f *Facts) []finding {
	return f.eachNode(func(v *Vitals) (float64, string) {
		return wrongIf(v.DiskStalled), "has a disk that has not finished a write in seconds"
	})
}

func requestRate(f *Facts) []finding {
	return f.eachNode(func(v *Vitals) (float64, string) {
		rate := v.figure(history.Requests)
		return rate, fmt.Sprintf("takes %.0f requests a second", rate)
	})
}

func traffic(f *Facts) []finding {
	return f.eachNode(func(v *Vitals) (float64, string) {
		in, out := v.figure(history.TrafficIn), v.figure(history.TrafficOut)
		return max(in, out), fmt.Sprintf("takes %s a second from its clients, and sends them %s", humanize.IBytes(uint64(in)), humanize.IBytes(uint64(out)))
	})
}

func connections(f *Facts) []finding {
	return f.eachNode(func(v *Vitals) (float64, string) {
		return v.Connections, fmt.Sprintf("has a door with %.0f%% of the connections that it may have", v.Connections)
	})
}

func clock(f *Facts) []finding {
	all := []finding{{"clocks", wrongIf(f.Vitals[f.Status.Name].ClockAlarm), "no majority of clocks agrees, so deadlines may come early or late"}}
	for _, n := range f.Status.Nodes {
		off := n.ClockAhead.Abs()
		found := finding{"node " + n.Name, off.Seconds(), fmt.Sprintf("the clock of node %s is off by %v", n.Name, off.Round(time.Millisecond))}
		if !n.Reachable {
			found.value = unknown
		}
		all = append(all, found)
	}
	return all
}

func dumpFailed(f *Facts) (all []finding) {
	for _, s := range f.Schedules {
		found := finding{subject: "schedule " + s.Name}
		switch {
		case s.Run.State == schedule.Failed:
			found.value, found.summary = wrong, fmt.Sprintf("the dump of schedule %s failed on node %s: %s", s.Name, s.Run.Node, s.Run.Error)
		case s.Run.State == schedule.Running || s.Run.State == schedule.Publishing:
			found.value = unknown
		case !s.Next.IsZero() && f.Now.Sub(s.Next) > dumpOverdue:
			found.value, found.summary = wrong, fmt.Sprintf("no node has begun the dump of schedule %s that was due at %s", s.Name, s.Next.UTC().Format(time.RFC3339))
		}
		all = append(all, found)
	}
	return all
}
