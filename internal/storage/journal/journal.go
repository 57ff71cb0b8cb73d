// Package journal gives the replicas of a node their turns at its one log.
// Whatever they hand in while a sync is under way shares the next one.
package journal

import (
	"fmt"
	"time"

	"github.com/patchouli/patchouli/internal/base/loop"
	"github.com/patchouli/patchouli/internal/storage/wal"
)

// A Journal owns a log and the disk loop that writes it.
type Journal struct {
	// Witness, if set, is shown each update, and what it returns runs as the writer
	// is told that the update is durable.
	Witness func(wal.Update) (acknowledged func())
	// OnSync, if set, is told how long each write took with its sync.
	OnSync func(time.Duration)

	world   loop.World
	loop    loop.Loop
	log     *wal.Log
	commit  *loop.Trigger
	updates []wal.Update
	waiters []waiter
}

type waiter struct {
	loop loop.Loop
	done func()
}

// New returns a Journal that writes to log on the disk loop l.
func New(world loop.World, l loop.Loop, log *wal.Log) *Journal {
	j := &Journal{world: world, loop: l, log: log}
	j.commit = loop.NewTrigger(l, j.sync)
	return j
}

// Write logs update and posts done to the caller's loop once it is durable.
// The writes of one loop are logged, and complete, in order. A failed write stops
// the node: after a failed sync nobody knows what the disk holds.
func (j *Journal) Write(caller loop.Loop, update wal.Update, done func()) {
	if j.Witness != nil {
		acknowledged, tell := j.Witness(update), done
		done = func() { acknowledged(); tell() }
	}
	j.loop.Post(func() {
		j.updates = append(j.updates, update)
		j.waiters = append(j.waiters, waiter{caller, done})
		j.commit.Pull()
	})
}

func (j *Journal) sync() {
	began := j.loop.Now()
	if err := j.log.Append(j.updates); err != nil {
		j.world.Stop(fmt.Errorf("writing the log: %w", err))
		return
	}
	if j.OnSync != nil {
		j.OnSync(j.loop.Now() - began)
	}
	for _, w := range j.waiters {
		w.loop.Post(w.done)
	}
	clear(j.updates)
	clear(j.waiters)
	j.updates, j.waiters = j.updates[:0], j.waiters[:0]
}
