package sm

import (
	"bytes"
	"math"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/data/keyevent"
)

// A bitField is an integer somewhere in a bitmap.
type bitField struct {
	offset, width int
	signed        bool
}

func parseBitField(encoding, offset []byte) (f bitField, err error) {
	f.signed = bytes.HasPrefix(encoding, []byte("i"))
	width, err := parseInt(encoding[min(1, len(encoding)):])
	if err != nil || !f.signed && encoding[0] != 'u' || width < 1 || width > int64(63+oneIf(f.signed)) {
		return f, failure("ERR Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is.")
	}
	f.width = int(width)
	if index, inFields := bytes.CutPrefix(offset, []byte("#")); inFields {
		f.offset, err = parseBitOffset(index, f.width)
	} else {
		f.offset, err = parseBitOffset(offset, 1)
	}
	return f, err
}

func (f bitField) bounds() (least, most int64) {
	if f.signed {
		return math.MinInt64 >> (64 - f.width), math.MaxInt64 >> (64 - f.width)
	}
	return 0, math.MaxInt64 >> (63 - f.width)
}

// wrap returns the value of the field whose bits are the lowest of n.
func (f bitField) wrap(n int64) int64 {
	spare := 64 - f.width
	if f.signed {
		return n << spare >> spare
	}
	return int64(uint64(n) << spare >> spare)
}

func (f bitField) read(b bitmap) (n int64) {
	for i := range f.width {
		n = n<<1 | int64(b.bit(f.offset+i))
	}
	return f.wrap(n)
}

func (f bitField) write(b bitmap, n int64) {
	for i := range f.width {
		b.setBit(f.offset+i, byte(n>>(f.width-1-i)&1))
	}
}

// An overflow says what becomes of a value that its field cannot hold.
type overflow byte

const (
	overflowWraps overflow = iota
	overflowSaturates
	overflowFails
)

func parseOverflow(arg []byte) (overflow, error) {
	for o, word := range [...]string{overflowWraps: "wrap", overflowSaturates: "sat", overflowFails: "fail"} {
		if isWord(arg, word) {
			return overflow(o), nil
		}
	}
	return 0, failure("ERR Invalid OVERFLOW type specified")
}

// A fieldAccess is one GET, SET or INCRBY of a BITFIELD.
type fieldAccess struct {
	bitField
	sets, adds bool
	operand    int64
	overflow   overflow
}

func parseFieldAccesses(args [][]byte) (all []fieldAccess, err error) {
	var current overflow
	for len(args) > 0 && err == nil {
		a := fieldAccess{sets: isWord(args[0], "set"), adds: isWord(args[0], "incrby"), overflow: current}
		switch {
		case isWord(args[0], "overflow") && len(args) >= 2:
			current, err = parseOverflow(args[1])
			args = args[2:]
		case isWord(args[0], "get") && len(args) >= 3:
			a.bitField, err = parseBitField(args[1], args[2])
			all, args = append(all, a), args[3:]
		case (a.sets || a.adds) && len(args) >= 4:
			if a.bitField, err = parseBitField(args[1], args[2]); err == nil {
				a.operand, err = parseInt(args[3])
			}
			all, args = append(all, a), args[4:]
		default:
			err = errSyntax
		}
	}
	return all, err
}

// next returns what a SET or INCRBY makes of the field's value, unless it fails.
func (a fieldAccess) next(old int64) (n int64, ok bool) {
	if a.sets {
		old = 0
	}
	n = old + a.operand
	least, most := a.bounds()
	wrapped := (n < old) != (a.operand < 0)
	switch {
	case !wrapped && least <= n && n <= most, a.overflow == overflowWraps:
		return a.wrap(n), true
	case a.overflow == overflowFails:
		return 0, false
	case a.operand > 0 || a.sets && !a.signed: // Valkey reads an unsigned field's new value as unsigned
		return most, true
	default:
		return least, true
	}
}

// bitfield is also BITFIELD_RO.
func bitfield(c *call) error {
	accesses, err := parseFieldAccesses(c.args[2:])
	if err != nil {
		return err
	}
	end := 0 // of the fields to be written, which the atom grows to hold even if they all fail
	for _, a := range accesses {
		if a.sets || a.adds {
			end = max(end, a.offset+a.width)
		}
	}
	if end > 0 && !c.Write {
		return failure("ERR BITFIELD_RO only supports the GET subcommand")
	}
	k := c.key(1)
	r, err := c.atom(k)
	if err != nil {
		return err
	}
	if end > maxBits {
		return errStringTooLong
	}
	value := bitmap(r.Value)
	if end > 0 {
		value = value.widened(end)
		c.view.Visited += len(value) / bytesPerVisit
	}

	changed := len(value) > len(r.Value)
	c.header(reply.Array, len(accesses))
	for _, a := range accesses {
		old := a.read(value)
		if !a.sets && !a.adds {
			c.integer(old)
			continue
		}
		n, ok := a.next(old)
		if !ok {
			c.null()
			continue
		}
		a.write(value, n)
		if changed = changed || n != old; a.sets {
			n = old
		}
		c.integer(n)
	}
	if changed {
		c.view.PutAtom(k, value, r.Deadline)
		c.notify(keyevent.String, "setbit", k)
	}
	return nil
}
