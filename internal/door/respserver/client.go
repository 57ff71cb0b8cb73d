package respserver

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/door/access"
)

// maxLabelSize bounds a connection's name, and its library's name and version.
const maxLabelSize = 1 << 10

func clientCommands() []command {
	return []command{
		{name: "id", arity: 2, run: (*conn).clientID,
			summary: "Returns this connection's id, which is unique on this node."},
		{name: "setname", arity: 3, run: (*conn).clientSetName,
			syntax: "name", summary: "Names this connection."},
		{name: "getname", arity: 2, run: (*conn).clientGetName,
			summary: "Returns this connection's name."},
		{name: "setinfo", arity: 4, run: (*conn).clientSetInfo,
			syntax: "LIB-NAME|LIB-VER value", summary: "Records which library the client uses."},
		{name: "info", arity: 2, run: (*conn).clientInfo,
			summary: "Describes this connection."},
		{name: "list", arity: -2, run: (*conn).clientList,
			syntax: "[TYPE type | ID id [id ...]]", summary: "Describes this node's connections."},
		{name: "unblock", arity: -3, run: (*conn).clientUnblock,
			syntax: "id [TIMEOUT|ERROR]", summary: "Ends the waiting of a connection to this node."},
		{name: "maint_notifications", arity: -3, run: (*conn).clientMaintenance,
			syntax: "ON [moving-endpoint-type type] | OFF", summary: "Asks for a MOVING message before this node stops."},
		{name: "capa", arity: -3, run: always(ok),
			syntax: "capability [capability ...]", summary: "Has no effect: no capability is called on."},
		{name: "no-evict", arity: 3, run: (*conn).clientIdleSwitch,
			syntax: "ON|OFF", summary: "Has no effect: clients are not evicted to free memory."},
		{name: "no-touch", arity: 3, run: (*conn).clientIdleSwitch,
			syntax: "ON|OFF", summary: "Has no effect: keys have no time of last use."},
		{name: "tracking", arity: -3, run: only("off", "ERR CLIENT TRACKING is not supported: turn the client's cache off"),
			syntax: "OFF", summary: "Has no effect: keys are not tracked for clients' caches."},
		{name: "reply", arity: 3, run: only("on", "ERR CLIENT REPLY supports only ON"), inMulti: forbidden,
			syntax: "ON", summary: "Has no effect: every command is answered."},
	}
}

// only accepts the one setting that is always in force.
func only(setting, otherwise string) func(*conn, [][]byte) []byte {
	return func(_ *conn, args [][]byte) []byte {
		if is(args[2], setting) {
			return ok
		}
		return failure(otherwise)
	}
}

func (*conn) clientIdleSwitch(args [][]byte) []byte {
	if is(args[2], "on") || is(args[2], "off") {
		return ok
	}
	return syntaxError
}

func (c *conn) clientID([][]byte) []byte { return reply.AppendInt(nil, c.id) }

func (c *conn) clientSetName(args [][]byte) []byte {
	return c.setLabel(&c.name, "Client names", args[2])
}

func (c *conn) clientGetName([][]byte) []byte {
	if c.name == "" {
		return reply.AppendNull(nil)
	}
	return reply.AppendBulk(nil, c.name)
}

func (c *conn) clientSetInfo(args [][]byte) []byte {
	switch option := args[2]; {
	case is(option, "lib-name"):
		return c.setLabel(&c.libName, string(option), args[3])
	case is(option, "lib-ver"):
		return c.setLabel(&c.libVersion, string(option), args[3])
	default:
		return failure("ERR Unrecognized option '" + excerpt(option) + "'")
	}
}

func (c *conn) setLabel(field *string, what string, label []byte) []byte {
	if problem := checkLabel(what, label); problem != nil {
		return problem
	}
	c.change(func(*profile) { *field = string(label) })
	return ok
}

// checkLabel returns the error reply for text that would not stay one field of
// CLIENT LIST, or nil.
func checkLabel(what string, label []byte) []byte {
	if len(label) > maxLabelSize {
		return failure(fmt.Sprintf("ERR %s cannot be longer than %d bytes", what, maxLabelSize))
	}
	if slices.ContainsFunc(label, func(b byte) bool { return b < '!' || b > '~' }) {
		return failure("ERR " + what + " cannot contain spaces, newlines or special characters.")
	}
	return nil
}

func (c *conn) clientInfo([][]byte) []byte { return reply.AppendVerbatim(nil, c.describe()) }

func (c *conn) clientList(args [][]byte) []byte {
	conns := c.server.connections()
	if !c.isAdmin() {
		conns = slices.DeleteFunc(conns, func(other *conn) bool { return other.shared().session.Name() != c.session.Name() })
	}
	switch filter := args[2:]; {
	case len(filter) == 0:
	case len(filter) == 2 && is(filter[0], "type"):
		switch kind := excerpt(filter[1]); strings.ToLower(kind) {
		case "normal", "pubsub":
			conns = slices.DeleteFunc(conns, func(other *conn) bool { return other.shared().isSubscribed() != is(filter[1], "pubsub") })
		case "master", "primary", "slave", "replica":
			conns = nil
		default:
			return failure("ERR Unknown client type '" + kind + "'")
		}
	case len(filter) >= 2 && is(filter[0], "id"):
		wanted := make(map[int64]bool)
		for _, arg := range filter[1:] {
			id, valid := parseInt(arg)
			if !valid {
				return syntaxError
			}
			if id <= 0 {
				return failure("ERR client-id should be greater than 0")
			}
			wanted[id] = true
		}
		conns = slices.DeleteFunc(conns, func(other *conn) bool { return !wanted[other.id] })
	default:
		return syntaxError
	}
	var text strings.Builder
	for _, other := range conns {
		text.WriteString(other.describe())
	}
	return reply.AppendVerbatim(nil, text.String())
}

// shared returns the profile to any goroutine.
func (c *conn) shared() profile {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.profile
}

// describe returns the connection's line of CLIENT LIST. Any goroutine may call it.
func (c *conn) describe() string {
	p := c.shared()
	flags := "N"
	if p.stale {
		flags = "r"
	}
	if p.isSubscribed() {
		flags = strings.TrimPrefix(flags, "N") + "P"
	}
	if p.unblock != nil {
		flags = strings.TrimPrefix(flags, "N") + "b"
	}
	active := time.Duration(c.active.Load())
	age := time.Since(c.opened)
	return fmt.Sprintf("id=%d addr=%s laddr=%s name=%s age=%d idle=%d flags=%s db=%s user=%s resp=%d lib-name=%s lib-ver=%s\n",
		c.id, c.socket.RemoteAddr(), c.socket.LocalAddr(), p.name, age/time.Second, (age-active)/time.Second,
		flags, url.QueryEscape(p.namespace), cmp.Or(p.session.Name(), access.DefaultUser), p.version, p.libName, p.libVersion)
}
