package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/linearizability"
)

const (
	jobsNamespace = "jobs"
	// jobPrefix tells a job from the other words of a reply.
	jobPrefix = "job"
	// The last of the queues is a sorted set.
	listQueue, otherListQueue, rankedQueue = "inbox", "spill", "ranked"
)

// A dispatcher has workers wait for jobs by blocking commands, some for as long as it takes.
// The history shows that each such command is atomic. This shows that they wait and are woken.
type dispatcher struct {
	*cluster
	dice    dice
	workers []*jobWorker
	jobs    []jobState
	// doubts counts the pops that are under way, or whose outcome nobody has learned.
	doubts int
}

type jobState struct {
	pushed linearizability.Outcome
	taken  bool
}

type jobWorker struct {
	remote *remoteCaller // or nil
	queue  string        // the first that it waits for
	pop    *exchange     // the last that it sent to a node directly
}

func newDispatcher(c *cluster) *dispatcher {
	d := &dispatcher{cluster: c, dice: newDice(c.scenario.seed, "dispatcher", 0)}
	for i := range 3 + d.dice.IntN(4) {
		w := &jobWorker{}
		if d.dice.percent(25) {
			w.remote = newRemoteCaller(c, fmt.Sprint("remote worker ", i))
		}
		d.workers = append(d.workers, w)
	}
	return d
}

func (*dispatcher) keys() []string { return []string{listQueue, otherListQueue, rankedQueue} }

func (d *dispatcher) start() {
	for _, w := range d.workers {
		d.work(w)
	}
	d.produce()
}

// newJobs returns the command that queues so many, and what to call with its outcome.
func (d *dispatcher) newJobs(queue string, n int) (push request.Request, pushed func(linearizability.Outcome)) {
	first, command, score := len(d.jobs), "RPUSH "+queue, ""
	if queue == rankedQueue {
		command, score = "ZADD "+queue, " 1"
	}
	for i := range n {
		command += fmt.Sprintf("%s %s%d", score, jobPrefix, first+i)
		d.jobs = append(d.jobs, jobState{pushed: linearizability.Unknown})
	}
	return requestIn(jobsNamespace, "%s", command), func(outcome linearizability.Outcome) {
		for i := range n {
			d.jobs[first+i].pushed = outcome
		}
	}
}

func (d *dispatcher) produce() {
	if d.healed {
		return
	}
	d.after(d.dice.spread(20*time.Millisecond, 3*time.Second), d.produce)
	if p := oneOf(d.dice, d.machines...).running(); p != nil {
		push, pushed := d.newJobs(oneOf(d.dice, d.keys()...), 1+d.dice.IntN(3))
		x := &exchange{process: p, requests: []request.Request{push}}
		x.done = func() { pushed(describe(&x.requests[0]).Outcome) }
		x.start(tryTimeout)
	}
}

func (d *dispatcher) work(w *jobWorker) {
	if d.healed {
		return
	}
	next := func() { d.after(d.dice.spread(time.Millisecond, time.Second), func() { d.work(w) }) }
	p := oneOf(d.dice, d.machines...).running()
	if p == nil {
		next()
		return
	}
	timeout := d.dice.spread(10*time.Millisecond, 2*time.Second).Truncate(time.Millisecond)
	if w.remote == nil && d.dice.percent(60) {
		timeout = 0
	}
	requests, unblocked := []request.Request{d.drawPop(w, timeout)}, false
	end := d.beginPop(&requests[0], timeout, &unblocked, next)
	if w.remote != nil {
		w.remote.call(p.machine, requests, 2*tryTimeout, end)
		return
	}
	x, patience := &exchange{process: p, requests: requests, done: end}, time.Hour
	switch early := d.dice.spread(time.Millisecond, 2*time.Second); d.dice.IntN(10) {
	case 0:
		patience = early
	case 1:
		p.after(early, func() {
			if unblocked = true; !x.over {
				p.node.Routing().Post(x.call.Unblock)
			}
		})
	}
	w.pop = x
	x.start(patience)
}

func (d *dispatcher) drawPop(w *jobWorker, timeout time.Duration) request.Request {
	forms := []string{"BLPOP %[1]s %[3]v", "BRPOP %[1]s %[2]s %[3]v", "BLMOVE %[1]s done LEFT RIGHT %[3]v", "BLMPOP %[3]v 2 %[1]s %[2]s LEFT"}
	other := otherListQueue
	switch w.queue = oneOf(d.dice, d.keys()...); w.queue {
	case otherListQueue:
		other = listQueue
	case rankedQueue:
		forms, other = []string{"BZPOPMIN %[1]s %[3]v", "BZMPOP %[3]v 2 %[2]s %[1]s MAX"}, "absent"
	}
	return requestIn(jobsNamespace, oneOf(d.dice, forms...), w.queue, other, timeout.Seconds())
}

// beginPop returns what to call when a pop has all the reply that it will get.
func (d *dispatcher) beginPop(r *request.Request, timeout time.Duration, unblocked *bool, done func()) (end func()) {
	began := d.now
	d.doubts++
	return func() {
		op := describe(r)
		d.recordBytes(r.Reply)
		d.tracef("a worker, after %v: %v -> %v", d.now-began, op.Request, op.Reply)
		if op.Outcome != linearizability.Unknown {
			d.doubts--
		}
		switch taken := d.take(op.Reply); {
		case op.Outcome != linearizability.Answered:
		case len(taken) > 0 && d.now-began > d.scenario.tuning.ElectionTimeout():
			d.count(servedAfterWaiting)
		case len(taken) == 0 && (op.Reply.Kind != linearizability.Null || !*unblocked && (timeout == 0 || d.now-began < timeout)):
			d.violate(checkBlocking, fmt.Errorf("%v was answered with %v after %v", op.Request, op.Reply, d.now-began))
		}
		done()
	}
}

// take marks the jobs in a reply as handed out, and returns them.
func (d *dispatcher) take(r linearizability.Reply) (jobs []int) {
	for _, item := range r.Items {
		jobs = append(jobs, d.take(item)...)
	}
	if number, ok := strings.CutPrefix(r.Text, jobPrefix); ok {
		job := amountOf(number)
		if d.jobs[job].taken {
			d.violate(checkBlocking, fmt.Errorf("%s was handed out twice", r.Text))
		}
		d.jobs[job].taken, jobs = true, append(jobs, job)
	}
	return jobs
}

func (d *dispatcher) conclude(m *machine) error {
	if err := d.eventually(recoveryBound, func() error { return d.feedAWorker(m) }); err != nil {
		return err
	}
	if err := d.account(m); err != nil {
		return err
	}
	// A leader may change even now, which rightly leaves the waking to a renewal.
	var complaint error
	for try := range 3 {
		if complaint = d.serveACrowd(m, fmt.Sprint("crowd", len(d.jobs), "-", try)); complaint == nil {
			break
		}
	}
	return complaint
}

// feedAWorker complains while any waits, and adds a job only if there is none for it.
func (d *dispatcher) feedAWorker(m *machine) error {
	for _, w := range d.workers {
		if w.pop == nil || w.pop.over || !slices.Contains(d.members(), w.pop.process.machine) {
			continue
		}
		if exists, err := m.ask(requestIn(jobsNamespace, "EXISTS %s", w.queue)); err != nil || exists.Int == 1 {
			return errors.Join(err, fmt.Errorf("a worker at node %s waits, although %s has a job", w.pop.process.name, w.queue))
		}
		return errors.Join(d.push(m, w.queue, 1), errors.New("a worker still waits"))
	}
	return nil
}

func (d *dispatcher) push(m *machine, queue string, n int) error {
	push, pushed := d.newJobs(queue, n)
	_, err := m.ask(push)
	if err == nil {
		pushed(linearizability.Answered)
	}
	return err
}

// account takes what is left. Only a pop whose outcome is unknown can excuse a missing job.
func (d *dispatcher) account(m *machine) error {
	left, err := m.ask(requestIn(jobsNamespace, "LPOP %s 9999;LPOP %s 9999;ZPOPMIN %s 9999", listQueue, otherListQueue, rankedQueue))
	if err != nil {
		return err
	}
	d.take(left)
	var missing []int
	for i, job := range d.jobs {
		if job.taken && job.pushed == linearizability.NotApplied {
			d.violate(checkBlocking, fmt.Errorf("%s%d was handed out, although its push was refused", jobPrefix, i))
		}
		if !job.taken && job.pushed == linearizability.Answered {
			missing = append(missing, i)
		}
	}
	if len(missing) > d.doubts {
		d.violate(checkBlocking, fmt.Errorf("the jobs %v are lost, and only %d pops are in doubt", missing, d.doubts))
	}
	return nil
}

// serveACrowd requires a lone job to go to the oldest of a node's waiters, and one push to
// serve all the others. Where disks and network are quick, that is sooner than a renewal.
func (d *dispatcher) serveACrowd(m *machine, queue string) error {
	s, p := &d.scenario, m.running()
	if p == nil {
		return fmt.Errorf("node %s does not run", m.name)
	}
	var crowd []*exchange
	for range 3 {
		x := &exchange{process: p, requests: []request.Request{requestIn(jobsNamespace, "BLPOP %s 0", queue)}, done: func() {}}
		x.start(3 * recoveryBound)
		crowd = append(crowd, x)
		d.runFor(s.tuning.Renewal() / 6)
	}
	served := func() (n int) {
		for _, x := range crowd {
			if x.over && describe(&x.requests[0]).Reply.Kind == linearizability.Array {
				n++
			}
		}
		return n
	}
	began, oldestFirst := d.now, false
	for _, total := range []int{1, len(crowd)} {
		if err := d.push(m, queue, total-served()); err != nil {
			return err
		}
		d.runUntil(d.now+recoveryBound, func() bool { return served() >= total })
		oldestFirst = oldestFirst || total == 1 && crowd[0].over
	}
	for _, x := range crowd {
		d.take(describe(&x.requests[0]).Reply)
	}
	quick := s.latency+s.syncTime+s.cpuDelay < 5*time.Millisecond
	if served() < len(crowd) || quick && (!oldestFirst || d.now-began > s.tuning.Renewal()/4) {
		return fmt.Errorf("%d of %d waiters at node %s were served, after %v (the oldest first: %v)", served(), len(crowd), m.name, d.now-began, oldestFirst)
	}
	return nil
}
