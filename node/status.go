package node

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/tuning"
	"github.com/patchouli/patchouli/internal/cluster/control"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/core"
	"github.com/patchouli/patchouli/shardctl"
)

// overviewTimeout is how long Status waits for the controller before it does without.
const overviewTimeout = time.Second

// Status is the cluster as one node sees it. It needs no quorum, so a node that is
// cut off has one too; that one may be out of date, and says so in Partial.
type Status struct {
	// Name is that of the node that reports.
	Name  string `json:"name"`
	Ready bool   `json:"ready"`
	// Waiting says why the node is not ready.
	Waiting string `json:"waiting,omitempty"`
	// Partial says that the controller did not answer. Plans are then missing, and
	// sizes and lag are known only for this node's own replicas.
	Partial bool `json:"partial,omitempty"`

	Nodes      []MemberStatus `json:"nodes"`
	Shards     []ShardStatus  `json:"shards"`
	Controller ShardStatus    `json:"controller"`
	Settings   Settings       `json:"settings"`
	// Room is the sum over the nodes that hold data and are not draining.
	Room
	// Survival says which failures the cluster would survive now. It is nil if Partial.
	Survival *shardctl.Survival `json:"survival,omitempty"`
	// Splits are the last few automatic ones, made or not, oldest first.
	Splits []shardctl.Split `json:"splits"`
	// Level names the formats that the cluster uses: the highest that all its nodes have known.
	Level int `json:"level"`
	// Plans are the last few, oldest first.
	Plans []shardctl.Plan `json:"plans"`
	// Alarms are conditions that need an operator, in words.
	Alarms []string `json:"alarms"`
}

// Settings are a cluster's; see Config and Admin.
type Settings struct {
	Replicas     int           `json:"replicas"`
	MoveRate     int64         `json:"move_rate"`
	ReplaceAfter time.Duration `json:"replace_after_ns"`

	SplitSize      int64         `json:"split_size"`
	SplitMaxShards int           `json:"split_max_shards"`
	SplitPause     time.Duration `json:"split_pause_ns"`
	SplitPool      string        `json:"split_pool"`

	// These are set by the changes shardctl.SwitchZone and shardctl.StandbyZone.
	PreferredZone string `json:"preferred_zone"`
	StandbyZone   string `json:"standby_zone"`
}

// MemberStatus describes a node of the cluster.
type MemberStatus struct {
	Name string `json:"name"`
	Addr string `json:"addr"`
	Zone string `json:"zone,omitempty"`
	Pool string `json:"pool,omitempty"`
	Room
	// Router says that it holds no data, and Draining that it gets no new replicas.
	Router   bool `json:"router,omitempty"`
	Draining bool `json:"draining,omitempty"`
	// Level is the highest that its release knows.
	Level int `json:"level"`
	// Reachable says that it answers the reporting node.
	Reachable bool `json:"reachable"`
	// ClockAhead is how far its clock is ahead of the time that the cluster agrees on.
	ClockAhead time.Duration `json:"clock_ahead_ns"`
}

// ShardStatus describes a shard.
type ShardStatus struct {
	ID int `json:"id"`
	// Leader is a node's name, or empty while there is none.
	Leader string `json:"leader"`
	// Replicas are the nodes that are to hold it. While Changing, some may not have
	// the data yet, and those in Leaving still do.
	Replicas []string `json:"replicas"`
	Changing bool     `json:"changing,omitempty"`
	Leaving  []string `json:"leaving,omitempty"`
	// Copies are the nodes that hold it without a vote, and CopyLag is as Lag for those.
	Copies  []string `json:"copies,omitempty"`
	CopyLag uint64   `json:"copy_lag,omitempty"`
	// Pool is the one to which it is confined, if any.
	Pool string `json:"pool,omitempty"`
	// Slots counts its slots, and Ranges lists them, as in "0-99,512".
	Slots  int    `json:"slots"`
	Ranges string `json:"ranges"`
	// Bytes is the size of the data, as the quota counts it.
	Bytes int64 `json:"bytes"`
	// Lag is how many entries the slowest replica is behind the leader.
	Lag  uint64 `json:"lag"`
	Term uint64 `json:"term"`
	// Commit, Applied and Snapshot are indexes in the log of the reporting node's
	// replica, and zero if it has none.
	Commit   uint64 `json:"commit"`
	Applied  uint64 `json:"applied"`
	Snapshot uint64 `json:"snapshot"`
}

// Status reports on the node and its cluster.
func (m *member) Status(ctx context.Context) (Status, error) {
	local, err := m.localStatus(ctx)
	if err != nil {
		return Status{}, err
	}
	overview := &control.Overview{Map: local.Map}
	partial := true
	if local.Map != nil && hasLiveMajority(local, local.Map.Group(layout.Controller)) {
		ctx, cancel := context.WithTimeout(ctx, overviewTimeout)
		defer cancel()
		if current, err := m.overview(ctx); err == nil {
			overview, partial = current, false
		}
	}
	s := Status{Name: m.name, Ready: m.Ready(), Partial: partial, Nodes: []MemberStatus{}, Shards: []ShardStatus{}, Plans: []shardctl.Plan{}, Alarms: []string{}}
	s.Splits = []shardctl.Split{}
	if !s.Ready {
		s.Waiting = waitingOf(local)
	}
	if local.Map != nil {
		s.describe(local, overview)
	}
	return s, nil
}

func (m *member) localStatus(ctx context.Context) (core.Status, error) {
	return fromCore(ctx, m, (*core.Node).Status)
}

func peerOf(local core.Status, id wire.NodeID) core.PeerStatus {
	if i := slices.IndexFunc(local.Peers, func(p core.PeerStatus) bool { return p.ID == id }); i >= 0 {
		return local.Peers[i]
	}
	return core.PeerStatus{}
}

func liveVoters(local core.Status, g *layout.Group) (live int) {
	for _, id := range g.Voters {
		if peerOf(local, id.Node()).Reachable {
			live++
		}
	}
	return live
}

func hasLiveMajority(local core.Status, g *layout.Group) bool {
	return local.Leaders[g.ID] != 0 || liveVoters(local, g) > len(g.Voters)/2
}

func (s *Status) describe(local core.Status, o *control.Overview) {
	s.Settings, s.Plans = Settings(o.Map.Settings), append(s.Plans, o.Plans...)
	s.Level = int(o.Map.Level)
	if local.ClockAlarm {
		s.alarm("no majority of clocks agrees, so deadlines may come early or late")
	}
	for _, n := range o.Map.Nodes {
		if n.State == layout.Superseded {
			continue
		}
		peer := peerOf(local, n.ID)
		if peer.Addr != "" {
			n.Addr = peer.Addr
		}
		s.Nodes = append(s.Nodes, MemberStatus{
			Name: n.Name, Addr: n.Addr, Zone: n.Zone, Router: n.Router, Draining: n.State == layout.Draining,
			Level: int(n.Level), Reachable: peer.Reachable, ClockAhead: peer.ClockAhead, Pool: n.Pool,
		})
		if peer.ClockAhead.Abs() > tuning.Default().ClockSkew {
			s.alarm("the clock of node %s is off by %v, and is ignored", n.Name, peer.ClockAhead.Round(time.Second))
		}
	}
	s.Controller = describeGroup(local, o, o.Map.Group(layout.Controller))
	for _, g := range o.Map.Shards() {
		s.Shards = append(s.Shards, describeGroup(local, o, &g))
	}
	s.describeRoom(o)
	if !s.Partial {
		s.Survival = new(o.Survival())
	}
	var budget, index int64
	for _, r := range local.Replicas {
		s.alarmsOf(r)
		budget, index = budget+r.Tier.Budget, index+r.Tier.Fixed
	}
	if index > budget {
		s.alarm("this node is past its memory budget, which is too small for the index of its data")
	}
}

func describeGroup(local core.Status, o *control.Overview, g *layout.Group) ShardStatus {
	health := o.Groups[g.ID]
	leader, known := local.Leaders[g.ID]
	// Routers do not keep track of groups without slots, and one with no replica of its own
	// hears of a new leader only when it next writes there.
	isGuess := known && !slices.ContainsFunc(local.Replicas, func(r wire.ReplicaStatus) bool { return r.Group == g.ID })
	if !known && len(g.Slots) == 0 || isGuess && health.Leader != 0 {
		leader = health.Leader
	}
	s := ShardStatus{
		ID: int(g.ID), Replicas: namesOf(o.Map, g.Voters), Changing: changing(o.Map, g), Leaving: namesOf(o.Map, g.Leaving),
		Slots: g.Slots.Len(), Ranges: g.Slots.String(), Bytes: health.Report.Bytes, Term: health.Report.Term, Pool: g.Pool,
	}
	s.Copies = namesOf(o.Map, g.Copies)
	if n := o.Map.Node(leader); n != nil {
		s.Leader = n.Name
	}
	for _, lag := range health.Report.Lag {
		if slices.Contains(g.Copies, lag.Replica) {
			s.CopyLag = max(s.CopyLag, lag.Entries)
		} else {
			s.Lag = max(s.Lag, lag.Entries)
		}
	}
	for _, r := range local.Replicas {
		if r.Group == g.ID {
			s.Commit, s.Applied, s.Snapshot = r.Commit, r.Applied, r.Snapshot
			if r.Current {
				s.Bytes, s.Term = r.Bytes, r.Term
			}
		}
	}
	return s
}

// changing also counts a lost folder that waits for repair, since its name is a live node's.
func changing(m *layout.Map, g *layout.Group) bool {
	return g.Settled < g.Epoch || slices.ContainsFunc(g.Voters, func(id wire.ReplicaID) bool { return m.Node(id.Node()).State == layout.Superseded })
}

func namesOf(m *layout.Map, replicas []wire.ReplicaID) (names []string) {
	for _, id := range replicas {
		names = append(names, m.Node(id.Node()).Name)
	}
	slices.Sort(names)
	return names
}

func (s *Status) alarm(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(s.Alarms, text) {
		s.Alarms = append(s.Alarms, text)
	}
}

func (s *Status) alarmsOf(r wire.ReplicaStatus) {
	if r.DivergedAt != 0 {
		s.alarm("this replica of shard %d differed from its leader at index %d", r.Group, r.DivergedAt)
	}
	if r.OnItsOwnTime {
		s.alarm("shard %d keeps its own time, since the clocks do not agree or have gone back", r.Group)
	}
	if r.DiskStalled {
		s.alarm("this node's disk has not finished a write in seconds")
	}
}

func waitingOf(local core.Status) string {
	if local.Map == nil {
		return local.Waiting
	}
	for _, g := range local.Map.Shards() {
		if len(g.Slots) > 0 && local.Leaders[g.ID] == 0 {
			return fmt.Sprintf("shard %d has no leader, which takes a majority of %q", g.ID, namesOf(local.Map, g.Voters))
		}
	}
	return "catching up with the leaders"
}

// waitingFor explains a wait that has timed out. It does not wait long itself.
func (m *member) waitingFor() string {
	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()
	if local, err := m.localStatus(ctx); err == nil {
		return waitingOf(local)
	}
	return "it is busy"
}
