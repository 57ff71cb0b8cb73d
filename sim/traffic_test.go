package sim

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/base/request"
)

// Each read costs a round of heartbeats, and a follower answers those while its disk
// is still busy with the entries that it had missed.
func TestReadsDoNotMultiplyAFollowersCatchUp(t *testing.T) {
	const backlog = 256 << 10
	c := calm(t, 3, 0)
	c.settle(t)
	leader := c.leader
	follower := c.machines[(leader.index+1)%3]
	ask := func(command string) {
		t.Helper()
		commands := []request.Command{{Namespace: request.DefaultNamespace, Args: bytes.Fields([]byte(command))}}
		if err := c.subject.(*storeSubject).demand(leader, []request.Request{{Commands: commands}}); err != nil {
			t.Fatal(err)
		}
	}

	follower.crash(false)
	ask("SET large " + strings.Repeat("x", backlog))
	link := &c.network.links[leader.index][follower.index]
	link.offered = 0
	follower.slowUntil, follower.slowSync = c.now+5*time.Second, 400*time.Millisecond
	follower.boot()
	for c.now < follower.slowUntil {
		ask("GET small")
	}
	if copies := link.offered / backlog; copies < 1 || copies > 12 {
		t.Errorf("the follower was sent %d times what it had missed", copies)
	}
	c.settle(t)
}
