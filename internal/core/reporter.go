package core

import (
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/loop"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// urgentDelay gathers what happens together into one report.
const urgentDelay = 5 * time.Millisecond

// A reporter tells the controller's replicas that the node lives, and what its
// workers lead. It runs on the supervisor's loop.
type reporter struct {
	node    *Node
	peers   *wire.Peers
	led     [][]layout.GroupReport // by worker
	serial  uint64
	hurried bool
}

func startReporter(n *Node, peers *wire.Peers) *reporter {
	r := &reporter{node: n, peers: peers, led: make([][]layout.GroupReport, len(n.workers))}
	r.hurry()
	loop.Every(n.supervisor, layout.ReportInterval, r.send)
	return r
}

func (r *reporter) update(worker int, led []layout.GroupReport, urgent bool) {
	if r.led[worker] = led; urgent {
		r.hurry()
	}
}

func (r *reporter) hurry() {
	if !r.hurried {
		r.hurried = true
		r.node.supervisor.After(urgentDelay, func() {
			r.hurried = false
			r.send()
		})
	}
}

func (r *reporter) send() {
	n := r.node
	r.serial++
	report := layout.Report{
		Node:       r.peers.Self,
		Boot:       n.folder.Identity.Boot,
		Serial:     r.serial,
		Addr:       n.cfg.Plan.Addr,
		Zone:       n.cfg.Plan.Zone,
		Pool:       n.cfg.Plan.Pool,
		Capacity:   n.cfg.Plan.Capacity,
		Level:      n.cfg.Plan.Level,
		MapVersion: n.folder.Map.Version,
		Led:        slices.Concat(r.led...),
	}
	r.tellController(wire.Report, report.Append(nil))
}

func (r *reporter) tellController(kind wire.Kind, body []byte) {
	for _, id := range r.node.folder.Map.Group(layout.Controller).Replicas() {
		r.peers.Tell(kind, id.Node(), layout.Controller, body)
	}
}
