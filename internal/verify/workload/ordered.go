package workload

const (
	wholeList      = "LRANGE 0 -1"
	wholeSortedSet = "ZRANGE 0 -1 WITHSCORES"
)

// orderedPatterns use lists and sorted sets. Those with an opening begin too large for a
// transaction across shards to fetch whole, and work on several places of a key at once, so
// that its draft has holes to count.
var orderedPatterns = []*pattern{
	{
		name: "deque", keys: 1, watches: 1, readWhole: wholeList,
		reads: []string{"LRANGE $a $span", "LINDEX $a $near", "LLEN $a", "LPOS $a $old", "SORT_RO $a ALPHA DESC LIMIT 0 3"},
		writes: []string{
			"LPUSH $a $new", "RPUSH $a $new $new", "RPUSHX $a $new", "LPUSHX $a $new", "LPOP $a", "RPOP $a 2", "LSET $a $near $new",
			"LINSERT $a BEFORE $old $new", "LINSERT $a AFTER $old $new", "LREM $a 1 $old", "LPUSH $a $new; LTRIM $a 0 4",
			"RPOPLPUSH $a $a",
		},
	},
	{
		name: "lanes", keys: 2, watches: 1, readWhole: wholeList, opening: "RPUSH $a $items; RPUSH $b $items",
		reads: []string{
			"LRANGE $a $span; LINDEX $a $far; LLEN $b", "LINDEX $a $far; LRANGE $b $span", "LPOS $a $item RANK -1; LINDEX $b $near",
		},
		writes: []string{
			"LMOVE $a $b $end $end", "LMOVE $a $b $end $end; LINDEX $a $far; LRANGE $b $span", "LMPOP 2 $a $b $end COUNT 3",
			"LPOP $a 2; RPUSH $b $new; RPOP $a; LRANGE $a $span", "LSET $a $far $new; LPUSH $b $new; LINDEX $a $far; LINDEX $b $far",
			"LINSERT $a BEFORE $item $new; LINSERT $b AFTER $old $new; LRANGE $a $span", "LREM $a -1 $item; LINDEX $a $far; RPUSH $b $new",
			"LTRIM $a 2 -3; RPUSH $b $new; LINDEX $a $far", "LTRIM $a $span; RPUSH $a $items; LPOP $b",
			"LPUSH $a $new; COPY $a $b REPLACE; LSET $b $far $new", "RENAME $a $b; RPUSH $a $items; RPOP $b",
			"RPUSH $a $new", "LINSERT $a AFTER $item $new", "LTRIM $a $span; LPUSH $a $items",
		},
	},
	{
		name: "ranking", keys: 1, watches: 1, readWhole: wholeSortedSet,
		reads: []string{
			"ZRANK $a $e WITHSCORE", "ZREVRANGE $a 0 1 WITHSCORES", "ZMSCORE $a $e $old", "ZCOUNT $a $scores", "ZRANDMEMBER $a 2 WITHSCORES",
			"ZSCAN $a 0",
		},
		writes: []string{
			"ZADD $a $score $new", "ZADD $a CH $score $e $score $f", "ZADD $a GT CH $score $e", "ZINCRBY $a $n $e", "ZINCRBY $a $score $old",
			"ZREM $a $e $old", "ZPOPMIN $a", "ZPOPMAX $a 2", "ZREMRANGEBYSCORE $a $scores", "ZADD $a $n $new; ZREMRANGEBYRANK $a 0 -6",
		},
	},
	{
		name: "leagues", keys: 2, watches: 1, readWhole: wholeSortedSet, opening: "ZADD $a $members; ZADD $b $members",
		reads: []string{
			"ZRANK $a $item; ZRANGE $a $span WITHSCORES; ZCARD $b", "ZCOUNT $a $scores; ZREVRANK $b $item", "ZINTERCARD 2 $a $b",
			"ZRANGEBYSCORE $a $scores LIMIT 1 3; ZSCORE $b $item", "ZDIFF 2 $a $b WITHSCORES", "ZRANDMEMBER $a 2 WITHSCORES; ZRANGE $b $span REV",
		},
		writes: []string{
			"ZINCRBY $a $score $item; ZADD $b $score $new; ZRANGE $a $span WITHSCORES", "ZMPOP 2 $a $b MIN COUNT 2",
			"ZADD $a $score $new $score $item; ZRANK $a $old; ZRANGE $a $span; ZREM $b $item; ZCOUNT $b $scores",
			"ZPOPMIN $a 2; ZPOPMAX $a; ZADD $b $score $new; ZRANK $a $item", "ZREMRANGEBYSCORE $a $scores; ZRANK $a $item; ZINCRBY $b 1 $item",
			"ZREMRANGEBYRANK $a $span; ZRANGE $a $span; ZADD $b $score $new", "ZREMRANGEBYRANK $a 2 -3; ZADD $a $members; ZCARD $b",
			"ZUNIONSTORE $a 2 $a $b AGGREGATE MAX", "ZINTERSTORE $a 2 $a $b WEIGHTS 1 -1; ZADD $a $members",
			"ZRANGESTORE $a $b 3 -3", "ZADD $a $score $new; COPY $a $b REPLACE; ZREM $b $item", "RENAME $a $b; ZADD $a $members",
			"ZINCRBY $a $score $item", "ZADD $a $score $new",
		},
	},
	{
		name: "lexicon", keys: 2, readWhole: wholeSortedSet, opening: "ZADD $a $members; ZUNIONSTORE $a 1 $a WEIGHTS 0",
		reads: []string{"ZRANGEBYLEX $a $names; ZLEXCOUNT $b $names", "ZREVRANGEBYLEX $a + - LIMIT 1 2; ZLEXCOUNT $b - +"},
		writes: []string{
			"ZADD $a 0 $new 0 $item; ZLEXCOUNT $a $names; ZREM $b $item", "ZREMRANGEBYLEX $a $names; ZADD $b 0 $new",
			"ZRANGESTORE $a $b (m1 + BYLEX", "ZDIFFSTORE $a 2 $a $b; ZADD $a 0 $new", "ZADD $a 0 $new",
		},
	},
	{
		// SORT finds the other keys only as it runs.
		name: "index", keys: 3, readWhole: "TYPE", audits: []string{"GET", wholeList},
		reads: []string{"SORT_RO $first BY $* GET # GET $*", "SORT_RO $first BY nosort GET $*; LLEN $first"},
		writes: []string{
			"RPUSH $first $suffix; LTRIM $first -4 -1", "LPUSH $first $suffix", "INCRBY $other $n", "DECRBY $other $n; INCRBY $other $n",
			"SORT $first BY $* DESC LIMIT 0 3 STORE $first", "INCRBY $other $n; SORT $first BY $* GET $*",
		},
	},
	{
		name: "bitmap", keys: 2, watches: 1, readWhole: "GET",
		reads: []string{"BITCOUNT $a", "BITPOS $a 1 $near", "GETBIT $a $score", "BITFIELD_RO $a GET u32 0", "LCS $a $b"},
		writes: []string{
			"SETBIT $a $score 1", "SETBIT $a $score 0", "BITFIELD $a INCRBY u32 0 $n", "BITFIELD $a SET i24 $score $n; BITCOUNT $b",
			"BITOP XOR $a $a $b", "BITOP NOT $a $b",
		},
	},
}

// queuePatterns have more consumers than items, so that many wait.
var queuePatterns = []*pattern{
	{
		name: "queue", keys: 1, readWhole: wholeList,
		reads:  []string{"LLEN $a", "LRANGE $a 0 -1"},
		writes: []string{"RPUSH $a $new", "RPUSH $a $new $new", "BLPOP $a $wait", "BLPOP $a $wait", "BRPOP $a $wait", "BLMPOP $wait 1 $a LEFT COUNT 2"},
	},
	{
		name: "jobs", keys: 2, readWhole: wholeList,
		reads: []string{"LLEN $a; LLEN $b", "LRANGE $a 0 -1"},
		writes: []string{
			"LPUSH $a $new", "RPUSH $a $new; RPUSH $b $new", "BLPOP $a $b $wait", "BRPOP $a $b $wait", "BLPOP $a $wait",
			"BLMOVE $a $b $end $end $wait", "BRPOPLPUSH $a $b $wait", "BLMPOP $wait 2 $a $b $end COUNT 2", "RENAME $a $b",
			"BLPOP $a 0; LREM $b 1 $old",
		},
	},
	{
		name: "agenda", keys: 2, readWhole: wholeSortedSet,
		reads: []string{"ZCARD $a; ZCARD $b", "ZUNION 2 $a $b WITHSCORES", "ZINTER 2 $a $b"},
		writes: []string{
			"ZADD $a $score $new", "ZADD $a $score $new; ZADD $b $score $new", "BZPOPMIN $a $wait", "BZPOPMIN $a $b $wait",
			"BZPOPMAX $a $b $wait", "BZMPOP $wait 2 $a $b MAX COUNT 2", "ZRANGESTORE $a $b 0 0",
		},
	},
}

var expiringOrderedPatterns = []*pattern{
	{
		name: "inbox", keys: 2, watches: 1, readWhole: wholeList, audits: []string{"PTTL"},
		reads: []string{"LLEN $a; PTTL $a", "LINDEX $a 0; LINDEX $b -1"},
		writes: []string{
			"RPUSH $a $new; PEXPIRE $a $ttl", "RPUSH $a $new $new; PEXPIRE $a $long NX", "LPUSH $a $new", "LMOVE $a $b $end $end",
			"RPOPLPUSH $a $a", "BLPOP $a $b $wait", "RENAME $a $b", "SORT $a ALPHA STORE $b",
		},
	},
	{
		name: "limiter", keys: 2, watches: 1, readWhole: wholeSortedSet, audits: []string{"PTTL"},
		reads: []string{"ZCARD $a; PTTL $a", "ZUNION 2 $a $b"},
		writes: []string{
			"ZREMRANGEBYSCORE $a $scores; ZADD $a $score $new; PEXPIRE $a $ttl", "ZINCRBY $a $n $e; PEXPIRE $a $long NX", "ZINCRBY $a $n $e",
			"ZMPOP 2 $a $b MIN", "ZUNIONSTORE $a 2 $a $b", "COPY $a $b REPLACE",
		},
	},
}
