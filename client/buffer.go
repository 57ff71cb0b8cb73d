package client

import (
	"bytes"
	"maps"
	"slices"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
)

// A buffer holds what an attempt has seen and what it means to write.
type buffer struct {
	keys   []keyID // in the order first seen
	seen   map[keyID]*sighting
	writes []write
	// size and args measure the request that would commit it.
	size, args int
}

// A sighting is the state in which an attempt first found a key.
type sighting struct {
	version []byte // the reply to KEYVERSION
	// onlyAbsence says that the function has learned no more than that the key is
	// absent. The version of such a key grows with other keys' deletions, which no
	// lock prevents, so checking it could starve the transaction.
	onlyAbsence bool
	// lastWrite is the position of its latest write, if written.
	lastWrite int
	written   bool
}

type write struct {
	access
	after []int // the positions of the previous write of each of its keys
}

var replyZero = reply.AppendInt(nil, 0)

func (k keyID) command(name string) request.Command {
	return request.Command{Namespace: k.namespace, Args: words(name, k.name)}
}

// see notes the replies to EXISTS and KEYVERSION for a new key.
func (b *buffer) see(k keyID, exists, version []byte) {
	if b.seen == nil {
		b.seen = map[keyID]*sighting{}
	}
	b.seen[k] = &sighting{version: bytes.Clone(version), onlyAbsence: bytes.Equal(exists, replyZero)}
	b.keys = append(b.keys, k)
	b.count(k.command("KEYVERSION").Args)
}

// pinVersion returns a key's version, on which the commit then depends.
func (b *buffer) pinVersion(k keyID) []byte {
	s := b.seen[k]
	s.onlyAbsence = false
	return s.version
}

// conditions returns those that hold while the keys are as they were seen.
func (b *buffer) conditions(keys []keyID) []request.Condition {
	conditions := make([]request.Condition, len(keys))
	for i, k := range keys {
		if s := b.seen[k]; s.onlyAbsence {
			conditions[i] = request.Condition{Command: k.command("EXISTS"), Want: replyZero}
		} else {
			conditions[i] = request.Condition{Command: k.command("KEYVERSION"), Want: s.version}
		}
	}
	return conditions
}

// sortKeys returns each key of the accesses once, by whether it has been seen.
func (b *buffer) sortKeys(accesses []access) (known, unknown []keyID) {
	listed := map[keyID]bool{}
	for _, x := range accesses {
		for _, k := range x.keys {
			switch {
			case listed[k]:
			case b.seen[k] != nil:
				known = append(known, k)
			default:
				unknown = append(unknown, k)
			}
			listed[k] = true
		}
	}
	return known, unknown
}

// write adds a command that was rehearsed with that reply.
func (b *buffer) write(x access, encoded []byte) {
	if x.name == "spop" {
		if x.Args = removalOf(x.keys[0], encoded); x.Args == nil {
			return
		}
	}
	// The caller may reuse its values as soon as the operation has run.
	args := make(arguments, len(x.Args))
	for i, arg := range x.Args {
		args[i] = bytes.Clone(arg)
	}
	x.Args = args
	b.count(args)

	w := write{access: x, after: b.appendLastWrites(nil, x.keys)}
	for _, k := range x.keys {
		b.seen[k].lastWrite, b.seen[k].written = len(b.writes), true
	}
	b.writes = append(b.writes, w)
}

// removalOf returns the command that removes what SPOP returned, or nil if that was
// nothing. SPOP itself would choose anew each time that it ran.
func removalOf(set keyID, encoded []byte) arguments {
	popped, _ := reply.Decode(encoded) // splitReply has checked it
	if popped.Kind == reply.Bulk {
		popped.Items = []reply.Value{popped}
	}
	if len(popped.Items) == 0 {
		return nil
	}
	args := words("SREM", set.name)
	for _, member := range popped.Items {
		args = args.value(member.Bytes)
	}
	return args
}

func (b *buffer) appendLastWrites(positions []int, keys []keyID) []int {
	for _, k := range keys {
		if s := b.seen[k]; s != nil && s.written {
			positions = append(positions, s.lastWrite)
		}
	}
	return positions
}

// bearingOn returns, in order, the writes on which the accesses' keys depend.
func (b *buffer) bearingOn(accesses []access) []access {
	var pending []int
	for _, x := range accesses {
		pending = b.appendLastWrites(pending, x.keys)
	}
	needed := map[int]bool{}
	for i := 0; i < len(pending); i++ {
		if at := pending[i]; !needed[at] {
			needed[at], pending = true, append(pending, b.writes[at].after...)
		}
	}
	bearing := make([]access, 0, len(needed))
	for _, at := range slices.Sorted(maps.Keys(needed)) {
		bearing = append(bearing, b.writes[at].access)
	}
	return bearing
}

func (b *buffer) count(args arguments) {
	b.args += len(args)
	for _, arg := range args {
		b.size += len(arg)
	}
}

// checkLimits stops the buffer from growing far past what a commit may carry.
func (b *buffer) checkLimits() *Error {
	switch {
	case len(b.keys) > request.MaxLockedKeys:
		return newError(codeGeneric, "the transaction uses more than %d keys", request.MaxLockedKeys)
	case b.args > request.MaxArgs:
		return newError(codeGeneric, "the transaction has more than %d arguments", request.MaxArgs)
	case b.size > request.MaxSize:
		return newError(codeGeneric, "the transaction's keys and writes exceed %d MiB", request.MaxSize>>20)
	default:
		return nil
	}
}
