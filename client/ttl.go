package client

import (
	"math"
	"strconv"
	"time"

	"github.com/patchouli/patchouli/internal/base/reply"
)

// Never is the TTL of what does not expire. Any negative TTL means the same, so
// check the sign of one that comes from [time.Until].
const Never time.Duration = -1

// What the commands that read or change a TTL answer in place of one.
const (
	replyNoTTL  = -1
	replyAbsent = -2
)

// milliseconds formats a TTL for a command. It is empty for no expiry.
func milliseconds(ttl time.Duration) (string, error) {
	switch {
	case ttl < 0:
		return "", nil
	case ttl < time.Millisecond:
		return "", newError(codeGeneric, "a TTL of %v is under a millisecond; for no expiry, use client.Never", ttl)
	default:
		return strconv.FormatInt((ttl-1).Milliseconds()+1, 10), nil
	}
}

// expiring appends the option that gives a written value its TTL, if it has one.
func (a arguments) expiring(ms string) arguments {
	if ms == "" {
		return a
	}
	return a.words("PX", ms)
}

// asTTL returns only TTLs that milliseconds accepts, so that one that was read
// can always be written.
func asTTL(v reply.Value) (time.Duration, error) {
	const longest = math.MaxInt64 / int64(time.Millisecond)
	switch ms, err := asInt(v); {
	case err != nil:
		return 0, err
	case ms == replyAbsent:
		return 0, notFound()
	case ms == replyNoTTL:
		return Never, nil
	default:
		return time.Duration(min(max(ms, 1), longest)) * time.Millisecond, nil
	}
}

// An elementKind names the TTL commands of a dict's fields or a set's members,
// which differ only in these words.
type elementKind struct {
	read, expire, persist, keyword string
}

var (
	dictFields = elementKind{"HPTTL", "HPEXPIRE", "HPERSIST", "FIELDS"}
	setMembers = elementKind{"SPTTL", "SPEXPIRE", "SPERSIST", "MEMBERS"}
)

func (e elementKind) readTTL(k Key, element string) *Op[time.Duration] {
	return newOp(k.client, onlyItem(asTTL), words(e.read, k.name, e.keyword, "1", element))
}

func (e elementKind) setTTL(k Key, element string, ttl time.Duration) *Op[bool] {
	ms, err := milliseconds(ttl)
	if err != nil {
		return refusedOp[bool](err)
	}
	return newOp(k.client, onlyItem(func(v reply.Value) (bool, error) {
		n, err := asInt(v)
		return err == nil && n != replyAbsent, err
	}), e.ttlCommand(k, ms, element))
}

// ttlCommand returns the command that replaces the elements' TTLs.
func (e elementKind) ttlCommand(k Key, ms string, elements ...string) arguments {
	count := strconv.Itoa(len(elements))
	if ms == "" {
		return words(e.persist, k.name, e.keyword, count).words(elements...)
	}
	return words(e.expire, k.name, ms, e.keyword, count).words(elements...)
}
