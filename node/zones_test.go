package node_test

import (
	"errors"
	"testing"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/shardctl"
)

func TestASwitchWithoutAMajorityPointsToRecovery(t *testing.T) {
	nodes, _ := startThree(t)
	must(t, errors.Join(nodes[1].Close(), nodes[2].Close()))
	_, err := nodes[0].Admin().Start(within(t, 100*time.Millisecond), shardctl.Change{Kind: shardctl.SwitchZone, Zone: "east"})
	wantError(t, err, "`patchouli recover` forces the switch", client.ErrNotApplied)
}
