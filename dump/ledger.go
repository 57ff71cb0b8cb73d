package dump

import (
	"errors"
	"fmt"

	"github.com/patchouli/patchouli/internal/base/codec"
)

// A ledger checks and counts a dump's entries, alike for its writer and its readers. To
// stay small, it does not notice an ordinary key or an element that comes twice, far apart.
type ledger struct {
	keys, elements int64

	last      keyName
	lastShape shape
	spread    map[keyName]shape
}

// A shape is what all the entries of one key have in common.
type shape struct {
	of       Type
	deadline int64
	buckets  int
}

// enter reports whether the entry's key has had one before.
func (l *ledger) enter(e *Entry) (continued bool, err error) {
	name, its := e.name(), shape{e.Type, e.Deadline, e.Buckets}
	earlier, continued := l.spread[name]
	if name == l.last {
		earlier, continued = l.lastShape, true
	}
	if err = e.check(); err == nil && continued && (its != earlier || e.Type == Atom) {
		err = errors.New("it contradicts an earlier entry")
	}
	if err != nil {
		return false, fmt.Errorf("%v: %w", name, err)
	}

	if !continued {
		l.keys++
	}
	if e.Buckets > 0 {
		if l.spread == nil {
			l.spread = map[keyName]shape{}
		}
		l.spread[name] = its
	}
	l.last, l.lastShape = name, its
	l.elements += int64(len(e.Elements))
	return continued, nil
}

// trailer returns the payload of the last frame.
func (l *ledger) trailer() []byte {
	return codec.AppendUvarints(nil, uint64(l.keys), uint64(l.elements))
}
