package steward

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/router"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/data/handoff"
)

var errDeposed = errors.New("this node no longer leads the shard")

// A mover runs handoff.Run as a coroutine of the worker's loop, and is its Env.
type mover struct {
	steward  *Steward
	group    wire.GroupID
	store    *Store
	progress layout.Progress

	next  func() (struct{}, bool)
	stop  func()
	yield func(struct{}) bool
	// waitingFor is the operation in flight, if any.
	waitingFor *router.Op
}

func (s *Steward) orderFor(group wire.GroupID) (handoff.Order, bool) {
	for _, m := range s.layout.Moves {
		if m.From == group {
			return handoff.Order{Move: m.ID, To: uint32(m.To), Slots: m.Slots, Paused: m.Paused, Cancelled: m.Cancelled, Rate: s.layout.Settings.MoveRate}, true
		}
	}
	return handoff.Order{}, false
}

func (s *Steward) moverOf(group wire.GroupID) *mover {
	if i := slices.IndexFunc(s.movers, func(m *mover) bool { return m.group == group }); i >= 0 {
		return s.movers[i]
	}
	return nil
}

func (s *Steward) startMover(group wire.GroupID, store *Store) {
	m := &mover{steward: s, group: group, store: store}
	m.next, m.stop = iter.Pull(func(yield func(struct{}) bool) {
		m.yield = yield
		// After an error the next regular review starts another, which spaces out the tries.
		if err := handoff.Run(m, store.Source(), s.Host.Tuning.MoveChunkSize); err != nil {
			s.Host.Logger.Info("a move was interrupted", "shard", group, "reason", err)
		} else {
			s.changed.Pull()
		}
	})
	s.movers = append(s.movers, m)
	m.resume()
}

// dismissMovers stops those whose shard has another leader, or another state.
func (s *Steward) dismissMovers() {
	for _, m := range slices.Clone(s.movers) {
		if s.ledStore(m.group) != m.store {
			m.end()
		}
	}
}

func (m *mover) resume() {
	m.steward.Replicas.BetweenEntries(m.group, func() {
		if m.steward.ledStore(m.group) != m.store {
			m.end()
		} else if _, running := m.next(); !running {
			m.end()
		}
	})
}

func (m *mover) end() {
	m.stop()
	if m.waitingFor != nil {
		m.steward.Cancel(m.waitingFor, errDeposed.Error())
		m.waitingFor = nil
	}
	m.steward.movers = slices.DeleteFunc(m.steward.movers, func(other *mover) bool { return other == m })
}

func (m *mover) park() error {
	if !m.yield(struct{}{}) {
		return errDeposed
	}
	return nil
}

func (m *mover) Order() (handoff.Order, bool) { return m.steward.orderFor(m.group) }

func (m *mover) AtSender(op []byte) ([]byte, error) { return m.AtShard(uint32(m.group), op) }

func (m *mover) AtShard(id uint32, op []byte) (reply []byte, err error) {
	m.waitingFor = m.steward.write(wire.GroupID(id), op, func(r []byte, failure *router.Failure) {
		if reply, m.waitingFor = r, nil; failure != nil {
			err = failure
		}
		m.resume()
	})
	if deposed := m.park(); deposed != nil {
		return nil, deposed
	}
	return reply, err
}

func (m *mover) Sleep(d time.Duration) error {
	m.steward.loop.After(d, m.resume)
	return m.park()
}

func (m *mover) Aside(job func() error, ended func()) error {
	var err error
	m.steward.loop.Go(func(context.Context) error {
		err = job()
		return nil
	}, func() {
		if ended(); err != nil {
			m.steward.Replicas.ReadFailed(err)
		}
		m.resume()
	})
	if deposed := m.park(); deposed != nil {
		return deposed
	}
	return err
}

func (m *mover) Now() time.Duration { return m.steward.loop.Now() }

func (m *mover) Reach(p *probe.Probe) { m.steward.loop.Reach(p) }

func (m *mover) Progress(move uint64, copied, total int64) {
	m.progress = layout.Progress{Move: move, Copied: copied, Total: total}
}
