package workload

// spanningPatterns use several keys at once, which mostly lie on several shards.
// Lone writes to one key race their transactions.
var spanningPatterns = []*pattern{
	{
		name: "bank", keys: 3, watches: 3, readWhole: "GET",
		reads: []string{"MGET $a $b $c", "GET $a"},
		writes: []string{
			"DECRBY $a $n; INCRBY $b $n", "DECRBY $a $n; INCRBY $c $n", "DECRBY $a $n; GET $b; INCRBY $c $n", "INCRBY $a $n",
		},
	},
	{
		name: "hot", keys: 2, hot: true, watches: 1, readWhole: "GET",
		reads:  []string{"MGET $a $b", "STRLEN $a"},
		writes: []string{"APPEND $a $new; APPEND $b $new", "APPEND $a $new; STRLEN $b", "APPEND $a $new"},
	},
	{
		name: "group", keys: 3, watches: 1, readWhole: "GET",
		reads: []string{"MGET $a $b $c", "MGET $a $b", "GET $a", "EXISTS $a $b $c", "KEYS $*", "KEYS $*; MGET $a $b"},
		writes: []string{
			"MSET $a $new $b $new $c $new", "MSET $a $new $b $new", "MSETNX $a $new $b $new", "DEL $a $b",
			"RENAME $a $b", "RENAMENX $a $b", "COPY $a $b REPLACE", "APPEND $a $new; APPEND $b $new", "APPEND $a $new",
		},
	},
	{
		name: "watched", keys: 2, watches: 8, readWhole: "GET", audits: []string{"KEYVERSION"},
		reads: []string{"GET $a", "KEYVERSION $a", "KEYVERSION $a; GET $a", "KEYVERSION $a; KEYVERSION $b"},
		writes: []string{
			"APPEND $a $new; APPEND $b $new", "SET $a $new GET; KEYVERSION $a", "GETDEL $a",
			"APPEND $a $new; KEYVERSION $a; KEYVERSION $b",
		},
	},
	{
		name: "algebra", keys: 3, watches: 1, readWhole: "SMEMBERS",
		reads: []string{"SUNION $a $b $c", "SINTER $a $b", "SDIFF $a $b", "SINTERCARD 2 $a $b", "SISMEMBER $a $e; SCARD $b"},
		writes: []string{
			"SADD $a $new $e", "SADD $a $e $f", "SADD $a $new; SREM $b $old", "SMOVE $a $b $e", "SMOVE $a $b $old",
			"SUNIONSTORE $a $b $c", "SINTERSTORE $a $b $c", "SDIFFSTORE $a $a $b", "SMOVE $a $b $e; SCARD $a; SMEMBERS $b",
		},
	},
	{
		name: "shapes", keys: 2, watches: 1, readWhole: "TYPE", audits: []string{"GET", "HGETALL", "SMEMBERS"},
		reads: []string{"GET $a; HGETALL $a; SMEMBERS $a", "HGETALL $a; SMEMBERS $b", "MGET $a $b", "HGET $a $e"},
		writes: []string{
			"SET $a $new", "HSET $a $e $new $new 1", "SADD $a $e $new", "RENAME $a $b", "COPY $a $b REPLACE", "DEL $a $b",
			"HGET $a $e; RENAME $a $b; HSET $a $f $new; HGETALL $b", "DEL $a; SADD $a $new; SUNIONSTORE $b $a",
		},
	},
	{
		name: "tenant", keys: 2, namespaces: []string{"left", "right"}, watches: 1, readWhole: "GET",
		reads: []string{
			"GET $a", "MGET $a $b", "DBSIZE", "KEYS *", "RANDOMKEY", "SCAN 0 COUNT 1000",
			"DBSIZE; KEYS *", "RANDOMKEY; SCAN 0 COUNT 1000; GET $a",
		},
		writes: []string{
			"APPEND $a $new", "SET $a $new GET", "MSET $a $new $b $new", "MOVE $a $there",
			"COPY $a $b DB $there", "COPY $a $a DB $there REPLACE", "FLUSHDB",
			"APPEND $a $new; FLUSHDB; APPEND $b $new; DBSIZE", "MOVE $a $there; FLUSHDB; GET $b",
			"DBSIZE; GETDEL $a; APPEND $b $new; KEYS *",
		},
	},
}

// carryingPatterns take deadlines from key to key. Only two elements get one, since
// the check may have to try each combination of those that have expired.
var carryingPatterns = []*pattern{
	{
		name: "parcel", keys: 2, namespaces: []string{"here", "away"}, readWhole: "HGETALL", audits: []string{"PTTL"},
		reads: []string{"PTTL $a; HPTTL $a FIELDS 2 x y", "HGETALL $a", "EXISTS $a $b"},
		writes: []string{
			"HSETEX $a PX $ttl FIELDS 2 x $new y $new", "HSET $a z $new", "HSET $a z $new; PEXPIRE $a $ttl",
			"RENAME $a $b", "COPY $a $b REPLACE", "MOVE $a $there", "HGETALL $a; DEL $a $b",
		},
	},
	{
		name: "baton", keys: 2, watches: 2, readWhole: "GET", audits: []string{"PTTL"},
		reads: []string{"MGET $a $b", "PTTL $a", "PEXPIRETIME $a; GET $b"},
		writes: []string{
			"SET $a $new PX $ttl", "SET $a $new PXAT $at; APPEND $b $new", "SET $a $new PX $long GET", "RENAME $a $b",
			"COPY $a $b", "MSETNX $a $new $b $new", "PERSIST $a; PEXPIRE $b $ttl",
		},
	},
	{
		name: "tickets", keys: 2, readWhole: "SMEMBERS", audits: []string{"SPTTL MEMBERS 2 x y"},
		reads: []string{"SPTTL $a MEMBERS 2 x y", "SUNION $a $b", "SISMEMBER $a x"},
		writes: []string{
			"SADD $a x; SPEXPIRE $a $ttl MEMBERS 1 x", "SADD $a y; SPEXPIRE $a $long MEMBERS 1 y", "SMOVE $a $b x",
			"SMOVE $a $b y", "SUNIONSTORE $a $a $b", "RENAME $a $b", "COPY $a $b REPLACE",
		},
	},
}
