package saved

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/patchouli/patchouli/client"
)

// A Job is an answer on its way to the store.
type Job interface {
	// Size returns the bytes that the job holds, which must not change.
	Size() int
	// Write stores the answer, unless a newer one is there. It must be safe to repeat after any error.
	Write(ctx context.Context, c *client.Client) error
}

// Limits of one Queue, which count the jobs that are being written too.
const (
	MaxQueued      = 10_000
	MaxQueuedBytes = 64 << 20
	// maxWriters is how many writes are under way at once. The store joins them into few syncs.
	maxWriters = 64
)

// Why a queue refuses a job.
var (
	ErrFull   = fmt.Errorf("the queue of answers to save is full, at %d answers or %d MiB", MaxQueued, MaxQueuedBytes>>20)
	ErrClosed = errors.New("the function has been closed")
)

// A Queue writes jobs in the background, in order for each ID. A job replaces the
// one that waits under its ID, so a busy key takes two places at most.
type Queue struct {
	write   func(context.Context, Job) error
	ctx     context.Context
	abort   context.CancelFunc
	running sync.WaitGroup

	mu          sync.Mutex
	lanes       map[string]*lane
	ready       []*lane // those with a job that waits, and none being written
	jobs, bytes int
	writers     int
	closed      bool
	abandoned   int
}

// A lane holds the jobs of one ID.
type lane struct {
	id               string
	writing, waiting *Receipt
}

// A Receipt tells what became of a job, or of the one that replaced it.
type Receipt struct {
	job  Job
	done chan struct{}
	err  error
}

// Wait returns the error of the job's write, or the context's.
func (r *Receipt) Wait(ctx context.Context) error {
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// NewQueue returns a queue that passes each job to write once. That must return soon after its context ends.
func NewQueue(write func(context.Context, Job) error) *Queue {
	ctx, abort := context.WithCancel(context.Background())
	return &Queue{write: write, ctx: ctx, abort: abort, lanes: map[string]*lane{}}
}

// Put queues a job, and never waits.
func (q *Queue) Put(id string, job Job) (*Receipt, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.lanes[id]
	if l == nil {
		l = &lane{id: id}
	}
	jobs, bytes := q.jobs+1, q.bytes+job.Size()
	if l.waiting != nil {
		jobs, bytes = jobs-1, bytes-l.waiting.job.Size()
	}
	switch {
	case q.closed:
		return nil, ErrClosed
	case jobs > MaxQueued || bytes > MaxQueuedBytes:
		return nil, ErrFull
	}
	q.lanes[id], q.jobs, q.bytes = l, jobs, bytes
	if l.waiting == nil {
		l.waiting = &Receipt{done: make(chan struct{})}
		if l.writing == nil {
			q.ready = append(q.ready, l)
			if q.writers < maxWriters {
				q.writers++
				q.running.Go(q.work)
			}
		}
	}
	l.waiting.job = job
	return l.waiting, nil
}

// Latest returns the newest job of an ID that has not been written yet, or nil.
func (q *Queue) Latest(id string) Job {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch l := q.lanes[id]; {
	case l == nil:
		return nil
	case l.waiting != nil:
		return l.waiting.job
	default:
		return l.writing.job
	}
}

// Close refuses further jobs, and waits for the others. Once ctx ends it
// abandons them, and it returns how many it has abandoned.
func (q *Queue) Close(ctx context.Context) int {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	defer context.AfterFunc(ctx, q.abort)()
	q.running.Wait()
	q.abort()
	return q.abandoned
}

// work writes jobs until none is ready.
func (q *Queue) work() {
	for l := q.next(); l != nil; l = q.next() {
		q.finish(l, q.write(q.ctx, l.writing.job))
	}
}

func (q *Queue) next() *lane {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.ready) == 0 {
		q.writers--
		return nil
	}
	l := q.ready[0]
	q.ready[0], q.ready = nil, q.ready[1:]
	l.writing, l.waiting = l.waiting, nil
	return l
}

func (q *Queue) finish(l *lane, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	r := l.writing
	q.jobs, q.bytes = q.jobs-1, q.bytes-r.job.Size()
	l.writing, r.job, r.err = nil, nil, err
	close(r.done)
	if err != nil && q.ctx.Err() != nil {
		q.abandoned++
	}
	if l.waiting != nil {
		q.ready = append(q.ready, l)
	} else {
		delete(q.lanes, l.id)
	}
}
