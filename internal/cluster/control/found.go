package control

import (
	"errors"
	"fmt"
	"slices"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/placement"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// Found returns the first map of a cluster. The founders get the IDs from 1 in order.
func Found(cluster uint64, machine string, founders []layout.Join, shards int, quota int64, settings layout.Settings) (*layout.Map, error) {
	m := &layout.Map{
		Cluster: cluster, Version: 1, Machine: machine,
		FoundingQuota: quota, Quota: layout.Quota{Bytes: quota}, Settings: settings,
	}
	switch {
	case shards < 1 || shards > layout.MaxShards:
		return nil, fmt.Errorf("a cluster has 1 to %d shards, not %d", layout.MaxShards, shards)
	case shards > 1 && machine != layout.StoreMachine:
		return nil, errOneShard
	case len(founders) > layout.MaxNodes:
		return nil, errTooManyNodes
	case !slices.ContainsFunc(founders, func(j layout.Join) bool { return !j.Router }):
		return nil, errors.New("a cluster needs a founder that is not a router")
	}
	if err := checkSettings(settings); err != nil {
		return nil, err
	}
	for i, j := range founders {
		if err := checkJoin(j); err != nil {
			return nil, err
		}
		if m.NodeNamed(j.Name) != nil {
			return nil, fmt.Errorf("two founders are named %q", j.Name)
		}
		m.Founders, m.Nodes = append(m.Founders, j.Name), append(m.Nodes, newNode(wire.NodeID(i+1), j))
	}

	m.Level = m.CommonLevel()

	board := placement.New(m, allLive{})
	for id := range wire.GroupID(shards + 1) {
		board.Place(id, settings.Wanted(id), placement.Need{})
	}
	board.SpreadReplicas()
	board.SpreadLeaders()
	s := state{layout: m}
	for i := range shards + 1 {
		var served slots.Range
		if i > 0 {
			served = slots.Range{Start: (i - 1) * slots.Count / shards, End: i * slots.Count / shards}
		}
		s.appendGroup(wire.GroupID(i), leaderFirst(board, wire.GroupID(i)), served)
	}
	return m, nil
}

func leaderFirst(board *placement.Board, id wire.GroupID) []wire.NodeID {
	holders := board.Holders(id)
	if i := slices.Index(holders, board.Leader(id)); i > 0 {
		holders[0], holders[i] = holders[i], holders[0]
	}
	return holders
}

// allLive is what is known of a cluster that has not started.
type allLive struct{}

func (allLive) Live(wire.NodeID) bool           { return true }
func (allLive) Leader(wire.GroupID) wire.NodeID { return 0 }
func (allLive) Bytes(wire.GroupID) int64        { return 0 }

func checkSettings(s layout.Settings) error {
	switch {
	case s.Replicas != 1 && s.Replicas != 3 && s.Replicas != 5:
		return fmt.Errorf("a shard has 1, 3 or 5 replicas, not %d", s.Replicas)
	case s.MoveRate < 0:
		return errors.New("the move rate must not be negative")
	case s.ReplaceAfter < 0:
		return errors.New("the time after which a node is replaced must not be negative")
	}
	return nil
}
