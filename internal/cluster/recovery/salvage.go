package recovery

import (
	"cmp"
	"context"
	"fmt"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/consensus"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/internal/data/rows"
	"github.com/patchouli/patchouli/internal/data/txn"
	"github.com/patchouli/patchouli/internal/storage/snapshot"
	"github.com/patchouli/patchouli/internal/storage/wal"
)

// Storage is a halted node's replicas, as it has read them.
type Storage struct {
	Log       *wal.Log
	Files     *snapshot.Store
	ChunkSize int
	Stored    map[wire.ReplicaID]consensus.Stored
	// Assign returns the replicas that a map gives to the node.
	Assign func(*layout.Map) []consensus.Assignment
}

// A salvage is a halted node's work on its replicas. Its methods take long, so they run as
// jobs, one at a time.
type salvage struct {
	Storage
	remains map[wire.GroupID]*consensus.Remains
	// committed describes them without the ends of their logs, as a running node would.
	committed []Copy
	pledge    pledge
	// census is set once a draft has changed them, and founded is then those that it has chosen.
	census  *census
	founded []consensus.Assignment
}

func (s *salvage) replay(ctx context.Context, m *layout.Map) error {
	s.remains = map[wire.GroupID]*consensus.Remains{}
	s.pledge.Map, s.pledge.Debts = m.Append(nil), map[wire.GroupID][]txn.Debt{}
	for _, a := range s.Assign(m) {
		if err := ctx.Err(); err != nil {
			return err
		}
		r, err := consensus.Exhume(a, s.Stored[a.ID])
		if err != nil {
			return err
		}
		machine, _ := r.Machine()
		s.remains[a.Group], s.committed = r, append(s.committed, Describe(r.Holding, machine))
		if err := r.ApplyTail(); err != nil {
			return err
		}
		if err := rows.Guard(func() { s.addToPledge(r) }); err != nil {
			return err
		}
	}
	s.Stored = nil
	return nil
}

func (s *salvage) addToPledge(r *consensus.Remains) {
	machine, now := r.Machine()
	p, c := &s.pledge, Describe(r.Holding, machine)
	c.Time = now
	p.Copies = append(p.Copies, c)
	switch machine := machine.(type) {
	case store:
		p.Debts[c.Group], p.Allowances = machine.Participant().Debts(), max(p.Allowances, machine.AllowancesSerial())
	case interface{ Map() *layout.Map }:
		if c.Group == layout.Controller && machine.Map() != nil {
			p.Controllers = machine.Map().Append(nil)
		}
	}
}

// mend carries out a draft in memory, unless that has been done. The controller needs
// nothing, since it starts from the map.
func (s *salvage) mend(c *charter, m *layout.Map) (err error) {
	if s.census != nil {
		return nil
	}
	var buckets []keyspace.Bucket
	chosen := map[wire.GroupID]*consensus.Remains{}
	for _, a := range s.Assign(m) {
		if a.Group == layout.Controller {
			continue
		}
		r := s.remains[a.Group]
		if r == nil {
			if r, err = consensus.Exhume(a, consensus.Stored{}); err != nil {
				return err
			}
		}
		chosen[a.Group], s.founded = r, append(s.founded, a)
		p, ok := participantOf(r)
		if !ok {
			continue
		}
		own, err := mendShard(p, c, m.Group(a.Group).Slots)
		if err != nil {
			return fmt.Errorf("mending shard %d: %w", a.Group, err)
		}
		buckets = append(buckets, own...)
	}
	s.remains, s.census = chosen, &census{c.Ballot, buckets}
	return nil
}

func mendShard(p txn.Participant, c *charter, served slots.Set) (buckets []keyspace.Bucket, err error) {
	unreadable := rows.Guard(func() {
		var inDoubt slots.Set
		if inDoubt, err = p.Conclude(c.Debts); err != nil {
			return
		}
		p.Shard.Reseat(served)
		p.Store.BeginGeneration(c.Ballot.Generation, union(c.Exposed, inDoubt))
		buckets = p.Store.Buckets()
	})
	return buckets, cmp.Or(unreadable, err)
}

func participantOf(r *consensus.Remains) (txn.Participant, bool) {
	machine, _ := r.Machine()
	if s, ok := machine.(store); ok {
		return s.Participant(), true
	}
	return txn.Participant{}, false
}

// rebuild stores the new replicas beside the old. A start with the old map deletes the
// former, and one with the new map the latter.
func (s *salvage) rebuild(ctx context.Context, c *charter, m *layout.Map) error {
	if err := s.mend(c, m); err != nil {
		return err
	}
	var updates []wal.Update
	for _, a := range s.founded {
		r, now := s.remains[a.Group], int64(0)
		if p, ok := participantOf(r); ok {
			if err := rows.Guard(func() { p.Store.Respread(c.Spreads) }); err != nil {
				return err
			}
		}
		if len(c.Exposed.Intersect(m.Group(a.Group).Slots)) > 0 {
			now = c.Time
		}
		update, err := r.Refound(ctx, s.Files, a.ID, now, s.ChunkSize)
		if err != nil {
			return err
		}
		updates = append(updates, update)
	}
	return s.Log.Append(updates)
}
