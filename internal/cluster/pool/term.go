package pool

import (
	"fmt"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/cluster/founding"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

const (
	// enlistedFor is how long a machine waits for the other seats to be taken. Nothing
	// depends on it yet.
	enlistedFor = 5 * time.Second
	// sealedFor is far longer, since a fellow may have founded the cluster on its word.
	sealedFor = time.Minute
)

// A term is one stage of an enlistment, in one boot.
type term struct {
	*founding.Enlistment
	seats seats
	// first is the decoded FirstMap.
	first *layout.Map
	ends  time.Duration
}

// Waiting says what an idle node waits for.
func (p *Pool) Waiting() string {
	switch t := p.term; {
	case !p.Idle():
		return ""
	case t == nil && p.card().Stage == Free:
		return "the node is idle, and waits in the pool to be deployed"
	case t == nil:
		return "the node is being deployed"
	case !t.Sealed:
		return fmt.Sprintf("the node is being deployed, and waits for %q to enlist too", t.seats.names(unheard))
	case t.first != nil:
		return fmt.Sprintf("the node is being deployed, and waits for %q to found the cluster with it", t.seats.names(unheard, taken))
	default:
		return "the node is being deployed, and waits for the controller to admit it, which needs a majority"
	}
}

// firstMapOf returns nil for an enlistment that founds nothing.
func firstMapOf(e *founding.Enlistment) (*layout.Map, error) {
	if e.FirstMap == nil {
		return nil, nil
	}
	return layout.DecodeMap(e.FirstMap)
}

func (p *Pool) considerInvitation(e *founding.Enlistment) {
	id := p.Folder().Identity
	if e == nil || p.busy || id.Enlistment != nil || e.Sealed || len(e.Seats) > MaxMachines {
		return
	}
	i := slices.IndexFunc(e.Seats, func(s founding.Seat) bool { return s.From == id.Store })
	if i < 0 {
		return
	}
	id.Former, id.Store, id.Enlistment = id.Store, e.Seats[i].To, e
	if first, err := firstMapOf(e); err == nil && (first == nil || first.Machine == p.Plan.Machine && placeOf(first, id.Store) != 0) {
		p.Loop.Reach(probe.Enlisted)
		p.Logger.Info("enlisted in a deployment", "machines", seatsOf(e).names(unheard))
		p.become(id)
	}
}

// become moves the folder to another stage, and then tells everyone.
func (p *Pool) become(id founding.Identity) {
	p.busy = true
	p.Save(id, func() {
		p.busy = false
		p.beginTerm()
		p.greetAll()
	})
}

func (p *Pool) beginTerm() {
	last, e := p.term, p.Folder().Identity.Enlistment
	if p.term = nil; e == nil {
		return
	}
	first, err := firstMapOf(e)
	if err != nil {
		p.World.Stop(fmt.Errorf("reading the folder's deployment: %w", err))
		return
	}
	t := &term{Enlistment: e, seats: seatsOf(e), first: first, ends: p.Loop.Now() + enlistedFor}
	if e.Sealed {
		t.ends = p.Loop.Now() + sealedFor
	}
	if last != nil {
		t.seats = last.seats
	}
	p.term = t
	p.witness(p.card())
	p.press(t)
}

// press keeps asking those that the term waits for. Any that have moved are reached by greetAll.
func (p *Pool) press(t *term) {
	if p.term == t {
		p.advance()
	}
	if p.term != t {
		return
	}
	for _, s := range t.seats {
		if s.standing < sealed {
			p.send(s.Addr, message{})
		}
	}
	if t.Sealed && t.first == nil {
		p.askToJoin(t)
	}
	p.Loop.After(retryInterval, func() { p.press(t) })
}

// askToJoin asks the sponsor, and one more member in case that is gone.
func (p *Pool) askToJoin(t *term) {
	p.send(t.Sponsor, message{Joining: t.Cluster})
	others := slices.DeleteFunc(p.roll.heard(p.Loop.Now()), func(c Card) bool { return c.Cluster != t.Cluster || c.Addr == t.Sponsor })
	if len(others) > 0 {
		p.send(others[p.Loop.Rand().IntN(len(others))].Addr, message{Joining: t.Cluster})
	}
}

// advance takes the step that the seats call for, if any.
func (p *Pool) advance() {
	t := p.term
	switch founder := t.Sealed && t.first != nil; {
	case p.busy:
	case !t.Sealed && (t.seats.any(sealed, member) || !t.seats.any(unheard, left, forfeited)):
		p.seal()
	case !t.Sealed && t.seats.any(left, forfeited):
		p.release(probe.Outbid, fmt.Sprintf("%q will not take part", t.seats.names(left, forfeited)))
	case founder && (t.seats.any(member) || t.hasMajorities(sealed)):
		p.adopt(t.first)
	case founder && !t.hasMajorities(unheard, taken, sealed):
		p.release(probe.Outbid, fmt.Sprintf("%q have given up, and the rest are no majority", t.seats.names(left, forfeited)))
	case p.Loop.Now() >= t.ends:
		p.release(probe.Lapsed, "time ran out: "+p.Waiting())
	}
}

// hasMajorities reports whether seats with those standings are a majority of every group.
func (t *term) hasMajorities(among ...standing) bool {
	names := t.seats.names(among...)
	return !slices.ContainsFunc(t.first.Groups, func(g layout.Group) bool {
		lacking := slices.DeleteFunc(slices.Clone(g.Voters), func(id wire.ReplicaID) bool {
			return slices.Contains(names, t.first.Node(id.Node()).Name)
		})
		return 2*len(lacking) >= len(g.Voters)
	})
}

func (p *Pool) seal() {
	p.Loop.Reach(probe.Sealed)
	id, e := p.Folder().Identity, *p.term.Enlistment
	e.Sealed, id.Enlistment = true, &e
	p.become(id)
}

// release keeps the store ID, which some map may have. Only an enlistment leads into a
// cluster, and the next one brings another ID.
func (p *Pool) release(how *probe.Probe, reason string) {
	p.Loop.Reach(how)
	p.Logger.Warn("the deployment has failed; back in the pool", "reason", reason)
	id := p.Folder().Identity
	id.Enlistment = nil
	p.become(id)
}

func (p *Pool) considerMap(encoded []byte) {
	if t := p.term; t != nil && t.Sealed && encoded != nil && !p.busy {
		if m, err := layout.DecodeMap(encoded); err == nil && continues(m, t.Cluster) && placeOf(m, p.Folder().Identity.Store) != 0 {
			p.adopt(m)
		}
	}
}

// adopt leaves the enlistment in the folder, which keeps out invitations until the node
// is a member.
func (p *Pool) adopt(m *layout.Map) {
	if p.term.first != nil {
		p.Loop.Reach(probe.FoundedFromPool)
	} else {
		p.Loop.Reach(probe.GrownFromPool)
	}
	p.term = nil
	p.Adopt(m, placeOf(m, p.Folder().Identity.Store))
}
