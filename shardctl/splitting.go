package shardctl

import (
	"errors"
	"fmt"
	"time"

	"github.com/patchouli/patchouli/internal/codec"
	"github.com/patchouli/patchouli/internal/layout"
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
	case c.Pool != nil && len(*c.Pool) > maxLabel:
		return fmt.Errorf("a pool's label has at most %d bytes", maxLabel)
	}
	return nil
}

// ConfigureSplits returns the operation that changes the settings of automatic splits.
func ConfigureSplits(c Splitting) []byte {
	dst := appendOptional(appendOptional(appendOptional([]byte{opSplitting}, c.Size), c.MaxShards), c.Pause)
	if dst = codec.AppendBool(dst, c.Pool != nil); c.Pool != nil {
		dst = codec.AppendBytes(dst, *c.Pool)
	}
	return dst
}

func readSplitting(in *codec.Reader) (c Splitting) {
	if in.Bool() {
		c.Size = new(in.Varint())
	}
	if in.Bool() {
		c.MaxShards = new(int(in.Varint()))
	}
	if in.Bool() {
		c.Pause = new(time.Duration(in.Varint()))
	}
	if in.Bool() {
		c.Pool = new(in.Text())
	}
	return c
}

func (s *state) setSplitting(c Splitting) error {
	if s.layout.Machine != layout.StoreMachine {
		return errOneShard
	}
	settings := &s.layout.Settings
	old := *settings
	assign(&settings.SplitSize, c.Size)
	assign(&settings.SplitMaxShards, c.MaxShards)
	assign(&settings.SplitPause, c.Pause)
	assign(&settings.SplitPool, c.Pool)
	if *settings != old {
		s.reshape() // A plan to shrink rests on them.
	}
	return c.Check()
}

func assign[T any](to, from *T) {
	if from != nil {
		*to = *from
	}
}
