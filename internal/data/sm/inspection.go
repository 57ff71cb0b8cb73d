package sm

import (
	"strings"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/internal/data/unsupported"
)

// keyAfterSubcommand places the key of OBJECT and MEMORY, whose HELP has none.
var keyAfterSubcommand = Command{FirstKey: 2, LastKey: 2, KeyStep: 1}

func object(c *call) error {
	switch {
	case c.isSubcommand("help"):
		return c.help(
			"OBJECT ENCODING key", "    Returns raw for a string, and btree for any collection.",
			"OBJECT REFCOUNT key", "    Returns 1, since keys share no values.",
			"OBJECT IDLETIME key", "    Fails for a key that exists, since reads leave no trace.",
			"OBJECT FREQ key", "    Fails likewise.")
	case !c.isSubcommand("encoding", "refcount", "idletime", "freq"):
		return c.unknownSubcommand()
	case len(c.args) != 3:
		return c.subcommandArityError()
	}
	switch r := c.view.Get(c.key(2)); {
	case !r.Exists():
		c.null()
	case c.isSubcommand("idletime"):
		return failure("ERR idle time is not tracked: reads leave no trace in Patchouli")
	case c.isSubcommand("freq"):
		return failure("ERR access frequency is not tracked: reads leave no trace in Patchouli")
	case c.isSubcommand("refcount"):
		c.count(1)
	case r.Type == keyspace.Atom:
		c.text("raw")
	default:
		c.text("btree")
	}
	return nil
}

func memory(c *call) error {
	switch {
	case c.isSubcommand("help"):
		return c.help("MEMORY USAGE key [SAMPLES count]", "    Returns the logical size of a key, as a quota counts it. It is exact, so SAMPLES is ignored.")
	case !c.isSubcommand("usage"):
		return c.unknownSubcommand()
	case len(c.args) < 3:
		return c.subcommandArityError()
	}
	for options := c.args[3:]; len(options) > 0; options = options[2:] {
		if len(options) < 2 || !isWord(options[0], "samples") {
			return errSyntax
		}
		if n, err := parseInt(options[1]); err != nil {
			return err
		} else if n < 0 {
			return errSyntax
		}
	}
	if size := c.view.KeySize(c.key(2)); size > 0 {
		c.integer(size)
	} else {
		c.null()
	}
	return nil
}

func (c *call) isSubcommand(anyOf ...string) bool {
	for _, name := range anyOf {
		if isWord(c.args[1], name) {
			return true
		}
	}
	return false
}

func (c *call) unknownSubcommand() error {
	if text, listed := unsupported.Refusal(c.Name + "|" + echo(c.args[1], maxEcho)); listed {
		return failure(text)
	}
	return failuref("ERR unknown subcommand '%s'. Try %s HELP.", echo(c.args[1], maxEcho), strings.ToUpper(c.Name))
}

func (c *call) subcommandArityError() error {
	return failuref("ERR wrong number of arguments for '%s|%s' command", c.Name, strings.ToLower(string(c.args[1])))
}

func (c *call) help(lines ...string) error {
	if len(c.args) > 2 {
		return c.subcommandArityError()
	}
	c.header(reply.Array, len(lines))
	for _, line := range lines {
		c.out = reply.AppendStatus(c.out, line)
	}
	return nil
}
