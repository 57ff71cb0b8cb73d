package client

import (
	"strconv"
	"time"

	"github.com/patchouli/patchouli/internal/base/reply"
)

// An Atom is a key that holds one value of any bytes: a string in Redis.
type Atom struct{ Key }

// Atom names an atom in the client's namespace.
func (c *Client) Atom(name string) Atom { return Atom{c.Key(name)} }

// Get reads the value. It fails with [ErrNotFound] if the key does not exist.
func (a Atom) Get() *Op[[]byte] {
	return newOp(a.client, asBytes, words("GET", a.name))
}

// Set writes the value and its TTL, in place of a key of any type.
func (a Atom) Set(value []byte, ttl time.Duration) *Action {
	ms, err := milliseconds(ttl)
	if err != nil {
		return refusedAction(err)
	}
	return newAction(a.client, words("SET", a.name).value(value).expiring(ms))
}

// Create is Set if the key does not exist, and reports whether it wrote.
func (a Atom) Create(value []byte, ttl time.Duration) *Op[bool] {
	ms, err := milliseconds(ttl)
	if err != nil {
		return refusedOp[bool](err)
	}
	return newOp(a.client, asBool, words("SET", a.name).value(value).words("NX").expiring(ms))
}

// Update writes the value in place of an existing key of any type, keeps the
// TTL, and reports whether it wrote.
func (a Atom) Update(value []byte) *Op[bool] {
	return newOp(a.client, asBool, words("SET", a.name).value(value).words("XX", "KEEPTTL"))
}

// Increment adds delta to the value, a decimal integer, and returns the sum. An
// absent key counts as zero.
func (a Atom) Increment(delta int64) *Op[int64] {
	return newOp(a.client, asInt, words("INCRBY", a.name, strconv.FormatInt(delta, 10)))
}

// IfValue holds if the atom exists and has the value.
func (a Atom) IfValue(value []byte) Condition {
	return newCondition(a.client, words("GET", a.name), reply.AppendBulk(nil, value))
}
