package sm

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// A Command describes a command. Positions count its name as argument 0.
type Command struct {
	Name string // in lower case
	// Arity is the number of arguments, or if negative the least number, negated.
	Arity int
	Write bool
	// FirstKey, LastKey and KeyStep place the keys as COMMAND reports them. A
	// negative LastKey counts from the end. They leave out the keys that an argument
	// counts or an option names, and are 0 if there are no others.
	FirstKey, LastKey, KeyStep int

	Group   string // as in COMMAND DOCS: string, hash, list and so on
	Syntax  string // such as "GET key"
	Summary string // one sentence

	countAt     int  // if not 0, the argument that gives a number of keys, which follow it
	storeOption bool // a key may follow SORT's option STORE
}

// Keys returns the positions of the keys among args. Arguments that the command
// would refuse give no position outside args.
func (c Command) Keys(args [][]byte) []int { return slices.Collect(c.keyPositions(args)) }

func (c *Command) keyPositions(args [][]byte) iter.Seq[int] {
	return func(yield func(int) bool) {
		i, last := c.fixedKeys(args)
		for ; i <= last; i += c.KeyStep {
			if !yield(i) {
				return
			}
		}
		if c.countAt == 0 && !c.storeOption {
			return
		}
		for i, last = c.movableKeys(args); i <= last && yield(i); {
			i++
		}
	}
}

func (c *Command) fixedKeys(args [][]byte) (first, last int) {
	switch {
	case c.FirstKey == 0:
		return 1, 0
	case c.LastKey < 0:
		return c.FirstKey, len(args) + c.LastKey
	default:
		return c.FirstKey, min(c.LastKey, len(args)-1)
	}
}

// movableKeys returns the keys that only the arguments can place.
func (c *Command) movableKeys(args [][]byte) (first, last int) {
	if c.storeOption {
		at := sortDestination(args)
		return max(at, 1), at
	}
	if at := c.countAt; at < len(args) {
		if n, err := parseInt(args[at]); err == nil && 0 < n && n < int64(len(args)-at) {
			return at + 1, at + int(n)
		}
	}
	return 1, 0
}

// Lookup finds a command by its name, in any case.
func Lookup(name []byte) (Command, bool) {
	if cmd := lookup(name); cmd != nil {
		return cmd.Command, true
	}
	return Command{}, false
}

// Commands returns all commands, ordered by name.
func Commands() []Command {
	all := make([]Command, len(table))
	for i, cmd := range table {
		all[i] = cmd.Command
	}
	slices.SortFunc(all, func(a, b Command) int { return strings.Compare(a.Name, b.Name) })
	return all
}

// A command is a row of the command table.
type command struct {
	Command
	opcode  uint64
	handler handler

	// counts is set if the reply depends on every key of a namespace or more.
	counts bool
	reach  reach
	// merger is set if several shards can each answer for their own slots.
	merger merger
	// endsInPairs is set if the last arguments are fields, each before its value.
	endsInPairs bool
	// target finds a key that may lie in another namespace.
	target func(*step) (keyspace.Key, error)
	// elements finds all the fields or members that the command can touch, if it names them.
	elements func(args [][]byte) [][]byte
	// derives reports whether the command will read keys whose names depend on the data.
	derives func(args [][]byte) bool
	// pages is set if argument 2 is a cursor among the elements.
	pages bool
	// blind is set if the command neither reads an atom's value nor keeps it in a change.
	blind bool
	// concernsQuota is set if the command deals with what a shard has beyond its keys.
	concernsQuota bool
	// blocking is set if the command waits for an element when it is not in a transaction.
	blocking *blocking
	// administers is set if the command sees or changes all namespaces.
	administers bool
}

// A reach says which slots a command touches.
type reach byte

const (
	itsKeys   reach = iota
	itsCursor       // the cursor's slot, and as many after it as happen to be at hand
	slotZero        // whose owner keeps the settings
	everySlot
	itsBuckets // slots that the arguments do not tell
)

// lists reports whether the command reads which keys there are.
func (cmd *command) lists() bool { return cmd.merger != nil || cmd.reach == itsCursor }

// derivesKeys reports whether the command needs a coordinator, to fetch keys that no argument names.
func (cmd *command) derivesKeys(args [][]byte) bool { return cmd.derives != nil && cmd.derives(args) }

// maxNameSize is at least the length of every command's name.
const maxNameSize = 24

var byName, byOpcode = func() (map[string]*command, []*command) {
	last := slices.MaxFunc(table, func(a, b *command) int { return cmp.Compare(a.opcode, b.opcode) })
	names, opcodes := map[string]*command{}, make([]*command, last.opcode+1)
	for _, cmd := range table {
		names[cmd.Name], opcodes[cmd.opcode] = cmd, cmd
	}
	return names, opcodes
}()

func lookup(name []byte) *command {
	var folded [maxNameSize]byte
	if len(name) > len(folded) {
		return nil
	}
	for i, b := range name {
		folded[i] = lower(b)
	}
	return byName[string(folded[:len(name)])]
}

func (cmd *command) fitsArity(args [][]byte) bool {
	return len(args) == cmd.Arity || cmd.Arity < 0 && len(args) >= -cmd.Arity
}

// check tests the number of a command's arguments and the size of each.
func (cmd *command) check(args [][]byte) error {
	if !cmd.fitsArity(args) {
		return cmd.arityError()
	}
	for i, arg := range args {
		switch {
		case len(arg) <= request.MaxKeySize:
		case !cmd.mayBeValue(i, len(args)):
			return errNameTooLarge
		case len(arg) > request.MaxValueSize:
			return errValueTooLarge
		}
	}
	return nil
}

// mayBeValue reports whether argument i of n is no key, field or member.
func (cmd *command) mayBeValue(i, n int) bool {
	switch {
	case cmd.isScripting(): // NewProgram looks at the keys
		return true
	case cmd.endsInPairs:
		return i > 2 && (n-i)%2 == 1
	case cmd.Group == groupLists:
		return cmd.LastKey == 1 && i > 1
	case cmd.Group != groupAtoms:
		return false
	case cmd.LastKey < 0:
		return (i-cmd.FirstKey)%cmd.KeyStep != 0
	default:
		return i > cmd.LastKey
	}
}

// CheckNamespace says why no namespace can have a name, in the text of an error reply.
func CheckNamespace(name string) error { return checkNamespace(name) }

func checkNamespace[T string | []byte](name T) error {
	if len(name) == 0 || len(name) > request.MaxNamespaceSize {
		return errNamespaceSize
	}
	if keyspace.IsReserved(name) {
		return errNamespaceReserved
	}
	return nil
}
