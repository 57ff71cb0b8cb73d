package sim

import (
	"fmt"
	"maps"
	"slices"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/storage/snapshot"
	"github.com/patchouli/patchouli/internal/storage/wal"
	"github.com/patchouli/patchouli/internal/verify/simdisk"
)

const checkDurability = "durable log"

// A logImage is one replica's log, with each entry reduced to its term.
type logImage struct {
	base               wal.Position
	terms              []uint64
	term, vote, commit uint64
}

func imageOf(s *wal.State) (l logImage) {
	if s != nil {
		l.apply(wal.Update{Installed: &s.Base, Entries: s.Entries, HardState: s.HardState})
	}
	return l
}

func (l *logImage) last() uint64 { return l.base.Index + uint64(len(l.terms)) }

// apply follows the documentation of wal.Update, and shares no code with the log.
func (l *logImage) apply(u wal.Update) {
	if u.Forget {
		*l = logImage{}
	}
	if u.Installed != nil {
		l.base, l.terms = *u.Installed, nil
	}
	if u.Compacted != nil && u.Compacted.Index > l.base.Index {
		l.base, l.terms = *u.Compacted, l.terms[min(u.Compacted.Index, l.last())-l.base.Index:]
	}
	for _, e := range u.Entries {
		if e.GetIndex() <= l.base.Index {
			l.terms = nil
		} else {
			l.terms = append(l.terms[:min(e.GetIndex()-1, l.last())-l.base.Index], e.GetTerm())
		}
	}
	if hard := u.HardState; hard != nil {
		l.term, l.vote, l.commit = hard.GetTerm(), hard.GetVote(), hard.GetCommit()
	}
}

func (l *logImage) equal(other logImage) bool {
	return l.base == other.base && l.term == other.term && l.vote == other.vote && l.commit == other.commit && slices.Equal(l.terms, other.terms)
}

// A promise is what a replica has been told is on its disk, and what else may be.
type promise struct {
	acknowledged logImage
	pending      []wal.Update
	// furthest is the last index that the log has ever had.
	furthest uint64
}

// keptBy allows any number of the pending updates to have got there, in order.
func (p *promise) keptBy(found logImage) bool {
	want := p.acknowledged
	want.terms = slices.Clone(want.terms)
	for _, u := range p.pending {
		if want.equal(found) {
			return true
		}
		want.apply(u)
	}
	return want.equal(found)
}

// A logAudit holds each node's log to its promises. The other replicas would mend most
// flaws in one node's log before a client met them.
type logAudit struct {
	promises map[wire.ReplicaID]*promise
	seen     map[writeShape]int
	chance   dice
}

// A writeShape tells writes apart by what they do to a log.
type writeShape struct{ installs, compacts, overwrites, votes, shorterThanOnce bool }

func newLogAudit(seed uint64) *logAudit {
	return &logAudit{map[wire.ReplicaID]*promise{}, map[writeShape]int{}, newDice(seed, "audit", 0)}
}

// noteWrite follows an update to its acknowledgement. The nth of each shape then has one
// chance in n of a trial, so that rare ones get as many as common ones.
func (m *machine) noteWrite(u wal.Update) (acknowledged func()) {
	a, id := m.logs, wire.ReplicaID(u.Replica)
	if a.promises[id] == nil {
		a.promises[id] = &promise{}
	}
	p := a.promises[id]
	p.pending = append(p.pending, u)
	m.violate(checkDurability, a.checkVote(u))
	m.violate(checkMajority, m.checkCandidate(u, p.acknowledged.term))
	return func() {
		log := &p.acknowledged
		shape := writeShape{
			installs: u.Installed != nil, compacts: u.Compacted != nil,
			overwrites: len(u.Entries) > 0 && u.Entries[0].GetIndex() <= log.last(),
			votes:      u.HardState.GetTerm() != log.term || u.HardState.GetVote() != log.vote,
		}
		log.apply(u)
		p.pending, p.furthest = p.pending[1:], max(p.furthest, log.last())
		shape.shorterThanOnce = log.last() < p.furthest
		if a.seen[shape]++; a.chance.IntN(a.seen[shape]) == 0 && !m.damaged {
			m.violate(checkDurability, m.tryPowerCut(id.Node()))
		}
	}
}

// checkVote requires a candidate's term to be durable before another votes for it. One
// that forgot the term could win it twice.
func (a *logAudit) checkVote(u wal.Update) error {
	term, vote := u.HardState.GetTerm(), u.HardState.GetVote()
	candidate := a.promises[wire.ReplicaID(vote)]
	if vote == u.Replica || candidate == nil || candidate.acknowledged.term == 0 || candidate.acknowledged.term >= term {
		return nil // at term 0 it has been deleted
	}
	return fmt.Errorf("replica %d votes in term %d for replica %d, which has only term %d on its disk", u.Replica, term, vote, candidate.acknowledged.term)
}

// checkRecovered compares what a boot has read with what earlier ones were promised.
func (m *machine) checkRecovered(self wire.NodeID, logged map[uint64]*wal.State) {
	m.servedAs = self
	if err := m.compareLogs(self, logged); err != nil {
		m.violate(checkDurability, fmt.Errorf("node %s recovered another log: %w", m.name, err))
	}
	maps.DeleteFunc(m.logs.promises, func(id wire.ReplicaID, _ *promise) bool { return id.Node() == self })
	for id, state := range logged {
		m.logs.promises[wire.ReplicaID(id)] = &promise{acknowledged: imageOf(state)}
	}
}

// tryPowerCut recovers from a copy of the disk that has lost its power.
func (m *machine) tryPowerCut(self wire.NodeID) error {
	disk := m.disk.Clone(m.logs.chance.split())
	disk.PowerCut()
	folder := disk.Mount(nil)
	_, logged, err := wal.Open(folder, wal.Options{})
	if err == nil {
		err = m.compareLogs(self, logged)
	}
	files := snapshot.NewStore(folder, simdisk.Engine(folder))
	for _, id := range slices.Sorted(maps.Keys(logged)) {
		if base := logged[id].Base.Index; err == nil && base > 1 && m.isInMap(wire.ReplicaID(id)) {
			err = readSnapshot(files, id, base)
		}
	}
	if err != nil {
		return fmt.Errorf("node %s would not survive a power cut: %w", m.name, err)
	}
	return nil
}

func readSnapshot(files *snapshot.Store, replica, index uint64) error {
	chain, err := files.OpenChain(replica, index)
	if err != nil {
		return err
	}
	defer chain.Close()
	return chain.Rows(nil, func(_, _ []byte) error { return nil })
}

func (c *cluster) compareLogs(self wire.NodeID, logged map[uint64]*wal.State) error {
	for _, id := range slices.Sorted(maps.Keys(c.logs.promises)) {
		p, state := c.logs.promises[id], logged[uint64(id)]
		// A boot deletes the replicas that the map has let go of.
		if id.Node() != self || state == nil && !c.isInMap(id) {
			continue
		}
		if found := imageOf(state); !p.keptBy(found) {
			return fmt.Errorf("replica %d has %+v, after it was promised %+v with %d more writes under way", id, found, p.acknowledged, len(p.pending))
		}
	}
	return nil
}

func (c *cluster) isInMap(id wire.ReplicaID) bool {
	return c.layout == nil || slices.ContainsFunc(c.layout.Groups, func(g layout.Group) bool { return g.ReplicaOn(id.Node()) == id })
}

// checkDamageIsReal keeps a node from hiding its own losses by rejoining as a new one.
func (m *machine) checkDamageIsReal(at *probe.Probe) {
	if at == probe.DamageFound && !m.damaged {
		m.violate(checkDurability, fmt.Errorf("node %s set its files aside, though nothing had damaged them", m.name))
	}
}
