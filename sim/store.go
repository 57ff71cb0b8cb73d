package sim

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/steward"
	"github.com/patchouli/patchouli/internal/verify/workload"
	"github.com/patchouli/patchouli/linearizability"
	"github.com/patchouli/patchouli/raftnode"
)

// ownWorkload tests the store itself, with commands of every kind.
type ownWorkload struct{}

func (ownWorkload) validate() error { return nil }

func (ownWorkload) fit(s *scenario) {
	s.drawPool()
	if !s.scripted {
		s.drawDisaster()
	}
	s.drawGrowth()
	s.drawCold()
	if treasury, _ := s.sidelines(); treasury && !s.scripted {
		s.drawDumpStalls()
	}
}

func (ownWorkload) bind(c *cluster) subject {
	staleReads := newDice(c.scenario.seed, "stale reads", 0).percent(30)
	opts := workload.Options{TTLs: true, Sharded: true, StaleReads: staleReads, Skew: c.scenario.tuning.ClockSkew}
	opts.Ordered = newDice(c.scenario.seed, "ordered", 0).percent(50)
	s := &storeSubject{cluster: c, workload: workload.New(newDice(c.scenario.seed, "workload", 0).Rand, opts)}
	for id := range c.scenario.clients {
		s.clients = append(s.clients, newClient(s, id))
	}
	s.makeSomeRemote()
	s.auditor = newClient(s, c.scenario.clients)
	s.lookouts.chance = newDice(c.scenario.seed, "lookouts", 0)
	if staleReads {
		c.onStep = s.watch
	}
	return s
}

type storeSubject struct {
	*cluster
	workload *workload.Workload
	clients  []*client
	auditor  *client
	lookouts lookouts
	// sidelines run beside the clients, in namespaces that the history knows nothing of.
	sidelines []sideline
}

func (s *storeSubject) newShard(quota int64, served slots.Range) raftnode.StateMachine {
	return s.slowSweep(steward.NewStore(quota, served))
}

func (s *storeSubject) start() {
	for _, client := range s.clients[:s.scenario.clients] { // a recovery may have hired lookouts already
		s.after(s.scenario.workFrom, client.work)
	}
	if s.scenario.growth != nil {
		s.after(s.scenario.workFrom, newGrower(s.cluster).work)
	}
	s.sidelines = newSidelines(s.cluster)
	for _, sideline := range s.sidelines {
		s.after(s.scenario.workFrom, sideline.start)
	}
}

func (s *storeSubject) keys() []string {
	keys := s.workload.Keys()
	for _, sideline := range s.sidelines {
		keys = append(keys, sideline.keys()...)
	}
	return keys
}

func (s *storeSubject) unfinished() error {
	for _, client := range s.clients {
		if client.busy {
			return fmt.Errorf("client %d never got an answer", client.id)
		}
	}
	return nil
}

func (s *storeSubject) demandWrite(m *machine) error {
	probe := request.Command{Namespace: "probe", Args: [][]byte{[]byte("INCR"), []byte("probe")}}
	return s.demand(m, []request.Request{{Commands: []request.Command{probe}}})
}

// audit reads back all that the workload ever wrote.
func (s *storeSubject) audit(through []*machine) error {
	const pipeline = 8
	turn := 0
	for reads := range slices.Chunk(s.workload.Audit(), pipeline) {
		turn++
		if err := s.demand(through[turn%len(through)], reads); err != nil {
			return err
		}
	}
	return nil
}

// demand requires requests to be answered by the store itself. A tiny queue may be full
// of other work for a while, and such a refusal alone is tried again.
func (s *storeSubject) demand(m *machine, requests []request.Request) error {
	for deadline := s.now + recoveryBound; len(requests) > 0; {
		if p := m.running(); p != nil {
			s.auditor.send(p, requests, recoveryBound, func() {})
			s.runUntil(s.now+2*recoveryBound, func() bool { return !s.auditor.busy })
		}
		var refused []request.Request
		for _, r := range requests {
			switch op := describe(&r); {
			case op.Outcome == linearizability.Answered:
			case isOverload(op.Reply.Text) && s.now < deadline:
				refused = append(refused, request.Request{Commands: r.Commands})
			default:
				return fmt.Errorf("node %s answered %v with %v", m.name, op.Request, op.Reply)
			}
		}
		if requests = refused; len(refused) > 0 {
			s.runFor(pollInterval)
		}
	}
	return nil
}

// isOverload knows the two refusals that Tuning.QueueSize causes.
func isOverload(refusal string) bool {
	return strings.Contains(refusal, "too many requests are waiting") || strings.Contains(refusal, "hold too much data")
}

func (s *storeSubject) check() error {
	return linearizability.Check(s.workload.History(), s.allowance())
}

func (s *storeSubject) ops() int { return len(s.workload.History()) }

func (s *storeSubject) draw(w io.Writer) error {
	return linearizability.Visualize(w, s.workload.History(), s.allowance())
}

func (s *storeSubject) allowance() linearizability.Options {
	return linearizability.Options{Skew: s.scenario.tuning.ClockSkew, ClocksWrong: !s.timingIsPromised()}
}
