package respserver

import (
	"strconv"
	"time"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/sm"
	"github.com/patchouli/patchouli/internal/door/resp"
)

// redisVersion is the version whose commands clients should assume. They choose
// features by it, and Valkey reports the same to them.
const redisVersion = "7.2.4"

var (
	ok          = reply.AppendOK(nil)
	pong        = reply.AppendStatus(nil, "PONG")
	primaryRole = reply.AppendHeader(reply.AppendInt(reply.AppendBulk(reply.AppendHeader(nil, reply.Array, 3), "master"), 0), reply.Array, 0)
	syntaxError = failure("ERR syntax error")
)

func (c *conn) selectNamespace(args [][]byte) []byte {
	if err := sm.CheckNamespace(string(args[1])); err != nil {
		return failure(err.Error())
	}
	c.change(func(p *profile) { p.namespace = string(args[1]) })
	return ok
}

func (c *conn) hello(args [][]byte) []byte {
	version, name := c.version, []byte(c.name)
	if len(args) > 1 {
		n, valid := parseInt(args[1])
		if !valid {
			return failure("ERR Protocol version is not an integer or out of range")
		}
		if n != int64(resp.V2) && n != int64(resp.V3) {
			return failure("NOPROTO unsupported protocol version")
		}
		version = resp.Version(n)
	}
	var credentials [][]byte
	for options := args[min(2, len(args)):]; len(options) > 0; {
		switch {
		case is(options[0], "auth") && len(options) >= 3:
			credentials, options = options[1:3], options[3:]
		case is(options[0], "setname") && len(options) >= 2:
			name, options = options[1], options[2:]
			if problem := checkLabel("Client names", name); problem != nil {
				return problem
			}
		default:
			return failure("ERR Syntax error in HELLO option '" + excerpt(options[0]) + "'")
		}
	}
	if credentials != nil {
		if problem := c.login(excerpt(credentials[0]), credentials[1]); problem != nil {
			return problem
		}
	} else if !c.isKnown() {
		return helloNoAuth
	}
	c.change(func(p *profile) { p.version, p.name = version, string(name) })

	out := reply.AppendHeader(nil, reply.Map, 7)
	out = appendBulks(out, "server", "patchouli", "version", redisVersion)
	out = reply.AppendInt(reply.AppendBulk(out, "proto"), int64(version))
	out = reply.AppendInt(reply.AppendBulk(out, "id"), c.id)
	mode, _ := c.server.mode()
	out = appendBulks(out, "mode", mode, "role", "master", "modules")
	return reply.AppendHeader(out, reply.Array, 0)
}

func (*conn) ping(args [][]byte) []byte {
	switch len(args) {
	case 1:
		return pong
	case 2:
		return reply.AppendBulk(nil, args[1])
	default: // not a matter of arity, so MULTI queues it, as in Redis
		return failure("ERR wrong number of arguments for 'ping' command")
	}
}

func (c *conn) quit([][]byte) []byte {
	c.last = true
	return ok
}

func (c *conn) reset([][]byte) []byte {
	c.endTransaction()
	c.unsubscribeQuietly()
	c.change(func(p *profile) {
		p.session = c.server.gate.Anonymous()
		p.version, p.namespace, p.stale, p.name = resp.V2, request.DefaultNamespace, false, ""
		p.wantsNotice = false
	})
	return reply.AppendStatus(nil, "RESET")
}

func allowStale(allowed bool) func(*conn, [][]byte) []byte {
	return func(c *conn, _ [][]byte) []byte {
		c.change(func(p *profile) { p.stale = allowed })
		return ok
	}
}

func (*conn) time([][]byte) []byte {
	now := time.Now()
	return appendBulks(reply.AppendHeader(nil, reply.Array, 2),
		strconv.FormatInt(now.Unix(), 10), strconv.Itoa(now.Nanosecond()/1000))
}

// parseInt accepts only a number's shortest form, as Redis does.
func parseInt(arg []byte) (int64, bool) {
	text := excerpt(arg)
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil && strconv.FormatInt(n, 10) == text
}
