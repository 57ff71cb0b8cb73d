package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/patchouli/patchouli/internal/door/api"
)

type settingsCommand struct {
	MoveRate          *byteRate      `placeholder:"SIZE" help:"Bytes a second that one move of slots may copy, such as 32MiB. 0 means no limit."`
	ReplaceAfter      *time.Duration `placeholder:"DURATION" help:"Silence after which a node's replicas are made anew elsewhere, such as 10m. 0 means never."`
	SplitSize         *sizeOrZero    `placeholder:"SIZE" help:"Size past which a shard is split automatically, such as 2GiB. 0 means never."`
	SplitMaxShards    *int32         `placeholder:"N" help:"Number of shards at which splitting stops."`
	SplitPause        *time.Duration `placeholder:"DURATION" help:"Least time from the end of any plan to a split."`
	SplitPool         *string        `placeholder:"POOL" help:"Pool of the shards that splits make. Empty means that of the old shard."`
	ClientTimeout     *time.Duration `placeholder:"DURATION" help:"How long a remote Go client waits for one try, from 100ms to 30s."`
	ClientRetries     *int32         `placeholder:"N" help:"How many more tries it makes, up to 10."`
	ClientConnections *int32         `placeholder:"N" help:"How many connections it keeps to a node, up to 16."`
	remote
	DryRun bool `help:"Print the settings as they would be, and change nothing."`
}

// A byteRate is a number of bytes a second.
type byteRate int64

func (r *byteRate) UnmarshalText(text []byte) error {
	return (*sizeOrZero)(r).UnmarshalText(bytes.TrimSuffix(text, []byte("/s")))
}

// A sizeOrZero is a byteSize that may be zero.
type sizeOrZero int64

func (s *sizeOrZero) UnmarshalText(text []byte) error {
	size := string(text)
	if n, err := humanize.ParseBytes(size); err == nil && n == 0 && !strings.ContainsAny(size, "123456789") {
		*s = 0
	} else if (*byteSize)(s).UnmarshalText(text) != nil {
		return fmt.Errorf("%q is neither 0 nor a size, such as 32MiB", text)
	}
	return nil
}

// AfterApply checks what the flags' types do not.
func (c *settingsCommand) AfterApply() error {
	if c.ReplaceAfter != nil && *c.ReplaceAfter < 0 {
		return errors.New("--replace-after must not be negative")
	}
	return nil
}

func (c *settingsCommand) Run(ctx context.Context, out *console) error {
	answer, err := c.call(ctx, http.MethodGet, "settings", nil)
	if err != nil {
		return err
	}
	var settings api.Settings
	if json.Unmarshal(answer, &settings) != nil || settings.Replicas == 0 {
		return c.strange("a cluster's settings")
	}
	patch := api.Patch{
		MoveRate: (*int64)(c.MoveRate), ReplaceAfter: (*int64)(c.ReplaceAfter),
		ClientTimeout: (*int64)(c.ClientTimeout), ClientRetries: c.ClientRetries, ClientConnections: c.ClientConnections,
		SplitSize: (*int64)(c.SplitSize), SplitMaxShards: c.SplitMaxShards, SplitPause: (*int64)(c.SplitPause), SplitPool: c.SplitPool,
	}
	if settings, err = patch.Apply(settings); err != nil {
		return err
	}
	if patch != (api.Patch{}) && !c.DryRun {
		body, err := json.Marshal(patch)
		if err != nil {
			return err
		}
		if _, err := c.call(ctx, http.MethodPatch, "settings", body); err != nil {
			return c.explain(err, "settings")
		}
	}
	if c.JSON {
		return printJSON(out, settings)
	}
	rate, after, split := "no limit", "never", "never"
	if settings.MoveRate > 0 {
		rate = humanize.IBytes(uint64(settings.MoveRate)) + "/s"
	}
	if settings.ReplaceAfter > 0 {
		after = settings.ReplaceAfter.String()
	}
	if settings.SplitSize > 0 {
		split = sizeText(settings.SplitSize)
	}
	return out.print(
		fmt.Sprint("replicas            ", settings.Replicas),
		"move-rate           "+rate,
		"replace-after       "+after,
		"split-size          "+split,
		fmt.Sprint("split-max-shards    ", settings.SplitMaxShards),
		fmt.Sprint("split-pause         ", settings.SplitPause),
		"split-pool          "+cmp.Or(settings.SplitPool, "-"),
		fmt.Sprint("client-timeout      ", settings.ClientTimeout),
		fmt.Sprint("client-retries      ", settings.ClientRetries),
		fmt.Sprint("client-connections  ", settings.ClientConnections),
	)
}
