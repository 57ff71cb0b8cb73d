package client

import (
	"cmp"
	"strconv"
	"time"

	"github.com/patchouli/patchouli/internal/base/reply"
)

// A Key names a key of any type, which need not exist. [Atom], [Dict], [Set], [List]
// and [SortedSet] add the operations of one type; those that read or change part of a
// key of another type fail with [ErrWrongType].
type Key struct {
	client *Client
	name   string
}

// Key names a key of any type in the client's namespace.
func (c *Client) Key(name string) Key { return Key{c, name} }

// Exists reports whether the key exists.
func (k Key) Exists() *Op[bool] {
	return newOp(k.client, asBool, words("EXISTS", k.name))
}

// A Type is what a key holds.
type Type string

// The types of key.
const (
	TypeAtom      Type = "atom"
	TypeDict      Type = "dict"
	TypeSet       Type = "set"
	TypeList      Type = "list"
	TypeSortedSet Type = "sorted-set"
)

var typeOfRedisName = map[string]Type{"string": TypeAtom, "hash": TypeDict, "set": TypeSet, "list": TypeList, "zset": TypeSortedSet}

// Type reads the key's type. It fails with [ErrNotFound] if the key does not exist.
func (k Key) Type() *Op[Type] {
	return newOp(k.client, func(v reply.Value) (Type, error) {
		switch name := string(v.Bytes); {
		case v.Kind != reply.Status:
			return "", unreadable()
		case name == "none":
			return "", notFound()
		default:
			return cmp.Or(typeOfRedisName[name], Type(name)), nil // a newer node may know more
		}
	}, words("TYPE", k.name))
}

// Delete deletes the whole key, and reports whether it existed.
func (k Key) Delete() *Op[bool] {
	return newOp(k.client, asBool, words("DEL", k.name))
}

// TTL reads the time that the key has left, or [Never]. It fails with
// [ErrNotFound] if the key does not exist.
func (k Key) TTL() *Op[time.Duration] {
	return newOp(k.client, asTTL, words("PTTL", k.name))
}

// Expire replaces the key's TTL, and reports whether the key exists. [Never]
// cancels the TTL.
func (k Key) Expire(ttl time.Duration) *Op[bool] {
	switch ms, err := milliseconds(ttl); {
	case err != nil:
		return refusedOp[bool](err)
	case ms == "":
		// PERSIST alone does not tell a missing key from one without a TTL.
		return newOp(k.client, asBool, words("EXISTS", k.name), words("PERSIST", k.name))
	default:
		return newOp(k.client, asBool, words("PEXPIRE", k.name, ms))
	}
}

// Version reads the key's version, which grows with every change to the key and
// never falls, even across deletion. An absent key has a version too, which may
// also grow when other keys are deleted.
func (k Key) Version() *Op[uint64] {
	return newOp(k.client, func(v reply.Value) (uint64, error) {
		n, err := asInt(v)
		return uint64(n), err
	}, words("KEYVERSION", k.name))
}

// IfExists holds if the key exists.
func (k Key) IfExists() Condition {
	return newCondition(k.client, words("EXISTS", k.name), reply.AppendInt(nil, 1))
}

// IfAbsent holds if the key does not exist.
func (k Key) IfAbsent() Condition { return k.IfExists().Not() }

// IfVersion holds if the key has not changed since [Key.Version] gave version.
func (k Key) IfVersion(version uint64) Condition {
	return newCondition(k.client, words("KEYVERSION", k.name), reply.AppendInt(nil, int64(version)))
}

func (k Key) spread(typeWord string, buckets int) *Action {
	return newAction(k.client, words("SPREAD", k.name, typeWord, strconv.Itoa(buckets)))
}

func (k Key) buckets() *Op[int] { return newOp(k.client, asCount, words("BUCKETS", k.name)) }

// eachElement returns the command that applies to the elements, or no command
// if there are none, which the store would take for a mistake.
func (k Key) eachElement(command string, elements []string) []arguments {
	if len(elements) == 0 {
		return nil
	}
	return []arguments{words(command, k.name).words(elements...)}
}
