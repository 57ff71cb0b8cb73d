package sim

import (
	"time"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/cluster/router"
)

// An exchange is one pipeline in flight at one node.
type exchange struct {
	process  *process
	requests []request.Request
	// patient makes it give up only on a node that does not claim to be ready.
	patient bool
	// done is also called when the process dies, and some requests may then have no reply.
	done func()

	began      time.Duration
	call       *router.Call
	late, over bool
}

func (x *exchange) start(timeout time.Duration) {
	p := x.process
	x.began, p.connections = p.now, append(p.connections, x)
	p.after(timeout, x.giveUp)
	x.proceed()
}

// proceed passes the requests that have no reply yet, as a request.Backend's caller does.
func (x *exchange) proceed() {
	x.call = router.NewCall(x.requests, x.proceed)
	switch {
	case x.call == nil:
		x.finish()
		x.process.replied()
	case x.late:
		x.call.Abandon("timed out")
	default:
		x.process.node.Submit(x.call)
	}
}

func (x *exchange) giveUp() {
	switch {
	case x.over:
	case x.patient && x.process.ready:
		x.process.after(time.Second, x.giveUp)
	default:
		x.late = true
		x.process.node.Cancel(x.call, "timed out")
	}
}

// finish implements connection.
func (x *exchange) finish() {
	x.over = true
	x.process.disconnect(x)
	x.done()
}
