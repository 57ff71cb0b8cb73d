package client

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strconv"

	"github.com/patchouli/patchouli/internal/base/reply"
)

// A SortedSet is a key that holds distinct members in the order of their scores, and
// of their bytes where those are equal. It exists while it has a member, and reads as
// empty otherwise. A score may be infinite, but not NaN.
//
// A rank counts from 0 at the end that a method is given, or from -1 at the other. A
// range of ranks or scores includes both its bounds. To leave out a score at a
// bound, use [math.Nextafter].
type SortedSet struct{ Key }

// SortedSet names a sorted set in the client's namespace.
func (c *Client) SortedSet(name string) SortedSet { return SortedSet{c.Key(name)} }

// A Member is a member of a sorted set, with its score.
type Member struct {
	Name  string
	Score float64
}

// Score reads a member's score. It fails with [ErrNotFound] if there is no such member.
func (z SortedSet) Score(member string) *Op[float64] {
	return newOp(z.client, unlessNull(asScore), words("ZSCORE", z.name, member))
}

// Rank counts the members between an end and this one. It fails with [ErrNotFound]
// if there is no such member.
func (z SortedSet) Rank(from End, member string) *Op[int] {
	return endOp(from, z.Key, unlessNull(asCount), words(from.pick("ZRANK", "ZREVRANK"), z.name, member))
}

// Range reads the members with the ranks from start to stop.
func (z SortedSet) Range(from End, start, stop int) *Op[[]Member] {
	return endOp(from, z.Key, asMembers, words(from.pick("ZRANGE", "ZREVRANGE"), z.name).ints(start, stop).words("WITHSCORES"))
}

// RangeByScore reads the members with the scores from low to high, beginning with the
// nearest to an end. It stops after limit members, unless that is negative.
func (z SortedSet) RangeByScore(from End, low, high float64, limit int) *Op[[]Member] {
	if from == Highest {
		low, high = high, low
	}
	args := words(from.pick("ZRANGEBYSCORE", "ZREVRANGEBYSCORE"), z.name).scores(low, high)
	return endOp(from, z.Key, asMembers, args.words("WITHSCORES", "LIMIT").ints(0, limit))
}

// All reads the whole set at one instant, from the lowest score. For a large one, see
// [SortedSet.Members] and [SortedSet.Scan].
func (z SortedSet) All() *Op[[]Member] { return z.Range(Lowest, 0, -1) }

// Len counts the members.
func (z SortedSet) Len() *Op[int] { return newOp(z.client, asCount, words("ZCARD", z.name)) }

// CountByScore counts the members with the scores from low to high.
func (z SortedSet) CountByScore(low, high float64) *Op[int] {
	return newOp(z.client, asCount, words("ZCOUNT", z.name).scores(low, high))
}

// Members iterates over the set from one end, as [List.Values] does over a list.
func (z SortedSet) Members(ctx context.Context, from End) iter.Seq2[Member, error] {
	return walk(ctx, z.Key, func(start, stop int) *Op[[]Member] { return z.Range(from, start, stop) })
}

// Scan iterates over the members that match a pattern, as [Client.Scan] does over keys:
// in no particular order, and whatever changes meanwhile.
func (z SortedSet) Scan(ctx context.Context, pattern string) iter.Seq2[Member, error] {
	return scan(ctx, z.client, asMembers, pattern, "ZSCAN", z.name)
}

// Add writes a member's score, and reports whether the member is new.
func (z SortedSet) Add(member string, score float64) *Op[bool] {
	return newOp(z.client, asBool, z.addCommand(member, score))
}

// AddMany is Add for several members at once. It counts those that are new.
func (z SortedSet) AddMany(scores map[string]float64) *Op[int] {
	if len(scores) == 0 {
		return newOp(z.client, asCount)
	}
	args := words("ZADD", z.name)
	// In order, so that the same call always makes the same request.
	for _, member := range slices.Sorted(maps.Keys(scores)) {
		args = args.scores(scores[member]).words(member)
	}
	return newOp(z.client, asCount, args)
}

// Create is Add if there is no such member, and reports whether it wrote.
func (z SortedSet) Create(member string, score float64) *Op[bool] {
	return newOp(z.client, asBool, z.addCommand(member, score, "NX"))
}

// Update is Add if there is such a member, and reports whether there is.
func (z SortedSet) Update(member string, score float64) *Op[bool] {
	// ZADD alone does not tell a missing member from one that has the score.
	exists := func(v reply.Value) (bool, error) { return !isNull(v), nil }
	return newOp(z.client, exists, words("ZSCORE", z.name, member), z.addCommand(member, score, "XX"))
}

// Advance is Add if the member is new or the score takes it toward an end, and reports
// whether it wrote. With [Highest] it keeps each member's best score.
func (z SortedSet) Advance(toward End, member string, score float64) *Op[bool] {
	return endOp(toward, z.Key, asBool, z.addCommand(member, score, toward.pick("LT", "GT"), "CH"))
}

func (z SortedSet) addCommand(member string, score float64, options ...string) arguments {
	return words("ZADD", z.name).words(options...).scores(score).words(member)
}

// Increment adds delta to a member's score, and returns the sum. An absent member
// counts as zero.
func (z SortedSet) Increment(member string, delta float64) *Op[float64] {
	return newOp(z.client, asScore, words("ZINCRBY", z.name).scores(delta).words(member))
}

// Remove deletes the members, and counts those that existed.
func (z SortedSet) Remove(members ...string) *Op[int] {
	return newOp(z.client, asCount, z.eachElement("ZREM", members)...)
}

// RemoveRange deletes the members with the ranks from start to stop, and counts them.
func (z SortedSet) RemoveRange(from End, start, stop int) *Op[int] {
	if from == Highest {
		start, stop = -1-stop, -1-start
	}
	return endOp(from, z.Key, asCount, words("ZREMRANGEBYRANK", z.name).ints(start, stop))
}

// RemoveByScore deletes the members with the scores from low to high, and counts them.
func (z SortedSet) RemoveByScore(low, high float64) *Op[int] {
	return newOp(z.client, asCount, words("ZREMRANGEBYSCORE", z.name).scores(low, high))
}

// Pop removes and returns the member at an end. It fails with [ErrNotFound] if the
// set is empty.
func (z SortedSet) Pop(from End) *Op[Member] {
	return endOp(from, z.Key, firstOf(asMembers), z.popCommand(from, 1))
}

// PopMany removes up to n members from an end, and returns them in that order.
func (z SortedSet) PopMany(from End, n int) *Op[[]Member] {
	return endOp(from, z.Key, asMembers, z.popCommand(from, n))
}

func (z SortedSet) popCommand(from End, n int) arguments {
	return words(from.pick("ZPOPMIN", "ZPOPMAX"), z.name).ints(n)
}

// WaitPop is Pop that waits for a member, as [Client.WaitPop] describes.
func (z SortedSet) WaitPop(ctx context.Context, from End) (Member, error) {
	if err := from.check(); err != nil {
		return Member{}, err
	}
	return wait(ctx, z.client, func(v reply.Value) (Member, error) {
		if len(v.Items) != 3 {
			return Member{}, unreadable()
		}
		return asMember(v.Items[1], v.Items[2]) // after the key
	}, from.pick("BZPOPMIN", "BZPOPMAX"), z.name)
}

// IfHas holds if the member exists.
func (z SortedSet) IfHas(member string) Condition {
	return newCondition(z.client, words("ZSCORE", z.name, member), reply.AppendNull(nil)).Not()
}

// scores appends the shortest texts that read back as the same numbers.
func (a arguments) scores(scores ...float64) arguments {
	for _, score := range scores {
		a = append(a, strconv.AppendFloat(nil, score, 'g', -1, 64))
	}
	return a
}

// asScore also takes text, which is what a scan gives.
func asScore(v reply.Value) (float64, error) {
	score, err := strconv.ParseFloat(string(v.Bytes), 64)
	if err != nil || v.Kind != reply.Double && v.Kind != reply.Bulk {
		return 0, unreadable()
	}
	return score, nil
}

func asMember(name, score reply.Value) (m Member, err error) {
	if m.Name, err = asString(name); err == nil {
		m.Score, err = asScore(score)
	}
	return m, err
}

// asMembers decodes a reply in which names and scores alternate.
func asMembers(v reply.Value) ([]Member, error) {
	if !isList(v) && v.Kind != reply.Pairs || len(v.Items)%2 != 0 {
		return nil, unreadable()
	}
	members := make([]Member, len(v.Items)/2)
	for i := range members {
		var err error
		if members[i], err = asMember(v.Items[2*i], v.Items[2*i+1]); err != nil {
			return nil, err
		}
	}
	return members, nil
}
