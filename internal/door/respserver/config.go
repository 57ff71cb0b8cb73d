package respserver

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/patchouli/patchouli/internal/base/glob"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/keyevent"
)

// maxPatternSize bounds the patterns for names of settings and commands.
const maxPatternSize = 256

func configCommands() []command {
	return []command{
		{name: "get", arity: -3, run: (*conn).configGet, settles: true,
			syntax: "pattern [pattern ...]", summary: "Returns the Redis settings that have a meaning here."},
		{name: "set", arity: -4, run: (*conn).configSet, settles: true, secret: true,
			syntax: "setting value [setting value ...]", summary: "Changes some of those, for the whole cluster."},
	}
}

// A setting is a Redis setting with the value that describes what Patchouli does.
type setting struct {
	name, value string
	// One that lives in the cluster has these, and with get no value. prepare checks a new one,
	// and returns what stores it and gives the reply. Its error ends an error reply.
	get     func(c *conn) (value string, problem []byte)
	prepare func(c *conn, value []byte) (store func() []byte, err error)
}

func (s *Server) settings() []setting {
	_, clustered := s.mode()
	return append([]setting{
		{name: "appendfsync", value: "always"},
		{name: "appendonly", value: "yes"},
		{name: "cluster-enabled", value: [...]string{"no", "yes"}[clustered]},
		{name: "maxclients", value: strconv.Itoa(s.config.MaxConnections)},
		{name: "maxmemory", get: (*conn).maxMemory, prepare: (*conn).prepareMaxMemory},
		{name: "maxmemory-policy", get: (*conn).maxMemoryPolicy, prepare: (*conn).prepareMaxMemoryPolicy},
		{name: "notify-keyspace-events", get: (*conn).keyspaceEvents, prepare: (*conn).prepareKeyspaceEvents},
		{name: "proto-max-bulk-len", value: strconv.Itoa(request.MaxValueSize)},
		{name: "save"},
		{name: "timeout", value: "0"},
	}, s.slowlogSettings()...)
}

func (c *conn) configGet(args [][]byte) []byte {
	var found []string
	for _, s := range c.server.settings() {
		i := slices.IndexFunc(args[2:], func(pattern []byte) bool { return matches(pattern, s.name) })
		if i < 0 {
			continue
		}
		if s.get != nil {
			var problem []byte
			if s.value, problem = s.get(c); problem != nil {
				return problem
			}
		}
		if asked := args[2+i]; is(asked, s.name) {
			s.name = string(asked) // the client looks for its own spelling
		}
		found = append(found, s.name, s.value)
	}
	return appendBulks(reply.AppendHeader(nil, reply.Map, len(found)/2), found...)
}

// configSet checks all the values before it stores the first.
func (c *conn) configSet(args [][]byte) []byte {
	failed := func(name, why string) []byte {
		return failure("ERR CONFIG SET failed (possibly related to argument '" + name + "') - " + why)
	}
	if len(args)%2 != 0 {
		return syntaxError
	}
	settings := c.server.settings()
	var chosen []*setting
	for pair := range slices.Chunk(args[2:], 2) {
		switch i := slices.IndexFunc(settings, func(s setting) bool { return is(pair[0], s.name) }); {
		case i < 0:
			return failure("ERR Unknown option or number of arguments for CONFIG SET - '" + excerpt(pair[0]) + "'")
		case settings[i].prepare == nil:
			return failed(string(pair[0]), "can't set immutable config")
		case slices.Contains(chosen, &settings[i]):
			return failed(string(pair[0]), "duplicate parameter")
		default:
			chosen = append(chosen, &settings[i])
		}
	}
	stores := make([]func() []byte, len(chosen))
	for i, s := range chosen {
		var err error
		if stores[i], err = s.prepare(c, args[3+2*i]); err != nil {
			return failed(s.name, err.Error())
		}
	}
	var answer []byte
	for i, store := range stores {
		switch answer = store(); {
		case !isError(answer):
		case i == 0:
			return answer
		default:
			return failure(request.Uncertain + " only the settings before " + chosen[i].name + " are known to have changed")
		}
	}
	return answer
}

func (c *conn) maxMemory() (value string, problem []byte) {
	_, limit, problem := c.quota()
	return strconv.FormatInt(limit, 10), problem
}

func (c *conn) prepareMaxMemory(value []byte) (func() []byte, error) {
	size, valid := parseMemory(value)
	if !valid {
		return nil, errors.New("argument must be a memory value")
	}
	return func() []byte { return c.ask("SETQUOTA", strconv.FormatInt(size, 10)) }, nil
}

func (c *conn) keyspaceEvents() (value string, problem []byte) {
	value, err := c.session.KeyspaceEvents(c.requestContext())
	if err != nil {
		return "", failure(err.Error())
	}
	return value, nil
}

func (c *conn) prepareKeyspaceEvents(value []byte) (func() []byte, error) {
	flags, err := keyevent.Parse(string(value))
	return func() []byte {
		if err := c.session.SetKeyspaceEvents(c.requestContext(), flags.String()); err != nil {
			return failure(err.Error())
		}
		return ok
	}, err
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
