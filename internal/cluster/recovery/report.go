package recovery

import (
	"time"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// A Report says what a recovery would do, or has done.
type Report struct {
	Survivors, Lost []string
	Groups          []GroupReport
	// LostSlots may come back empty.
	LostSlots slots.Set
	// Confirmation stands for the preview.
	Confirmation string
}

// A GroupReport is the part of a Report about a shard, or the controller.
type GroupReport struct {
	Group  wire.GroupID
	Voters int
	// Copies are the survivors that have one, and Source the one that is taken.
	Copies []string
	Source string
	Loss   Loss
	// KeptUntil goes with a shard's RecentLoss, and is by the shard's clock.
	KeptUntil time.Time
	// Slots are those that the shard serves afterwards.
	Slots slots.Set
}

// A Loss is how much of a group's acknowledged writes may be gone.
type Loss string

// The losses.
const (
	NoLoss     Loss = "nothing"
	RecentLoss Loss = "recent"
	LossOfAll  Loss = "all"
)

// Verdict gives the loss in plain words.
func (g GroupReport) Verdict() string {
	switch {
	case g.Loss == NoLoss:
		return "loses nothing: a majority survives"
	case g.Group == layout.Controller:
		return "may lose changes of users and settings that had not reached a survivor"
	case g.Loss == RecentLoss:
		return "may lose writes from " + g.KeptUntil.Format("2006-01-02 15:04:05.000 MST") + " on"
	case g.Source != "":
		return "may lose all its keys: no survivor has caught up with it"
	default:
		return "loses all its keys: no copy survives"
	}
}
