package recovery

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/patchouli/patchouli/internal/base/loop"
	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/cluster/founding"
	"github.com/patchouli/patchouli/internal/cluster/layout"
)

// maxAcquaintances bounds the addresses that a halted node keeps of those who have gossiped to it.
const maxAcquaintances = 16

// A halt is the state of a node that waits to be rebuilt.
type halt struct {
	*salvage
	// book has the survivors' addresses, in their order.
	book          []address
	acquaintances []string
	turn          int
	// council is set on the convener.
	council *council
}

// Halt is for a node that runs no replica, and gives the Agent its storage.
func (a *Agent) Halt(storage Storage) {
	v, m := a.vow, a.Map()
	h := &halt{salvage: &salvage{Storage: storage, pledge: pledge{Ballot: v.Ballot, Abandoned: v.Abandoned}}}
	for _, n := range v.Survivors {
		h.book = append(h.book, address{n.ID, n.Boot, n.Addr})
	}
	if h.learn(a.self); v.Convener == a.self.Node {
		h.council = newCouncil(len(v.Survivors))
	}
	a.work(func(ctx context.Context) error { return h.replay(ctx, m) }, func() {
		a.halt = h
		a.callOut()
		loop.Every(a.Loop, repeatInterval, a.callOut)
	})
}

// Waiting says what a halted node is waiting for.
func (a *Agent) Waiting() string {
	switch {
	case a.halt == nil || a.busy:
		return "recovering the cluster: rebuilding this node's replicas"
	case a.halt.council != nil:
		return fmt.Sprintf("recovering the cluster: waiting for %q; if a survivor is gone too, recover again", a.awaited())
	default:
		return fmt.Sprintf("recovering the cluster: waiting for %q, whose status says more; if it is gone too, recover again", nodeAmong(a.vow.Survivors, a.vow.Convener).Name)
	}
}

func (h *halt) learn(heard address) {
	for i, known := range h.book {
		if known.Node == heard.Node && known.Boot < heard.Boot {
			h.book[i] = heard
		}
	}
}

func (h *halt) meet(addr string) {
	if !slices.Contains(h.acquaintances, addr) {
		h.acquaintances = append(h.acquaintances[max(0, len(h.acquaintances)-maxAcquaintances+1):], addr)
	}
}

// callOut keeps the survivors in touch, wherever they restart, and finds one that has the charter.
func (a *Agent) callOut() {
	h := a.halt
	h.turn++
	addrs := slices.Concat(a.Plan.Contacts(), h.acquaintances, []string{h.book[h.turn%len(h.book)].Addr})
	a.sendToAll(addrs, message{Call: a.newCall()})
	if h.council != nil {
		a.askSurvivors()
	}
}

func (a *Agent) newCall() *call { return &call{Decree: a.vow.decree, Book: slices.Clone(a.halt.book)} }

func (a *Agent) hearCall(m message) {
	c, h := m.Call, a.halt
	if a.obey(c.Decree); h == nil || a.busy || c.Decree.Ballot != a.vow.Ballot {
		return
	}
	for _, heard := range c.Book {
		h.learn(heard)
	}
	h.meet(m.Sender.Addr)
	if c.WantsPledge {
		a.send(m.Sender.Addr, message{Pledge: &h.pledge})
	} else if c.Draft != nil {
		a.withMap(c.Draft, func(_ context.Context, first *layout.Map) error { return h.mend(c.Draft, first) }, func() {
			a.Loop.Reach(probe.Mended)
			a.send(m.Sender.Addr, message{Census: h.census})
		})
	}
}

// withMap runs a job that needs a charter's map.
func (a *Agent) withMap(c *charter, job func(context.Context, *layout.Map) error, done func()) {
	a.work(func(ctx context.Context) error {
		first, err := layout.DecodeMap(c.Map)
		if err != nil {
			return err
		}
		return job(ctx, first)
	}, done)
}

// hearCharter takes one that its sender has carried out, or as the convener is about to.
func (a *Agent) hearCharter(m message) {
	c, h := m.Charter, a.halt
	if h == nil || a.busy || c.From != a.vow.From || !a.yieldsTo(c.Ballot, m.Store) {
		return
	}
	if c.Ballot != a.vow.Ballot && !slices.Contains(a.vow.Abandoned, c.Ballot.Cluster) {
		return // it was made without this node
	}
	if h.census != nil && h.census.Ballot != c.Ballot {
		a.restart() // to be rid of another draft's changes
		return
	}
	a.Loop.Reach(probe.Chartered)
	a.withMap(c, func(ctx context.Context, first *layout.Map) error {
		encoded, err := json.Marshal(c)
		if err == nil {
			err = h.rebuild(ctx, c, first)
		}
		if err == nil {
			err = founding.SaveCharter(a.Folder.FS, encoded)
		}
		if err != nil {
			return err
		}
		return founding.SaveMap(a.Folder.FS, first)
	}, func() {
		a.Loop.Reach(probe.Rebuilt)
		a.Logger.Warn("recovered the cluster", "survivors", c.Report.Survivors, "lost", c.Report.Lost)
		a.restart()
	})
}
