package simdisk

import (
	"math/rand/v2"
	"testing"
)

func TestACloneLosesPowerAlone(t *testing.T) {
	s := newScene(t, 1)
	s.write(0, "n")
	s.must(s.fs.Rename("a", "b"))
	before, outcomes := s.picture(), map[string]bool{}
	for seed := range uint64(100) {
		clone := &scene{T: t, Disk: s.Clone(rand.New(rand.NewPCG(seed, 0)))}
		clone.PowerCut()
		clone.fs = clone.Mount(nil)
		outcomes[clone.picture()] = true
	}
	if len(outcomes) != 4 {
		t.Errorf("an unsynced sector and name gave %v", outcomes)
	}
	if after := s.picture(); after != before {
		t.Errorf("the original went from %s to %s", before, after)
	}
}
