package sim

import (
	"encoding/binary"
	"iter"
	"time"

	"github.com/cespare/xxhash/v2"
)

// A scheduler owns simulated time, and runs one event at a time in its order.
type scheduler struct {
	now    time.Duration
	queue  eventQueue
	digest *xxhash.Digest
	// fiber is the one that is running, if any.
	fiber *fiber
	// failure is the first broken check; it ends the run.
	failure error
}

// An event belongs to a process, or else to the world.
type event struct {
	process *process
	run     func()
}

func (s *scheduler) after(d time.Duration, run func()) { s.schedule(d, event{run: run}) }

func (s *scheduler) schedule(d time.Duration, e event) { s.queue.push(s.now+d, e) }

// runUntil runs events until done holds, a check has failed or the deadline has come.
func (s *scheduler) runUntil(deadline time.Duration, done func() bool) {
	for s.failure == nil && !done() {
		if !s.queue.dueBy(deadline) {
			s.now = max(s.now, deadline)
			return
		}
		turn, next := s.queue.pop()
		s.now = turn.at
		s.record(uint64(turn.at), turn.serial)
		if next.process != nil {
			next.process.execute(next.run)
		} else {
			next.run()
		}
	}
}

func (s *scheduler) runFor(d time.Duration) { s.runUntil(s.now+d, func() bool { return false }) }

func (s *scheduler) fail(err error) {
	if s.failure == nil {
		s.failure = err
	}
}

// record adds two numbers to the digest.
func (s *scheduler) record(a, b uint64) {
	var both [16]byte
	binary.BigEndian.PutUint64(both[:], a)
	binary.BigEndian.PutUint64(both[8:], b)
	s.recordBytes(both[:])
}

func (s *scheduler) recordBytes(b []byte) { _, _ = s.digest.Write(b) } // it cannot fail

// A fiber is code that can wait in the middle, as the users of a disk do. It is a
// coroutine: it runs only while the scheduler waits for it.
type fiber struct {
	scheduler *scheduler
	next      func() (struct{}, bool)
	yield     func(struct{}) bool
	// stop makes every park return false, and returns once the fiber has ended.
	stop func()
}

func (s *scheduler) newFiber(body func()) *fiber {
	f := &fiber{scheduler: s}
	f.next, f.stop = iter.Pull(func(yield func(struct{}) bool) {
		f.yield = yield
		body()
	})
	return f
}

// resume runs the fiber until it parks or ends.
func (f *fiber) resume() {
	f.scheduler.fiber = f
	f.next()
	f.scheduler.fiber = nil
}

// park waits to be resumed. It returns false if the fiber is to end instead.
func (f *fiber) park() bool { return f.yield(struct{}{}) }
