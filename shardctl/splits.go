package shardctl

import (
	"errors"
	"fmt"
	"time"

	"github.com/patchouli/patchouli/internal/cluster/layout"
)

// Splitting changes the settings of automatic splits. What is nil stays as it is.
type Splitting struct {
	// Size is the bytes past which a shard is split. Zero, as at first, means never.
	Size *int64
	// MaxShards is the number of shards at which splitting stops.
	MaxShards *int
	// Pause is the least time from the end of any plan to a split.
	Pause *time.Duration
	// Pool is that of the new shards. Empty means that of the shard which is split.
	Pool *string
}

// Check says why no cluster would take the settings.
func (c Splitting) Check() error {
	switch {
	case c.Size != nil && *c.Size < 0:
		return errors.New("the size at which shards split must not be negative")
	case c.MaxShards != nil && (*c.MaxShards < 1 || *c.MaxShards > layout.MaxShards):
		return fmt.Errorf("the number of shards at which splitting stops must be from 1 to %d", layout.MaxShards)
	case c.Pause != nil && *c.Pause < 0:
		return errors.New("the pause before a split must not be negative")
	case c.Pool != nil && len(*c.Pool) > layout.MaxLabel:
		return fmt.Errorf("a pool's label has at most %d bytes", layout.MaxLabel)
	}
	return nil
}

// A Split records that a shard was past the size at which it is to be split, and what
// came of that. An outcome is not recorded twice in a row for one shard and threshold.
type Split struct {
	Time  time.Time `json:"time"`
	Shard int       `json:"shard"`
	Bytes int64     `json:"bytes"`
	// Threshold is the size that was set at the time.
	Threshold int64        `json:"threshold"`
	Outcome   SplitOutcome `json:"outcome"`
	// Reason says why, in words.
	Reason string `json:"reason"`
	// Plan is the one that was started or cancelled, or zero.
	Plan uint64 `json:"plan,omitempty"`
}

// SplitOutcome says whether a Split was started, or else what was in its way.
type SplitOutcome string

const (
	// SplitStarted has a plan.
	SplitStarted SplitOutcome = "started"
	// SplitCancelled is left alone until the shard has doubled, or the threshold is another.
	SplitCancelled SplitOutcome = "cancelled"
	// SplitNoRoom lacks nodes with room in the pool.
	SplitNoRoom SplitOutcome = "no-room"
	// SplitMaxShards would make more shards than the settings allow.
	SplitMaxShards SplitOutcome = "max-shards"
	// SplitIndivisible has too many of its bytes in one slot.
	SplitIndivisible SplitOutcome = "indivisible"
	// SplitOverQuota would leave one part past its share of the quota.
	SplitOverQuota SplitOutcome = "over-quota"
	// SplitUnavailable waits for nodes that do not answer.
	SplitUnavailable SplitOutcome = "unavailable"
)
