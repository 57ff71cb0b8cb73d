package node

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/core"
	"github.com/patchouli/patchouli/internal/tuning"
	"github.com/patchouli/patchouli/internal/wire"
)

const slotCount = 16384

// Status is the cluster as one node sees it. It needs no quorum, so a node that is
// cut off has one too, and it may be out of date.
type Status struct {
	// Name is that of the node that reports.
	Name  string `json:"name"`
	Ready bool   `json:"ready"`
	// Waiting says why the node is not ready.
	Waiting string        `json:"waiting,omitempty"`
	Nodes   []PeerStatus  `json:"nodes"`
	Shards  []ShardStatus `json:"shards"`
	// Alarms are conditions that need an operator, in words.
	Alarms []string `json:"alarms"`
}

// PeerStatus describes a node of the cluster.
type PeerStatus struct {
	Name      string `json:"name"`
	Addr      string `json:"addr"`
	Reachable bool   `json:"reachable"`
	// ClockAhead is how far its clock is ahead of the time that the cluster agrees on.
	ClockAhead time.Duration `json:"clock_ahead_ns"`
}

// ShardStatus describes a shard, and the reporting node's replica of it.
type ShardStatus struct {
	ID int `json:"id"`
	// Leader is a node's name, or empty while there is none.
	Leader   string   `json:"leader"`
	Replicas []string `json:"replicas"`
	Slots    int      `json:"slots"`
	Term     uint64   `json:"term"`
	// Commit, Applied and Snapshot are indexes in the log.
	Commit   uint64 `json:"commit"`
	Applied  uint64 `json:"applied"`
	Snapshot uint64 `json:"snapshot"`
	// Bytes is the size of the data, as the quota counts it.
	Bytes int64 `json:"bytes"`
}

// Status reports on the node and its cluster.
func (m *member) Status(ctx context.Context) (Status, error) {
	gathered := make(chan core.Status, 1)
	m.core.Status(func(s core.Status) { gathered <- s })
	select {
	case s := <-gathered:
		return m.describe(s), nil
	case <-m.world.Context().Done():
		return Status{}, m.reason()
	case <-ctx.Done():
		return Status{}, ctx.Err()
	}
}

func (m *member) describe(raw core.Status) Status {
	s := Status{Name: m.name, Ready: m.Ready(), Waiting: raw.Waiting, Nodes: []PeerStatus{}, Shards: []ShardStatus{}, Alarms: []string{}}
	names := map[wire.NodeID]string{}
	if raw.ClockAlarm {
		s.Alarms = append(s.Alarms, "no majority of clocks agrees, so deadlines may come early or late")
	}
	for _, peer := range raw.Peers {
		names[peer.ID] = peer.Name
		s.Nodes = append(s.Nodes, PeerStatus{Name: peer.Name, Addr: peer.Addr, Reachable: peer.Reachable, ClockAhead: peer.ClockAhead})
		if peer.ClockAhead.Abs() > tuning.Default().ClockSkew {
			s.Alarms = append(s.Alarms, fmt.Sprintf("the clock of node %s is off by %v, and is ignored", peer.Name, peer.ClockAhead.Round(time.Second)))
		}
	}
	for _, r := range raw.Replicas {
		shard := ShardStatus{
			ID: int(r.Group), Leader: names[r.Leader], Slots: slotCount,
			Term: r.Term, Commit: r.Commit, Applied: r.Applied, Snapshot: r.Snapshot, Bytes: r.Bytes,
		}
		for _, voter := range r.Voters {
			shard.Replicas = append(shard.Replicas, names[voter])
		}
		s.Shards = append(s.Shards, shard)
		s.Alarms = append(s.Alarms, alarmsOf(r)...)
		if r.Leader == 0 {
			s.Waiting = fmt.Sprintf("shard %d has no leader, which takes a majority of %q", r.Group, shard.Replicas)
		}
	}
	if !s.Ready && s.Waiting == "" {
		s.Waiting = "catching up with the leader"
	}
	return s
}

func alarmsOf(r wire.ReplicaStatus) (alarms []string) {
	if r.DivergedAt != 0 {
		alarms = append(alarms, fmt.Sprintf("this replica of shard %d differed from its leader at index %d", r.Group, r.DivergedAt))
	}
	if r.AheadOfClocks {
		alarms = append(alarms, fmt.Sprintf("the clocks have gone back behind the time of shard %d, which cannot follow them", r.Group))
	}
	if r.DiskStalled {
		alarms = append(alarms, fmt.Sprintf("the disk has not finished a write for shard %d in seconds", r.Group))
	}
	return alarms
}

// waitingFor explains a wait that has timed out. It does not wait long itself.
func (m *member) waitingFor() string {
	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()
	if s, err := m.Status(ctx); err == nil && s.Waiting != "" {
		return s.Waiting
	}
	return "it is busy"
}

// HandOver prepares for Close: the node gives away the leadership that it has and
// takes none again, so that the others need not wait out an election. It returns
// once that is done, or at once if no other node could lead. The node goes on
// serving, voting and following.
func (m *member) HandOver(ctx context.Context) error {
	for {
		s, err := m.Status(ctx)
		if err != nil {
			return fmt.Errorf("handing over leadership: %w", err)
		}
		if !s.hasHeir() {
			return nil
		}
		m.core.Retire()
		if !slices.ContainsFunc(s.Shards, func(shard ShardStatus) bool { return shard.Leader == m.name || shard.Leader == "" }) {
			return nil
		}
		time.Sleep(2 * time.Millisecond)
	}
}

// hasHeir reports whether the node is in contact with a majority, and not alone in it.
func (s Status) hasHeir() bool {
	reachable := 0
	for _, peer := range s.Nodes {
		if peer.Reachable {
			reachable++
		}
	}
	return reachable > max(1, len(s.Nodes)/2)
}
