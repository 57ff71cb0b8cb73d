package client

import (
	"time"

	"github.com/patchouli/patchouli/internal/base/reply"
)

// A Set is a key that holds distinct members. It exists while it has a member
// or is spread, and reads as empty otherwise.
type Set struct{ Key }

// Set names a set in the client's namespace.
func (c *Client) Set(name string) Set { return Set{c.Key(name)} }

// All reads the whole set at one instant, in byte order. For a large one, see
// [Set.Scan].
func (s Set) All() *Op[[]string] {
	return newOp(s.client, listOf(asString), words("SMEMBERS", s.name))
}

// Has reports whether the member exists.
func (s Set) Has(member string) *Op[bool] {
	return newOp(s.client, asBool, words("SISMEMBER", s.name, member))
}

// Len counts the members.
func (s Set) Len() *Op[int] {
	return newOp(s.client, asCount, words("SCARD", s.name))
}

// Add writes a member and the member's TTL, and reports whether it is new.
func (s Set) Add(member string, ttl time.Duration) *Op[bool] {
	return addMembers(s, asBool, []string{member}, ttl)
}

// AddMany is Add for several members at once, each with the same TTL. It counts
// those that are new.
func (s Set) AddMany(members []string, ttl time.Duration) *Op[int] {
	return addMembers(s, asCount, members, ttl)
}

func addMembers[T any](s Set, decode decoder[T], members []string, ttl time.Duration) *Op[T] {
	ms, err := milliseconds(ttl)
	if err != nil {
		return refusedOp[T](err)
	}
	if len(members) == 0 {
		return newOp(s.client, decode)
	}
	return newOp(s.client, decode, words("SADD", s.name).words(members...), setMembers.ttlCommand(s.Key, ms, members...))
}

// Remove deletes the members, and counts those that existed.
func (s Set) Remove(members ...string) *Op[int] {
	return newOp(s.client, asCount, s.eachElement("SREM", members)...)
}

// MemberTTL reads the time that a member has left by its own TTL, or [Never].
// It fails with [ErrNotFound] if the member does not exist.
func (s Set) MemberTTL(member string) *Op[time.Duration] {
	return setMembers.readTTL(s.Key, member)
}

// ExpireMember replaces a member's TTL, and reports whether the member exists.
// [Never] cancels the TTL.
func (s Set) ExpireMember(member string, ttl time.Duration) *Op[bool] {
	return setMembers.setTTL(s.Key, member, ttl)
}

// Spread divides the set's members among buckets, as [Dict.Spread] does fields.
func (s Set) Spread(buckets int) *Action { return s.spread("SET", buckets) }

// Buckets reads the number of buckets, which is 0 unless the key is spread.
func (s Set) Buckets() *Op[int] { return s.buckets() }

// IfHas holds if the member exists.
func (s Set) IfHas(member string) Condition {
	return newCondition(s.client, words("SISMEMBER", s.name, member), reply.AppendInt(nil, 1))
}
