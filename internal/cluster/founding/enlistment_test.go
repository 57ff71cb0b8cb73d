package founding

import (
	"math/rand/v2"
	"testing"

	"github.com/patchouli/patchouli/internal/verify/simdisk"
)

func TestAnEnlistmentLastsOnlyWhileTheNodeIsStartedIdle(t *testing.T) {
	files := simdisk.New(rand.New(rand.NewPCG(1, 2))).Mount(nil)
	open := func(idle bool, newStore uint64) Folder {
		t.Helper()
		f, err := Open(files, Plan{Name: "a", Addr: "a:1", Join: "b:1", Idle: idle}, newStore)
		if err != nil {
			t.Fatal(err)
		}
		return f
	}
	f := open(true, 1)
	f.Identity.Former, f.Identity.Store, f.Identity.Enlistment = 1, 2, &Enlistment{Cluster: 7, Seats: []Seat{{From: 1, To: 2}}}
	if err := f.SaveIdentity(); err != nil {
		t.Fatal(err)
	}
	if id := open(true, 3).Identity; id.Store != 2 || id.Enlistment == nil || id.Enlistment.Cluster != 7 {
		t.Fatalf("after a restart: %+v", id)
	}
	// Its fellows may found a cluster with store 2, so it must join no other with that.
	for _, newStore := range []uint64{4, 5} {
		if id := open(false, newStore).Identity; id.Store != 4 || id.Enlistment != nil {
			t.Fatalf("once it is not idle: %+v", id)
		}
	}
}
