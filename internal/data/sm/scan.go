package sm

import (
	"bytes"
	"math"
	"slices"
	"strconv"

	"github.com/patchouli/patchouli/internal/base/glob"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

const (
	defaultScanCount = 10
	// smallCollection is the most elements that HSCAN, SSCAN and ZSCAN return in one page
	// whatever COUNT says. Redis does the same, and programs have come to rely on it.
	smallCollection = 128
	// A page also ends at this many bytes, or after passing this many keys that
	// are deleted but not yet reclaimed.
	maxPageSize   = 1 << 20
	maxPageHidden = 4096
	// maxPatternSize bounds the time to match one name.
	maxPatternSize = 4096
)

// redisTypes are the types that SCAN may ask for, whether or not we have them.
var redisTypes = []string{"string", "list", "set", "zset", "hash", "stream"}

// A page gathers the reply to one call of SCAN or one of its kin.
type page struct {
	// What was asked for.
	count    int64
	pattern  []byte
	typeName string // empty for any
	listing  listing

	items      []keyspace.Element
	size       int
	seen       int64
	hidden     int
	last, next keyspace.Position // next is 0 if nothing follows the page
}

// admits reports whether the item at a position belongs to this page. Items that
// share a position share a page, since a cursor cannot point between them.
func (p *page) admits(position keyspace.Position) bool {
	full := p.seen >= p.count || p.size >= maxPageSize || p.hidden >= maxPageHidden
	if full && position != p.last {
		p.next = position
		return false
	}
	p.last = position
	return true
}

func (p *page) offer(e keyspace.Element, wanted bool) {
	p.seen++
	if wanted && glob.Match(p.pattern, e.Name) {
		p.items = append(p.items, p.listing.pare(e))
		p.size += p.listing.size(e)
	}
}

func (c *call) replyPage(p *page) {
	c.header(reply.Array, 2)
	c.text(strconv.FormatUint(uint64(p.next), 10))
	c.list(p.listing, p.items)
}

// parseCursor is as lenient as Valkey, which uses C's strtoull.
func parseCursor(arg []byte) (keyspace.Position, error) {
	digits := bytes.TrimPrefix(bytes.TrimLeft(arg, " \t\n\v\f\r"), []byte("+"))
	if string(digits) == "-0" {
		return 0, nil
	}
	cursor, err := strconv.ParseUint(string(digits), 10, 64)
	if err != nil {
		return 0, failure("ERR invalid cursor")
	}
	return keyspace.Position(cursor), nil
}

// cursorSlot returns the slot at which a SCAN starts, or 0 if it is going to fail.
func cursorSlot(args [][]byte) int {
	cursor, _ := parseCursor(args[1])
	return cursor.Slot()
}

// parsePage reads the options of a scan over a collection of type t, or over
// keys if t is None.
func parsePage(args [][]byte, t keyspace.Type) (p page, err error) {
	p = page{count: defaultScanCount, pattern: []byte("*"), listing: nameArray}
	switch t {
	case keyspace.Dict:
		p.listing = flatArray
	case keyspace.SortedSet:
		p.listing = scoreTexts
	default:
	}
	for i := 0; i < len(args) && err == nil; i++ {
		switch word := args[i]; {
		case isWord(word, "novalues") && t == keyspace.Dict, isWord(word, "noscores") && t == keyspace.SortedSet:
			p.listing.values = false
		case isWord(word, "novalues"):
			err = failure("ERR NOVALUES option can only be used in HSCAN")
		case isWord(word, "noscores"):
			err = failure("ERR NOSCORES option can only be used in ZSCAN")
		case i+1 == len(args):
			err = errSyntax
		default:
			i++
			err = p.setOption(word, args[i], t)
		}
	}
	return p, err
}

func (p *page) setOption(word, operand []byte, t keyspace.Type) (err error) {
	switch {
	case isWord(word, "count"):
		if p.count, err = parseInt(operand); err == nil && p.count < 1 {
			return errSyntax
		}
		return err
	case isWord(word, "match"):
		p.pattern = operand
		return checkPattern(operand)
	case isWord(word, "type") && t == keyspace.None:
		i := slices.IndexFunc(redisTypes, func(name string) bool { return isWord(operand, name) })
		if i < 0 {
			return failuref("ERR unknown type name '%s'", echo(operand, maxEcho))
		}
		p.typeName = redisTypes[i]
		return nil
	default:
		return errSyntax
	}
}

func checkPattern(pattern []byte) error {
	if len(pattern) > maxPatternSize {
		return errPatternTooLarge
	}
	return nil
}

func scan(c *call) error {
	cursor, err := parseCursor(c.args[1])
	if err != nil {
		return err
	}
	p, err := parsePage(c.args[2:], keyspace.None)
	if err != nil {
		return err
	}
	// The slots after this range are elsewhere, or may be by the next call.
	within, _ := c.scope.Find(cursor.Slot())
	p.next = keyspace.Start(within.End % slots.Count)
	for position, entry := range c.view.Keys(slots.Set{within}, c.namespace, cursor) {
		if !p.admits(position) {
			break
		}
		if entry.Type == keyspace.None {
			p.hidden++
		} else {
			p.offer(keyspace.Element{Name: entry.Name}, p.typeName == "" || p.typeName == typeNames[entry.Type])
		}
	}
	c.replyPage(&p)
	return nil
}

func scanCollection(t keyspace.Type) handler {
	return func(c *call) error {
		cursor, err := parseCursor(c.args[2])
		if err != nil {
			return err
		}
		return c.with(t, func(c *call, collection *keyspace.Collection) error {
			p, err := parsePage(c.args[3:], t)
			// Valkey does not read the options if there is no such key.
			if err != nil && collection.Exists() {
				return err
			}
			if collection.Len() <= smallCollection {
				if c.buckets > 0 {
					return errScattered // the whole may be small too
				}
				p.count = math.MaxInt64
			}
			p.next = collection.End()
			for position, e := range collection.Elements(cursor) {
				if !p.admits(position) {
					break
				}
				p.offer(e, true)
			}
			c.replyPage(&p)
			return nil
		})
	}
}

func keys(c *call) error {
	p := page{pattern: c.args[1], listing: nameArray}
	if err := checkPattern(p.pattern); err != nil {
		return err
	}
	for _, entry := range c.view.Keys(c.scope, c.namespace, 0) {
		if p.offer(keyspace.Element{Name: entry.Name}, entry.Type != keyspace.None); !c.fits(p.size) {
			return errReplyTooLarge
		}
	}
	c.list(p.listing, p.items)
	return nil
}
