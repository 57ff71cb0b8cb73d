package script

import (
	"log/slog"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/patchouli/patchouli/internal/door/luavm"
)

// One request's scripts log so many lines at most, of so many bytes.
const (
	maxLogLines    = 64
	maxLogLineSize = 1024
)

var logLevels = [...]slog.Level{slog.LevelDebug, slog.LevelDebug, slog.LevelInfo, slog.LevelWarn}

func (r *runner) redisLibrary() *lua.LTable {
	library := r.vm.Library(luavm.Functions{
		"call":               func(c luavm.Call) int { return r.call(c, true) },
		"pcall":              func(c luavm.Call) int { return r.call(c, false) },
		"acl_check_cmd":      r.mayCall,
		"setresp":            r.setresp,
		"log":                r.log,
		"error_reply":        errorReply,
		"status_reply":       statusReply,
		"sha1hex":            sha1hex,
		"set_repl":           setRepl,
		"replicate_commands": func(c luavm.Call) int { return c.Return(lua.LTrue) },
		"breakpoint":         func(c luavm.Call) int { return c.Return(lua.LFalse) },
		"debug":              func(luavm.Call) int { return 0 },
	})
	for name, n := range map[string]lua.LNumber{
		"LOG_DEBUG": 0, "LOG_VERBOSE": 1, "LOG_NOTICE": 2, "LOG_WARNING": 3,
		"REPL_NONE": 0, "REPL_AOF": 1, "REPL_REPLICA": 2, "REPL_SLAVE": 2, "REPL_ALL": replicateAll,
		"REDIS_VERSION_NUM": 0x070204,
	} {
		library.RawSetString(name, n)
	}
	library.RawSetString("REDIS_VERSION", lua.LString("7.2.4"))
	library.RawSetString("SERVER_NAME", lua.LString("patchouli"))
	return library
}

// tagged returns a table with one field, which is how Lua has the kinds of reply that it lacks.
func tagged(c luavm.Call, tag string, value lua.LValue) *lua.LTable {
	t := c.Table(0)
	t.RawSetString(tag, value)
	return t
}

func errorTable(c luavm.Call, message string) *lua.LTable {
	return tagged(c, "err", lua.LString(message))
}

func raise(c luavm.Call, message string) int { return c.Raise(errorTable(c, "ERR "+message)) }

const wrongArguments = "ERR wrong number or type of arguments"

func errorReply(c luavm.Call) int {
	text, ok := c.Get(1).(lua.LString)
	if !ok || c.GetTop() != 1 {
		return c.Return(errorTable(c, wrongArguments))
	}
	c.Charge(len(text))
	code, message, ok := strings.Cut(strings.TrimPrefix(string(text), "-"), " ")
	if !ok {
		code, message = "ERR", code
	}
	return c.Return(errorTable(c, code+" "+strings.Trim(message, "\r\n")))
}

func statusReply(c luavm.Call) int {
	if c.Get(1).Type() != lua.LTString || c.GetTop() != 1 {
		return c.Return(errorTable(c, wrongArguments))
	}
	return c.Return(tagged(c, "ok", c.Get(1)))
}

func sha1hex(c luavm.Call) int {
	if c.GetTop() != 1 {
		return raise(c, "wrong number of arguments")
	}
	text, _ := luavm.ToString(c.Get(1))
	return c.Return(lua.LString(digestOf([]byte(text))))
}

func (r *runner) setresp(c luavm.Call) int {
	version, _ := luavm.ToNumber(c.Get(1))
	switch {
	case c.GetTop() != 1:
		return raise(c, "server.setresp() requires one argument.")
	case version != 2 && version != 3:
		return raise(c, "RESP version must be 2 or 3.")
	}
	r.resp3 = version == 3
	return 0
}

const replicateAll = 3

// setRepl checks its argument and no more: every write is replicated.
func setRepl(c luavm.Call) int {
	if c.GetTop() != 1 {
		return raise(c, "server.set_repl() requires one argument.")
	}
	if flags, _ := luavm.ToNumber(c.Get(1)); luavm.ToInteger(flags)&^replicateAll != 0 {
		return raise(c, "Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.")
	}
	return 0
}

func (r *runner) log(c luavm.Call) int {
	level, ok := luavm.ToNumber(c.Get(1))
	switch {
	case c.GetTop() < 2:
		return raise(c, "server.log() requires two arguments or more.")
	case !ok:
		return raise(c, "First argument must be a number (log level).")
	case !(level >= 0 && level < float64(len(logLevels))):
		return raise(c, "Invalid log level.")
	case len(r.effects.log) == maxLogLines:
		return 0
	}
	var line []byte
	for i := 2; i <= c.GetTop() && len(line) < maxLogLineSize; i++ {
		if word, ok := luavm.ToString(c.Get(i)); ok {
			line = append(append(line, word[:min(len(word), maxLogLineSize-len(line))]...), ' ')
		}
	}
	r.effects.log = append(r.effects.log, logEntry{logLevels[int(level)], strings.TrimSuffix(string(line), " ")})
	return 0
}
