package respserver

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/patchouli/patchouli/internal/glob"
	"github.com/patchouli/patchouli/internal/reply"
	"github.com/patchouli/patchouli/internal/request"
)

// maxPatternSize bounds the patterns for names of settings and commands.
const maxPatternSize = 256

func configCommands() []command {
	return []command{
		{name: "get", arity: -3, run: (*conn).configGet, settles: true,
			syntax: "pattern [pattern ...]", summary: "Returns the Redis settings that have a meaning here."},
		{name: "set", arity: -4, run: (*conn).configSet, settles: true,
			syntax: "MAXMEMORY bytes", summary: "Sets the cluster's memory quota."},
	}
}

// A setting is a Redis setting with the value that describes what Patchouli does.
type setting struct{ name, value string }

// maxMemory is the one setting that lives in the store, as the quota.
const maxMemory = "maxmemory"

func (s *Server) settings() []setting {
	return []setting{
		{"appendfsync", "always"},
		{"appendonly", "yes"},
		{"cluster-enabled", "no"},
		{"maxclients", strconv.Itoa(s.config.MaxConnections)},
		{name: maxMemory},
		{"maxmemory-policy", "noeviction"},
		{"proto-max-bulk-len", strconv.Itoa(request.MaxValueSize)},
		{"save", ""},
		{"timeout", "0"},
	}
}

func (c *conn) configGet(args [][]byte) []byte {
	var found []string
	for _, s := range c.server.settings() {
		i := slices.IndexFunc(args[2:], func(pattern []byte) bool { return matches(pattern, s.name) })
		if i < 0 {
			continue
		}
		if s.name == maxMemory {
			_, limit, problem := c.quota()
			if problem != nil {
				return problem
			}
			s.value = strconv.FormatInt(limit, 10)
		}
		if asked := args[2+i]; is(asked, s.name) {
			s.name = string(asked) // the client looks for its own spelling
		}
		found = append(found, s.name, s.value)
	}
	return appendBulks(reply.AppendHeader(nil, reply.Map, len(found)/2), found...)
}

func (c *conn) configSet(args [][]byte) []byte {
	failed := func(name []byte, why string) []byte {
		return failure("ERR CONFIG SET failed (possibly related to argument '" + string(name) + "') - " + why)
	}
	if len(args)%2 != 0 {
		return syntaxError
	}
	for i := 2; i < len(args); i += 2 {
		switch name := args[i]; {
		case !slices.ContainsFunc(c.server.settings(), func(s setting) bool { return is(name, s.name) }):
			return failure("ERR Unknown option or number of arguments for CONFIG SET - '" + excerpt(name) + "'")
		case !is(name, maxMemory):
			return failed(name, "can't set immutable config")
		case i > 2:
			return failed(name, "duplicate parameter")
		}
	}
	size, valid := parseMemory(args[3])
	if !valid {
		return failed([]byte(maxMemory), "argument must be a memory value")
	}
	return c.ask("SETQUOTA", strconv.FormatInt(size, 10))
}

var memoryUnits = map[string]int64{"": 1, "b": 1, "k": 1e3, "kb": 1 << 10, "m": 1e6, "mb": 1 << 20, "g": 1e9, "gb": 1 << 30}

// parseMemory reads a size in Redis's notation, in which 1k is 1000 and 1kb 1024.
func parseMemory(arg []byte) (size int64, valid bool) {
	text := strings.ToLower(excerpt(arg))
	digits := strings.TrimRight(text, "bkmg")
	unit, known := memoryUnits[text[len(digits):]]
	n, err := strconv.ParseUint(digits, 10, 63)
	if len(text) != len(arg) || !known || err != nil || int64(n) > math.MaxInt64/unit {
		return 0, false
	}
	return int64(n) * unit, true
}

// quota returns what the data takes and may take, or else an error reply. Only an
// administrator hears of more than the connection's namespace.
func (c *conn) quota() (used, limit int64, problem []byte) {
	command := "NSQUOTA"
	if c.isAdmin() {
		command = "QUOTA"
	}
	counts, problem := c.askCounts(command)
	return counts["used"], counts["limit"], problem
}

// askCounts runs a command that answers with a map of integers.
func (c *conn) askCounts(name string) (counts map[string]int64, problem []byte) {
	answer := c.ask(name)
	if isError(answer) {
		return nil, answer
	}
	value, err := reply.Decode(answer)
	if err != nil || value.Kind != reply.Map {
		return nil, failure("ERR " + errBadReply.Error())
	}
	counts = make(map[string]int64, value.Int)
	for pair := range slices.Chunk(value.Items, 2) {
		counts[string(pair[0].Bytes)] = pair[1].Int
	}
	return counts, nil
}

// matches reports whether a glob matches a lower-case name.
func matches(pattern []byte, name string) bool {
	return len(pattern) <= maxPatternSize && glob.Match(bytes.ToLower(pattern), []byte(name))
}
