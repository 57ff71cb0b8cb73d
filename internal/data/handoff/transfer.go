package handoff

import (
	"math"
	"time"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// A transfer is a mover's side of one attempt.
type transfer struct {
	*mover
	attempt
	export *keyspace.Export
	chunks uint64 // sent so far
}

// proceed waits out a pause, and returns the order if the attempt is to go on.
func (t *transfer) proceed() (Order, error) {
	for {
		order, ordered := t.env.Order()
		if !ordered || order.Move != t.Move || order.Cancelled ||
			!t.local.in(copying, t.Token) || t.export != nil && t.export.Ended() {
			return order, errAttemptOver
		}
		if !order.Paused {
			return order, nil
		}
		if err := t.env.Sleep(poll); err != nil {
			return order, err
		}
	}
}

func (t *transfer) begin() error {
	for {
		if _, err := t.proceed(); err != nil {
			return err
		}
		out, err := t.atReceiver(op{kind: begin, attempt: t.attempt})
		if err != nil || out.status == done {
			return err
		}
		if err := t.env.Sleep(poll); err != nil {
			return err
		}
		if out.status != busy {
			return errAttemptOver
		}
	}
}

func (t *transfer) send(changes []keyspace.Change) error {
	if len(changes) == 0 {
		return nil
	}
	out, err := t.atReceiver(op{kind: chunk, attempt: t.attempt, chunks: t.chunks, changes: changes})
	t.chunks++
	if err == nil && out.status != done {
		return errAttemptOver
	}
	return err
}

// sendBacklog sends one chunk of it.
func (t *transfer) sendBacklog() (rows int, err error) {
	changes, err := t.export.CatchUp(t.chunkSize, t.env.Aside)
	if err != nil {
		return 0, err
	}
	return len(changes), t.send(changes)
}

// copyAll passes over the range at the ordered rate. The backlog is not held to
// that rate, and gets every other turn if it threatens to outgrow its memory.
func (t *transfer) copyAll() error {
	total := t.local.store.SizeOf(slots.Set{t.slots})
	t.env.Progress(t.Move, 0, total)
	lastAt, lastSize := t.env.Now(), 0
	for relieved := false; ; {
		order, err := t.proceed()
		if err != nil {
			return err
		}
		wait := lastAt + timeToSend(lastSize, order.Rate) - t.env.Now()
		copied, through := t.export.Copied()
		switch {
		case through:
			t.env.Progress(t.Move, max(copied, total), max(copied, total))
			return nil
		case t.export.Cramped() && (!relieved || wait > 0):
			_, err = t.sendBacklog()
			relieved = true
		case wait > 0:
			err = t.env.Sleep(min(wait, poll))
		default:
			t.env.Progress(t.Move, copied, max(copied, total))
			var changes []keyspace.Change
			lastAt, relieved = t.env.Now(), false
			if changes, err = t.export.Copy(t.chunkSize, t.env.Aside); err == nil {
				lastSize, err = sizeOf(changes), t.send(changes)
			}
		}
		if err != nil {
			return err
		}
	}
}

func timeToSend(size int, rate int64) time.Duration {
	if rate <= 0 {
		return 0
	}
	return time.Duration(size) * time.Second / time.Duration(rate)
}

func sizeOf(changes []keyspace.Change) (size int) {
	for _, c := range changes {
		size += len(c.Key) + len(c.Value)
	}
	return size
}

// catchUp sends the backlog in rounds, until one chunk can hold it or a round has
// hardly shrunk it.
func (t *transfer) catchUp() error {
	goal := keyspace.Volume{Rows: math.MaxInt, Bytes: math.MaxInt} // for the round under way
	for left := 0; ; {
		if _, err := t.proceed(); err != nil {
			return err
		}
		backlog := t.export.Backlog()
		if backlog.Within(t.chunkSize) {
			return nil
		}
		if left <= 0 {
			if backlog.Rows >= goal.Rows && backlog.Bytes >= goal.Bytes {
				return nil
			}
			left = backlog.Rows
			goal = keyspace.Volume{Rows: min(goal.Rows, backlog.Rows-backlog.Rows/8), Bytes: min(goal.Bytes, backlog.Bytes-backlog.Bytes/8)}
		}
		sent, err := t.sendBacklog()
		if err != nil {
			return err
		}
		left -= sent
	}
}

func (t *transfer) freeze() error {
	for {
		if err := t.catchUp(); err != nil {
			return err
		}
		out, err := t.atSender(op{kind: freeze, attempt: t.attempt})
		if err != nil || out.status == done {
			return err
		}
		if out.status != busy {
			return errAttemptOver
		}
		if err := t.env.Sleep(poll); err != nil {
			return err
		}
	}
}

// handOver takes two round trips if the backlog fits a chunk. If it gives up
// halfway, Run finds the freeze and resolves it.
func (t *transfer) handOver() error {
	if err := t.await(func() bool { return !t.local.in(copying, t.Token) }); err != nil {
		return err
	}

	// Frozen rows are still reclaimed, so the cut and the legacy are of one instant.
	if !t.local.in(handingOver, t.Token) || t.export.Ended() {
		return errAttemptOver
	}
	legacy := t.local.store.Legacy()
	cut, err := t.export.Drain(t.chunkSize, t.env.Aside)
	if err != nil {
		return err
	}

	last := len(cut) - 1
	for _, changes := range cut[:last] {
		if err := t.send(changes); err != nil {
			return err
		}
	}
	out, err := t.atReceiver(op{kind: activate, attempt: t.attempt, chunks: t.chunks, legacy: legacy, changes: cut[last]})
	if err != nil {
		return err
	}
	if out.status != activated {
		return errAttemptOver
	}
	return t.unfreeze(release, t.attempt)
}
