package sm

import (
	"encoding/binary"

	"github.com/patchouli/patchouli/internal/codec"
	"github.com/patchouli/patchouli/internal/request"
)

// In the log, with numbers as varints and strings behind their lengths:
//
//	request     flags, command
//	            flags, number of conditions, number of commands, conditions, commands
//	condition   command, negated, wanted reply
//	command     opcode, namespace, number of arguments after the name, arguments
const (
	flagTransaction = 1 << iota
	flagAllOrNothing
	flagStale

	allFlags = flagTransaction | flagAllOrNothing | flagStale
)

// A Route says where a request may run.
type Route struct {
	// ReadOnly means that Machine.Read can answer it.
	ReadOnly bool
}

// Encode checks a request's command names, arities and sizes, and appends it to
// dst in the form that Apply and Read take. An error's text is the error reply,
// and leaves dst as it was. Encode may be called from any goroutine.
func Encode(dst []byte, r *request.Request) ([]byte, Route, error) {
	e := encoder{out: dst}
	if err := e.request(r); err != nil {
		return dst, Route{}, err
	}
	return e.out, Route{ReadOnly: !e.writes}, nil
}

type encoder struct {
	out        []byte
	args, size int
	writes     bool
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
	e.out = codec.AppendBytes(binary.AppendUvarint(e.out, cmd.opcode), c.Namespace)
	e.out = binary.AppendUvarint(e.out, uint64(len(c.Args)-1))
	for _, arg := range c.Args[1:] {
		e.out = codec.AppendBytes(e.out, arg)
	}
	return nil
}
