package client

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/patchouli/patchouli/internal/base/request"
)

// A keyID tells a key from all others in the store.
type keyID struct{ namespace, name string }

// A footprint is what a transaction must know about a command.
type footprint struct {
	keys   func(request.Command) []keyID
	writes bool
}

// footprints has every command that names keys. It repeats a little of the
// store's command table, which this package must not link; a test compares them.
var footprints = func() map[string]footprint {
	all := map[string]footprint{}
	for _, row := range []struct {
		keys          func(request.Command) []keyID
		reads, writes string
	}{
		{
			keys: firstKeys(1),
			reads: `get strlen getrange substr getbit bitcount bitpos bitfield_ro type keyversion ttl pttl expiretime pexpiretime buckets
				hget hmget hgetall hkeys hvals hlen hexists hstrlen hrandfield hscan httl hpttl hexpiretime hpexpiretime
				scard sismember smismember smembers srandmember sscan sttl spttl sexpiretime spexpiretime`,
			writes: `set setnx setex psetex getset getdel getex delifeq incr decr incrby decrby incrbyfloat append setrange setbit bitfield
				expire pexpire expireat pexpireat persist spread
				hset hmset hsetnx hsetex hgetex hgetdel hdel hincrby hincrbyfloat hexpire hpexpire hexpireat hpexpireat hpersist
				sadd srem spop sexpire spexpire sexpireat spexpireat spersist`,
		},
		{keys: firstKeys(2), reads: "lcs", writes: "rename renamenx smove"},
		{keys: keysEvery(1), reads: "mget exists touch sinter sunion sdiff", writes: "del unlink sinterstore sunionstore sdiffstore"},
		{keys: keysEvery(2), writes: "mset msetnx"},
		{keys: countedKeys(1), reads: "sintercard zunion zinter zdiff zintercard", writes: "lmpop zmpop"},
		{keys: func(c request.Command) []keyID { return keysAmong(c, 2, 1, 1) }, reads: "object memory"},
		{keys: func(c request.Command) []keyID { return keysAmong(c, 2, len(c.Args), 1) }, writes: "bitop"},
		{
			keys: firstKeys(1),
			reads: `llen lindex lrange lpos sort_ro
				zcard zscore zmscore zrank zrevrank zcount zlexcount zrandmember zscan
				zrange zrevrange zrangebyscore zrevrangebyscore zrangebylex zrevrangebylex`,
			writes: `lpush rpush lpushx rpushx lpop rpop lset linsert lrem ltrim
				zadd zincrby zrem zpopmin zpopmax zremrangebyrank zremrangebyscore zremrangebylex`,
		},
		{keys: firstKeys(2), writes: "lmove blmove rpoplpush brpoplpush zrangestore"},
		{keys: keysBeforeTimeout, writes: "blpop brpop bzpopmin bzpopmax"},
		{keys: countedKeys(2), writes: "blmpop bzmpop"},
		{keys: destinationAndCountedKeys, writes: "zunionstore zinterstore zdiffstore"},
		{keys: sortedAndStoredKeys, writes: "sort"},
		{keys: copyKeys, writes: "copy"},
		{keys: moveKeys, writes: "move"},
	} {
		for name := range strings.FieldsSeq(row.reads) {
			all[name] = footprint{keys: row.keys}
		}
		for name := range strings.FieldsSeq(row.writes) {
			all[name] = footprint{keys: row.keys, writes: true}
		}
	}
	return all
}()

func nameOf(c request.Command) string { return strings.ToLower(string(c.Args[0])) }

// keysAmong returns every step-th of the n arguments from first on, or of as many
// as there are: it is for the store to refuse a malformed command.
func keysAmong(c request.Command, first, n, step int) []keyID {
	var keys []keyID
	for i := first; i < len(c.Args) && i-first < n; i += step {
		keys = append(keys, keyID{c.Namespace, string(c.Args[i])})
	}
	return keys
}

func firstKeys(n int) func(request.Command) []keyID {
	return func(c request.Command) []keyID { return keysAmong(c, 1, n, 1) }
}

func keysEvery(step int) func(request.Command) []keyID {
	return func(c request.Command) []keyID { return keysAmong(c, 1, len(c.Args), step) }
}

func keysBeforeTimeout(c request.Command) []keyID { return keysAmong(c, 1, len(c.Args)-2, 1) }

// countedKeys finds the keys that follow their number.
func countedKeys(at int) func(request.Command) []keyID {
	return func(c request.Command) []keyID {
		if len(c.Args) <= at {
			return nil
		}
		n, _ := strconv.Atoi(string(c.Args[at]))
		return keysAmong(c, at+1, n, 1)
	}
}

func destinationAndCountedKeys(c request.Command) []keyID {
	return append(keysAmong(c, 1, 1, 1), countedKeys(2)(c)...)
}

func sortedAndStoredKeys(c request.Command) []keyID {
	destination, _ := sortOptions(c)
	return append(keysAmong(c, 1, 1, 1), destination...)
}

// sortOptions finds where a SORT stores, and whether it reads keys that only the data names.
func sortOptions(c request.Command) (destination []keyID, followsPattern bool) {
	for i := 2; i+1 < len(c.Args); i++ {
		switch strings.ToLower(string(c.Args[i])) {
		case "store":
			i++
			destination = keysAmong(c, i, 1, 1)
		case "by", "get":
			i++
			followsPattern = followsPattern || bytes.ContainsRune(c.Args[i], '*')
		}
	}
	return destination, followsPattern
}

func copyKeys(c request.Command) []keyID {
	keys := keysAmong(c, 1, 2, 1)
	for i := 3; i+1 < len(c.Args); i++ {
		if bytes.EqualFold(c.Args[i], []byte("db")) {
			i++
			keys[1].namespace = string(c.Args[i])
		}
	}
	return keys
}

func moveKeys(c request.Command) []keyID {
	keys := keysAmong(c, 1, 1, 1)
	if len(c.Args) > 2 {
		keys = append(keys, keyID{string(c.Args[2]), keys[0].name})
	}
	return keys
}

// An access is a command with its footprint.
type access struct {
	request.Command
	name   string // in lower case
	keys   []keyID
	writes bool
}

// isPlainSet reports whether x is what [Atom.Set] sends, whose reply no data can change.
func (x access) isPlainSet() bool {
	return x.name == "set" && (len(x.Args) == 3 || len(x.Args) == 5 && string(x.Args[3]) == "PX")
}

// accessesOf returns a request's conditions, then its commands.
func accessesOf(r *request.Request) ([]access, *Error) {
	if r.Once != nil {
		return nil, errIdempotentTxn()
	}
	accesses := make([]access, 0, len(r.Conditions)+len(r.Commands))
	for _, c := range r.Conditions {
		accesses = append(accesses, access{Command: c.Command})
	}
	for _, c := range r.Commands {
		accesses = append(accesses, access{Command: c})
	}
	for i := range accesses {
		a := &accesses[i]
		a.name = nameOf(a.Command)
		f, known := footprints[a.name]
		if !known {
			return nil, newError(codeGeneric, "Txn allows only commands that name keys, which %.40q is not", a.Args[0])
		}
		if a.name == "sort" || a.name == "sort_ro" {
			if _, followsPattern := sortOptions(a.Command); followsPattern {
				return nil, newError(codeGeneric, "Txn allows no SORT with a * in BY or GET, since it could not watch those keys")
			}
		}
		a.keys, a.writes = f.keys(a.Command), f.writes
	}
	return accesses, nil
}
