package client

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/patchouli/patchouli/internal/base/reply"
)

// A Dict is a key that maps fields to values: a hash in Redis. It exists while
// it has a field or is spread, and reads as empty otherwise.
type Dict struct{ Key }

// Dict names a dict in the client's namespace.
func (c *Client) Dict(name string) Dict { return Dict{c.Key(name)} }

// Get reads a field's value. It fails with [ErrNotFound] if there is none.
func (d Dict) Get(field string) *Op[[]byte] {
	return newOp(d.client, asBytes, words("HGET", d.name, field))
}

// GetMany reads those of the fields that exist.
func (d Dict) GetMany(fields ...string) *Op[map[string][]byte] {
	fields = slices.Clone(fields)
	return newOp(d.client, func(v reply.Value) (map[string][]byte, error) {
		if !isList(v) || len(v.Items) != len(fields) {
			return nil, unreadable()
		}
		values := make(map[string][]byte, len(fields))
		for i, item := range v.Items {
			if item.Kind == reply.Null {
				continue
			}
			value, err := asBytes(item)
			if err != nil {
				return nil, err
			}
			values[fields[i]] = value
		}
		return values, nil
	}, d.eachElement("HMGET", fields)...)
}

// All reads the whole dict at one instant. For a large one, see [Dict.Scan].
func (d Dict) All() *Op[map[string][]byte] {
	return newOp(d.client, mapOf(asBytes), words("HGETALL", d.name))
}

// Has reports whether the field exists.
func (d Dict) Has(field string) *Op[bool] {
	return newOp(d.client, asBool, words("HEXISTS", d.name, field))
}

// Len counts the fields.
func (d Dict) Len() *Op[int] {
	return newOp(d.client, asCount, words("HLEN", d.name))
}

// Set writes a field's value and the field's TTL.
func (d Dict) Set(field string, value []byte, ttl time.Duration) *Action {
	ms, err := milliseconds(ttl)
	if err != nil {
		return refusedAction(err)
	}
	return newAction(d.client, d.setCommand(ms, 1).words(field).value(value))
}

// SetMany is Set for several fields at once, each with the same TTL.
func (d Dict) SetMany(values map[string][]byte, ttl time.Duration) *Action {
	ms, err := milliseconds(ttl)
	if err != nil {
		return refusedAction(err)
	}
	if len(values) == 0 {
		return newAction(d.client)
	}
	args := d.setCommand(ms, len(values))
	// In order, so that the same call always makes the same request.
	for _, field := range slices.Sorted(maps.Keys(values)) {
		args = args.words(field).value(values[field])
	}
	return newAction(d.client, args)
}

// setCommand begins a command that writes n fields and replaces their TTLs.
func (d Dict) setCommand(ms string, n int) arguments {
	if ms == "" {
		return words("HSET", d.name)
	}
	return words("HSETEX", d.name, "PX", ms, "FIELDS", strconv.Itoa(n))
}

// Create is Set if the field does not exist, and reports whether it wrote.
func (d Dict) Create(field string, value []byte, ttl time.Duration) *Op[bool] {
	ms, err := milliseconds(ttl)
	if err != nil {
		return refusedOp[bool](err)
	}
	return newOp(d.client, asBool, words("HSETEX", d.name, "FNX").expiring(ms).words("FIELDS", "1", field).value(value))
}

// Update writes the value of an existing field, keeps the field's TTL, and
// reports whether it wrote.
func (d Dict) Update(field string, value []byte) *Op[bool] {
	return newOp(d.client, asBool, words("HSETEX", d.name, "FXX", "KEEPTTL", "FIELDS", "1", field).value(value))
}

// Increment adds delta to a field's value, a decimal integer, and returns the
// sum. An absent field counts as zero.
func (d Dict) Increment(field string, delta int64) *Op[int64] {
	return newOp(d.client, asInt, words("HINCRBY", d.name, field, strconv.FormatInt(delta, 10)))
}

// Remove deletes the fields, and counts those that existed.
func (d Dict) Remove(fields ...string) *Op[int] {
	return newOp(d.client, asCount, d.eachElement("HDEL", fields)...)
}

// FieldTTL reads the time that a field has left by its own TTL, or [Never]. It
// fails with [ErrNotFound] if the field does not exist.
func (d Dict) FieldTTL(field string) *Op[time.Duration] {
	return dictFields.readTTL(d.Key, field)
}

// ExpireField replaces a field's TTL, and reports whether the field exists.
// [Never] cancels the TTL.
func (d Dict) ExpireField(field string, ttl time.Duration) *Op[bool] {
	return dictFields.setTTL(d.Key, field, ttl)
}

// Spread divides the dict's fields among that many buckets, from 1 to 1024, which
// lie evenly over the shards. It keeps the fields and all TTLs, and creates the dict
// if need be. Zero makes the dict ordinary again.
//
// Every operation works on a spread dict as before, but one on more than a single
// field costs a transaction. It exists, even empty, until it is deleted, overwritten
// or expires, which ends the spreading too.
func (d Dict) Spread(buckets int) *Action { return d.spread("HASH", buckets) }

// Buckets reads the number of buckets, which is 0 unless the key is spread.
func (d Dict) Buckets() *Op[int] { return d.buckets() }

// IfHas holds if the field exists.
func (d Dict) IfHas(field string) Condition {
	return newCondition(d.client, words("HEXISTS", d.name, field), reply.AppendInt(nil, 1))
}

// IfValue holds if the field exists and has the value.
func (d Dict) IfValue(field string, value []byte) Condition {
	return newCondition(d.client, words("HGET", d.name, field), reply.AppendBulk(nil, value))
}
