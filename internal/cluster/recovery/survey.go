package recovery

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

const (
	// surveyTime is how long a node may take to answer, before it counts as lost.
	surveyTime = 2 * time.Second
	maxWaiters = 64
)

// ErrPending means that a call has no answer yet, and is to be made again. Any other
// error is a refusal.
var ErrPending = errors.New("the recovery is under way")

// The refusals.
var (
	ErrNotNeeded = errors.New("the controller and every shard have a majority, so there is nothing to recover")
	ErrOutdated  = errors.New("that confirmation is not of the present preview; preview the recovery again")
	ErrNoHolder  = errors.New("only routers survive, and they hold no data; found a new cluster, and restore a dump")
)

// A survey gathers inventories, for all who ask meanwhile.
type survey struct {
	id      uint64
	began   time.Duration
	newest  *layout.Map
	answers map[wire.NodeID]message
	waiters []func(preview, error)
}

// A preview is a report with the decree that would carry it out, but for its cluster's ID.
type preview struct {
	report Report
	decree decree
	// underWay holds the confirmations of the decrees that survivors are halted under.
	underWay []string
}

// Preview says what a recovery would do.
func (a *Agent) Preview(done func(Report, error)) {
	a.askAround(func(p preview, err error) { done(p.report, err) })
}

// Recover starts the recovery that was previewed, and answers ErrPending until this node
// has been rebuilt by it.
func (a *Agent) Recover(confirmation string, done func(Report, error)) {
	switch {
	case a.charter != nil && a.charter.Report.Confirmation == confirmation:
		done(a.charter.Report, nil)
	case a.busy, a.vow != nil && a.vow.Confirmation == confirmation:
		done(Report{}, ErrPending)
	default:
		a.askAround(func(p preview, err error) { done(Report{}, cmp.Or(err, a.convene(p, confirmation))) })
	}
}

func (a *Agent) convene(p preview, confirmation string) error {
	switch {
	case slices.Contains(p.underWay, confirmation): // through another node
	case p.decree.Survivors == nil || p.decree.Confirmation != confirmation:
		return ErrOutdated
	default:
		p.decree.Ballot.Cluster = a.Loop.Rand().Uint64()
		a.obey(p.decree)
	}
	return ErrPending
}

func (a *Agent) askAround(done func(preview, error)) {
	switch s := a.survey; {
	case s == nil:
		a.survey = &survey{id: a.Loop.Rand().Uint64(), began: a.Loop.Now(), newest: a.Map(), answers: map[wire.NodeID]message{}}
		a.survey.waiters = append(a.survey.waiters, done)
		a.askAgain()
	case len(s.waiters) < maxWaiters:
		s.waiters = append(s.waiters, done)
	default:
		done(preview{}, ErrPending)
	}
}

func (a *Agent) askAgain() {
	s := a.survey
	silent := a.addressesOf(slices.DeleteFunc(slices.Clone(s.newest.Nodes), s.hasHeard))
	if len(silent) > 0 && a.Loop.Now()-s.began < surveyTime {
		a.sendToAll(slices.Concat(silent, a.Plan.Contacts()), message{Question: &question{s.id, s.newest.Version}})
		a.Loop.After(repeatInterval, a.askAgain)
		return
	}
	a.survey = nil
	p, err := a.conclude(s, silent)
	for _, done := range s.waiters {
		done(p, err)
	}
}

func (s *survey) hasHeard(n layout.Node) bool {
	answer, ok := s.answers[n.ID]
	return ok && answer.Store == n.Store
}

// addressesOf returns the best that is known of each node.
func (a *Agent) addressesOf(nodes []layout.Node) (addrs []string) {
	known := map[wire.NodeID]string{}
	if a.halt != nil {
		for _, entry := range a.halt.book {
			known[entry.Node] = entry.Addr
		}
	} else if !a.Halted() {
		for _, peer := range a.Peers() {
			known[peer.ID] = peer.Addr
		}
	}
	known[a.self.Node] = a.self.Addr
	for _, n := range nodes {
		addrs = append(addrs, cmp.Or(known[n.ID], n.Addr))
	}
	return addrs
}

func (a *Agent) answerQuestion(m message) {
	answer := func(copies []Copy) {
		own := inventory{Survey: m.Question.Survey, Copies: copies}
		if a.Map().Version > m.Question.MapVersion {
			own.Map = a.Map().Append(nil)
		}
		if a.vow != nil {
			own.Halted = &a.vow.decree
		}
		a.send(m.Sender.Addr, message{Inventory: &own})
	}
	if a.halt != nil {
		answer(a.halt.committed)
	} else if !a.Halted() {
		a.Gather(answer)
	}
}

func (a *Agent) hearInventory(m message) {
	s := a.survey
	if s == nil || m.Inventory.Survey != s.id {
		return
	}
	s.answers[m.Sender.Node] = m
	if theirs, err := layout.DecodeMap(m.Inventory.Map); err == nil && theirs.Version > s.newest.Version {
		s.newest = theirs
	}
}

func (a *Agent) conclude(s *survey, silent []string) (p preview, err error) {
	d := decree{Ballot: ballot{Generation: s.newest.Lineage.Generation + 1}, From: s.newest.Cluster, Convener: a.self.Node, Outcasts: silent}
	var copies []Copy
	for _, n := range s.newest.Nodes {
		if !s.hasHeard(n) {
			continue
		}
		answer := s.answers[n.ID]
		n.Addr, n.Boot = answer.Sender.Addr, answer.Sender.Boot
		d.Survivors, copies = append(d.Survivors, n), append(copies, answer.Inventory.Copies...)
		if halted := answer.Inventory.Halted; halted != nil {
			d.Ballot.Generation, p.underWay = max(d.Ballot.Generation, halted.Ballot.Generation+1), append(p.underWay, halted.Confirmation)
		}
	}
	foreseen := foresee(s.newest, d.Survivors, copies)
	switch {
	case !d.names(a.Folder.Identity.Store):
		return preview{}, ErrPending
	case foreseen.isWhole() && p.underWay == nil:
		return preview{}, ErrNotNeeded
	case !slices.ContainsFunc(d.Survivors, func(n layout.Node) bool { return !n.Router }):
		return preview{}, ErrNoHolder
	}
	// The end of a sender's log may yet turn out to release what it has frozen.
	p.report, d.Floors = foreseen.report(union(foreseen.emptied, foreseen.thawed)), foreseen.floors()
	d.Confirmation, err = confirmationOf(d, p.report)
	p.report.Confirmation, p.decree = d.Confirmation, d
	return p, err
}

// confirmationOf sums up who survives and what is lost. It leaves out what changes while
// the shards that have a majority go on serving.
func confirmationOf(d decree, r Report) (string, error) {
	var stores []uint64
	for _, n := range d.Survivors {
		stores = append(stores, n.Store)
	}
	essence, err := json.Marshal(struct {
		From, Generation uint64
		Stores           []uint64
		Floors           floors
		LostSlots        string
	}{d.From, d.Ballot.Generation, stores, d.Floors, r.LostSlots.String()})
	return fmt.Sprintf("%08x", xxhash.Sum64(essence)>>32), err
}
