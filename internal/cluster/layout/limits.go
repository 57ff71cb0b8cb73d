package layout

import "github.com/patchouli/patchouli/internal/cluster/wire"

// StoreMachine is the Machine of a cluster whose shards hold keys. Any other has no
// slots to divide, and so exactly one shard.
const StoreMachine = "a store"

// The most that a map holds. Superseded nodes do not count, up to as many again.
const (
	MaxShards = 1024
	MaxNodes  = 256
)

// MaxLabel bounds the bytes of a node's name, zone, pool and address, and of a document's name.
const MaxLabel = 512

// Wanted returns how many voters a group should have, given enough nodes.
func (s Settings) Wanted(group wire.GroupID) int {
	if group == Controller {
		return max(3, s.Replicas)
	}
	return s.Replicas
}
