package sm

import (
	"bytes"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

const groupScripts = "scripting"

var declaredKeys = Command{countAt: 2}

// No shard runs these. A coordinator does, with the request's interpreter.
var scriptCommands = group(groupScripts,
	write(195, "eval", -3, declaredKeys, eval(bySource)).
		doc("script numkeys [key ...] [arg ...]", "Runs a Lua script atomically."),
	write(196, "evalsha", -3, declaredKeys, eval(byDigest)).
		doc("sha1 numkeys [key ...] [arg ...]", "Runs a script that has been loaded, or has run on this node."),
	read(197, "eval_ro", -3, declaredKeys, eval(bySource)).
		doc("script numkeys [key ...] [arg ...]", "Does what EVAL does, and lets the script only read."),
	read(198, "evalsha_ro", -3, declaredKeys, eval(byDigest)).
		doc("sha1 numkeys [key ...] [arg ...]", "Does what EVALSHA does, and lets the script only read."),
	write(199, "script", -2, noKeys, manageScripts).
		doc("<LOAD script | EXISTS sha1 [sha1 ...] | SHOW sha1 | FLUSH [ASYNC | SYNC] | KILL | HELP>", "Manages the cluster's scripts."),
)

const (
	errNoInterpreter failure = "ERR scripts run only through a server's Redis, gRPC and HTTP doors"
	errNoScript      failure = request.NoScriptText
)

func (cmd *command) isScripting() bool { return cmd.Group == groupScripts }

// scriptNeed leaves it to each command of a script to need more.
func scriptNeed(cmd *command, c request.Command) Need {
	if cmd.Name == "script" && (isWord(c.Args[1], "flush") || isWord(c.Args[1], "kill")) {
		return Need{Right: Administer}
	}
	return Need{c.Namespace, Read}
}

func bySource(in *request.Invocation, arg []byte) { in.Source = arg }
func byDigest(in *request.Invocation, arg []byte) { in.Digest = digestOf(arg) }

func digestOf(arg []byte) string { return string(bytes.ToLower(arg)) }

func eval(name func(*request.Invocation, []byte)) handler {
	return func(c *call) error {
		keys, err := parseInt(c.args[2])
		switch {
		case c.scripting == nil:
			return errNoInterpreter
		case err != nil:
			return err
		case keys < 0:
			return failure("ERR Number of keys can't be negative")
		case keys > int64(len(c.args)-3):
			return failure("ERR Number of keys can't be greater than number of args")
		}
		s := newSandbox(c)
		s.Keys, s.Args = c.args[3:3+keys], c.args[3+keys:]
		name(&s.Invocation, c.args[1])
		result, err := c.scripting.Eval(&s.Invocation)
		if err != nil {
			return err
		}
		if reply.Kind(result[0]) == reply.Error && c.scripting.allOrNothing {
			raised, _ := reply.Decode(result)
			return failure(raised.Bytes)
		}
		if c.fits(len(result)) {
			c.out = append(c.out, result...)
		}
		return nil
	}
}

var scriptSubcommands = []struct {
	name        string
	least, most int // arguments
	handler     handler
}{
	{"load", 1, 1, scriptLoad},
	{"exists", 1, request.MaxArgs, scriptExists},
	{"show", 1, 1, scriptShow},
	{"flush", 0, request.MaxArgs, scriptFlush},
	{"kill", 0, 0, scriptKill},
	{"debug", 1, 2, scriptDebug},
	{"help", 0, 0, scriptHelp},
}

func manageScripts(c *call) error {
	if c.scripting == nil {
		return errNoInterpreter
	}
	for _, sub := range scriptSubcommands {
		if !isWord(c.args[1], sub.name) {
			continue
		}
		if n := len(c.args) - 2; n < sub.least || n > sub.most {
			return failuref("ERR wrong number of arguments for 'script|%s' command", sub.name)
		}
		return sub.handler(c)
	}
	return failuref("ERR unknown subcommand '%s'. Try SCRIPT HELP.", echo(c.args[1], maxEcho))
}

// loadedScripts opens the dict that SCRIPT LOAD fills.
func (c *call) loadedScripts(digests ...[]byte) keyspace.Collection {
	c.require(keyspace.Scripts, digests)
	loaded, _ := c.view.Open(keyspace.Scripts, keyspace.Dict)
	return loaded
}

func (c *call) loadedScript(digest string) (source []byte, ok bool) {
	if len(digest) > request.MaxKeySize {
		return nil, false
	}
	loaded := c.loadedScripts([]byte(digest))
	e, ok := loaded.Get([]byte(digest))
	return e.Value, ok
}

// scriptLoad makes room by dropping scripts at random. Clients expect NOSCRIPT at any
// time, but not that SCRIPT LOAD fails.
func scriptLoad(c *call) error {
	source := c.args[2]
	digest, err := c.scripting.Check(source)
	if err != nil {
		return err
	}
	c.text(digest)
	loaded := c.loadedScripts([]byte(digest))
	if loaded.Has([]byte(digest)) {
		return nil
	}
	for !c.view.Lacks() && (loaded.Len() >= request.MaxScripts || loaded.Bytes()+int64(len(source)) > request.MaxScriptBytes) {
		loaded.Delete(c.pick(&loaded, 1)[0].Name)
	}
	loaded.Put(keyspace.Element{Name: []byte(digest), Value: source, Deadline: keyspace.Never})
	loaded.Save()
	return nil
}

func scriptExists(c *call) error {
	c.header(reply.Array, len(c.args)-2)
	for _, arg := range c.args[2:] {
		digest := digestOf(arg)
		exists := c.scripting.Knows(digest)
		if !exists {
			_, exists = c.loadedScript(digest)
		}
		c.boolean(exists)
	}
	return nil
}

func scriptShow(c *call) error {
	source, ok := c.loadedScript(digestOf(c.args[2]))
	if !ok {
		return errNoScript
	}
	c.bulk(source)
	return nil
}

func scriptFlush(c *call) error {
	if len(c.args) > 3 || len(c.args) == 3 && !isWord(c.args[2], "sync") && !isWord(c.args[2], "async") {
		return failure("ERR SCRIPT FLUSH only support SYNC|ASYNC option")
	}
	c.scripting.Flush()
	if loaded := c.loadedScripts(); loaded.Exists() {
		c.view.Delete(keyspace.Scripts)
	}
	c.ok()
	return nil
}

func scriptKill(c *call) error {
	if !c.scripting.Kill() {
		return failure("NOTBUSY No scripts in execution right now.")
	}
	c.ok()
	return nil
}

func scriptDebug(c *call) error {
	if !isWord(c.args[2], "no") {
		return failure("ERR SCRIPT DEBUG is not supported: there is no debugger")
	}
	c.ok()
	return nil
}

func scriptHelp(c *call) error {
	lines := [...]string{
		"SCRIPT LOAD script", "    Stores a script for EVALSHA on any node, and returns its digest.",
		"SCRIPT EXISTS sha1 [sha1 ...]", "    Says which of the scripts EVALSHA would find on this node.",
		"SCRIPT SHOW sha1", "    Returns a script that SCRIPT LOAD has stored.",
		"SCRIPT FLUSH [ASYNC | SYNC]", "    Drops the stored scripts, and those that this node has at hand.",
		"SCRIPT KILL", "    Stops the scripts that are running on this node, and undoes their writes.",
		"SCRIPT HELP", "    Lists the subcommands.",
	}
	c.header(reply.Array, len(lines))
	for _, line := range lines {
		c.out = reply.AppendStatus(c.out, line)
	}
	return nil
}
