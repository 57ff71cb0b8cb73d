package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/patchouli/patchouli/node"
)

const (
	// maxRows is how many nodes, and how many shards, are listed without --all.
	maxRows = 20
	// maxRanges is how many of a shard's ranges of slots are.
	maxRanges = 3
)

type statusCommand struct {
	remote
	All bool `help:"List every node, shard and range of slots, however many there are."`
}

// status also returns the node's own JSON, with whatever a newer version has added.
func (r *remote) status(ctx context.Context) (status node.Status, raw json.RawMessage, err error) {
	raw, err = r.call(ctx, http.MethodGet, "status", nil)
	if err == nil && (json.Unmarshal(raw, &status) != nil || status.Name == "") {
		err = r.strange("a node's status")
	}
	return status, raw, err
}

func (c *statusCommand) Run(ctx context.Context, out *console) error {
	status, raw, err := c.status(ctx)
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(out, raw)
	}
	var text bytes.Buffer
	newReport(status, c.All).print(&text)
	_, err = text.WriteTo(out.results)
	return err
}

// A report lays a status out for a person.
type report struct {
	node.Status
	all bool
	// By the name of a node. The controller is left out of the counts.
	reachable         map[string]bool
	replicas, leaders map[string]int
}

func newReport(s node.Status, all bool) *report {
	r := &report{Status: s, all: all, reachable: map[string]bool{}, replicas: map[string]int{}, leaders: map[string]int{}}
	r.Nodes = slices.SortedFunc(slices.Values(s.Nodes), func(a, b node.MemberStatus) int { return cmp.Compare(a.Name, b.Name) })
	for _, n := range s.Nodes {
		r.reachable[n.Name] = n.Reachable
	}
	for _, shard := range s.Shards {
		r.leaders[shard.Leader]++
		for _, name := range slices.Concat(shard.Replicas, shard.Copies, shard.Leaving) {
			r.replicas[name]++
		}
	}
	return r
}

func (r *report) print(w io.Writer) {
	for _, line := range r.headlines() {
		fmt.Fprintln(w, printable(line))
	}

	nodes := shortlist(r.Nodes, r.all, func(a, b node.MemberStatus) int {
		return cmp.Or(trueFirst(!a.Reachable, !b.Reachable), trueFirst(a.Draining, b.Draining), r.replicas[b.Name]-r.replicas[a.Name])
	})
	var rows [][]string
	for _, n := range nodes {
		rows = append(rows, r.nodeRow(n))
	}
	printTable(w, "NODE\tPEER ADDRESS\tZONE\tPOOL\tROLE\tSTATE\tREPLICAS\tLEADS\tUSED\tFREE\tCLOCK AHEAD", rows)
	if len(nodes) < len(r.Nodes) {
		fmt.Fprintf(w, "These are %d of %d nodes: the unreachable and draining first, then the fullest. --all lists all.\n", len(nodes), len(r.Nodes))
	}

	shards := shortlist(r.Shards, r.all, func(a, b node.ShardStatus) int {
		return cmp.Or(cmp.Compare(r.healthOf(a), r.healthOf(b)), cmp.Compare(b.Bytes, a.Bytes))
	})
	rows = nil
	for _, shard := range shards {
		rows = append(rows, r.shardRow(shard))
	}
	printTable(w, "SHARD\tLEADER\tREPLICAS\tPOOL\tSLOTS\tSIZE\tLAG\tSTATE\tRANGES", rows)
	if len(shards) < len(r.Shards) {
		fmt.Fprintf(w, "These are %d of %d shards: the unhealthy first, then the largest. --all lists all.\n", len(shards), len(r.Shards))
	}

	if len(r.Plans) > 0 {
		fmt.Fprintln(w)
		for _, line := range summary(r.Plans[len(r.Plans)-1]) {
			fmt.Fprintln(w, printable(line))
		}
	}
}

func (r *report) headlines() []string {
	lines := []string{"Node " + r.Name + " is ready."}
	if !r.Ready {
		lines[0] = "Node " + r.Name + " is not ready: " + r.Waiting + "."
	}
	for _, alarm := range r.Alarms {
		lines = append(lines, "Alarm: "+alarm+".")
	}
	if len(r.Nodes) == 0 {
		return lines // it is in no cluster yet
	}
	if r.Partial {
		lines = append(lines, "Partial: the controller did not answer. This may be out of date, and lacks plans, lag and some sizes.")
	}
	controller := fmt.Sprintf("Controller: leader %s, replicas %s", cmp.Or(r.Controller.Leader, "none"), replicaList(r.Controller))
	if h := r.healthOf(r.Controller); h != healthy && h != leaderless {
		controller += ", " + h.String()
	}
	return slices.Concat(lines, []string{r.totals(), controller + "."}, r.growthLines(), r.safety())
}

// safety says where the leaders belong, and which failures the cluster would survive.
func (r *report) safety() (lines []string) {
	if zone := r.Settings.PreferredZone; zone != "" {
		lines = append(lines, "Preferred zone: "+zone+".")
	}
	if r.Survival != nil {
		lines = append(lines, r.Survival.Summary...)
	}
	return lines
}

func (r *report) totals() string {
	var size int64
	var unreachable int
	var byHealth [healthy + 1]int
	for _, n := range r.Nodes {
		if !n.Reachable {
			unreachable++
		}
	}
	for _, shard := range r.Shards {
		size += shard.Bytes
		byHealth[r.healthOf(shard)]++
	}
	text := "Cluster: " + counted(len(r.Nodes), "node")
	if unreachable > 0 {
		text += fmt.Sprintf(" (%d unreachable)", unreachable)
	}
	text += ", " + counted(len(r.Shards), "shard")
	var troubles []string
	for h := range healthy {
		if byHealth[h] > 0 {
			troubles = append(troubles, fmt.Sprint(byHealth[h], " ", h))
		}
	}
	if len(troubles) > 0 {
		text += " (" + strings.Join(troubles, ", ") + ")"
	}
	if !r.Partial {
		text += ", " + humanize.IBytes(uint64(size))
	}
	return text + "."
}

func (r *report) nodeRow(n node.MemberStatus) []string {
	role, state, clock := "data", "unreachable", "-"
	if n.Router {
		role = "router"
	} else if n.Zone != "" && n.Zone == r.Settings.StandbyZone {
		role = "standby"
	}
	if n.Reachable {
		state, clock = "up", n.ClockAhead.Round(time.Millisecond).String()
	}
	if n.Draining && r.replicas[n.Name] == 0 && !slices.Contains(slices.Concat(r.Controller.Replicas, r.Controller.Copies, r.Controller.Leaving), n.Name) {
		state += ",drained"
	} else if n.Draining {
		state += ",draining"
	}
	used, free := r.roomCells(n)
	return []string{
		n.Name, cmp.Or(n.Addr, "-"), cmp.Or(n.Zone, "-"), cmp.Or(n.Pool, "-"), role, state,
		fmt.Sprint(r.replicas[n.Name]), fmt.Sprint(r.leaders[n.Name]), used, free, clock,
	}
}

func (r *report) shardRow(s node.ShardStatus) []string {
	size, lag := humanize.IBytes(uint64(s.Bytes)), fmt.Sprint(s.Lag)
	if r.Partial {
		lag = "?"
		if s.Term == 0 { // no current replica here
			size = "?"
		}
	}
	ranges := strings.Split(s.Ranges, ",")
	if more := len(ranges) - maxRanges; more > 0 && !r.all {
		ranges[maxRanges-1] += fmt.Sprintf(" and %d more", more)
		ranges = ranges[:maxRanges]
	}
	return []string{
		fmt.Sprint(s.ID), cmp.Or(s.Leader, "-"), replicaList(s), cmp.Or(s.Pool, "-"), fmt.Sprint(s.Slots), size, lag,
		r.healthOf(s).String(), cmp.Or(strings.Join(ranges, ","), "-"),
	}
}

func replicaList(s node.ShardStatus) string {
	text := strings.Join(s.Replicas, ",")
	if len(s.Copies) > 0 {
		text += " (copy on " + strings.Join(s.Copies, ",") + ")"
	}
	if len(s.Leaving) > 0 {
		text += " (" + strings.Join(s.Leaving, ",") + " leaving)"
	}
	return text
}

// A health is the state of a shard, worst first.
type health int

const (
	leaderless health = iota
	degraded          // a replica's node cannot be reached
	changing          // its replicas are
	healthy
)

func (h health) String() string { return [...]string{"leaderless", "degraded", "changing", "ok"}[h] }

func (r *report) healthOf(s node.ShardStatus) health {
	switch {
	case s.Leader == "":
		return leaderless
	case slices.ContainsFunc(s.Replicas, func(name string) bool { return !r.reachable[name] }):
		return degraded
	case s.Changing:
		return changing
	default:
		return healthy
	}
}

// shortlist returns all the items if they are few, and otherwise the first in order.
func shortlist[T any](items []T, all bool, order func(a, b T) int) []T {
	if all || len(items) <= maxRows {
		return items
	}
	return slices.SortedStableFunc(slices.Values(items), order)[:maxRows]
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}
