package workload_test

import (
	"errors"
	"time"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/internal/data/sm"
	"github.com/patchouli/patchouli/internal/data/txn"
)

// coordinate runs what a machine cannot by itself: a rehearsal, or a request on a
// spread key. It holds no lock afterwards, which a series must bear.
func (c *cluster) coordinate(m *sm.Machine, run []byte, rehearsal bool) []byte {
	program, err := sm.NewProgram(run, nil)
	if err != nil {
		c.t.Fatal(err)
	}
	program.Writes = program.Writes && !rehearsal
	origin := txn.Origin{ID: c.rng.Uint64(), ChunkSize: 1 << 20, Lease: time.Minute, OnBuckets: func(keyspace.Key, int) {}}
	coordinator := txn.NewCoordinator(soleShard{c, m}, &origin, c.rng.Uint64())
	answer, err := coordinator.Execute(program, func([]txn.Use) error { return nil })
	if refusal := txn.Refusal(""); errors.As(err, &refusal) {
		answer, err = reply.AppendError(nil, refusal.Error()), nil
	}
	if err := errors.Join(err, coordinator.Finish()); err != nil {
		c.t.Fatal(err)
	}
	return answer
}

// A soleShard is a coordinator's world, in which one machine has every slot.
type soleShard struct {
	cluster *cluster
	machine *sm.Machine
}

func (soleShard) Owner(int) uint32             { return 1 }
func (soleShard) Redirect(slots.Range, uint32) {}
func (soleShard) Reach(*probe.Probe)           {}
func (soleShard) Release()                     {}
func (soleShard) Sleep(time.Duration) error    { return nil }

func (soleShard) Compute(work func()) error {
	work()
	return nil
}

func (s soleShard) Exchange(messages []txn.Message) error {
	for i, m := range messages {
		messages[i].Result = s.cluster.submit(s.machine, m.Data, m.Path != txn.Logged)
	}
	return nil
}

// submit returns a run's verdict and what follows it.
func (c *cluster) submit(m *sm.Machine, run []byte, readOnly bool) []byte {
	now := max(c.logTime, c.clock().UnixMilli())
	if readOnly {
		if result := m.Read(nil, run, now, c.rng.Uint64()); request.Verdict(result[0]) != request.NeedsLog {
			return result
		}
	}
	if m == c.machine {
		c.logTime = now
	}
	m.Advance(now)
	return m.Apply(nil, run, c.rng.Uint64())
}
