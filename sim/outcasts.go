package sim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/cluster/founding"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/recovery"
	"github.com/patchouli/patchouli/internal/cluster/steward"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/storage/wal"
	"github.com/patchouli/patchouli/linearizability"
	"github.com/patchouli/patchouli/raftnode"
)

// fencingBound is how long an old member may run once the recovered cluster can reach it.
const fencingBound = 2 * time.Second

// A generation is the cluster as founded, or as one recovery has made it. The checks of
// states and logs follow the latest, and leave the nodes of the others to be fenced.
type generation struct{ number, cluster uint64 }

func (c *cluster) isCurrent(m *machine) bool { return m.joined == c.current && c.current.cluster != 0 }

func (c *cluster) isOutsider(m *machine) bool { return m.joined != c.current && m.joined.cluster != 0 }

// noteGeneration follows the node, and with it the checks, into a later generation.
func (p *process) noteGeneration(m *layout.Map) {
	c, own := p.cluster, generation{m.Lineage.Generation, m.Cluster}
	p.joined = own
	switch {
	case own == c.current:
	case c.current.cluster == 0:
		c.current = own
	case cmp.Or(cmp.Compare(own.number, c.current.number), cmp.Compare(own.cluster, c.current.cluster)) > 0:
		c.tracef("generation %d begins: %+v", own.number, *m)
		c.current, c.layout, c.lost = own, m, 0
		*c.surveyor = *newSurveyor(c)
		clear(c.states)
		clear(c.latest)
		clear(c.votedUntil)
		clear(c.logs.promises)
		if c.archivist != nil {
			c.archivist.stopped = true
		}
	}
}

func (m *machine) watchState(group wire.GroupID, index, hash uint64, state raftnode.StateMachine) {
	controller, _ := state.(interface{ Map() *layout.Map })
	if m.isOutsider(m) || m.current.number > 0 && controller != nil && controller.Map() == nil { // the first map is known already
		return
	}
	if store, ok := state.(*steward.Store); ok && m.current.number > 0 && m.latest[group].index == 0 {
		if !store.Source().Idle() || !store.Participant().Store.Quiet() {
			m.violate(checkDisaster, fmt.Errorf("shard %d begins with a lock, a record or a move", group))
		}
	}
	m.checkState(group, index, hash, state)
}

func (m *machine) watchWrite(u wal.Update) (acknowledged func()) {
	if m.isOutsider(m) {
		return func() {}
	}
	return m.noteWrite(u)
}

func (m *machine) watchRecovered(self wire.NodeID, logged map[uint64]*wal.State) {
	if !m.isOutsider(m) {
		m.checkRecovered(self, logged)
	}
}

// exitedForRecovery handles the two reasons for which a recovery stops a node.
func (m *machine) exitedForRecovery(reason error) (handled bool) {
	switch {
	case errors.Is(reason, recovery.ErrRestart):
		m.after(0, m.boot)
	case !errors.Is(reason, founding.ErrFenced) || !m.isOutsider(m):
		return false
	case m.disaster != nil:
		m.broken, m.keptDown, m.fenced = true, true, true
	default:
		m.after(0, m.replace)
	}
	m.troubleFor(time.Second)
	return true
}

func (d *disaster) outsiders() []*machine {
	return slices.DeleteFunc(slices.Clone(d.machines), func(m *machine) bool { return m.out || !d.isOutsider(m) })
}

// isFindable reports whether the recovered cluster should know where an old member is.
func (d *disaster) isFindable(m *machine) bool {
	named := slices.ContainsFunc(d.previews, func(p recovery.Report) bool { return slices.Contains(p.Lost, m.name) })
	return slices.Contains(d.layout.Lineage.Outcasts, m.addr) || named && len(d.previews) == 1 && !d.scenario.hasFault("new addresses")
}

// fenceOutsiders brings old members back, at first out of the survivors' reach.
func (d *disaster) fenceOutsiders() error {
	returning := slices.DeleteFunc(d.outsiders(), func(m *machine) bool { return m.damaged || !d.isFindable(m) || m.keptDown && d.dice.percent(15) })
	cutOff := oneOf(d.dice, 0, 4*time.Second, 4*time.Second, 4*time.Second)
	d.cutOff(returning, cutOff)
	for _, m := range returning {
		m.broken, m.keptDown, m.fenced = true, false, false
		m.boot()
	}
	if d.runFor(cutOff / 2); cutOff > 0 {
		for _, m := range returning {
			d.writeAstray(m, cutOff/2)
		}
	}
	d.runFor(cutOff / 2)
	for _, m := range returning {
		// A restart may be due, a pause under way, or the log long.
		if d.runUntil(d.now+aftermath+fencingBound, func() bool { return m.fenced || m.out || !d.isOutsider(m) }); m.fenced {
			if err := d.checkFenceLasts(m); err != nil {
				return err
			}
		} else if !m.out && d.isOutsider(m) {
			return fmt.Errorf("node %s of the old cluster is not fenced", m.name)
		}
	}
	return nil
}

func (d *disaster) cutOff(side []*machine, lasting time.Duration) {
	d.eachLink(func(from, to int, l *link) {
		if slices.Contains(side, d.machines[from]) != slices.Contains(side, d.machines[to]) {
			l.cutUntil = d.now + lasting
		}
	})
}

// writeAstray writes what the audit must not find.
func (d *disaster) writeAstray(m *machine, timeout time.Duration) {
	if p := m.running(); p != nil {
		x := &exchange{process: p, requests: []request.Request{requestIn(archiveNamespace, "SADD %s astray", d.archivist.someKey())}}
		x.done = func() {
			if describe(&x.requests[0]).Outcome == linearizability.Answered {
				d.count(servedAstray)
			}
		}
		x.start(timeout)
	}
}

// checkFenceLasts starts a fenced node where nobody can tell it again.
func (d *disaster) checkFenceLasts(m *machine) error {
	d.cutOff([]*machine{m}, 2*fencingBound)
	d.runFor(max(0, d.network.lastArrival-d.now))
	m.crash(true)
	m.keptDown, m.fenced = false, false
	m.boot()
	p := m.process
	d.runUntil(d.now+fencingBound, func() bool { return m.fenced })
	d.cutOff([]*machine{m}, 0)
	names, err := m.disk.Mount(nil).List()
	switch {
	case err != nil:
		return err
	case !m.fenced || p.node != nil:
		return fmt.Errorf("node %s was fenced, and has started again", m.name)
	case !slices.Contains(names, "map") || !slices.Contains(names, "manifest.wal"):
		return fmt.Errorf("node %s was fenced, and keeps only %q", m.name, names)
	}
	return nil
}

// replaceOutsiders starts all the lost at once, with empty folders.
func (d *disaster) replaceOutsiders() error {
	for _, m := range d.machines {
		if !m.out && (m.broken || d.isOutsider(m)) {
			m.replace()
		}
	}
	d.revive()
	return nil
}

// replace keeps the old flags wherever the manual allows that: if they name a member, or
// are those of a lone founder that the cluster keeps telling.
func (m *machine) replace() {
	m.tracef("%s is replaced", m.name)
	m.crash(false)
	m.wipe()
	founders := m.machines[:m.scenario.founders]
	told := len(founders) == 1 && slices.Contains(m.layout.Lineage.Outcasts, m.addr) && m.healed
	m.rejoins = m.rejoins || !told && !slices.ContainsFunc(founders, func(f *machine) bool { return m.isCurrent(f) && !f.broken && !f.out })
	m.broken, m.keptDown, m.fenced, m.dismissed = false, false, false, false
	m.after(0, m.boot)
}
