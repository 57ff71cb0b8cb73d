package respserver

import (
	"time"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/door/resp"
)

// AnnounceClosing tells each client that asked for it, ahead of its next reply, that its
// connection is to close at the time given. go-redis then dials its address again, between
// two commands, and so leaves without an error even if it never retries.
func (s *Server) AnnounceClosing(at time.Time) { s.closesAt.Store(&at) }

// clientMaintenance is refused unless a notice would help, since go-redis does more work
// for each command once it is accepted. In cluster mode an address leads to this node alone.
func (c *conn) clientMaintenance(args [][]byte) []byte {
	on := is(args[2], "on")
	switch plain := len(args) == 3; {
	case plain && is(args[2], "off"):
	case !on || !plain && (len(args) != 5 || !is(args[3], "moving-endpoint-type")):
		return syntaxError
	case !c.server.config.Announces || c.server.config.Cluster:
		return failure("ERR CLIENT MAINT_NOTIFICATIONS needs a node with a shutdown delay, outside cluster mode")
	case c.version != resp.V3:
		return failure("ERR CLIENT MAINT_NOTIFICATIONS needs RESP3")
	}
	c.change(func(own *profile) { own.wantsNotice = on })
	return ok
}

// giveNotice runs between rounds. The notice names no other node: the client's own address
// is that of a balancer, which knows better.
func (c *conn) giveNotice() {
	at := c.server.closesAt.Load()
	if at == nil || c.version != resp.V3 {
		return
	}
	const serial = 1 // a server closes once
	c.change(func(own *profile) { own.wantsNotice = false })
	c.version.WritePush(c.writer(), 4, "MOVING")
	c.write(reply.AppendInt(nil, serial))
	c.write(reply.AppendInt(nil, int64(max(0, time.Until(*at)/time.Second))))
	c.write(reply.AppendNull(nil))
}
