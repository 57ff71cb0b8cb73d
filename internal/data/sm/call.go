package sm

import (
	"math/rand/v2"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// A handler runs a command whose arity has been checked, and appends its reply.
// It may fail at any point: what it has changed and appended is then undone.
type handler func(*call) error

// A call is what a handler works with: its command, the data and the reply.
type call struct {
	*step
	view       keyspace.View
	scope      slots.Set           // what a command without keys looks at
	collection keyspace.Collection // kept here so that opening one does not allocate
	random     rand.PCG
	scripting  *scripting // on a coordinator, if the request has scripts

	out        []byte
	limit      int  // on len(out)
	overflowed bool // the reply is lost, so a handler may as well stop
}

// atom returns the record of an atom, or of no key.
func (c *call) atom(k keyspace.Key) (keyspace.Record, error) {
	r := c.view.Get(k)
	if r.Exists() && r.Type != keyspace.Atom {
		return r, errWrongType
	}
	return r, nil
}

func (c *call) exists(k keyspace.Key) bool {
	r := c.view.Get(k)
	return r.Exists()
}

// open returns the collection that argument i names, empty if there is none.
func (c *call) open(i int, t keyspace.Type) (keyspace.Collection, error) {
	collection, ok := c.view.Open(c.key(i), t)
	if !ok {
		return collection, errWrongType
	}
	return collection, nil
}

// fits reports whether the reply has room for size more bytes. If not, the
// whole request fails.
func (c *call) fits(size int) bool {
	c.overflowed = c.overflowed || size > c.limit-len(c.out)
	return !c.overflowed
}

func (c *call) ok()                           { c.out = reply.AppendOK(c.out) }
func (c *call) integer(n int64)               { c.out = reply.AppendInt(c.out, n) }
func (c *call) count(n int)                   { c.integer(int64(n)) }
func (c *call) boolean(b bool)                { c.count(oneIf(b)) }
func (c *call) null()                         { c.out = reply.AppendNull(c.out) }
func (c *call) nullArray()                    { c.out = reply.AppendNullArray(c.out) }
func (c *call) double(x float64)              { c.out = reply.AppendDouble(c.out, x) }
func (c *call) text(s string)                 { c.out = reply.AppendBulk(c.out, s) }
func (c *call) header(kind reply.Kind, n int) { c.out = reply.AppendHeader(c.out, kind, n) }

func (c *call) bulk(b []byte) {
	if c.fits(len(b)) {
		c.out = reply.AppendBulk(c.out, b)
	}
}

func (c *call) bulkOrNull(b []byte, exists bool) {
	if exists {
		c.bulk(b)
	} else {
		c.null()
	}
}

func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}
