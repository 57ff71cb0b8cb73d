package respserver

import (
	"testing"
	"time"
)

func TestOnlyClientsThatAskedAreToldOfTheClosing(t *testing.T) {
	d := open(t, mirror, func(s *setup) { s.Announces = true })
	asked, changedItsMind, wentBack, silent := d.dial(), d.dial(), d.dial(), d.dial()
	silent.check("client maint_notifications on", "-ERR CLIENT MAINT_NOTIFICATIONS needs RESP3")
	silent.check("hello 3;client maint_notifications on now;client maint_notifications off x y", "%...", "-ERR syntax error", "-ERR syntax error")
	asked.check("hello 3;client maint_notifications on moving-endpoint-type none;ping", "%...", "+OK", "+PONG")
	changedItsMind.check("hello 3;client maint_notifications on;client maint_notifications off", "%...", "+OK", "+OK")
	wentBack.check("hello 3;client maint_notifications on;hello 2", "%...", "+OK", "*...")

	d.AnnounceClosing(time.Now().Add(-time.Hour))
	asked.check("ping;ping", ">4 MOVING :1 :0 _", "+PONG", "+PONG")
	for _, p := range []*peer{asked, changedItsMind, wentBack, silent} {
		p.check("ping", "+PONG")
	}
}

func TestNoticesAreRefusedWhereTheyWouldNotHelp(t *testing.T) {
	for _, option := range []func(*setup){func(*setup) {}, func(s *setup) { s.Announces, s.Cluster = true, true }} {
		open(t, mirror, option).dial().check("hello 3;client maint_notifications on", "%...", "-ERR CLIENT MAINT_NOTIFICATIONS needs a node...")
	}
}
