// Package keyevent names what happens to keys, as Redis's keyspace notifications do.
package keyevent

import (
	"encoding/binary"
	"errors"
	"strings"

	"github.com/patchouli/patchouli/internal/base/codec"
)

// Flags is a value of the setting notify-keyspace-events. One flag is an event's class.
type Flags uint16

// The numbers are stored: add flags at the end.
const (
	Generic Flags = 1 << iota
	String
	List
	Set
	Hash
	SortedSet
	Expired
	Evicted
	stream // there are none, but "A" includes them
	module // likewise
	New
	// Keyspace and Keyevent choose the channels.
	Keyspace
	Keyevent
	// Flush is the class of the one event that is not published. A flush names no keys,
	// so it can only tell subscribers that they have missed changes.
	Flush

	all = New - 1
	// Elements has the classes of the changes that can leave a collection empty.
	Elements = List | Set | Hash | SortedSet
	// Inferred has those of the events that can follow from events of any class.
	Inferred = New | Generic
)

// letters has one for each flag up to Keyevent.
const letters = "g$lshzxetdnKE"

// The texts are part of error replies.
var (
	errUnknownFlag = errors.New("Invalid event class character. Use 'Ag$lshzxeKEtmdn'.") //nolint:revive,staticcheck // Redis's words
	errKeyMiss     = errors.New("key-miss events (m) are not supported, since reads are not logged")
)

// Parse reads the setting.
func Parse(text string) (f Flags, err error) {
	for _, letter := range text {
		switch i := strings.IndexRune(letters, letter); {
		case i >= 0:
			f |= 1 << i
		case letter == 'A':
			f |= all
		case letter == 'm':
			return 0, errKeyMiss
		default:
			return 0, errUnknownFlag
		}
	}
	return f, nil
}

// String is the inverse of Parse.
func (f Flags) String() string {
	var text []byte
	if f&all == all {
		text, f = append(text, 'A'), f&^all
	}
	for i := range len(letters) {
		if f&(1<<i) != 0 {
			text = append(text, letters[i])
		}
	}
	return string(text)
}

// InEffect returns no flags unless they choose both a class and a channel.
func (f Flags) InEffect() Flags {
	if f&(Keyspace|Keyevent) == 0 || f&(all|New) == 0 {
		return 0
	}
	return f | Flush
}

// An Event is one thing that has happened to a key. A Flush has no key, and no namespace
// if it was of them all.
type Event struct {
	Class                Flags
	Name, Namespace, Key string
}

// How the names of the channels begin.
const (
	KeyspacePrefix = "__keyspace@"
	KeyeventPrefix = "__keyevent@"
)

// KeyspaceChannel is where the event's name is published.
func (e Event) KeyspaceChannel() string { return KeyspacePrefix + e.Namespace + "__:" + e.Key }

// KeyeventChannel is where the event's key is published.
func (e Event) KeyeventChannel() string { return KeyeventPrefix + e.Namespace + "__:" + e.Name }

// IsChannel reports whether a channel is one of those on which events are published.
func IsChannel(name string) bool {
	return strings.HasPrefix(name, KeyspacePrefix) || strings.HasPrefix(name, KeyeventPrefix)
}

// Size returns about how many bytes Append appends.
func (e Event) Size() int { return len(e.Name) + len(e.Namespace) + len(e.Key) + 6 }

// Append appends what Read reads.
func (e Event) Append(dst []byte) []byte {
	dst = codec.AppendBytes(binary.AppendUvarint(dst, uint64(e.Class)), e.Name)
	return codec.AppendBytes(codec.AppendBytes(dst, e.Namespace), e.Key)
}

// Read is the inverse of Append.
func Read(in *codec.Reader) Event { return Event{Flags(in.Uvarint()), in.Text(), in.Text(), in.Text()} }
