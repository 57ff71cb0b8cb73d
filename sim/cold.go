package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/internal/data/rows"
	"github.com/patchouli/patchouli/internal/data/txn"
	"github.com/patchouli/patchouli/internal/storage/vfs"
	"github.com/patchouli/patchouli/internal/verify/simdisk"
)

const (
	checkBudget = "memory budget"
	checkLoops  = "no disk on a loop"
	checkCellar = "cold rows"

	budgetGained = "cold: a folder was opened with a budget that it was written without"
	budgetLost   = "cold: a folder was opened without the budget that it was written with"
	rotWasMet    = "cold: a running node met damage"
	contentsRead = "cold: a replica's rows were read back from its files"
)

var coldProbes = []string{budgetGained, budgetLost, rotWasMet, contentsRead}

var (
	slowReads  = &faultKind{"slow reads", strike.slowReads}
	stuckRead  = &faultKind{"stuck read amid an entry", strike.stickRead}
	failedRead = &faultKind{"failed read", strike.failRead}
	coldKinds  = []*faultKind{slowReads, stuckRead, failedRead, {"bit rot under a running node", strike.rotInUse}}
)

// A coldness is what a seed draws if its nodes have memory budgets.
type coldness struct {
	// budgets are what each boot of each node draws from.
	budgets []int64
	// readTime is the usual worst case of a read.
	readTime time.Duration
}

func (s *scenario) drawCold() {
	d := newDice(s.seed, "cold", 0)
	if !d.percent(45) {
		return
	}
	s.cold = &coldness{
		budgets:  oneOf(d, []int64{1}, []int64{0, 1, 1, 16 << 10}, []int64{0, 1, 8 << 10, 32 << 10, 128 << 10}),
		readTime: d.spread(20*time.Microsecond, time.Millisecond),
	}
	t := &s.tuning
	t.GapRows, t.GapBytes = oneOf(d, 2, 4, 16, t.GapRows), oneOf(d, 200, 1<<10, t.GapBytes)
	t.LeastCut = oneOf[int64](d, 1, 2<<10, 4<<10, 4<<10, 16<<10, 16<<10)
	if !s.scripted {
		s.drawSeries(newDice(s.seed, "cold", 1), coldKinds)
		// They come on top of the others, and at the same rate would leave the clients little time.
		s.faults = slices.DeleteFunc(s.faults, func(f Fault) bool {
			kind := kindNamed(f.Kind)
			return (kind == slowReads || kind == failedRead || kind == stuckRead) && d.percent(65)
		})
		s.sortFaults()
	}
}

// chooseBudget gives a machine the memory budget for its next boot.
func (m *machine) chooseBudget() {
	if m.scenario.cold == nil {
		return
	}
	last := m.budget
	m.budget, m.overfull = oneOf(m.thrift, m.scenario.cold.budgets...), map[*rows.Tree]uint64{}
	m.tracef("%s has a budget of %d bytes", m.name, m.budget)
	switch {
	case len(m.snapshotFiles()) == 0:
	case last == 0 && m.budget > 0:
		m.count(budgetGained)
	case last > 0 && m.budget == 0:
		m.count(budgetLost)
	}
}

func (m *machine) snapshotFiles() []string {
	names, err := m.disk.Mount(nil).List()
	m.fail(err)
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, ".snap") })
}

func (m *machine) readLatency() time.Duration {
	if stuck := m.stuckReadUntil - m.now; stuck > 0 {
		m.stuckReadUntil = 0
		return stuck
	}
	if m.now < m.slowReadsUntil {
		return m.media.between(0, m.slowRead)
	}
	return m.media.between(0, m.scenario.cold.readTime)
}

func (s strike) slowReads() {
	for _, m := range s.machines {
		if s.scenario.cold != nil && (m == s.victim || s.dice.percent(30)) {
			m.slowReadsUntil, m.slowRead = s.now+s.lasting, s.dice.spread(5*time.Millisecond, 2*time.Second)
		}
	}
}

// stickRead leaves a replica halfway through an entry while its group goes on without it, so
// that it may be sent a snapshot, or be replaced, meanwhile.
func (s strike) stickRead() {
	s.lasting = s.dice.between(longestFault/2, longestFault)
	s.ambushes = append(s.ambushes, &ambush{s, []*probe.Probe{probe.ApplySuspended}, func(s strike) {
		s.victim.stuckReadUntil = s.now + s.lasting
		s.lasting /= 2
		s.isolate()
	}})
}

func (s strike) failRead() { s.failNext(simdisk.OpRead) }

// rotInUse harms files that the node has open. It is restarted in the end, which finds the
// damage if no read has, so that the loss does not come at a time when none is allowed.
func (s strike) rotInUse() {
	m, files := s.victim, s.victim.snapshotFiles()
	p := m.running()
	if p == nil || len(files) == 0 || !s.mayLose() {
		return
	}
	m.damaged, p.rotten, s.lasting = true, true, max(s.lasting, longestFault/2)
	for range 1 + s.dice.IntN(4*len(files)) {
		m.disk.FlipBit(oneOf(s.dice, files...), s.dice.Uint64())
	}
	s.after(s.lasting, func() {
		if m.process == p {
			m.crash(false)
			m.boot()
			s.troubleFor(restartDelay)
		}
	})
}

// awaitRot lets damage come to light. Until then the status rightly counts on the node that has it.
func (c *cluster) awaitRot() {
	c.runUntil(c.now+longestFault, func() bool {
		return !slices.ContainsFunc(c.machines, func(m *machine) bool { return m.running() != nil && m.process.rotten })
	})
}

// inspect lets a check read a fork of a replica's store. That takes no time, meets no fault
// and leaves the replica as it was. It reports false if the files are damaged.
func (m *machine) inspect(store *keyspace.Store, namespace string, look func(*keyspace.Store)) bool {
	if store.Tree().Cold() == 0 {
		look(store)
		return true
	}
	fork := store.Fork([][]byte{[]byte(namespace)})
	defer fork.Release()
	m.inspecting = true
	err := rows.Guard(func() { look(fork) })
	if m.inspecting = false; err != nil && (!m.damaged || !errors.Is(err, vfs.ErrDamaged)) {
		m.violate(checkCellar, fmt.Errorf("node %s cannot read the rows that it left on disk: %w", m.name, err))
	}
	return err == nil
}

// checkContents now and then works a replica's hash out afresh. The running one, by which
// replicas are compared, would not show that a file has the wrong rows.
func (m *machine) checkContents(group wire.GroupID, index uint64, store *keyspace.Store) {
	if store.Tree().Cold() == 0 || !m.thrift.percent(2) {
		return
	}
	m.inspect(store, cellar, func(fork *keyspace.Store) {
		whole := rows.NewTree(new(rows.Journal))
		for row := range fork.Tree().Range(nil, nil) {
			whole.Load(row.Key(), row.Value())
		}
		if m.count(contentsRead); whole.Hash() != store.Tree().Hash() {
			m.violate(checkCellar, fmt.Errorf("node %s has other rows than it was given, at index %d of group %d", m.name, index, group))
		}
	})
}

// checkChanges lets one entry take a replica's changes past their part of the budget, but not two.
func (m *machine) checkChanges(group wire.GroupID, tree *rows.Tree) {
	if cuts, was := m.overfull[tree]; was && cuts == tree.Stats().Cuts {
		m.violate(checkBudget, fmt.Errorf("node %s goes on applying to group %d with %+v", m.name, group, tree.Usage()))
	}
	if delete(m.overfull, tree); tree.Usage().Changes > max(m.budget/4, 2*m.scenario.tuning.LeastCut) {
		m.overfull[tree] = tree.Stats().Cuts
	}
}

// ofBudgeted returns the first complaint about the replicas of a member that has a budget.
func (c *cluster) ofBudgeted(check func(*machine, []wire.ReplicaStatus) error) error {
	for _, m := range c.members() {
		if m.budget > 0 {
			if err := check(m, m.status().Replicas); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *cluster) awaitBudgets() error {
	return c.eventually(recoveryBound, func() error { return c.ofBudgeted((*machine).checkBudgetKept) })
}

func (m *machine) mayHavePins() bool {
	dumps, _ := m.scenario.sidelines()
	return dumps && m.budget > 0
}

// awaitUnpinned requires that nothing holds on to a file. The views of a dump that was given up
// may, for their life.
func (c *cluster) awaitUnpinned() error {
	strays := func() error { return c.ofBudgeted((*machine).checkFolder) }
	if strays() != nil && slices.ContainsFunc(c.members(), (*machine).mayHavePins) {
		c.runFor(txn.PinLife + 2*c.scenario.tuning.ClockSkew)
	}
	return c.eventually(recoveryBound, strays)
}

// checkBudgetKept holds a node at rest to its budget, but for what cannot be evicted.
func (m *machine) checkBudgetKept(replicas []wire.ReplicaStatus) error {
	var shares int64
	for _, r := range replicas {
		t := r.Tier
		if shares += max(t.Budget-1, 0); t.Memory > max(t.Budget, t.Unsaved+t.Fixed+t.Fixed/4) {
			return fmt.Errorf("node %s keeps rows of group %d beyond its budget: %+v", m.name, r.Group, t)
		}
		if t.Unsaved > max(t.Budget/4, m.scenario.tuning.LeastCut) {
			return fmt.Errorf("node %s leaves changes of group %d beyond its budget: %+v", m.name, r.Group, t)
		}
	}
	if shares > m.budget {
		return fmt.Errorf("node %s shares out %d bytes of a budget of %d", m.name, shares, m.budget)
	}
	return nil
}
