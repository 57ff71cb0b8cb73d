package sm

import (
	"encoding/binary"
	"iter"
	"slices"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// In the log, with numbers as varints and strings behind their lengths:
//
//	request     flags, command
//	            flags, number of conditions, number of commands, conditions, commands
//	            flags, slot, set of slots, command (a survey's visit to one shard)
//	            flags, buckets, command (to one bucket of a spread key)
//	            flags, mark, either of the first and the third (a listing that met a lock)
//	            flags, guard, either of the first two (a write that leaves a receipt)
//	condition   command, negated, wanted reply
//	command     opcode, namespace, number of arguments after the name, arguments
//
// The highest bit of the flags is never set. It marks the runs that hold no requests,
// such as those of packages handoff and txn.
const (
	flagTransaction = 1 << iota
	flagAllOrNothing
	flagStale
	flagVisit
	flagBucket
	flagMarked
	flagGuarded

	allFlags = 1<<iota - 1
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
	// Pages means that it scans a collection.
	Pages bool
	// Survey means that it needs a [Survey] unless one shard serves every slot.
	Survey bool
	// Several means that it has keys in several slots, which [KeySlots] yields.
	Several bool
	// Roving means that it may use elements of a spread key that are on another shard than
	// the one it is sent to: it is a scan, or has a key other than its first argument.
	Roving bool
	// Coordinated means that no shard can run it alone: see [NewProgram].
	Coordinated bool
	// Patient means that it must wait for locks, since no coordinator could do better.
	Patient bool
	// Blocks means that it is to be tried again if it answers null: see [WaitOf].
	Blocks bool
	// Guarded means that it is a write with request.Once, whose reply is for [OpenReceipt].
	Guarded bool
}

// Encode checks a request's command names, arities and sizes, and appends it to
// dst in the form that Apply and Read take. An error's text is the error reply,
// and leaves dst as it was. Encode may be called from any goroutine.
func Encode(dst []byte, r *request.Request) ([]byte, Route, error) {
	e := encoder{out: dst, own: r.Own}
	if err := e.request(r); err != nil {
		return dst, Route{}, err
	}
	e.route.ReadOnly = !e.writes || r.Rehearse
	if e.blocking && !r.Transaction && !r.Rehearse && r.Hold == 0 {
		_, e.route.Blocks = WaitOf(r.Commands[0])
	}
	if e.route.Guarded = r.Once != nil && !e.route.ReadOnly; e.route.Guarded {
		if len(r.Once.Key) == 0 || len(r.Once.Key) > request.MaxOnceKeySize {
			return dst, Route{}, errOnceKeySize
		}
		e.out[len(dst)] |= flagGuarded
		e.out = slices.Insert(e.out, len(dst)+1, appendGuard(make([]byte, 0, 32), r.Once, r.Hold != 0 || e.route.Blocks)...)
	}
	e.route.Coordinated = e.route.Coordinated || r.Rehearse || r.Hold != 0
	e.route.Patient = e.route.Patient || e.lists && !r.Transaction
	e.route.Barrier = e.route.Barrier || e.route.Several || r.Transaction || !e.placed
	e.route.Survey = e.route.Survey && !r.Transaction && !e.route.Coordinated
	return e.out, e.route, nil
}

type encoder struct {
	out        []byte
	args, size int
	own        bool
	writes     bool
	lists      bool
	blocking   bool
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
	if err := checkNamespace(c.Namespace); err != nil && (!e.own || c.Namespace != request.OwnNamespace) {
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
	e.route.Survey, e.route.Pages = cmd.merger != nil || cmd.reach == itsCursor, cmd.pages
	e.lists, e.blocking = cmd.lists(), cmd.blocking != nil
	e.route.Coordinated = e.route.Coordinated || cmd.reach == itsBuckets || cmd.derivesKeys(args) || cmd.isScripting()
	e.route.Patient = e.route.Patient || cmd.concernsQuota
	e.route.Roving = e.route.Roving || cmd.target != nil || cmd.pages
	if cmd.reach == itsCursor && !e.placed {
		e.route.Slot, e.route.Barrier, e.placed = cursorSlot(args), true, true
	}
	for i := range cmd.keyPositions(args) {
		if e.route.Roving = e.route.Roving || i > 1; e.route.Several {
			return
		}
		if slot := keyspace.Slot(args[i]); !e.placed {
			e.route.Slot, e.placed = slot, true
		} else if slot != e.route.Slot {
			e.route.Several = true
		}
	}
}

// KeySlots yields the slot of each key in a request that Encode has accepted.
func KeySlots(r *request.Request) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range len(r.Conditions) + len(r.Commands) {
			var args [][]byte
			if i < len(r.Conditions) {
				args = r.Conditions[i].Args
			} else {
				args = r.Commands[i-len(r.Conditions)].Args
			}
			for position := range lookup(args[0]).keyPositions(args) {
				if !yield(keyspace.Slot(args[position])) {
					return
				}
			}
		}
	}
}

// AppendMarked appends an encoded listing again, with the mark of a request.Locked.
func AppendMarked(dst, encoded []byte, mark [2]uint64) []byte {
	return append(codec.AppendUvarints(append(dst, encoded[0]|flagMarked), mark[:]...), encoded[1:]...)
}
