package monitor

import (
	"testing"
	"time"
)

func TestALeaveEndsWithTimeOrWithTheReturn(t *testing.T) {
	for _, c := range []struct {
		away               time.Duration
		reachable, excused bool
	}{
		{time.Second, true, true}, // it has not gone yet
		{time.Minute, false, true},
		{time.Minute, true, false},
		{3 * time.Minute, false, false},
	} {
		var l leavers
		left := time.Unix(1e9, 0)
		l.add("a", left)
		if l.expire("a", c.reachable, left.Add(c.away)); len(l.names()) == 1 != c.excused {
			t.Errorf("%+v: the leavers are %v", c, l.names())
		}
	}
}
