package respserver

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/data/unsupported"
)

// A command is one that the connection answers itself. The data commands have
// their table in package sm.
type command struct {
	name    string // in lower case; "parent|child" for a subcommand
	arity   int    // as in Redis: the name counts, and -n means at least n
	group   string
	syntax  string // of the arguments
	summary string
	// run returns the reply, or nil if it has seen to that itself.
	run         func(c *conn, args [][]byte) []byte
	subcommands []command
	// refusal, if set, says as the command is queued that the user may not run it.
	refusal func(c *conn, namespace string, args [][]byte) error

	inMulti multiRule
	hasKeys bool // every argument is a key, or with a fixed arity the first
	// settles is for a command that calls the backend, changes the user or how replies
	// are written, or reads the clock: all before it must be answered first.
	settles bool
	// forStrangers lets it run before the client has said who it is.
	forStrangers bool
	// forSubscribers lets it run while a RESP2 client listens. Its reply follows the
	// messages that have come so far.
	forSubscribers bool
	// countedLater is for one that is counted where it gets its reply, if run returns none.
	countedLater bool
	// secret keeps its arguments out of the slow log.
	secret bool
}

// A multiRule says what happens to a command between MULTI and EXEC.
type multiRule int

const (
	queues multiRule = iota
	runsAtOnce
	forbidden
)

var (
	commands []command
	// byInitial lets the lookup of a data command fail after a comparison or two.
	byInitial [32][]*command
)

// The table is filled here because COMMAND and HELP, which are in it, read it.
func init() {
	commands = []command{
		{name: "multi", arity: 1, group: "transactions", run: (*conn).multi, inMulti: forbidden,
			summary: "Starts queueing commands for a transaction."},
		{name: "exec", arity: 1, group: "transactions", run: (*conn).exec, inMulti: runsAtOnce, countedLater: true,
			summary: "Runs the queued commands atomically, unless a watched key has changed."},
		{name: "discard", arity: 1, group: "transactions", run: (*conn).discard, inMulti: runsAtOnce,
			summary: "Drops the queued commands and the watches."},
		{name: "watch", arity: -2, group: "transactions", run: (*conn).watch, inMulti: forbidden, hasKeys: true, settles: true,
			syntax: "key [key ...]", summary: "Makes the next EXEC depend on these keys not changing."},
		{name: "unwatch", arity: 1, group: "transactions", run: (*conn).unwatch,
			summary: "Drops the watches."},

		{name: "select", arity: 2, group: "connection", run: (*conn).selectNamespace,
			syntax: "namespace", summary: "Chooses the namespace, by name or number."},
		{name: "hello", arity: -1, group: "connection", run: (*conn).hello, settles: true, forStrangers: true, secret: true,
			syntax: "[protover [AUTH username password] [SETNAME name]]", summary: "Chooses RESP2 or RESP3 and describes the server."},
		{name: "auth", arity: -2, group: "connection", run: (*conn).auth, settles: true, forStrangers: true, secret: true,
			syntax: "[username] password", summary: "Logs in with a password or a token."},
		{name: "ping", arity: -1, group: "connection", run: (*conn).pingAsSubscriber, forSubscribers: true,
			syntax: "[message]", summary: "Answers at once, even without a quorum."},
		{name: "echo", arity: 2, group: "connection", run: (*conn).ping,
			syntax: "message", summary: "Returns the message."},
		{name: "quit", arity: -1, group: "connection", run: (*conn).quit, inMulti: runsAtOnce, forStrangers: true, forSubscribers: true,
			summary: "Closes the connection."},
		{name: "reset", arity: 1, group: "connection", run: (*conn).reset, inMulti: runsAtOnce, settles: true, forStrangers: true, forSubscribers: true,
			summary: "Returns the connection to its first state."},
		{name: "readonly", arity: 1, group: "connection", run: allowStale(true),
			summary: "Lets the nearest replica answer reads from what it has."},
		{name: "readwrite", arity: 1, group: "connection", run: allowStale(false),
			summary: "Makes reads linearizable again."},
		{name: "client", arity: -2, group: "connection", subcommands: clientCommands(),
			summary: "Names and lists this node's connections."},

		{name: "command", arity: -1, group: "server", run: (*conn).commandInfo, subcommands: catalogCommands(),
			summary: "Describes the commands."},
		{name: "config", arity: -2, group: "server", subcommands: configCommands(),
			summary: "Reads and changes settings."},
		{name: "info", arity: -1, group: "server", run: (*conn).info, settles: true,
			syntax: "[section ...]", summary: "Reports on this node and the data."},
		{name: "slowlog", arity: -2, group: "server", subcommands: slowlogCommands(),
			summary: "Lists the commands that have taken long at this node."},
		{name: "time", arity: 1, group: "server", run: (*conn).time, settles: true,
			summary: "Returns this node's clock."},
		{name: "role", arity: 1, group: "server", run: always(primaryRole),
			summary: "Says master, since every node takes writes."},
		{name: "wait", arity: 3, group: "server", run: (*conn).waitForReplicas, settles: true,
			syntax: "numreplicas timeout", summary: "Returns at once how many more copies than one each answered write has."},
		{name: "waitaof", arity: 4, group: "server", run: (*conn).waitAOF, settles: true,
			syntax: "numlocal numreplicas timeout", summary: "Returns 1 and the same number, since those copies are synced."},

		{name: "cluster", arity: -2, group: "cluster", subcommands: clusterCommands(),
			summary: "Describes the cluster, if the node serves cluster clients."},
		{name: "asking", arity: 1, group: "cluster", run: (*conn).asking,
			summary: "Has no effect: every node serves every slot."},
	}
	commands = append(commands, pubsubCommands()...)
	for i := range commands {
		c := &commands[i]
		byInitial[c.name[0]%32] = append(byInitial[c.name[0]%32], c)
		if c.subcommands != nil {
			c.subcommands = append(c.subcommands, command{name: "help", arity: 2, run: c.help, summary: "Lists the subcommands."})
		}
		for j := range c.subcommands {
			sub := &c.subcommands[j]
			sub.name, sub.group = c.name+"|"+sub.name, c.group
		}
	}
	catalog = buildCatalog()
}

func lookup(name []byte) *command {
	if len(name) == 0 {
		return nil
	}
	for _, c := range byInitial[name[0]%32] { // the remainder is the same in either case
		if is(name, c.name) {
			return c
		}
	}
	return nil
}

func (c *command) subcommand(name []byte) *command {
	i := slices.IndexFunc(c.subcommands, func(sub command) bool { return is(name, sub.name[len(c.name)+1:]) })
	if i < 0 {
		return nil
	}
	return &c.subcommands[i]
}

// resolve returns the command or subcommand that args call, or nil if it is not
// in the table. The error's text is the reply.
func resolve(args [][]byte) (*command, error) {
	c := lookup(args[0])
	if c == nil {
		return nil, nil
	}
	if c.subcommands != nil && len(args) > 1 {
		parent := c
		if c = parent.subcommand(args[1]); c == nil {
			if text, listed := unsupported.Refusal(parent.name + "|" + excerpt(args[1])); listed {
				return nil, errors.New(text)
			}
			return nil, fmt.Errorf("ERR unknown subcommand '%s'. Try %s HELP.", excerpt(args[1]), strings.ToUpper(parent.name)) //nolint:revive,staticcheck // Redis's words
		}
	}
	if !fits(c.arity, args) {
		return nil, fmt.Errorf("ERR wrong number of arguments for '%s' command", c.name)
	}
	return c, nil
}

func fits(arity int, args [][]byte) bool {
	return len(args) == arity || (arity < 0 && len(args) >= -arity)
}

func (c *command) help(*conn, [][]byte) []byte {
	out := reply.AppendHeader(nil, reply.Array, 2*len(c.subcommands))
	for _, sub := range c.subcommands {
		usage := strings.ToUpper(strings.ReplaceAll(sub.name, "|", " ")) + " " + sub.syntax
		out = reply.AppendStatus(out, strings.TrimSpace(usage))
		out = reply.AppendStatus(out, "    "+sub.summary)
	}
	return out
}

func always(answer []byte) func(*conn, [][]byte) []byte {
	return func(*conn, [][]byte) []byte { return answer }
}

// excerpt returns as much of an argument as an error may quote.
func excerpt(arg []byte) string { return string(arg[:min(len(arg), 128)]) }

func appendBulks[T string | []byte](dst []byte, items ...T) []byte {
	for _, item := range items {
		dst = reply.AppendBulk(dst, item)
	}
	return dst
}
