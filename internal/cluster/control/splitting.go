package control

import (
	"time"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/shardctl"
)

// ConfigureSplits returns the operation that changes the settings of automatic splits.
func ConfigureSplits(c shardctl.Splitting) []byte {
	dst := appendOptional(appendOptional(appendOptional([]byte{opSplitting}, c.Size), c.MaxShards), c.Pause)
	if dst = codec.AppendBool(dst, c.Pool != nil); c.Pool != nil {
		dst = codec.AppendBytes(dst, *c.Pool)
	}
	return dst
}

func readSplitting(in *codec.Reader) (c shardctl.Splitting) {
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

func (s *state) setSplitting(c shardctl.Splitting) error {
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
