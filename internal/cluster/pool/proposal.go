package pool

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/patchouli/patchouli/internal/cluster/layout"
)

// ErrNoCluster refuses growth through an idle node, which knows neither a cluster nor its users.
var ErrNoCluster = errors.New("this node is idle, so it has no cluster to grow: ask a member")

// A Wish is what an operator knows of a deployment before its machines are chosen.
type Wish struct {
	// Cluster is the one to grow, or nil to found one with Replicas of each shard.
	Cluster  *layout.Map
	Replicas int
	// Shards is how many to found or add. Nil asks for as many as give every node a replica.
	Shards *int
	// Named are the machines, by name or address. Without them Nodes are chosen, among those
	// with the labels Pool and Zone if these are set.
	Named      []string
	Nodes      int
	Pool, Zone string
}

// A Proposal is the machines for a Wish.
type Proposal struct {
	Choices  []Choice
	Shards   int
	Warnings []string
}

// A Choice is one machine, and why it was chosen.
type Choice struct {
	Card
	// Handle is its name, or its address if another machine has that name too.
	Handle, Reason string
}

// Cards returns the machines.
func (p Proposal) Cards() []Card {
	cards := make([]Card, len(p.Choices))
	for i, c := range p.Choices {
		cards[i] = c.Card
	}
	return cards
}

// Propose chooses among the machines of a pool, or judges those that the wish names.
func Propose(machines []Card, w Wish) (Proposal, error) {
	s := selection{Wish: w, machines: machines}
	if w.Cluster != nil {
		s.Replicas = w.Cluster.Settings.Replicas
		for _, n := range w.Cluster.Nodes {
			if n.State == layout.Active && !n.Router && !s.onStandby(n.Zone) {
				s.nodes = append(s.nodes, layout.Join{Name: n.Name, Zone: n.Zone, Pool: n.Pool})
			}
		}
	}
	fill := s.choose
	if len(w.Named) > 0 {
		fill = s.takeNamed
	}
	if err := fill(); err != nil {
		return Proposal{}, err
	}
	if err := s.check(); err != nil {
		return Proposal{}, err
	}
	if err := s.countShards(); err != nil {
		return Proposal{}, err
	}
	s.review()
	return s.Proposal, nil
}

// A selection is a proposal in the making.
type selection struct {
	Wish
	Proposal
	machines []Card
	// shards is how many the cluster will have.
	shards int
	// nodes are those that will hold voters: the cluster's, and the choices so far.
	nodes []layout.Join
}

func (s *selection) check() error {
	switch {
	case s.Replicas != 1 && s.Replicas != 3 && s.Replicas != 5:
		return fmt.Errorf("a shard has 1, 3 or 5 replicas, not %d", s.Replicas)
	case len(s.nodes) > layout.MaxNodes:
		return fmt.Errorf("a cluster has at most %d nodes", layout.MaxNodes)
	default:
		return checkMachines(s.Cards())
	}
}

func (s *selection) countShards() error {
	have, least, most := 0, 1, layout.MaxShards
	if s.Cluster != nil {
		have, least = len(s.Cluster.Shards()), 0
	}
	if s.Choices[0].Machine != layout.StoreMachine {
		most = 1
	}
	more := least
	for have+more < most && s.holders(have+more) < len(s.nodes) {
		more++
	}
	if s.Wish.Shards != nil {
		more = *s.Wish.Shards
	}
	if more < least || more > most-have {
		return fmt.Errorf("the deployment can make %d to %d shards, not %d", least, most-have, more)
	}
	s.Proposal.Shards, s.shards = more, have+more
	return nil
}

// holders returns how many nodes so many shards can give a replica. A shard has no more in
// one zone than it must, so a large zone needs more shards than its share.
func (s *selection) holders(shards int) int {
	perZone := 1
	for perZone < s.Replicas && s.places(perZone) < s.Replicas {
		perZone++
	}
	return min(shards*s.Replicas, s.places(shards*perZone))
}

// places counts the nodes, up to a limit in each zone.
func (s *selection) places(perZone int) (n int) {
	counted := map[string]int{}
	for _, node := range s.nodes {
		if counted[node.Zone]++; counted[node.Zone] <= perZone {
			n++
		}
	}
	return n
}

func (s *selection) take(c Card, reason string) {
	choice := Choice{c, c.Name, reason}
	if len(s.matching(c.Name)) > 1 {
		choice.Handle = c.Addr
	}
	s.Choices = append(s.Choices, choice)
	if s.nodes = slices.DeleteFunc(s.nodes, func(n layout.Join) bool { return n.Name == c.Name }); !s.onStandby(c.Zone) {
		s.nodes = append(s.nodes, c.Join)
	}
}

func (s *selection) onStandby(zone string) bool {
	return s.Cluster != nil && s.Cluster.Settings.OnStandby(&layout.Node{Zone: zone})
}

// checkRelease says why the cluster would not admit a machine.
func (s *selection) checkRelease(c Card) error {
	if s.Cluster == nil {
		return nil
	}
	return s.Cluster.CheckLevel(c.Level)
}

func (s *selection) matching(handle string) []Card {
	return slices.DeleteFunc(slices.Clone(s.machines), func(c Card) bool { return c.Name != handle && c.Addr != handle })
}

func (s *selection) isMember(name string) bool {
	return s.Cluster != nil && s.Cluster.NodeNamed(name) != nil
}

func (s *selection) takeNamed() error {
	if s.Nodes != 0 || s.Pool != "" || s.Zone != "" {
		return errors.New("name the machines, or give their number, pool and zone, but not both")
	}
	if len(s.Named) > MaxMachines {
		return badCount(len(s.Named))
	}
	for _, handle := range s.Named {
		switch found := s.matching(handle); len(found) {
		case 0:
			return fmt.Errorf("the pool has no machine %.80q", handle)
		case 1:
			if err := s.checkRelease(found[0]); err != nil {
				return fmt.Errorf("%s cannot join: %w", handle, err)
			}
			s.take(found[0], "asked for by name")
		default:
			return fmt.Errorf("the machines at %s and %s are both named %s: give the address", found[0].Addr, found[1].Addr, handle)
		}
	}
	return nil
}

func (s *selection) choose() error {
	wanted := cmp.Or(s.Nodes, 1)
	if s.Cluster == nil {
		wanted = cmp.Or(s.Nodes, s.Replicas)
	}
	if wanted < 1 || wanted > MaxMachines {
		return badCount(wanted)
	}
	candidates := slices.DeleteFunc(slices.Clone(s.machines), func(c Card) bool {
		inZone := c.Zone == s.Zone || s.Zone == "" && !s.onStandby(c.Zone)
		return c.Stage != Free || s.isMember(c.Name) || s.checkRelease(c) != nil || !inZone || s.Pool != "" && c.Pool != s.Pool
	})
	for len(s.Choices) < wanted {
		if len(candidates) == 0 {
			return fmt.Errorf("the pool has too few free machines%s: %d, of %d wanted", labels(s.Pool, s.Zone), len(s.Choices), wanted)
		}
		best := slices.MinFunc(candidates, s.compare)
		s.take(best, s.reasonFor(best, candidates))
		candidates = slices.DeleteFunc(candidates, func(c Card) bool { return c.Name == best.Name })
	}
	return nil
}

func labels(pool, zone string) (text string) {
	if pool != "" {
		text += fmt.Sprintf(" of pool %.80q", pool)
	}
	if zone != "" {
		text += fmt.Sprintf(" in zone %.80q", zone)
	}
	return text
}

// compare puts the better machine first. A zone is lost as one, so zones count most. A
// label that the cluster lacks may set a machine aside for something else.
func (s *selection) compare(a, b Card) int {
	return cmp.Or(
		cmp.Compare(s.inZone(a.Zone), s.inZone(b.Zone)),
		cmp.Compare(s.strangeness(a), s.strangeness(b)),
		cmp.Compare(room(b), room(a)),
		byName(a, b),
	)
}

func (s *selection) inZone(zone string) (n int) {
	for _, node := range s.nodes {
		if node.Zone == zone {
			n++
		}
	}
	return n
}

func (s *selection) strangeness(c Card) int {
	switch {
	case slices.ContainsFunc(s.nodes, func(n layout.Join) bool { return n.Pool == c.Pool }):
		return 0
	case c.Pool == "":
		return 1
	default:
		return 2
	}
}

// room is how much data a machine could take now, or zero if that is unknown.
func room(c Card) int64 {
	if c.MemoryBudget > 0 {
		return c.Capacity
	}
	return min(cmp.Or(c.Capacity, c.FreeMemory), cmp.Or(c.FreeMemory, c.Capacity))
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func (s *selection) reasonFor(c Card, candidates []Card) string {
	var reasons []string
	switch n := s.inZone(c.Zone); {
	case c.Zone == "":
	case s.onStandby(c.Zone):
		reasons = append(reasons, "in the standby zone")
	case n == 0:
		reasons = append(reasons, fmt.Sprintf("zone %s has no node yet", c.Zone))
	default:
		reasons = append(reasons, fmt.Sprintf("zone %s has %d so far, and no emptier one has a machine", c.Zone, n))
	}
	if c.Pool != "" {
		reasons = append(reasons, "of pool "+c.Pool)
	}
	switch roomier := slices.ContainsFunc(candidates, func(other Card) bool { return room(other) > room(c) }); {
	case room(c) == 0:
		reasons = append(reasons, "its memory is unknown")
	case roomier:
		reasons = append(reasons, "room for "+size(room(c)))
	default:
		reasons = append(reasons, "none has more room: "+size(room(c)))
	}
	return strings.Join(reasons, "; ")
}
