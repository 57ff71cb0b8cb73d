package control

import (
	"strings"
	"testing"

	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

func TestTheLevelRisesWithTheLastNodeAndNeverFalls(t *testing.T) {
	s := newToy(t, 1, founders(3, 1), 1, three).machine.state
	for i, step := range []struct {
		node        wire.NodeID
		knows, want layout.Level
	}{{1, 1, 0}, {2, 2, 0}, {1, 0, 0}, {3, 1, 0}, {1, 2, 1}, {3, 2, 2}, {2, 0, 2}} {
		if err := s.readdress(step.node, layout.Join{Boot: uint64(100 + i), Level: step.knows}); err != nil {
			t.Fatal(err)
		}
		if _ = s.raiseLevel(); s.layout.Level != step.want {
			t.Fatalf("after step %d the level is %d, want %d", i, s.layout.Level, step.want)
		}
	}
	if err := s.admit(layout.Join{Name: "old", Store: 77, Level: 1}); err == nil || !strings.Contains(err.Error(), "upgraded to level 2") {
		t.Errorf("admitting an old release: %v", err)
	}
	if err := s.admit(layout.Join{Name: "new", Store: 78, Level: 3}); err != nil {
		t.Errorf("admitting a newer release: %v", err)
	}
}
