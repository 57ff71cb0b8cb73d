package respserver

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/observe/instrument"
)

const defaultSlowEntries = 10

func slowlogCommands() []command {
	return []command{
		{name: "get", arity: -2, run: (*conn).slowlogGet, settles: true,
			syntax: "[count]", summary: "Returns the newest entries: 10, or with -1 all."},
		{name: "len", arity: 2, run: (*conn).slowlogLen, settles: true,
			summary: "Counts the entries."},
		{name: "reset", arity: 2, run: (*conn).slowlogReset, settles: true,
			summary: "Drops the entries."},
	}
}

func (c *conn) slowlogGet(args [][]byte) []byte {
	count := int64(defaultSlowEntries)
	if len(args) > 3 {
		return failure("ERR unknown subcommand or wrong number of arguments for '" + excerpt(args[1]) + "'. Try SLOWLOG HELP.")
	}
	if len(args) == 3 {
		var valid bool
		if count, valid = parseInt(args[2]); !valid || count < -1 {
			return failure("ERR count should be greater than or equal to -1")
		}
	}
	if count == -1 || count > instrument.MaxSlowEntries {
		count = instrument.MaxSlowEntries
	}
	entries := c.server.instruments.SlowLog.Newest(int(count), c.session.MayRead)
	out := reply.AppendHeader(nil, reply.Array, len(entries))
	for _, e := range entries {
		out = reply.AppendHeader(out, reply.Array, 6)
		out = reply.AppendInt(reply.AppendInt(reply.AppendInt(out, int64(e.ID)), e.At.Unix()), e.Duration.Microseconds())
		out = appendBulks(reply.AppendHeader(out, reply.Array, len(e.Args)), e.Args...)
		out = appendBulks(out, e.Addr, e.Name)
	}
	return out
}

func (c *conn) slowlogLen([][]byte) []byte {
	return reply.AppendInt(nil, int64(len(c.server.instruments.SlowLog.Newest(instrument.MaxSlowEntries, c.session.MayRead))))
}

func (c *conn) slowlogReset([][]byte) []byte {
	if err := c.session.MayAdminister(c.requestContext()); err != nil {
		return failure(err.Error())
	}
	c.server.instruments.SlowLog.Reset()
	return ok
}

func (s *Server) slowlogSettings() []setting {
	now := s.instruments.SlowLog.Settings()
	return []setting{
		slowlogSetting("slowlog-log-slower-than", now.SlowerThan, -1, math.MaxInt64, func(n *int64) instrument.SlowLogEdit { return instrument.SlowLogEdit{SlowerThan: n} }),
		slowlogSetting("slowlog-max-len", int64(now.MaxEntries), 0, instrument.MaxSlowEntries, func(n *int64) instrument.SlowLogEdit { return instrument.SlowLogEdit{MaxEntries: n} }),
	}
}

func slowlogSetting(name string, value, least, most int64, edit func(*int64) instrument.SlowLogEdit) setting {
	return setting{name: name, value: strconv.FormatInt(value, 10), prepare: func(c *conn, text []byte) (func() []byte, error) {
		switch n, valid := parseInt(text); {
		case !valid:
			return nil, errors.New("argument couldn't be parsed into an integer")
		case n < least || n > most:
			return nil, fmt.Errorf("argument must be between %d and %d inclusive", least, most)
		default:
			return func() []byte { return c.storeSlowlog(edit(&n)) }, nil
		}
	}}
}

func (c *conn) storeSlowlog(edit instrument.SlowLogEdit) []byte {
	ctx := c.requestContext()
	if err := c.session.MayAdminister(ctx); err != nil {
		return failure(err.Error())
	}
	if _, err := edit.Store(ctx, c.server.config.Node); err != nil {
		return failure(request.FailureText(errors.Is(err, client.ErrUnknownOutcome), "the controller did not take the setting"))
	}
	return ok
}
