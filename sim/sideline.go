package sim

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/linearizability"
)

// A sideline is a workload that the checker's model does not cover, and that therefore
// fails the run itself.
type sideline interface {
	// start sets it to work until the faults end.
	start()
	// keys returns some that are in use, for moves to aim at.
	keys() []string
	// conclude runs the world for its last checks, through a node of a cluster at peace.
	// An error is a lack of progress.
	conclude(*machine) error
}

func (s *scenario) sidelines() (treasury, registry bool) {
	d := newDice(s.seed, "sidelines", 0)
	return d.percent(30), d.percent(20)
}

func newSidelines(c *cluster) (all []sideline) {
	treasury, registry := c.scenario.sidelines()
	if treasury {
		all = append(all, newTreasury(c))
	}
	if registry {
		all = append(all, newRegistrar(c), newLandlord(c), newHoarder(c))
	}
	if newDice(c.scenario.seed, "dispatch", 0).percent(20) {
		all = append(all, newDispatcher(c))
	}
	if newDice(c.scenario.seed, "news", 0).percent(25) {
		all = append(all, newCrier(c))
	}
	if newDice(c.scenario.seed, "scripts", 0).percent(25) {
		all = append(all, newScribes(c))
	}
	if newDice(c.scenario.seed, "chronicle", 0).percent(15) {
		all = append(all, newChronicler(c))
	}
	if c.scenario.cold != nil && c.scenario.growth == nil && newDice(c.scenario.seed, "cellar", 0).percent(60) {
		all = append(all, newCellarer(c))
	}
	return all
}

func (c *cluster) concludeSidelines() error {
	store, ok := c.subject.(*storeSubject)
	if !ok {
		return nil
	}
	for i, sideline := range store.sidelines {
		members := c.members()
		if err := sideline.conclude(members[(int(c.scenario.seed%maxNodes)+i)%len(members)]); err != nil {
			return noRecovery(err)
		}
	}
	return nil
}

// requestIn makes a request of one command, or of several that run all or not at all.
func requestIn(namespace, format string, args ...any) request.Request {
	var r request.Request
	for line := range strings.SplitSeq(fmt.Sprintf(format, args...), ";") {
		r.Commands = append(r.Commands, request.Command{Namespace: namespace, Args: bytes.Fields([]byte(line))})
	}
	r.Transaction, r.AllOrNothing = len(r.Commands) > 1, len(r.Commands) > 1
	return r
}

// ask runs the world until a request has been answered by the store itself.
func (m *machine) ask(r request.Request) (answer linearizability.Reply, err error) {
	for deadline := m.now + recoveryBound; m.running() != nil; m.runFor(pollInterval) {
		x := &exchange{process: m.process, requests: []request.Request{r}, done: func() {}}
		x.start(recoveryBound)
		m.runUntil(m.now+2*recoveryBound, func() bool { return x.over })
		switch op := describe(&x.requests[0]); {
		case op.Outcome == linearizability.Answered || isOverQuota(op.Reply):
			return op.Reply, nil
		case !isOverload(op.Reply.Text) || m.now >= deadline:
			return op.Reply, fmt.Errorf("node %s answered %v with %v", m.name, op.Request, op.Reply)
		}
	}
	return answer, fmt.Errorf("node %s does not run", m.name)
}

func isOverQuota(r linearizability.Reply) bool {
	return r.Kind == linearizability.Error && strings.HasPrefix(r.Text, "OOM ")
}
