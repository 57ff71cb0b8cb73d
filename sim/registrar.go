package sim

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/patchouli/patchouli/internal/cluster/control"
	"github.com/patchouli/patchouli/internal/cluster/router"
)

const counterDocument = "counter"

// A registrar counts in a document of the registry, by compare and set.
type registrar struct {
	*cluster
	dice dice
	// accepted holds the values that a revision was told it had set, and highest their greatest.
	accepted map[int]bool
	highest  int
	// possible counts the revisions that have not been refused.
	possible int
}

func newRegistrar(c *cluster) *registrar {
	return &registrar{cluster: c, dice: newDice(c.scenario.seed, "registrar", 0), accepted: map[int]bool{}}
}

func (r *registrar) start() {
	if r.healed {
		return
	}
	for range 1 + r.dice.IntN(2) {
		r.increment(func() {})
	}
	r.after(r.dice.spread(100*time.Millisecond, 4*time.Second), r.start)
}

func (*registrar) keys() []string { return nil }

func (r *registrar) increment(accepted func()) {
	least := r.highest
	r.withOverview(r.dice, func(p *process, o *control.Overview) {
		d := o.Map.Document(counterDocument)
		value := amountOf(d.Data)
		if value < least || value > r.possible || uint64(value) != d.Revision {
			r.violate(checkRegistry, fmt.Errorf("the counter is %+v, and must be from %d to %d", d, least, r.possible))
		}
		r.possible++
		r.askController(p, o.Revise(counterDocument, strconv.Itoa(value+1)), router.Write, func(reply []byte) {
			switch _, err := control.ParseReply(reply); {
			case errors.Is(err, control.ErrOutdated):
				r.possible--
				r.count(revisionOutdated)
			case err != nil:
				r.violate(checkRegistry, fmt.Errorf("a revision was refused: %w", err))
			case r.accepted[value+1]:
				r.violate(checkRegistry, fmt.Errorf("two revisions set the counter to %d", value+1))
			default:
				r.accepted[value+1], r.highest = true, max(r.highest, value+1)
				accepted()
			}
		})
	})
}

func (r *registrar) conclude(*machine) error {
	complaint := errors.New("the registry takes no revision")
	return r.eventually(recoveryBound, func() error {
		if complaint != nil {
			r.increment(func() { complaint = nil })
		}
		return complaint
	})
}
