package main

import (
	"context"
	"errors"

	"github.com/patchouli/patchouli/shardctl"
)

type zoneCommand struct {
	Switch  switchZoneCommand  `cmd:"" help:"Prefer a zone, and move every leader there."`
	Standby standbyZoneCommand `cmd:"" help:"Keep a non-voting copy of every shard in a zone, and no voter."`
}

type zoneChange struct {
	Zone string `arg:"" optional:"" help:"The zone."`
	None bool   `help:"Clear the setting, in place of naming a zone."`
	changeFlags
}

// AfterApply keeps a zone that was left out, as by an empty variable, from clearing the setting.
func (c *zoneChange) AfterApply() error {
	if c.None == (c.Zone != "") {
		return errors.New("give either a zone or --none")
	}
	return nil
}

type (
	switchZoneCommand  struct{ zoneChange }
	standbyZoneCommand struct{ zoneChange }
)

func (c *switchZoneCommand) Run(ctx context.Context, out *console) error {
	return c.run(ctx, out, shardctl.Change{Kind: shardctl.SwitchZone, Zone: c.Zone})
}

func (c *standbyZoneCommand) Run(ctx context.Context, out *console) error {
	return c.run(ctx, out, shardctl.Change{Kind: shardctl.StandbyZone, Zone: c.Zone})
}
