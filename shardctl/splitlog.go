package shardctl

import "time"

// A Split records that a shard was past the size at which it is to be split, and what
// came of that.
type Split struct {
	Time  time.Time `json:"time"`
	Shard int       `json:"shard"`
	Bytes int64     `json:"bytes"`
	// Threshold is the size that was set at the time.
	Threshold int64        `json:"threshold"`
	Outcome   SplitOutcome `json:"outcome"`
	// Reason says why, in words.
	Reason string `json:"reason"`
	// Plan is the one that was started, or zero.
	Plan uint64 `json:"plan,omitempty"`
}

// SplitOutcome says whether a Split was started, or else what was in its way.
type SplitOutcome string
