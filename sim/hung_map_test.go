package sim

import (
	"testing"
	"time"
)

// Until it has saved the map, it cannot answer a node that has joined since.
func TestAnIdleLeaderThatCannotSaveTheMapHandsOver(t *testing.T) {
	c := zoned(t, "012")
	c.runFor(2 * time.Second)
	leader, _ := c.office()
	leader.hung = true
	other := c.machines[(leader.index+1)%len(c.machines)]
	other.crash(false)
	other.boot() // which the map records
	c.runFor(10 * time.Second)
	if now, _ := c.office(); now == nil || now == leader {
		t.Errorf("%s still leads, or nobody does", leader.name)
	}
}
