package founding

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/loop"
	"github.com/patchouli/patchouli/internal/wire"
)

const askInterval = 50 * time.Millisecond

// ErrNotAMember means that the cluster exists and was founded with another folder
// under this node's name, or without this node.
var ErrNotAMember = errors.New("this data folder is not part of the cluster")

// A message is a question, which a node asks until it is in a cluster, or its
// answer. Either says all that its sender knows.
type message struct {
	Name     string   `json:"name"`
	Addr     string   `json:"addr"`
	Store    uint64   `json:"store"`
	Machine  string   `json:"machine"`
	Founders []string `json:"founders"`
	Record   *Record  `json:"record,omitempty"`
	// Asker is the store that an answer is for. An answer given to a node's earlier
	// folder may be from before the cluster was founded, and must not count.
	Asker uint64 `json:"asker,omitempty"`
}

// Config connects a Protocol to its node.
type Config struct {
	World    loop.World
	Loop     loop.Loop
	Logger   *slog.Logger
	Plan     Plan
	Identity Identity
	// Adopt makes the identity durable, with the log that it promises, and then
	// calls done. Until then nobody hears of the record from this node.
	Adopt func(id Identity, done func())
}

// A Protocol founds or finds a node's cluster, and then answers those who ask.
// Its methods run on the configured loop.
type Protocol struct {
	Config
	adopting bool
	// willing holds the stores of the founders that are in no cluster.
	willing map[string]uint64
	// objections holds, by name, why a founder that answered does not count.
	objections map[string]string
}

// Start begins to look for the cluster, unless the identity has one.
func Start(cfg Config) *Protocol {
	p := &Protocol{Config: cfg, willing: map[string]uint64{cfg.Plan.Name: cfg.Identity.Store}, objections: map[string]string{}}
	p.ask()
	return p
}

// Waiting says what keeps the node out of a cluster, or nothing once it has one.
func (p *Protocol) Waiting() string {
	if p.settled() {
		return ""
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

func (p *Protocol) settled() bool { return p.adopting || p.Identity.Record != nil }

func (p *Protocol) ask() {
	if p.maybeFound(); p.settled() {
		return
	}
	for _, f := range p.Plan.Founders {
		if f.Name != p.Plan.Name {
			p.send(wire.FoundingQuestion, f.Addr, 0)
		}
	}
	p.Loop.After(askInterval, p.ask)
}

func (p *Protocol) send(kind wire.Kind, addr string, asker uint64) {
	body, err := json.Marshal(message{
		Name:     p.Plan.Name,
		Addr:     p.Plan.addrOf(p.Plan.Name),
		Store:    p.Identity.Store,
		Machine:  p.Plan.Machine,
		Founders: p.Plan.names(),
		Record:   p.Identity.Record,
		Asker:    asker,
	})
	if err != nil {
		p.World.Stop(err)
		return
	}
	p.World.Send(addr, append(wire.Header{Kind: kind}.NewFrame(len(body)), body...))
}

// Receive handles a FoundingQuestion or FoundingAnswer.
func (p *Protocol) Receive(h wire.Header, body []byte) {
	var m message
	// While adopting, the node can say neither that it has a cluster nor that it has none.
	if json.Unmarshal(body, &m) != nil || p.adopting {
		return
	}
	switch {
	case h.Kind == wire.FoundingQuestion:
		p.send(wire.FoundingAnswer, m.Addr, m.Store)
	case p.settled() || m.Asker != p.Identity.Store || m.Name == p.Plan.Name || !slices.Contains(p.Plan.names(), m.Name):
	case m.Record != nil:
		p.join(m)
	case m.Machine != p.Plan.Machine || !slices.Equal(m.Founders, p.Plan.names()):
		p.object(m)
	default:
		delete(p.objections, m.Name)
		p.willing[m.Name] = m.Store
		p.maybeFound()
	}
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
	if p.settled() || p.Plan.Founders[0].Name != p.Plan.Name || len(p.willing) < len(p.Plan.Founders) {
		return
	}
	record := &Record{Cluster: p.Loop.Rand().Uint64(), Quota: p.Plan.Quota}
	for _, f := range p.Plan.Founders {
		record.Members = append(record.Members, Member{Name: f.Name, Store: p.willing[f.Name]})
	}
	p.adopt(record)
}

func (p *Protocol) join(m message) {
	if !slices.Contains(m.Record.Members, Member{Name: p.Plan.Name, Store: p.Identity.Store}) {
		p.World.Stop(fmt.Errorf("%w that node %q is in: it is new or was wiped, and voting without the data that %q had could lose writes",
			ErrNotAMember, m.Name, p.Plan.Name))
		return
	}
	p.adopt(m.Record)
}

func (p *Protocol) adopt(record *Record) {
	id := p.Identity
	id.Record = record
	if err := id.check(p.Plan); err != nil {
		p.World.Stop(fmt.Errorf("data folder: %w", err))
		return
	}
	p.adopting = true
	p.Adopt(id, func() {
		p.Identity, p.adopting = id, false
		p.Logger.Info("joined the new cluster", "nodes", p.Plan.names())
	})
}
