package control

import (
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/placement"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// A review is the leader's one look over the cluster. It makes each edit to a draft as
// it goes, so later decisions see earlier ones and the machine will accept them all.
type review struct {
	driver *Driver
	now    time.Duration
	draft  *state
	m      *layout.Map // the draft's
	op     []byte
	edits  int
	waits  map[wait]waitStart

	// These are worked out when first needed.
	model  *placement.Board
	copies map[wire.NodeID]int
}

// A wait is something that is being timed. It is forgotten as soon as one review does not
// ask about it, and a new leader starts it over.
type wait struct {
	reason waitReason
	group  wire.GroupID
	node   wire.NodeID
}

type waitReason byte

const (
	forHandover waitReason = iota
	forRouters
	forLateWrites
	forLeader
	forSpread
	forRoom
)

type waitStart struct {
	at      time.Duration
	version uint64
}

func (d *Driver) review(s *state, now time.Duration) (op []byte, edits int) {
	draft := s.draft()
	r := &review{
		driver: d, now: now, draft: draft, m: draft.layout,
		op: codec.AppendUvarints([]byte{opEdits}, s.revision), waits: map[wait]waitStart{},
	}
	r.recordReports()
	r.admitNodes()
	r.dropRetiredShards()
	r.endSteps()
	r.repair()
	r.startSteps()
	r.tendCopies()
	r.respread()
	r.dropSupersededNodes()
	r.splitShards()
	r.endPlan()
	d.waits = r.waits
	return r.op, r.edits
}

// try makes an edit, unless the state refuses it.
func (r *review) try(e edit) error {
	err := r.draft.edit(e)
	if err == nil {
		r.op = e.append(r.op)
		r.edits++
	}
	return err
}

// do is try, for an edit whose refusal only means that there is nothing to do.
func (r *review) do(e edit) { _ = r.try(e) }

func (r *review) waiting(w wait) waitStart {
	start, ok := r.driver.waits[w]
	if !ok {
		start = waitStart{r.now, r.m.Version}
	}
	r.waits[w] = start
	return start
}

func (r *review) waited(w wait) time.Duration { return r.now - r.waiting(w).at }

func (r *review) Live(id wire.NodeID) bool             { return r.driver.live(id, r.now) }
func (r *review) Leader(id wire.GroupID) wire.NodeID   { return r.driver.leader(id, r.now) }
func (r *review) Bytes(id wire.GroupID) int64          { return r.driver.report(id).Bytes }
func (r *review) silence(id wire.NodeID) time.Duration { return r.driver.silence(id, r.now) }

// working reports whether a group can be asked to do something now.
func (r *review) working(g *layout.Group) bool {
	return r.Leader(g.ID) != 0 && checkMajority(g, r) == nil
}

// recordReports brings the map up to date with what the nodes have done.
func (r *review) recordReports() {
	for _, n := range r.m.Nodes {
		heard := r.driver.nodes[n.ID]
		if heard == nil || heard.last.Node == 0 {
			continue
		}
		if last := heard.last; last.Addr != n.Addr || last.Zone != n.Zone || last.Pool != n.Pool || last.Capacity != n.Capacity || last.Boot > n.Boot {
			r.do(edit{kind: editAddress, node: n.ID, join: layout.Join{
				Boot: last.Boot, Addr: last.Addr, Zone: last.Zone, Pool: last.Pool, Capacity: last.Capacity, Level: last.Level,
			}})
		}
	}
	r.do(edit{kind: editLevel})
	r.do(edit{kind: editQuota, quota: r.driver.quota})
	for _, move := range slices.Clone(r.m.Moves) {
		if report := r.driver.report(move.From); report.Finished == move.ID {
			r.do(edit{kind: editFinishMove, group: move.From, moved: report.Moved})
		}
	}
	for i := range r.m.Groups {
		g := &r.m.Groups[i]
		if !settled(g) && r.driver.report(g.ID).Settled == g.Epoch {
			r.do(edit{kind: editSettle, group: g.ID})
		}
		if g.Lead != 0 && (r.Leader(g.ID) == g.Lead || r.waited(wait{forHandover, g.ID, g.Lead}) >= leadTimeout) {
			r.do(edit{kind: editLead, group: g.ID})
		}
	}
}

func (r *review) admitNodes() {
	for _, request := range r.driver.requests {
		// To take a name, a folder must show that it is running, and not a late echo: it
		// must ask again, at a time when the name's holder has fallen silent.
		if old := r.m.NodeNamed(request.Name); old != nil {
			if request.last == request.first || r.silence(old.ID) < silentAfter+r.now-request.last {
				continue
			}
		}
		r.do(edit{kind: editAdmit, join: request.Join})
	}
}

func (r *review) dropRetiredShards() {
	for i := len(r.m.Groups) - 1; i > 0; i-- {
		if !r.m.Groups[i].Retiring {
			continue
		}
		id := r.m.Groups[i].ID
		version := r.waiting(wait{reason: forRouters, group: id}).version
		behind := func(n layout.Node) bool { return r.Live(n.ID) && r.driver.nodes[n.ID].last.MapVersion < version }
		if !slices.ContainsFunc(r.m.Nodes, behind) && r.waited(wait{reason: forLateWrites, group: id}) >= retireAfter {
			r.do(edit{kind: editDropShard, group: id})
		}
	}
}

func (r *review) dropSupersededNodes() {
	for _, n := range slices.Backward(r.m.Nodes) {
		if n.State == layout.Superseded {
			r.do(edit{kind: editRemoveNode, node: n.ID})
		}
	}
}
