package sm

import (
	"encoding/binary"

	"github.com/patchouli/patchouli/internal/codec"
	"github.com/patchouli/patchouli/internal/keyspace"
	"github.com/patchouli/patchouli/internal/request"
)

// In the log, with numbers as varints and strings behind their lengths:
//
//	request     flags, command
//	            flags, number of conditions, number of commands, conditions, commands
//	            flags, slot, set of slots, command (a survey's visit to one shard)
//	condition   command, negated, wanted reply
//	command     opcode, namespace, number of arguments after the name, arguments
//
// The highest bit of the flags is never set. It marks a run as package handoff's.
const (
	flagTransaction = 1 << iota
	flagAllOrNothing
	flagStale
	flagVisit

	allFlags = flagTransaction | flagAllOrNothing | flagStale | flagVisit
)

// A Route says where a request may run.
type Route struct {
	// ReadOnly means that Machine.Read can answer it.
	ReadOnly bool
	// Slot is the one whose owner should get it: that of its first key or SCAN
	// cursor, or 0 if it has neither.
	Slot int
	// Barrier means that it is a transaction, or has keys in several slots or none,
	// so that Slot does not say which other requests it must stay in order with.
	Barrier bool
	// Survey means that it needs a [Survey] unless one shard serves every slot.
	Survey bool
}

// Encode checks a request's command names, arities and sizes, and appends it to
// dst in the form that Apply and Read take. An error's text is the error reply,
// and leaves dst as it was. Encode may be called from any goroutine.
func Encode(dst []byte, r *request.Request) ([]byte, Route, error) {
	e := encoder{out: dst}
	if err := e.request(r); err != nil {
		return dst, Route{}, err
	}
	e.route.ReadOnly = !e.writes
	e.route.Barrier = e.route.Barrier || r.Transaction || !e.placed
	e.route.Survey = e.route.Survey && !r.Transaction
	return e.out, e.route, nil
}

type encoder struct {
	out        []byte
	args, size int
	writes     bool
	route      Route
	placed     bool // route.Slot is set
}

func (e *encoder) request(r *request.Request) error {
	flags := oneIf(r.Transaction)*flagTransaction | oneIf(r.AllOrNothing)*flagAllOrNothing | oneIf(r.Stale)*flagStale
	e.out = append(e.out, byte(flags))
	if r.Transaction {
		e.out = codec.AppendUvarints(e.out, uint64(len(r.Conditions)), uint64(len(r.Commands)))
	} else if len(r.Commands) != 1 || len(r.Conditions) > 0 {
		return errNotTransaction
	}
	for _, condition := range r.Conditions {
		e.size += len(condition.Want)
		if err := e.command(condition.Command); err != nil {
			return err
		}
		if e.writes {
			return errConditionWrites
		}
		e.out = codec.AppendBytes(codec.AppendBool(e.out, condition.Negated), condition.Want)
	}
	for _, command := range r.Commands {
		if err := e.command(command); err != nil {
			return err
		}
	}
	return nil
}

func (e *encoder) command(c request.Command) error {
	if len(c.Args) == 0 {
		return errEmptyCommand
	}
	cmd := lookup(c.Args[0])
	if cmd == nil {
		return unknownCommand(c.Args)
	}
	if err := cmd.check(c.Args); err != nil {
		return err
	}
	if err := checkNamespace(c.Namespace); err != nil {
		return err
	}
	if e.args += len(c.Args); e.args > request.MaxArgs {
		return errTooManyArgs
	}
	for _, arg := range c.Args {
		e.size += len(arg)
	}
	if e.size > request.MaxSize {
		return errRequestTooLarge
	}

	e.writes = e.writes || cmd.Write
	e.place(cmd, c.Args)
	e.out = codec.AppendBytes(binary.AppendUvarint(e.out, cmd.opcode), c.Namespace)
	e.out = binary.AppendUvarint(e.out, uint64(len(c.Args)-1))
	for _, arg := range c.Args[1:] {
		e.out = codec.AppendBytes(e.out, arg)
	}
	return nil
}

// place adds a command to the route.
func (e *encoder) place(cmd *command, args [][]byte) {
	e.route.Survey = cmd.merger != nil
	if cmd.reach == itsCursor && !e.placed {
		e.route.Slot, e.route.Barrier, e.placed = cursorSlot(args), true, true
	}
	for i := range cmd.keyPositions(args) {
		if e.route.Barrier {
			return
		}
		if slot := keyspace.Slot(args[i]); !e.placed {
			e.route.Slot, e.placed = slot, true
		} else if slot != e.route.Slot {
			e.route.Barrier = true
		}
	}
}
