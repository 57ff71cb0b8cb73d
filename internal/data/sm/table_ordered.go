package sm

import "github.com/patchouli/patchouli/internal/data/keyspace"

const (
	groupLists  = "list"
	groupSorted = "sorted-set"
)

// More ways in which commands place their keys.
var (
	keysThenTimeout    = Command{FirstKey: 1, LastKey: -2, KeyStep: 1}
	timeoutThenCounted = Command{countAt: 2}
	keyThenCounted     = Command{FirstKey: 1, LastKey: 1, KeyStep: 1, countAt: 2}
	keyThenStore       = Command{FirstKey: 1, LastKey: 1, KeyStep: 1, storeOption: true}
)

var listCommands = group(groupLists,
	write(110, "lpush", -3, oneKey, onList(push(head))).
		doc("key element [element ...]", "Adds elements at the head, one after another."),
	write(111, "rpush", -3, oneKey, onList(push(tail))).
		doc("key element [element ...]", "Adds elements at the tail."),
	write(112, "lpushx", -3, oneKey, onList(pushIfExists(head))).
		doc("key element [element ...]", "Does what LPUSH does, if the list exists."),
	write(113, "rpushx", -3, oneKey, onList(pushIfExists(tail))).
		doc("key element [element ...]", "Does what RPUSH does, if the list exists."),
	write(114, "lpop", -2, oneKey, head.popValues).
		doc("key [count]", "Removes elements from the head and returns them."),
	write(115, "rpop", -2, oneKey, tail.popValues).
		doc("key [count]", "Removes elements from the tail and returns them."),
	write(116, "lmpop", -4, countedKeys, popMany(head, tail)).
		doc("numkeys key [key ...] <LEFT | RIGHT> [COUNT count]", "Pops from the first of the lists that exists."),
	write(117, "lmove", 5, twoKeys, lmove).
		doc("source destination <LEFT | RIGHT> <LEFT | RIGHT>", "Pops an element, pushes it onto a list and returns it."),
	write(118, "rpoplpush", 3, twoKeys, rpoplpush).
		doc("source destination", "Does what LMOVE does with RIGHT LEFT."),
	read(119, "llen", 2, oneKey, onList(length)).
		doc("key", "Counts the elements."),
	read(120, "lindex", 3, oneKey, onList(lindex)).
		doc("key index", "Returns the element at an index."),
	read(121, "lrange", 4, oneKey, lrange).
		doc("key start stop", "Returns the elements from one index to another."),
	read(122, "lpos", -3, oneKey, lpos).
		doc("key element [RANK rank] [COUNT count] [MAXLEN length]", "Returns the indexes of equal elements."),
	write(123, "lset", 4, oneKey, onList(lset)).
		doc("key index element", "Replaces the element at an index."),
	write(124, "linsert", 5, oneKey, linsert).
		doc("key <BEFORE | AFTER> pivot element", "Adds an element beside the first that equals the pivot."),
	write(125, "lrem", 4, oneKey, lrem).
		doc("key count element", "Removes equal elements: from the tail if count is negative, and all if it is 0."),
	write(126, "ltrim", 4, oneKey, ltrim).
		doc("key start stop", "Keeps only the elements from one index to another."),
	write(127, "blpop", -3, keysThenTimeout, head.popFirst).waiting(keyspace.List, -1).
		doc("key [key ...] timeout", "Pops the head of the first list that exists, or waits for one."),
	write(128, "brpop", -3, keysThenTimeout, tail.popFirst).waiting(keyspace.List, -1).
		doc("key [key ...] timeout", "Pops the tail of the first list that exists, or waits for one."),
	write(129, "blmpop", -5, timeoutThenCounted, popMany(head, tail)).waiting(keyspace.List, 1).
		doc("timeout numkeys key [key ...] <LEFT | RIGHT> [COUNT count]", "Does what LMPOP does, or waits until it can."),
	write(130, "blmove", 6, twoKeys, lmove).waiting(keyspace.List, -1).
		doc("source destination <LEFT | RIGHT> <LEFT | RIGHT> timeout", "Does what LMOVE does, or waits until it can."),
	write(131, "brpoplpush", 4, twoKeys, rpoplpush).waiting(keyspace.List, -1).
		doc("source destination timeout", "Does what RPOPLPUSH does, or waits until it can."),
)

const combineSyntax = "numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE <SUM | MIN | MAX>]"

var sortedCommands = group(groupSorted,
	write(132, "zadd", -4, oneKey, zadd(0)).naming(zaddMembers).
		doc("key [NX | XX | GT | LT] [CH] [INCR] score member [score member ...]", "Adds members or changes their scores. XX may go with GT or LT."),
	write(133, "zincrby", 4, oneKey, zadd(optIncr)).naming(only(3)).
		doc("key increment member", "Adds to the score of a member."),
	write(134, "zrem", -3, oneKey, onSorted(remove)).naming(from(2, 1)).
		doc("key member [member ...]", "Removes members."),
	read(135, "zcard", 2, oneKey, onSorted(length)).
		doc("key", "Counts the members."),
	read(136, "zscore", 3, oneKey, onSorted(zscore)).naming(only(2)).
		doc("key member", "Returns the score of a member."),
	read(137, "zmscore", -3, oneKey, onSorted(zmscore)).naming(from(2, 1)).
		doc("key member [member ...]", "Returns the scores of several members."),
	read(138, "zrank", -3, oneKey, zrank(lowest)).naming(only(2)).
		doc("key member [WITHSCORE]", "Counts the members before one."),
	read(139, "zrevrank", -3, oneKey, zrank(highest)).naming(only(2)).
		doc("key member [WITHSCORE]", "Counts the members after one."),
	read(140, "zcount", 4, oneKey, countRange(byScore)).
		doc("key min max", "Counts the members in a range of scores."),
	read(141, "zlexcount", 4, oneKey, countRange(byLex)).
		doc("key min-name max-name", "Counts the members in a range of names."),
	read(142, "zrange", -4, oneKey, rangeQuery{open: true}.reply).
		doc("key start stop [BYSCORE | BYLEX] [REV] [LIMIT offset count] [WITHSCORES]", "Returns the members in a range of ranks, scores or names."),
	read(143, "zrevrange", -4, oneKey, rangeQuery{reverse: true}.reply).
		doc("key start stop [WITHSCORES]", "Does what ZRANGE does with REV."),
	read(144, "zrangebyscore", -4, oneKey, rangeQuery{by: byScore}.reply).
		doc("key min max [WITHSCORES] [LIMIT offset count]", "Does what ZRANGE does with BYSCORE."),
	read(145, "zrevrangebyscore", -4, oneKey, rangeQuery{by: byScore, reverse: true}.reply).
		doc("key max min [WITHSCORES] [LIMIT offset count]", "Does what ZRANGE does with BYSCORE REV."),
	read(146, "zrangebylex", -4, oneKey, rangeQuery{by: byLex}.reply).
		doc("key min-name max-name [LIMIT offset count]", "Does what ZRANGE does with BYLEX."),
	read(147, "zrevrangebylex", -4, oneKey, rangeQuery{by: byLex, reverse: true}.reply).
		doc("key max-name min-name [LIMIT offset count]", "Does what ZRANGE does with BYLEX REV."),
	write(148, "zrangestore", -5, twoKeys, zrangestore).
		doc("destination source start stop [BYSCORE | BYLEX] [REV] [LIMIT offset count]", "Stores what ZRANGE returns."),
	write(149, "zremrangebyrank", 4, oneKey, removeRange(byRank)).
		doc("key start stop", "Removes the members in a range of ranks."),
	write(150, "zremrangebyscore", 4, oneKey, removeRange(byScore)).
		doc("key min max", "Removes the members in a range of scores."),
	write(151, "zremrangebylex", 4, oneKey, removeRange(byLex)).
		doc("key min-name max-name", "Removes the members in a range of names."),
	write(152, "zpopmin", -2, oneKey, lowest.popMembers).
		doc("key [count]", "Removes the members with the lowest scores and returns them."),
	write(153, "zpopmax", -2, oneKey, highest.popMembers).
		doc("key [count]", "Removes the members with the highest scores and returns them."),
	write(154, "zmpop", -4, countedKeys, popMany(lowest, highest)).
		doc("numkeys key [key ...] <MIN | MAX> [COUNT count]", "Pops from the first of the sorted sets that exists."),
	read(155, "zrandmember", -2, oneKey, randomPairs(keyspace.SortedSet, "withscores", scorePairs)).
		doc("key [count [WITHSCORES]]", "Returns random members, which may repeat if count is negative."),
	read(156, "zscan", -3, oneKey, scanCollection(keyspace.SortedSet)).paging().
		doc("key cursor [MATCH pattern] [COUNT count] [NOSCORES]", "Returns a page of members and the next cursor."),
	read(157, "zunion", -3, countedKeys, sortedUnion.reply).
		doc(combineSyntax+" [WITHSCORES]", "Returns the members that are in any of the sorted sets or sets."),
	read(158, "zinter", -3, countedKeys, sortedIntersection.reply).
		doc(combineSyntax+" [WITHSCORES]", "Returns the members that are in all of them."),
	read(159, "zdiff", -3, countedKeys, sortedDifference.reply).
		doc("numkeys key [key ...] [WITHSCORES]", "Returns the members that are only in the first."),
	read(160, "zintercard", -3, countedKeys, zintercard).
		doc("numkeys key [key ...] [LIMIT limit]", "Counts the members that are in all of them."),
	write(161, "zunionstore", -4, keyThenCounted, sortedUnion.store).
		doc("destination "+combineSyntax, "Stores what ZUNION returns."),
	write(162, "zinterstore", -4, keyThenCounted, sortedIntersection.store).
		doc("destination "+combineSyntax, "Stores what ZINTER returns."),
	write(163, "zdiffstore", -4, keyThenCounted, sortedDifference.store).
		doc("destination numkeys key [key ...]", "Stores what ZDIFF returns."),
	write(164, "bzpopmin", -3, keysThenTimeout, lowest.popFirst).waiting(keyspace.SortedSet, -1).
		doc("key [key ...] timeout", "Pops the lowest member of the first sorted set that exists, or waits for one."),
	write(165, "bzpopmax", -3, keysThenTimeout, highest.popFirst).waiting(keyspace.SortedSet, -1).
		doc("key [key ...] timeout", "Pops the highest member of the first sorted set that exists, or waits for one."),
	write(166, "bzmpop", -5, timeoutThenCounted, popMany(lowest, highest)).waiting(keyspace.SortedSet, 1).
		doc("timeout numkeys key [key ...] <MIN | MAX> [COUNT count]", "Does what ZMPOP does, or waits until it can."),
)

const sortSyntax = "key [BY template] [LIMIT offset count] [GET template [GET template ...]] [ASC | DESC] [ALPHA]"

var sortCommands = group(groupKeys,
	write(167, "sort", -2, keyThenStore, sortKey).deriving(sortDerivesKeys).blindly().
		doc(sortSyntax+" [STORE destination]", "Sorts a list, set or sorted set, and returns the result or stores it as a list."),
	read(168, "sort_ro", -2, oneKey, sortKey).deriving(sortDerivesKeys).blindly().
		doc(sortSyntax, "Does what SORT does without STORE."),
)
