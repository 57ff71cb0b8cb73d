package sm

import (
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/internal/data/txn"
)

// leastGuesses is how many calls a script may make after it has met a gap, or as many as
// it made before if that is more. They find what else to fetch in the same round.
const leastGuesses = 256

// errVoid ends a run that is going to be repeated, and so is never a reply.
const errVoid failure = "the script lacks data"

var errScriptWritesTooMuch = failuref("the script has written more than the limit of %d bytes", maxTransactionWritten)

// scripting is what the scripts of one run of a request share.
type scripting struct {
	request.Interpreter
	program      *txn.Program
	seed         uint64
	allOrNothing bool
}

// require lets the run use a key that the request has not named, and has later attempts fetch it at once.
func (c *call) require(k keyspace.Key, names [][]byte) {
	if p := c.scripting.program; c.view.Require(k, names) {
		p.Keys = append(p.Keys, txn.Use{Key: k, Value: true})
	}
}

// A sandbox runs the commands of one script on a draft. It is a request.ScriptData.
type sandbox struct {
	request.Invocation
	call    call
	current step
	// sound counts the calls before the first gap, and guesses those after.
	sound, guesses int
}

func newSandbox(outer *call) *sandbox {
	s := &sandbox{call: call{view: outer.view, scope: outer.scope, scripting: outer.scripting, limit: request.MaxReplySize}}
	s.call.random.Seed(outer.random.Uint64(), 0)
	s.Namespace, s.ReadOnly, s.Seed, s.Data = string(outer.namespace), !outer.Write, outer.random.Uint64(), s
	return s
}

func (s *sandbox) Void() bool { return s.call.view.Lacks() }

func (s *sandbox) Loaded(digest string) []byte {
	source, ok := s.call.loadedScript(digest)
	if ok && source == nil {
		return []byte{}
	}
	return source
}

func (s *sandbox) Time() (int64, error) {
	c := &s.call
	if now := c.scripting.program.Clock; now != 0 {
		return now, nil
	}
	if !s.Void() {
		c.require(keyspace.ClockKey(c.scripting.seed), nil)
	}
	return 0, errVoid
}

func (s *sandbox) Call(command request.Command) ([]byte, error) {
	c := &s.call
	if !s.Void() {
		s.sound++
	} else if s.guesses++; s.guesses > max(leastGuesses, s.sound) {
		return nil, errVoid
	}
	if c.view.Written() > maxTransactionWritten {
		return nil, errScriptWritesTooMuch
	}
	if err := s.prepare(command); err != nil {
		return reply.AppendError(nil, err.Error()), nil
	}
	if widen(c.scripting.program, &s.current) {
		return nil, errVoid
	}
	names := s.current.elementNames()
	for k := range s.current.keys() {
		c.require(k, names)
	}

	c.out, c.overflowed = c.out[:0], false
	before := c.view.Savepoint()
	if err := c.dispatch(&s.current); err != nil {
		c.view.Rollback(before)
		c.out = reply.AppendError(c.out[:0], err.Error())
	}
	if s.Void() {
		// A command that has missed elements may have left its reply short.
		if _, err := reply.Decode(c.out); err != nil {
			return nil, errVoid
		}
	}
	return c.out, nil
}

// prepare makes a command the current step, or says in Valkey's words why it cannot be.
func (s *sandbox) prepare(command request.Command) error {
	cmd := lookup(command.Args[0])
	switch {
	case cmd == nil:
		return failure("ERR Unknown command called from script")
	case !cmd.fitsArity(command.Args):
		return failure("ERR Wrong number of args calling command from script")
	case cmd.isScripting() || cmd.concernsQuota:
		return failure("ERR This command is not allowed from script")
	case cmd.Write && s.ReadOnly:
		return failure("ERR Write commands are not allowed from read-only scripts.")
	}
	if err := checkNamespace(command.Namespace); err != nil {
		return err
	}
	s.current = step{command: cmd, namespace: []byte(command.Namespace), args: command.Args}
	return cmd.check(command.Args)
}
