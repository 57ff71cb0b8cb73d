package wal

import (
	"errors"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"github.com/patchouli/patchouli/internal/storage/vfs"
	"github.com/patchouli/patchouli/internal/verify/simdisk"
)

type fault int

const (
	powerCut fault = iota
	kill
	ioError
	faultKinds
)

// A rig runs a log on a simulated disk and checks each recovery against a model.
type rig struct {
	t    rapid.TB
	disk *simdisk.Disk
	opts Options
	log  *Log

	acknowledged model
	attempted    model // differs after a failed Append, which may count or not

	fault     fault
	countdown int // operations until the fault; negative for none
	struck    bool
}

func newRig(t rapid.TB, seed uint64, segmentSize int64) *rig {
	r := &rig{t: t, disk: simdisk.New(seeded(seed)), opts: Options{SegmentSize: segmentSize}, countdown: -1}
	r.must(Create(r.disk.Mount(nil), r.opts))
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) arm(f fault, operations int) { r.fault, r.countdown = f, operations }

func (r *rig) before(simdisk.Op) error {
	if r.countdown--; r.countdown != -1 {
		return nil
	}
	r.struck = true
	switch r.fault {
	case powerCut:
		r.disk.PowerCut()
	case kill:
		r.disk.Kill()
	}
	return syscall.EIO
}

// succeeded checks that a call failed if, and only if, the disk did.
func (r *rig) succeeded(err error) bool {
	r.t.Helper()
	if errors.Is(err, vfs.ErrDamaged) || (err != nil) != r.struck && !errors.Is(err, syscall.ENOSPC) {
		r.t.Fatalf("fault struck: %v; error: %v", r.struck, err)
	}
	return err == nil
}

// reopen kills the process and recovers.
func (r *rig) reopen() bool {
	r.t.Helper()
	r.disk.Kill()
	r.struck = false
	log, states, err := Open(r.disk.Mount(r.before), r.opts)
	if r.log = log; !r.succeeded(err) {
		return false
	}
	got := modelOf(states)
	if !got.equal(r.acknowledged) && !got.equal(r.attempted) {
		r.t.Fatalf("recovered    %v\nacknowledged %v\nattempted    %v", got, r.acknowledged, r.attempted)
	}
	r.acknowledged, r.attempted = got, got
	r.checkTotals()
	return true
}

// checkTotals counts afresh what the log keeps running totals of.
func (r *rig) checkTotals() {
	r.t.Helper()
	var needed, live, sealed int64
	for _, replica := range r.acknowledged {
		needed += summaryWeight
		for _, e := range replica.Entries {
			needed += entryWeight + int64(len(e.Data))
		}
	}
	for i := range r.log.segments {
		s := &r.log.segments[i]
		if live += s.live; s != r.log.active() {
			sealed += r.log.footprint(s)
		}
	}
	if live != needed || r.log.live != needed || r.log.sealedSize != sealed {
		r.t.Fatalf("live: %d by segment, %d in all, want %d; sealed: %d, want %d", live, r.log.live, needed, r.log.sealedSize, sealed)
	}
}

func (r *rig) append(updates ...Update) bool {
	r.t.Helper()
	r.attempted = r.acknowledged.after(updates...)
	if !r.succeeded(r.log.Append(updates)) {
		if r.log.Append(updates) == nil || r.log.Append(nil) == nil || r.log.Close() == nil {
			r.t.Fatal("a call succeeded after an error")
		}
		return false
	}
	r.acknowledged = r.attempted
	r.checkTotals()
	return true
}

// live is one life of the process, and reports whether nothing failed in it.
func (r *rig) live(choose chooser, appends int) bool {
	r.t.Helper()
	ok := r.reopen()
	for ; ok && appends > 0; appends-- {
		ok = r.append(r.acknowledged.drawBatch(choose)...)
	}
	return ok
}

// verify checks what recovery finds, and that a power cut cannot take that back.
func (r *rig) verify() {
	r.t.Helper()
	r.countdown = -1
	r.disk.SetCapacity(0)
	for range 2 {
		r.reopen()
		r.disk.PowerCut()
	}
}

func TestRecoveryMatchesModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		choose := rapidChooser(t)
		r := newRig(t, rapid.Uint64().Draw(t, "disk"), int64(1+choose(8000)))
		for range 1 + choose(20) {
			r.arm(fault(choose(int(faultKinds))), choose(250))
			r.disk.SetCapacity(0)
			if choose(8) == 7 {
				r.disk.SetCapacity(r.disk.Used() + int64(choose(8000)))
			}
			if r.live(choose, choose(30)) && choose(2) == 1 {
				r.succeeded(r.log.Close())
			}
			if choose(3) == 2 {
				r.disk.PowerCut()
			}
		}
		r.verify()
	})
}

// The run is long enough to roll over, rewrite and drop segments.
func TestFaultAtEveryOperation(t *testing.T) {
	for f := range faultKinds {
		for at, finished := 0, false; !finished; at++ {
			for seed := range uint64(4) {
				r := newRig(t, uint64(at)<<8|seed, 2048)
				r.arm(f, at)
				finished = r.live(seeded(seed).IntN, 25) && r.succeeded(r.log.Close())
				if finished && r.log.segments[0].number == 1 {
					t.Fatal("the run dropped no segment")
				}
				r.verify()
			}
		}
	}
}

// The replica's records lie in many segments, among those of one that stays. They
// are dropped one by one, and at last so is the record that forgets it.
func TestForgottenReplicaStaysGone(t *testing.T) {
	for f := range faultKinds {
		for at, finished := 0, false; !finished; at++ {
			r := newRig(t, uint64(at), 1024)
			r.reopen()
			for i := range uint64(6) {
				r.append(write(1, i+1, make([]byte, 600)), write(2, i+1, nil))
			}
			r.arm(f, at)
			finished = r.append(Update{Replica: 1, Forget: true})
			holder := r.log.active().number
			for term := uint64(1); finished && r.log.segments[0].number <= holder; term++ {
				if finished = r.append(vote(3, term)); term > 100 {
					t.Fatalf("segment %d is pinned", r.log.segments[0].number)
				}
			}
			r.verify()
		}
	}
}

func TestFaultAtEveryOperationOfRecovery(t *testing.T) {
	for seed := range uint64(12 * faultKinds * faultKinds) {
		first, second := fault(seed)%faultKinds, fault(seed)/faultKinds%faultKinds
		for at, finished := 0, false; !finished; at++ {
			choose := seeded(seed).IntN
			r := newRig(t, uint64(at)<<16|seed, 2048)
			r.arm(first, choose(100))
			r.live(choose, 20)
			r.arm(second, at)
			finished = r.live(choose, 1)
			r.verify()
		}
	}
}

func TestCreateReplacesAnotherLog(t *testing.T) {
	for seed := range uint64(100) {
		r := newRig(t, seed, 1<<20)
		r.live(seeded(seed).IntN, 5)
		r.must(Create(r.disk.Mount(nil), r.opts))
		r.acknowledged, r.attempted = nil, nil
		r.disk.PowerCut()
		r.verify()
	}
}

func TestInterruptedCreateCanBeRepeated(t *testing.T) {
	for at, finished := 0, false; !finished; at++ {
		r := &rig{t: t, disk: simdisk.New(seeded(uint64(at)))}
		r.arm(powerCut, at)
		finished = r.succeeded(Create(r.disk.Mount(r.before), r.opts))
		r.must(Create(r.disk.Mount(nil), r.opts))
		r.verify()
	}
}
