package respserver

import (
	"cmp"
	"slices"
	"strings"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/data/sm"
)

func catalogCommands() []command {
	return []command{
		{name: "count", arity: 2, run: (*conn).commandCount,
			summary: "Counts the commands."},
		{name: "list", arity: -2, run: (*conn).commandList,
			syntax: "[FILTERBY PATTERN pattern]", summary: "Returns the names of the commands."},
		{name: "info", arity: -2, run: (*conn).commandInfo,
			syntax: "[command ...]", summary: "Returns the arity, flags and key positions of commands."},
		{name: "docs", arity: -2, run: (*conn).commandDocs,
			syntax: "[command ...]", summary: "Returns the summary and syntax of commands."},
		{name: "getkeys", arity: -3, run: (*conn).commandGetKeys,
			syntax: "command [argument ...]", summary: "Returns the keys among a command's arguments."},
	}
}

// An entry describes a command of either table, as COMMAND shows it.
type entry struct {
	sm.Command  // with only the arguments in Syntax
	flags       []string
	subcommands []entry
}

// catalog holds the commands of both tables, ordered by name.
var catalog []entry

func buildCatalog() (all []entry) {
	for _, data := range sm.Commands() {
		e := entry{Command: data, flags: []string{"readonly"}}
		_, e.Syntax, _ = strings.Cut(data.Syntax, " ")
		if data.Write && data.Group == "scripting" {
			e.flags = nil // only running it tells
		} else if data.Write {
			e.flags[0] = "write"
		}
		if e.countAt() > 0 || e.hasKeyOptions() {
			e.flags = append(e.flags, "movablekeys")
		}
		all = append(all, e)
	}
	for _, local := range commands {
		all = append(all, local.entry())
	}
	slices.SortFunc(all, func(a, b entry) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

func (c *command) entry() entry {
	e := entry{Command: sm.Command{Name: c.name, Arity: c.arity, Group: c.group, Syntax: c.syntax, Summary: c.summary}}
	if c.hasKeys {
		e.FirstKey, e.LastKey, e.KeyStep = 1, -1, 1
	}
	if c.hasKeys && c.arity > 0 {
		e.LastKey = 1
	}
	if c.inMulti == forbidden {
		e.flags = []string{"no_multi"}
	}
	for _, sub := range c.subcommands {
		e.subcommands = append(e.subcommands, sub.entry())
	}
	return e
}

// findEntry returns nil if there is no such command or subcommand.
func findEntry(entries []entry, name []byte) *entry {
	for i := range entries {
		if is(name, entries[i].Name) {
			return &entries[i]
		}
		if sub := findEntry(entries[i].subcommands, name); sub != nil {
			return sub
		}
	}
	return nil
}

// maxDescribed bounds the reply to a request that names commands over and over.
const maxDescribed = 1024

var tooManyDescribed = failure("ERR too many command names")

func (*conn) commandCount([][]byte) []byte { return reply.AppendInt(nil, int64(len(catalog))) }

func (*conn) commandList(args [][]byte) []byte {
	pattern := []byte("*")
	switch {
	case len(args) == 5 && is(args[2], "filterby") && is(args[3], "pattern"):
		pattern = args[4]
	case len(args) > 2:
		return syntaxError
	}
	var names []string
	for _, e := range catalog {
		names = append(names, e.Name)
		for _, sub := range e.subcommands {
			names = append(names, sub.Name)
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !matches(pattern, name) })
	return appendBulks(reply.AppendHeader(nil, reply.Array, len(names)), names...)
}

// commandInfo also serves COMMAND without a subcommand.
func (*conn) commandInfo(args [][]byte) []byte {
	if len(args) <= 2 {
		return appendInfos(nil, catalog)
	}
	if len(args)-2 > maxDescribed {
		return tooManyDescribed
	}
	out := reply.AppendHeader(nil, reply.Array, len(args)-2)
	for _, name := range args[2:] {
		if e := findEntry(catalog, name); e != nil {
			out = e.appendInfo(out)
		} else {
			out = reply.AppendNull(out)
		}
	}
	return out
}

func appendInfos(dst []byte, entries []entry) []byte {
	dst = reply.AppendHeader(dst, reply.Array, len(entries))
	for _, e := range entries {
		dst = e.appendInfo(dst)
	}
	return dst
}

func (e *entry) appendInfo(dst []byte) []byte {
	dst = reply.AppendBulk(reply.AppendHeader(dst, reply.Array, 10), e.Name)
	dst = reply.AppendInt(dst, int64(e.Arity))
	dst = reply.AppendHeader(dst, reply.Set, len(e.flags))
	for _, flag := range e.flags {
		dst = reply.AppendStatus(dst, flag)
	}
	for _, n := range []int{e.FirstKey, e.LastKey, e.KeyStep} {
		dst = reply.AppendInt(dst, int64(n))
	}
	for range 2 { // ACL categories, and tips to send it to several nodes, which no command needs
		dst = reply.AppendHeader(dst, reply.Set, 0)
	}
	return appendInfos(e.appendKeySpecs(dst), e.subcommands)
}

func (*conn) commandDocs(args [][]byte) []byte {
	if len(args) == 2 {
		return appendDocs(nil, catalog)
	}
	if len(args)-2 > maxDescribed {
		return tooManyDescribed
	}
	var found []entry
	for _, name := range args[2:] {
		if e := findEntry(catalog, name); e != nil {
			found = append(found, *e)
		}
	}
	return appendDocs(nil, found)
}

func appendDocs(dst []byte, entries []entry) []byte {
	dst = reply.AppendHeader(dst, reply.Map, len(entries))
	for _, e := range entries {
		dst = reply.AppendHeader(reply.AppendBulk(dst, e.Name), reply.Map, 3)
		dst = appendBulks(dst, "summary", e.Summary, "group", e.Group)
		if e.subcommands != nil {
			dst = appendDocs(reply.AppendBulk(dst, "subcommands"), e.subcommands)
		} else {
			dst = appendArguments(reply.AppendBulk(dst, "arguments"), e.Syntax)
		}
	}
	return dst
}

// appendArguments makes an argument of each word and each outermost bracket of a
// syntax, which is enough for a shell to show it as a hint.
func appendArguments(dst []byte, syntax string) []byte {
	var arguments []string
	depth, start := 0, 0
	for i, c := range syntax + " " {
		switch {
		case c == '[':
			depth++
		case c == ']':
			depth--
		case c == ' ' && depth == 0 && i > start:
			arguments, start = append(arguments, syntax[start:i]), i+1
		}
	}
	dst = reply.AppendHeader(dst, reply.Array, len(arguments))
	for _, argument := range arguments {
		inner, optional := strings.CutPrefix(argument, "[")
		if !optional {
			dst = appendBulks(reply.AppendHeader(dst, reply.Map, 2), "name", argument, "type", "string")
			continue
		}
		dst = appendBulks(reply.AppendHeader(dst, reply.Map, 3), "name", inner[:len(inner)-1], "type", "string", "flags")
		dst = reply.AppendStatus(reply.AppendHeader(dst, reply.Set, 1), "optional")
	}
	return dst
}

func (*conn) commandGetKeys(args [][]byte) []byte {
	call := args[2:]
	e := findEntry(catalog, call[0])
	switch {
	case e == nil:
		return failure("ERR Invalid command specified")
	case e.FirstKey == 0 && !slices.Contains(e.flags, "movablekeys"):
		return failure("ERR The command has no key arguments")
	case !fits(e.Arity, call):
		return failure("ERR Invalid number of arguments specified for command")
	}
	positions := e.Keys(call)
	if len(positions) == 0 {
		return failure("ERR Invalid arguments specified for command")
	}
	out := reply.AppendHeader(nil, reply.Array, len(positions))
	for _, i := range positions {
		out = reply.AppendBulk(out, call[i])
	}
	return out
}
