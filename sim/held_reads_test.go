package sim

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/base/tuning"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/verify/simdisk"
	"github.com/patchouli/patchouli/linearizability"
)

const (
	shelved = 400
	// promptly is far less than any wait after which a request is sent elsewhere.
	promptly = 50 * time.Millisecond
)

var jar = strings.Repeat("x", 1000)

// A larder is a calm cluster of three nodes, each with one worker and a budget that the keys
// {b}0, {b}1 and so on exceed. Those are on shard 1, as are b and c, while a is on shard 2.
type larder struct {
	*cluster
	t *testing.T
}

func newLarder(t *testing.T, tune func(*tuning.Tuning)) larder {
	t.Helper()
	s := scenario{
		seed: 1, nodes: 3, founders: 3, shards: 2, workers: 1, clients: 1,
		settings: layout.Settings{Replicas: 3, MoveRate: 32 << 20},
		tuning:   tuning.Default(),
		latency:  time.Millisecond, syncTime: time.Millisecond, cpuDelay: 10 * time.Microsecond,
		cold: &coldness{budgets: []int64{128 << 10}, readTime: 100 * time.Microsecond},
	}
	s.tuning.SegmentSize, s.tuning.LeastCut, s.tuning.GapRows = 64<<10, 16<<10, 4
	tune(&s.tuning)
	l := larder{newCluster(s, ownWorkload{}, nil), t}
	t.Cleanup(l.dismantle)
	l.settle(t)
	for chunk := range shelved / 10 {
		var commands []string
		for i := range 10 {
			commands = append(commands, fmt.Sprintf("SET {b}%d %s", 10*chunk+i, jar))
		}
		l.want(l.start(l.machines[0], commands...), recoveryBound, "OK")
	}
	l.runFor(time.Second)
	return l
}

func (l larder) start(m *machine, pipeline ...string) *exchange {
	x := &exchange{process: m.process, done: func() {}}
	for _, command := range pipeline {
		x.requests = append(x.requests, requestIn(request.DefaultNamespace, "%s", command))
	}
	x.start(recoveryBound)
	return x
}

// want requires every reply of a pipeline to come in time, and to contain a text.
func (l larder) want(x *exchange, within time.Duration, text string) {
	l.t.Helper()
	if l.runUntil(l.now+within, func() bool { return x.over }); l.failure != nil {
		l.t.Fatal(l.failure)
	}
	for _, r := range x.requests {
		if !x.over || !bytes.Contains(r.Reply, []byte(text)) || describe(&r).Reply.Kind == linearizability.Error {
			l.t.Fatalf("%s has the reply %.60q after %v", r.Commands[0].Args[:2], r.Reply, within)
		}
	}
}

func (l larder) replicaOn(m *machine) wire.ReplicaStatus { return m.status().Replicas[1] }

// find returns a node that leads shard 1, or one that does not.
func (l larder) find(leading bool) *machine {
	return l.machines[slices.IndexFunc(l.machines, func(m *machine) bool { return l.replicaOn(m).InOffice == leading })]
}

// A hold keeps a node's reads of its disk waiting.
type hold struct {
	*machine
	waiting []*fiber
}

func holdReads(m *machine) *hold {
	h := &hold{machine: m}
	m.beforeDiskOp = func(op simdisk.Op) error {
		if f := m.fiber; op == simdisk.OpRead {
			if h.waiting = append(h.waiting, f); !f.park() {
				return simdisk.ErrCrashed
			}
		}
		return nil
	}
	return h
}

func (h *hold) end() {
	h.beforeDiskOp = nil
	for _, f := range h.waiting {
		h.process.later(0, f.resume)
	}
}

// startHeld returns the first of some commands on the shelved keys that has to wait for a held disk.
func (l larder) startHeld(h *hold, format string) *exchange {
	l.t.Helper()
	for i := range shelved {
		before := len(h.waiting)
		x := l.start(h.machine, fmt.Sprintf(format, (37*i+101*before)%shelved))
		if l.runUntil(l.now+promptly, func() bool { return x.over || len(h.waiting) > before }); len(h.waiting) > before {
			return x
		}
	}
	l.t.Fatal("no key is cold")
	return nil
}

func TestAColdReadHoldsUpNothingElse(t *testing.T) {
	for _, leading := range []bool{true, false} {
		t.Run(fmt.Sprint("leading ", leading), func(t *testing.T) {
			l := newLarder(t, func(*tuning.Tuning) {})
			m := l.find(leading)
			l.want(l.start(m, "SET c old", "SET a old"), promptly, "OK")
			h := holdReads(m)
			// Each is in a batch of its own, and they are more than a router has in flight.
			var cold []*exchange
			for range l.scenario.tuning.Batches + 1 {
				cold = append(cold, l.startHeld(h, "GET {b}%d"))
			}
			cold = append(cold, l.start(m, "KEYS {b}*"))

			// These two leave in one batch, the cold one first.
			cold = append(cold, l.start(m, fmt.Sprint("GET ", string(cold[0].requests[0].Commands[0].Args[1]))))
			l.want(l.start(m, "GET c"), promptly, "old")
			for _, key := range []string{"c", "a"} {
				l.want(l.start(m, "SET "+key+" new"), promptly, "OK")
				l.want(l.start(m, "GET "+key), promptly, "new")
			}
			if slices.ContainsFunc(cold, func(x *exchange) bool { return x.over }) {
				t.Fatal("a cold read has ended without the disk")
			}
			h.end()
			for _, x := range cold {
				if string(x.requests[0].Commands[0].Args[0]) == "KEYS" {
					l.want(x, time.Second, "{b}399")
				} else {
					l.want(x, time.Second, jar)
				}
			}
			l.settle(t)
		})
	}
}

func TestALongReadEndsWhenNobodyWaitsForIt(t *testing.T) {
	l := newLarder(t, func(*tuning.Tuning) {})
	m, forked, reads := l.find(false), l.reached[probe.ReadForked], 0
	const slow = 500 * time.Millisecond
	m.beforeDiskOp = func(op simdisk.Op) error {
		if f := m.fiber; op == simdisk.OpRead && l.reached[probe.ReadForked] > forked {
			reads++
			if m.process.later(slow, f.resume); !f.park() {
				return simdisk.ErrCrashed
			}
		}
		return nil
	}
	x := &exchange{process: m.process, done: func() {}, requests: []request.Request{requestIn(request.DefaultNamespace, "KEYS *")}}
	x.start(slow)
	l.runFor(12 * slow)
	before := reads
	if l.runFor(4 * slow); before == 0 || reads > before {
		t.Fatalf("the disk was read %d times, and %d more long after the caller had left", before, reads-before)
	}
	m.beforeDiskOp = nil
	l.settle(t)
}

func TestAReadLeavesAReplicaWhoseDiskHangs(t *testing.T) {
	for _, leading := range []bool{true, false} {
		l := newLarder(t, func(*tuning.Tuning) {})
		h := holdReads(l.find(leading))
		l.want(l.startHeld(h, "GET {b}%d"), 4*time.Second, jar)
		if r := l.replicaOn(h.machine); !r.DiskStalled || r.InOffice {
			t.Fatalf("the replica says %+v", r)
		}
		h.end()
		l.settle(t)
	}
}

// suspend has a node's replica of shard 1 wait for its disk in the middle of a transaction,
// which has set b and not yet c. Nothing foresees which of a list's rows a command will need.
func (l larder) suspend(m *machine) (*hold, *exchange) {
	l.t.Helper()
	for range 20 {
		l.want(l.start(m, "RPUSH {b}list"+strings.Repeat(" "+jar, 10)), time.Second, "")
	}
	l.runFor(time.Second)
	l.want(l.start(m, "MSET b old c old"), promptly, "OK")
	l.want(l.start(m, "LLEN {b}list"), promptly, "")
	h := holdReads(m)
	x := l.start(m, "SET b new;LREM {b}list 0 absent;SET c new")
	if l.runFor(promptly); len(h.waiting) != 1 {
		l.t.Fatalf("%d reads wait for the disk", len(h.waiting))
	}
	return h, x
}

func TestHalfAnEntryIsNeverRead(t *testing.T) {
	l := newLarder(t, func(*tuning.Tuning) {})
	m := l.find(false)
	h, write := l.suspend(m)
	l.want(write, promptly, "OK")
	stale := &exchange{process: m.process, done: func() {}, requests: []request.Request{requestIn(request.DefaultNamespace, "MGET b c")}}
	stale.requests[0].Stale = true
	stale.start(recoveryBound)
	l.want(l.start(m, "SET a 1"), promptly, "OK")
	if l.want(stale, time.Second, "new"); bytes.Contains(stale.requests[0].Reply, []byte("old")) {
		t.Fatalf("the keys are %q", stale.requests[0].Reply)
	}
	h.end()
	l.settle(t)
}

func TestALeaderThatCannotApplyHandsOver(t *testing.T) {
	l := newLarder(t, func(*tuning.Tuning) {})
	m := l.find(true)
	h, write := l.suspend(m)
	l.want(l.start(m, "SET a 1"), promptly, "OK")
	if write.over {
		t.Fatal("the write has ended without the leader's disk")
	}
	l.want(write, 3*time.Second, "OK")
	l.want(l.start(m, "SET c newer"), promptly, "OK")
	h.end()
	l.settle(t)
}

func (l larder) overwrite(m *machine, keys int) {
	l.t.Helper()
	for i := range keys {
		l.want(l.start(m, fmt.Sprintf("SET {b}%d y%s", i%shelved, jar)), time.Second, "OK")
	}
}

func TestAFollowerThatCannotApplyStopsTakingEntries(t *testing.T) {
	const inFlight = 8
	l := newLarder(t, func(t *tuning.Tuning) {
		t.EntrySize, t.Appends, t.LogTail, t.CatchUp = 4<<10, inFlight, 1<<10, 8<<10
	})
	leader, m := l.find(true), l.find(false)
	h, _ := l.suspend(m)
	l.overwrite(leader, 50)
	if r := l.replicaOn(m); r.Commit-r.Applied > 2*4+inFlight+1 || l.reached[probe.AckWithheld] == 0 {
		t.Fatalf("the follower says %+v", r)
	}

	// A snapshot takes the place of the state that is stuck, whose job then ends all the same.
	m.beforeDiskOp = nil
	for range 40 {
		l.want(l.start(leader, "SET c "+strings.Repeat(jar, 50)), time.Second, "OK")
	}
	if l.runFor(2 * time.Second); l.reached[probe.ApplyUnwound] == 0 || l.replicaOn(m).Applied < l.replicaOn(leader).Applied {
		t.Fatalf("%d entries were given up, and the follower says %+v", l.reached[probe.ApplyUnwound], l.replicaOn(m))
	}
	h.end()
	l.settle(t)
}

func TestAFollowerCatchesUpFromALeadersFiles(t *testing.T) {
	l := newLarder(t, func(t *tuning.Tuning) { t.EntrySize, t.LogTail, t.CatchUp = 32<<10, 2<<10, 64<<10 })
	leader, m := l.find(true), l.find(false)
	m.crash(false)
	l.runFor(2 * time.Second)
	l.overwrite(leader, shelved/2) // which is more than CatchUp, and less than the snapshot
	m.boot()
	if l.settle(t); l.reached[probe.SpoolSent] == 0 || l.reached[probe.SnapshotOffered] > 0 {
		t.Fatalf("%d pages were sent, and %d snapshots", l.reached[probe.SpoolSent], l.reached[probe.SnapshotOffered])
	}
}
