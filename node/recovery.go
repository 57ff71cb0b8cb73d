package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/cluster/founding"
	"github.com/patchouli/patchouli/internal/cluster/recovery"
	"github.com/patchouli/patchouli/internal/core"
)

// ErrFenced means that the cluster has been recovered without this node. Its folder is
// kept as it is, and no node starts on it again.
var ErrFenced = founding.ErrFenced

// A Recovery says what rebuilding a cluster from its survivors would do, or has done.
type Recovery struct {
	// Survivors name the nodes of the recovered cluster, and Lost those that are shut out for good.
	Survivors []string `json:"survivors"`
	Lost      []string `json:"lost"`
	// Groups has the controller, and then the shards.
	Groups []RecoveredGroup `json:"groups"`
	// LostSlots may come back empty. They are listed as in "0-99,512".
	LostSlots string `json:"lost_slots"`
	// Confirmation stands for the preview.
	Confirmation string `json:"confirmation"`
}

// A RecoveredGroup is what becomes of a shard, or of the controller.
type RecoveredGroup struct {
	// Shard is zero for the controller.
	Shard int `json:"shard"`
	// Voters is how many the group had.
	Voters int `json:"voters"`
	// Copies name the survivors that have one, with a vote or without, and Source the one
	// that is taken, if any.
	Copies []string `json:"copies"`
	Source string   `json:"source"`
	Loss   Loss     `json:"loss"`
	// KeptUntil goes with a shard's RecentLoss. The writes before it are kept, but for
	// transactions across shards that were under way then.
	KeptUntil time.Time `json:"kept_until,omitzero"`
	// Slots are those that the shard serves afterwards.
	Slots string `json:"slots"`
	// Verdict gives the loss in plain words.
	Verdict string `json:"verdict"`
}

// A Loss is how much of a group's acknowledged writes may be gone.
type Loss string

// The losses.
const (
	NoLoss     Loss = "nothing"
	RecentLoss Loss = "recent"
	TotalLoss  Loss = "all"
)

// PreviewRecovery says what Recover would keep and lose, and changes nothing. It needs no
// majority. A node that does not answer within 2 seconds counts as lost. It is refused if
// the controller and every shard have their majorities.
func (a Admin) PreviewRecovery(ctx context.Context) (Recovery, error) {
	return a.askRecovery(ctx, client.ErrNotApplied, (*core.Node).PreviewRecovery)
}

// Recover rebuilds the cluster as the preview with that confirmation says, and is refused
// if that no longer holds. It cannot be undone. It returns once this node has been
// rebuilt, and goes on without its caller. It is safe to repeat, through any survivor.
//
// Meanwhile each survivor restarts twice within its process, which ends its other calls
// with an error.
func (a Admin) Recover(ctx context.Context, confirmation string) (Recovery, error) {
	return a.askRecovery(ctx, client.ErrUnknownOutcome, func(n *core.Node, done func(recovery.Report, error)) { n.Recover(confirmation, done) })
}

func (a Admin) askRecovery(ctx context.Context, interrupted error, ask func(*core.Node, func(recovery.Report, error))) (Recovery, error) {
	type answer struct {
		report recovery.Report
		err    error
	}
	for ; ; pause(ctx) {
		got, err := fromCore(ctx, a.member, func(n *core.Node, done func(answer)) {
			ask(n, func(r recovery.Report, err error) { done(answer{r, err}) })
		})
		switch {
		case err == nil && got.err == nil:
			return recoveryOf(got.report), nil
		case err == nil && !errors.Is(got.err, recovery.ErrPending):
			return Recovery{}, refusal{got.err}
		case err != nil || ctx.Err() != nil:
			return Recovery{}, fmt.Errorf("%w: %w", interrupted, cmp.Or(err, ctx.Err()))
		}
	}
}

func recoveryOf(r recovery.Report) Recovery {
	described := Recovery{Survivors: r.Survivors, Lost: r.Lost, LostSlots: r.LostSlots.String(), Confirmation: r.Confirmation}
	for _, g := range r.Groups {
		described.Groups = append(described.Groups, RecoveredGroup{
			Shard: int(g.Group), Voters: g.Voters, Copies: g.Copies, Source: g.Source,
			Loss: Loss(g.Loss), KeptUntil: g.KeptUntil, Slots: g.Slots.String(), Verdict: g.Verdict(),
		})
	}
	return described
}
