package sim

import (
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/probe"
	"github.com/patchouli/patchouli/internal/tuning"
)

// To finish a received file is to read it whole, which for a large one outlasts any fixed wait.
func TestASenderWaitsForAReceiverThatIsStillStoring(t *testing.T) {
	l := newLarder(t, func(t *tuning.Tuning) { t.LogTail, t.CatchUp = 2<<10, 64<<10 })
	leader, m := l.find(true), l.find(false)
	m.crash(false)
	l.runFor(2 * time.Second)
	l.overwrite(leader, 3*shelved) // which is more than the snapshot
	l.runFor(time.Second)
	m.boot()
	l.runUntil(l.now+recoveryBound, func() bool { return l.reached[probe.SnapshotOffered] > 0 })
	h := holdReads(m)
	for range 10 {
		l.overwrite(leader, 5)
		l.runFor(time.Second)
	}
	if len(h.waiting) == 0 || l.reached[probe.SnapshotInstalled] > 0 {
		t.Fatal("the receiver has not waited for its disk")
	}
	h.end()
	if l.settle(t); l.reached[probe.SnapshotOffered] != 1 {
		t.Fatalf("%d snapshots were sent", l.reached[probe.SnapshotOffered])
	}
}
