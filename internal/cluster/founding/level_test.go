package founding

import (
	"strings"
	"testing"

	"github.com/patchouli/patchouli/internal/cluster/layout"
)

func TestAnOldReleaseDoesNotFitAnUpgradedCluster(t *testing.T) {
	m := &layout.Map{Level: 1}
	if err := (Plan{Join: "h:1"}).fits(m); err == nil || !strings.Contains(err.Error(), "use a newer one") {
		t.Errorf("an old release: %v", err)
	}
	if err := (Plan{Join: "h:1", Level: 1}).fits(m); err != nil {
		t.Errorf("the cluster's release: %v", err)
	}
}
