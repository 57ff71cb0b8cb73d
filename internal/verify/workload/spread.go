package workload

import "slices"

var (
	eachField  = []string{"HGET x", "HGET y", "HGET z"}
	eachMember = []string{"SISMEMBER x", "SISMEMBER y", "SISMEMBER z"}
)

// spreadPatterns keep their keys spread most of the time.
var spreadPatterns = []*pattern{
	{
		name: "ledger", keys: 1, watches: 2, readWhole: "HGETALL", probes: eachField,
		audits: []string{"BUCKETS", "KEYVERSION"},
		reads:  []string{"HGET $a $e", "HMGET $a x y z", "HLEN $a", "KEYVERSION $a", "BUCKETS $a; EXISTS $a", "HSCAN $a 0"},
		writes: []string{
			"SPREAD $a HASH $buckets", "SPREAD $a HASH $buckets", "HINCRBY $a $e $n", "HINCRBY $a $e $n", "HSET $a $new 1",
			"HINCRBY $a $e $n; HINCRBY $a $f $n", "HSET $a $e $n $f $n", "HSETNX $a $e $n", "HGETDEL $a FIELDS 2 $e $old",
			"HINCRBY $a $e $n; KEYVERSION $a", "SPREAD $a HASH 0", "HGETALL $a; DEL $a; SPREAD $a HASH $buckets", "DEL $a",
		},
	},
	{
		// Few members, since an SPOP of unknown outcome may have taken any.
		name: "crowd", keys: 1, watches: 1, readWhole: "SMEMBERS", probes: eachMember, audits: []string{"BUCKETS"},
		reads: []string{"SCARD $a", "SRANDMEMBER $a", "SRANDMEMBER $a -3", "SMISMEMBER $a $e $f", "EXISTS $a", "KEYVERSION $a"},
		writes: []string{
			"SPREAD $a SET $buckets", "SPREAD $a SET $buckets; SADD $a $e", "SADD $a $e", "SADD $a $e", "SADD $a $e $f",
			"SREM $a $e", "SPOP $a", "SPOP $a 2; SCARD $a", "SPREAD $a SET 0",
		},
	},
	{
		name: "herds", keys: 2, watches: 1, readWhole: "SMEMBERS", probes: eachMember, audits: []string{"BUCKETS"},
		reads: []string{"SUNION $a $b", "SINTER $a $b", "SISMEMBER $a $old", "SCARD $a", "BUCKETS $a; BUCKETS $b", "TYPE $a"},
		writes: []string{
			"SPREAD $a SET $buckets", "SPREAD $a SET $buckets; SPREAD $b SET $buckets", "SADD $a $new", "SADD $a $new $e $f",
			"SADD $a $e", "SREM $a $old", "SMOVE $a $b $e", "SMOVE $a $b $old", "SDIFFSTORE $a $a $b", "RENAME $a $b",
			"COPY $a $b REPLACE", "SET $a $new; DEL $a",
		},
	},
	{
		name: "atlas", keys: 2, namespaces: []string{"north", "south"}, readWhole: "HGETALL",
		audits: []string{"BUCKETS", "TYPE"},
		reads:  []string{"DBSIZE", "KEYS *", "SCAN 0 COUNT 1", "RANDOMKEY", "DBSIZE; KEYS *", "HGET $a $e", "TYPE $a"},
		writes: []string{
			"SPREAD $a HASH $buckets", "SPREAD $a HASH $buckets", "SPREAD $a SET $buckets", "HSET $a $e $new", "HSET $a $e $new",
			"HSETEX $a XX FIELDS 1 $e $new", "MOVE $a $there", "COPY $a $b DB $there REPLACE", "MSET $a $new", "FLUSHDB",
			"FLUSHDB; SPREAD $a HASH $buckets; HSET $a $e $new $f $new; DBSIZE",
		},
	},
}

// expiringSpreadPatterns have no listings: those may show an expired spread key for
// as long as faults keep it from being removed.
var expiringSpreadPatterns = []*pattern{
	{
		name: "cache", keys: 1, watches: 1, readWhole: "HGETALL", probes: eachField, audits: []string{"BUCKETS", "PTTL"},
		reads: []string{"HGET $a $e", "HGET $a $e", "HLEN $a", "HPTTL $a FIELDS 2 $e $f", "PTTL $a", "BUCKETS $a", "KEYVERSION $a"},
		writes: []string{
			"SPREAD $a HASH $buckets", "SPREAD $a HASH $buckets; PEXPIRE $a $ttl", "SPREAD $a HASH $buckets; PERSIST $a",
			"HINCRBY $a $e $n", "HINCRBY $a $e $n", "HSETEX $a PX $ttl FIELDS 1 $e $n", "HPERSIST $a FIELDS 1 $e",
			"HSETEX $a PXAT $at FIELDS 2 $e $n $f $n", "PEXPIRE $a $ttl", "SPREAD $a HASH 0",
		},
	},
	{
		name: "guests", keys: 2, readWhole: "SMEMBERS", probes: eachMember,
		audits: []string{"BUCKETS", "PTTL", "SPTTL MEMBERS 2 x y"},
		reads:  []string{"SISMEMBER $a $e", "SCARD $a", "SPTTL $a MEMBERS 2 x y", "PTTL $a; BUCKETS $a", "EXISTS $a $b"},
		writes: []string{
			"SPREAD $a SET $buckets", "SPREAD $a SET $buckets; PEXPIRE $a $ttl", "SPREAD $a SET $buckets; PEXPIRE $a $long",
			"SADD $a $e", "SADD $a x; SPEXPIRE $a $ttl MEMBERS 1 x", "SADD $a y; SPEXPIRE $a $long MEMBERS 1 y",
			"SMOVE $a $b $e", "RENAME $a $b", "COPY $a $b REPLACE",
		},
	},
}

func (p *pattern) spreads() bool {
	return slices.Contains(spreadPatterns, p) || slices.Contains(expiringSpreadPatterns, p)
}
