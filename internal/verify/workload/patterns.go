package workload

import "strings"

// A pattern is one way to use a family's keys. Its templates are for dice.
type pattern struct {
	name          string
	keys          int
	scattered     bool     // its keys never share a slot by a tag
	hot           bool     // it draws most requests while it lasts
	namespaces    []string // stems for namespaces of its own, in place of the default
	watches       int      // how many lone writes in ten are guarded by a read before them
	readWhole     string   // the command, less its key, that reads all of one key
	audits        []string // commands, less their key, that read what readWhole does not show
	probes        []string // likewise, commands that each read a part of a key, in place of readWhole
	opening       string   // the first write, if set
	reads, writes []string
}

// readOfA returns readWhole as a template.
func (p *pattern) readOfA() string { return strings.Join(onKey(p.readWhole, "$a"), " ") }

var lastingPatterns = []*pattern{
	{
		name: "register", keys: 1, watches: 1, readWhole: "GET",
		reads: []string{"GET $a"},
		writes: []string{
			"SET $a $new", "SET $a $new GET", "GETSET $a $new", "SETNX $a $new", "SET $a $new XX",
			"SET $a $new IFEQ $old", "GETDEL $a", "DEL $a",
		},
	},
	{
		name: "counter", keys: 1, readWhole: "GET",
		reads:  []string{"GET $a"},
		writes: []string{"INCR $a", "INCRBY $a $n", "DECRBY $a $n"},
	},
	{
		name: "log", keys: 1, readWhole: "GET",
		reads:  []string{"GET $a", "STRLEN $a", "GETRANGE $a -20 -1"},
		writes: []string{"APPEND $a $new"},
	},
	{
		name: "dict", keys: 1, watches: 1, readWhole: "HGETALL",
		reads: []string{"HGETALL $a", "HGET $a $e", "HMGET $a $e $f total", "HLEN $a", "HRANDFIELD $a 2 WITHVALUES"},
		writes: []string{
			"HSET $a $e $new", "HSET $a $e $new $f $new", "HSETNX $a $e $new", "HSET $a $new 1",
			"HINCRBY $a total $n", "HDEL $a $e $old", "HGETALL $a; DEL $a",
		},
	},
	{
		name: "set", keys: 2, watches: 1, readWhole: "SMEMBERS",
		reads: []string{"SMEMBERS $a", "SCARD $a", "SISMEMBER $a $old", "SUNION $a $b", "SRANDMEMBER $a"},
		writes: []string{
			"SADD $a $new", "SADD $a $new $e", "SREM $a $old", "SMOVE $a $b $old", "SMOVE $a $b $e",
			"SDIFFSTORE $a $a $b", "SMEMBERS $a; DEL $a",
		},
	},
	{
		// Few members, since an SPOP of unknown outcome may have taken any.
		name: "pool", keys: 1, readWhole: "SMEMBERS",
		reads:  []string{"SMEMBERS $a", "SCARD $a"},
		writes: []string{"SADD $a $e", "SADD $a $e $f", "SPOP $a"},
	},
}

var expiringPatterns = []*pattern{
	{
		name: "lease", keys: 1, watches: 2, readWhole: "GET",
		reads: []string{"GET $a", "GET $a", "PTTL $a", "KEYVERSION $a", "GET $a; PTTL $a"},
		writes: []string{
			"SET $a $new PX $ttl GET", "SET $a $new NX PX $ttl", "SET $a $new PXAT $at", "SET $a $new XX KEEPTTL",
			"APPEND $a $new", "PEXPIRE $a $ttl", "PEXPIRE $a $ttl GT", "GETEX $a PX $ttl", "PERSIST $a",
		},
	},
	{
		name: "window", keys: 2, readWhole: "GET",
		reads:  []string{"GET $a", "MGET $a $b", "PEXPIRETIME $a"},
		writes: []string{"INCRBY $a $n; PEXPIRE $a $ttl NX", "INCRBY $a $n", "PEXPIREAT $a $at LT", "RENAME $a $b"},
	},
	{
		name: "fields", keys: 1, watches: 1, readWhole: "HGETALL",
		reads: []string{"HGETALL $a", "HGET $a $e", "HLEN $a", "HPTTL $a FIELDS 2 $e $f", "PTTL $a"},
		writes: []string{
			"HSETEX $a PX $ttl FIELDS 1 $e $n", "HSETEX $a FNX PXAT $at FIELDS 2 $e $n $f $n", "HINCRBY $a $e $n",
			"HPEXPIRE $a $ttl FIELDS 2 $e $f", "HGETEX $a PX $ttl FIELDS 1 $e", "HPERSIST $a FIELDS 1 $e",
			"PEXPIRE $a $ttl",
		},
	},
	{
		name: "members", keys: 1, watches: 1, readWhole: "SMEMBERS",
		reads: []string{"SMEMBERS $a", "SISMEMBER $a $e", "SCARD $a", "SPTTL $a MEMBERS 2 $e $f", "PTTL $a"},
		writes: []string{
			"SADD $a $e; SPEXPIRE $a $ttl MEMBERS 1 $e", "SADD $a $e $f", "SPEXPIREAT $a $at MEMBERS 2 $e $f",
			"SPERSIST $a MEMBERS 1 $e", "SREM $a $e", "PEXPIRE $a $ttl",
		},
	},
}

// shifts has keys that outlive their fields, and so are emptied by expiry alone. It counts
// them beside another key, whose shard may be at another time.
var shifts = &pattern{
	name: "shifts", keys: 2, watches: 1, readWhole: "HGETALL", audits: []string{"PTTL"},
	reads: []string{"HLEN $a; HGETALL $a; HLEN $b; HGETALL $b", "EXISTS $a $b; HGET $a x; HGET $b x"},
	writes: []string{
		"HSETEX $a PX $ttl FIELDS 1 x $new; PEXPIRE $a $long NX", "HSETEX $a PX $ttl FIELDS 1 x $new; PEXPIRE $a $long NX",
		"HLEN $a; HGETALL $a; HLEN $b; HGETALL $b; HSETEX $a PX $ttl FIELDS 1 y $new",
		"HLEN $a; HGETALL $a; HLEN $b; HGETALL $b; HDEL $a y",
	},
}

// catalog lists a namespace that lies in many slots. Keys are seldom deleted,
// since only one that stays bounds what a listing may say.
var catalog = &pattern{
	name: "catalog", keys: 6, scattered: true, namespaces: []string{"catalog"}, readWhole: "GET",
	reads: []string{
		"SCAN 0 COUNT 1", "SCAN 0 COUNT 2", "SCAN 0 MATCH $* COUNT 3", "DBSIZE", "DBSIZE", "DBSIZE", "KEYS *", "KEYS $*",
		"RANDOMKEY", "RANDOMKEY", "RANDOMKEY", "GET $a", "DBSIZE; GET $a",
	},
	writes: []string{
		"APPEND $a $new", "APPEND $a $new", "APPEND $a $new", "SET $a $new GET", "SET $a $new GET", "SETNX $a $new",
		"GETDEL $a",
	},
}

// versioned follows the version of a key that is often absent, when only its slot
// remembers it.
var versioned = &pattern{
	name: "versioned", keys: 1, watches: 1, readWhole: "GET", audits: []string{"KEYVERSION"},
	reads:  []string{"KEYVERSION $a"},
	writes: []string{"APPEND $a $new; KEYVERSION $a", "SET $a $new GET", "GETDEL $a; KEYVERSION $a"},
}

// enduringPatterns set deadlines that never come, so that one which is lost shows
// however much later that happens.
var enduringPatterns = []*pattern{
	{
		name: "deed", keys: 1, readWhole: "GET", audits: []string{"PTTL"},
		reads:  []string{"PTTL $a", "PEXPIRETIME $a"},
		writes: []string{"SET $a $new PX $long GET", "APPEND $a $new", "APPEND $a $new; PEXPIRE $a $long NX"},
	},
	{
		name: "grants", keys: 1, readWhole: "HGETALL", audits: []string{"PTTL", "HPTTL FIELDS 3 x y z"},
		reads:  []string{"HPTTL $a FIELDS 2 $e $f", "PTTL $a"},
		writes: []string{"HSETEX $a PX $long FIELDS 1 $e $n", "HINCRBY $a $e $n", "HINCRBY $a $e $n; PEXPIRE $a $long NX"},
	},
	{
		name: "badges", keys: 1, readWhole: "SMEMBERS", audits: []string{"SPTTL MEMBERS 3 x y z"},
		reads:  []string{"SPTTL $a MEMBERS 2 $e $f"},
		writes: []string{"SADD $a $e; SPEXPIRE $a $long NX MEMBERS 1 $e", "SADD $a $new", "SREM $a $old"},
	},
}
