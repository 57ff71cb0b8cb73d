package sim

import (
	"strings"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/base/tuning"
)

// Either end of a transfer may need its disk for longer than any fixed wait: the receiver reads
// the whole file to finish it, and the sender passes over all the dead rows among the live ones.
func TestATransferOutlastsASlowDisk(t *testing.T) {
	for _, slow := range []string{"receiver", "sender"} {
		t.Run(slow, func(t *testing.T) {
			l := newLarder(t, func(t *tuning.Tuning) { t.LogTail, t.CatchUp, t.ChunkSize = 2<<10, 64<<10, 32<<10 })
			leader, m := l.find(true), l.find(false)
			m.crash(false)
			l.runFor(2 * time.Second)
			for range 20 { // which is more log than the snapshot is large
				l.want(l.start(leader, "SET c "+strings.Repeat(jar, 50)), time.Second, "OK")
			}
			l.runFor(time.Second)
			m.boot()
			l.runUntil(l.now+recoveryBound, func() bool { return l.reached[probe.ChunkStored] > 0 })
			h := holdReads(map[string]*machine{"receiver": m, "sender": leader}[slow])
			if l.runFor(8 * time.Second); len(h.waiting) == 0 || l.reached[probe.SnapshotInstalled] > 0 {
				t.Fatal("the transfer has not waited for the disk")
			}
			h.end()
			if l.settle(t); l.reached[probe.SnapshotOffered] != 1 {
				t.Fatalf("%d snapshots were sent", l.reached[probe.SnapshotOffered])
			}
		})
	}
}
