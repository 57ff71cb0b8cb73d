package pool

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/cluster/control"
	"github.com/patchouli/patchouli/internal/cluster/founding"
	"github.com/patchouli/patchouli/internal/cluster/layout"
)

const (
	// MaxMachines is the most that one deployment takes. Each talks to all the others.
	MaxMachines = 32
	// Patience is how long a coordinator waits for its machines to become members.
	Patience       = 10 * time.Second
	maxDeployments = 8
)

// ErrUndecided marks a deployment that may have taken effect, or may yet. After any other
// error none of its machines becomes a member by it.
var ErrUndecided = errors.New("the deployment has not finished")

// An Order asks for a deployment.
type Order struct {
	// Machines are cards from [Pool.Machines].
	Machines []Card
	// Found makes a new cluster of them. Otherwise they join this node's.
	Found bool

	// The rest is for founding.
	Shards, Replicas int
	Documents        []layout.Document
}

// A deployment is an order that this node coordinates. It has nothing on disk.
type deployment struct {
	invitation *founding.Enlistment
	seats      seats
	ends       time.Duration
	done       func(error)
}

// Deploy carries out an order, and calls done once all its machines are members, or with
// an error. It returns the seats that it offers.
func (p *Pool) Deploy(o Order, done func(error)) []founding.Seat {
	invitation, err := p.draft(o)
	if err != nil {
		done(err)
		return nil
	}
	p.Loop.Reach(probe.Invited)
	d := &deployment{invitation, seatsOf(invitation), p.Loop.Now() + Patience, done}
	p.deployments = append(p.deployments, d)
	p.pursue(d)
	return invitation.Seats
}

func (p *Pool) draft(o Order) (*founding.Enlistment, error) {
	if err := checkMachines(o.Machines); err != nil {
		return nil, err
	}
	current := p.Folder().Map
	switch {
	case len(p.deployments) >= maxDeployments:
		return nil, fmt.Errorf("this node is busy with %d deployments", maxDeployments)
	case !o.Found && current == nil:
		return nil, ErrNoCluster
	case !o.Found:
		return p.invite(current.Cluster, o.Machines...), nil
	}
	e := p.invite(p.Loop.Rand().Uint64(), o.Machines...)
	founders := make([]layout.Join, len(o.Machines))
	for i, c := range o.Machines {
		founders[i] = c.Join
		founders[i].Store = e.Seats[i].To
	}
	settings := p.Plan.Settings
	settings.Replicas = o.Replicas
	first, err := control.Found(e.Cluster, p.Plan.Machine, founders, o.Shards, p.Plan.Quota, settings)
	if err != nil {
		return nil, err
	}
	first.Registry = o.Documents
	e.FirstMap, e.Sponsor = first.Append(nil), ""
	return e, nil
}

func badCount(n int) error {
	return fmt.Errorf("a deployment takes 1 to %d machines, not %d", MaxMachines, n)
}

func checkMachines(machines []Card) error {
	if len(machines) < 1 || len(machines) > MaxMachines {
		return badCount(len(machines))
	}
	for i, c := range machines {
		if c.Stage != Free {
			return fmt.Errorf("another deployment holds %s", c.Name)
		}
		if slices.ContainsFunc(machines[:i], func(other Card) bool { return other.Name == c.Name }) {
			return fmt.Errorf("the name %s is in the deployment twice", c.Name)
		}
	}
	return nil
}

func (p *Pool) invite(cluster uint64, machines ...Card) *founding.Enlistment {
	e := &founding.Enlistment{Cluster: cluster, Sponsor: p.Plan.Addr}
	for _, c := range machines {
		e.Seats = append(e.Seats, founding.Seat{Name: c.Name, Addr: c.Addr, From: c.Store, To: p.Loop.Rand().Uint64()})
	}
	return e
}

// reclaim invites a free machine that has the name and the address of one of the cluster's
// nodes, and so has lost that node's folder. It returns nil for any other.
func (p *Pool) reclaim(m *layout.Map, c Card) *founding.Enlistment {
	if n := m.NodeNamed(c.Name); n == nil || n.Addr != c.Addr {
		return nil
	}
	p.Loop.Reach(probe.Reclaimed)
	return p.invite(m.Cluster, c)
}

func (p *Pool) pursue(d *deployment) {
	d.seats.witness(p.card())
	if over, err := d.outcome(p.Loop.Now()); over {
		p.deployments = slices.DeleteFunc(p.deployments, func(other *deployment) bool { return other == d })
		d.done(err)
		return
	}
	if p.Idle() {
		p.considerInvitation(d.invitation)
	}
	for _, s := range d.seats {
		if s.standing == unheard {
			p.send(s.Addr, message{Invitation: d.invitation})
		} else if s.standing < member {
			p.send(s.Addr, message{})
		}
	}
	p.Loop.After(retryInterval, func() { p.pursue(d) })
}

// outcome is sure of a failure only if a seat was never taken, for then none can be sealed.
func (d *deployment) outcome(now time.Duration) (over bool, err error) {
	switch s := d.seats; {
	case len(s.names(member)) == len(s):
		return true, nil
	case s.any(forfeited):
		return true, fmt.Errorf("another deployment has taken %q", s.names(forfeited))
	case now < d.ends:
		return false, nil
	case s.any(unheard):
		return true, fmt.Errorf("%w: %q did not enlist within %v; the machines return to the pool unless all have", ErrUndecided, s.names(unheard), Patience)
	default:
		return true, fmt.Errorf("%w: %q did not become members within %v", ErrUndecided, s.names(taken, sealed, left), Patience)
	}
}
