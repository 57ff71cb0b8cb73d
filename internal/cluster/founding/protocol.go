package founding

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/loop"
	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/cluster/control"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

const (
	askInterval = 100 * time.Millisecond
	// A lone founder with a port may be a wiped member of a cluster that grew from it.
	// It knows no address to ask, so it listens for that cluster's gossip first.
	loneFounderWait = time.Second
	// maxMembers bounds the addresses that a node outside the cluster keeps.
	maxMembers = 16
)

// A message is a question, which a node asks until it is in a cluster, or its answer.
type message struct {
	layout.Join
	Machine string
	// Founders is the sender's list, if it is free to found a cluster.
	Founders []string
	// Cluster is the one that the asker wants to join, once it has seen its map.
	Cluster uint64
	// Asker is the store that an answer is for. An answer given to a node's earlier
	// folder may be from before the cluster was founded, and must not count.
	Asker uint64
	Map   []byte
}

// Config connects a Protocol to its node.
type Config struct {
	World    loop.World
	Loop     loop.Loop
	Logger   *slog.Logger
	Plan     Plan
	Identity Identity
	// Map returns the node's map once it is in a cluster, and nil until then.
	Map func() *layout.Map
	// Adopt makes the node a member under the given ID. Until Map says that this is
	// durable, nobody hears from the node.
	Adopt func(*layout.Map, wire.NodeID)
	// Sponsor passes another node's request on to the controller.
	Sponsor func(layout.Join)
}

// A Protocol founds or finds a node's cluster, and then answers those who ask.
// Its methods run on the configured loop.
type Protocol struct {
	Config
	began time.Duration
	// members are the last addresses from which a member has been heard.
	members []string
	adopted bool
	// warned says that the cluster of its flags exists, and has been recovered.
	warned bool
	// seen is a map of the cluster, which has no place for this node yet.
	seen *layout.Map
	// willing holds the founders that know of no cluster, by name.
	willing map[string]layout.Join
	// objections holds, by name, why a founder that answered does not count.
	objections map[string]string
	// askedFrom holds, by name, where each founder last asked from. One that moved after
	// this node started is no longer at the address in the plan.
	askedFrom map[string]string
}

// Start begins to look for the cluster, unless the node has one or is idle.
func Start(cfg Config) *Protocol {
	p := &Protocol{Config: cfg, began: cfg.Loop.Now(), adopted: cfg.Identity.Node != 0, objections: map[string]string{}, askedFrom: map[string]string{}}
	p.willing = map[string]layout.Join{cfg.Plan.Name: p.self()}
	if !cfg.Plan.Idle {
		p.ask()
	}
	return p
}

func (p *Protocol) self() layout.Join { return p.Plan.Describe(p.Identity) }

// Waiting says what keeps the node out of a cluster, or nothing once it has one.
func (p *Protocol) Waiting() string {
	switch {
	case p.adopted || p.Plan.Idle:
		return ""
	case p.seen != nil && p.seen.NodeNamed(p.Plan.Name) != nil:
		return fmt.Sprintf("the cluster has a node %q already; this folder takes its place once that one is silent and the controller has a majority", p.Plan.Name)
	case p.seen != nil:
		return "waiting for the controller to admit this node; it needs a majority, and does not take back a folder that was removed"
	case !p.mayFound():
		return fmt.Sprintf("no member of a cluster has answered at %q", p.Plan.Contacts())
	}
	for _, f := range p.Plan.Founders {
		if objection := p.objections[f.Name]; objection != "" {
			return objection
		}
		if _, ok := p.willing[f.Name]; !ok {
			return fmt.Sprintf("founding needs every founder, and %q at %s has not answered", f.Name, f.Addr)
		}
	}
	return fmt.Sprintf("waiting for %q to found the cluster", p.Plan.Founders[0].Name)
}

// Overhear takes gossip that a member, at addr, has sent to this node. It passes that
// on to the other members that it knows: after a change of addresses this node's may be
// the only one in their flags, and it needs their majority to be let in.
func (p *Protocol) Overhear(addr string, frame []byte) {
	if p.adopted {
		return
	}
	p.meet(addr)
	for _, member := range p.members {
		if member != addr {
			p.World.Send(member, slices.Clone(frame))
		}
	}
}

func (p *Protocol) meet(member string) {
	if !slices.Contains(p.members, member) {
		p.members = append(p.members[max(0, len(p.members)-maxMembers+1):], member)
	}
}

func (p *Protocol) mayFound() bool {
	return !p.adopted && p.seen == nil && !p.warned && !p.Identity.Rejoining && len(p.Plan.Founders) > 0
}

func (p *Protocol) ask() {
	if p.maybeFound(); p.adopted {
		return
	}
	var question message
	if p.seen != nil {
		question.Cluster = p.seen.Cluster
	}
	addrs := slices.AppendSeq(append(p.Plan.Contacts(), p.members...), maps.Values(p.askedFrom))
	slices.Sort(addrs)
	for _, addr := range slices.Compact(addrs) {
		p.send(wire.FoundingQuestion, addr, question)
	}
	p.Loop.After(askInterval, p.ask)
}

func (p *Protocol) send(kind wire.Kind, addr string, m message) {
	m.Join, m.Machine = p.self(), p.Plan.Machine
	if p.mayFound() {
		m.Founders = p.Plan.names()
	}
	body, err := json.Marshal(m)
	if err != nil {
		p.World.Stop(err)
		return
	}
	p.World.Send(addr, append(wire.Header{Kind: kind}.NewFrame(len(body)), body...))
}

// Receive handles a FoundingQuestion or FoundingAnswer.
func (p *Protocol) Receive(h wire.Header, body []byte) {
	var m message
	switch {
	case json.Unmarshal(body, &m) != nil:
	case h.Kind == wire.FoundingQuestion:
		if p.isOtherFounder(m.Name) {
			p.askedFrom[m.Name] = m.Addr
		}
		p.answer(m)
	case p.adopted || m.Asker != p.Identity.Store:
	case m.Map != nil:
		if current, err := layout.DecodeMap(m.Map); err == nil && !p.isSuperseded(current) {
			p.meet(m.Addr)
			p.consider(current, m.Addr)
		}
	case !p.isOtherFounder(m.Name):
	case m.Machine != p.Plan.Machine || !slices.Equal(m.Founders, p.Plan.names()):
		p.object(m)
	default:
		delete(p.objections, m.Name)
		p.willing[m.Name] = m.Join
		p.maybeFound()
	}
}

func (p *Protocol) isOtherFounder(name string) bool {
	return name != p.Plan.Name && slices.Contains(p.Plan.names(), name)
}

func (p *Protocol) answer(question message) {
	answer := message{Asker: question.Store}
	if current := p.Map(); current != nil {
		answer.Map = current.Append(nil)
		if question.Cluster == current.Cluster {
			p.Sponsor(question.Join)
		}
	} else if !p.mayFound() {
		return // it can say neither that it has a cluster nor that there is none
	}
	p.send(wire.FoundingAnswer, question.Addr, answer)
}

func (p *Protocol) object(m message) {
	objection := fmt.Sprintf("founders must be started alike, but %q has the list %q for %s, and this node %q for %s",
		m.Name, m.Founders, m.Machine, p.Plan.names(), p.Plan.Machine)
	if p.objections[m.Name] != objection {
		p.Logger.Warn("cannot found the cluster", "reason", objection)
	}
	p.objections[m.Name] = objection
	delete(p.willing, m.Name)
}

func (p *Protocol) maybeFound() {
	plan := p.Plan
	if !p.mayFound() || plan.Founders[0].Name != plan.Name || len(p.willing) < len(plan.Founders) {
		return
	}
	if len(plan.Founders) == 1 && plan.Addr != "" && (p.Loop.Now()-p.began < loneFounderWait || len(p.members) > 0) {
		return
	}
	founders := make([]layout.Join, len(plan.Founders))
	for i, f := range plan.Founders {
		founders[i] = p.willing[f.Name]
	}
	first, err := control.Found(p.Loop.Rand().Uint64(), plan.Machine, founders, plan.Shards, plan.Quota, plan.Settings)
	if err != nil {
		p.World.Stop(fmt.Errorf("founding the cluster: %w", err))
		return
	}
	p.Loop.Reach(probe.Founded)
	p.consider(first, plan.Addr)
}

func (p *Protocol) consider(m *layout.Map, from string) {
	if err := p.Plan.fits(m); err != nil {
		p.World.Stop(fmt.Errorf("cannot join the node at %s: %w", from, err))
		return
	}
	if i := slices.IndexFunc(m.Nodes, func(n layout.Node) bool { return n.Store == p.Identity.Store }); i >= 0 {
		p.adopted = true
		p.Adopt(m, m.Nodes[i].ID)
		return
	}
	if p.seen == nil {
		p.Logger.Info("asking to join the cluster", "through", from)
	}
	p.seen = m
}
