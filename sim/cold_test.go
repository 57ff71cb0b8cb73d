package sim

import (
	"strings"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/request"
)

func TestAReadThatWaitsForTheDiskHoldsUpNoOtherKey(t *testing.T) {
	c := calm(t, 1, 0)
	c.scenario.cold = &coldness{budgets: []int64{256 << 10}, readTime: 100 * time.Microsecond}
	c.scenario.tuning.LeastCut = 16 << 10
	c.settle(t)
	m, value := c.machines[0], strings.Repeat("v", 4000)
	for i := range 200 {
		for _, r := range []request.Request{requestIn(cellar, "SET k%d %s", i, value), requestIn(cellar, "INCR hot")} {
			if _, err := m.ask(r); err != nil {
				t.Fatal(err)
			}
		}
	}
	c.runFor(time.Second)

	m.slowReadsUntil, m.slowRead = c.now+time.Hour, time.Hour
	send := func(command string) *exchange {
		x := &exchange{process: m.process, requests: []request.Request{requestIn(cellar, "%s", command)}, done: func() {}}
		x.start(time.Minute)
		return x
	}
	cold, beside := send("GET k0"), send("GET hot")
	c.runFor(20 * time.Millisecond)
	after := send("INCR hot")
	c.runFor(20 * time.Millisecond)
	read, written := describe(&beside.requests[0]).Reply, describe(&after.requests[0]).Reply
	if cold.over || read.Text != "200" || written.Int != 201 || c.failure != nil {
		t.Errorf("the cold read has ended: %v; a read beside it gave %v, and a write %v; failure: %v", cold.over, read, written, c.failure)
	}
}
