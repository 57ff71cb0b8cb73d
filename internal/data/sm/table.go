package sm

import (
	"slices"
	"strings"

	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// table lists every command with its opcode, arity, keys and handler. Opcodes
// are stored in the log: a new command takes a number that none has had.
var table = slices.Concat(
	group(groupAtoms,
		read(1, "get", 2, oneKey, get).
			doc("key", "Returns an atom."),
		write(2, "set", -3, oneKey, set).
			doc("key value [NX | XX | IFEQ old] [GET] [EX seconds | PX milliseconds | EXAT unix-seconds | PXAT unix-milliseconds | KEEPTTL]",
				"Stores an atom, whatever the key held."),
		write(3, "setnx", 3, oneKey, msetnx).blindly().
			doc("key value", "Stores an atom if the key does not exist."),
		write(4, "setex", 4, oneKey, setex(inSeconds)).blindly().
			doc("key seconds value", "Stores an atom that expires after a number of seconds."),
		write(5, "psetex", 4, oneKey, setex(inMilliseconds)).blindly().
			doc("key milliseconds value", "Stores an atom that expires after a number of milliseconds."),
		write(6, "getset", 3, oneKey, getset).
			doc("key value", "Stores an atom and returns the one before."),
		write(7, "getdel", 2, oneKey, getdel).
			doc("key", "Returns an atom and deletes it."),
		write(8, "getex", -2, oneKey, getex).
			doc("key [EX seconds | PX milliseconds | EXAT unix-seconds | PXAT unix-milliseconds | PERSIST]",
				"Returns an atom and changes its deadline."),
		write(9, "delifeq", 3, oneKey, delifeq).
			doc("key value", "Deletes an atom if it has that value."),
		read(10, "mget", -2, allKeys, mget).
			doc("key [key ...]", "Returns several atoms."),
		write(11, "mset", -3, keyPairs, mset).blindly().
			doc("key value [key value ...]", "Stores several atoms."),
		write(12, "msetnx", -3, keyPairs, msetnx).blindly().
			doc("key value [key value ...]", "Stores several atoms if none of the keys exists."),
		write(13, "incr", 2, oneKey, incr).
			doc("key", "Adds one to an integer."),
		write(14, "decr", 2, oneKey, decr).
			doc("key", "Takes one from an integer."),
		write(15, "incrby", 3, oneKey, incrby).
			doc("key increment", "Adds to an integer."),
		write(16, "decrby", 3, oneKey, decrby).
			doc("key decrement", "Takes from an integer."),
		write(17, "incrbyfloat", 3, oneKey, incrbyfloat).
			doc("key increment", "Adds to a floating-point number."),
		write(18, "append", 3, oneKey, appendAtom).
			doc("key value", "Adds bytes to the end of an atom."),
		read(19, "strlen", 2, oneKey, strlen).
			doc("key", "Returns the length of an atom."),
		read(20, "getrange", 4, oneKey, getrange).
			doc("key start end", "Returns part of an atom."),
		read(21, "substr", 4, oneKey, getrange).
			doc("key start end", "Does what GETRANGE does."),
		write(22, "setrange", 4, oneKey, setrange).
			doc("key offset value", "Overwrites part of an atom, padding it with zeros if need be."),
		read(207, "lcs", -3, twoKeys, lcs).
			doc("key key [LEN | IDX] [MINMATCHLEN length] [WITHMATCHLEN]", "Returns the longest common subsequence of two atoms."),
	),
	bitCommands,
	group(groupKeys,
		write(23, "del", -2, allKeys, del).blindly().
			doc("key [key ...]", "Deletes keys."),
		write(24, "unlink", -2, allKeys, del).blindly().
			doc("key [key ...]", "Does what DEL does."),
		read(25, "exists", -2, allKeys, exists).blindly().
			doc("key [key ...]", "Counts the keys that exist."),
		read(26, "touch", -2, allKeys, exists).blindly().
			doc("key [key ...]", "Does what EXISTS does."),
		read(27, "type", 2, oneKey, typeOf).blindly().
			doc("key", "Returns the type of a key: string, hash, set, list, zset or none."),
		read(28, "keyversion", 2, oneKey, keyversion).blindly().
			doc("key", "Returns a number that grows whenever the key changes."),
		write(29, "expire", -3, oneKey, expire(inSeconds)).
			doc("key seconds [NX | XX | GT | LT]", "Makes a key expire after a number of seconds."),
		write(30, "pexpire", -3, oneKey, expire(inMilliseconds)).
			doc("key milliseconds [NX | XX | GT | LT]", "Makes a key expire after a number of milliseconds."),
		write(31, "expireat", -3, oneKey, expire(atSecond)).
			doc("key unix-seconds [NX | XX | GT | LT]", "Makes a key expire at a Unix time in seconds."),
		write(32, "pexpireat", -3, oneKey, expire(atMillisecond)).
			doc("key unix-milliseconds [NX | XX | GT | LT]", "Makes a key expire at a Unix time in milliseconds."),
		read(33, "ttl", 2, oneKey, ttl(inSeconds)).blindly().
			doc("key", "Returns the seconds left to a key."),
		read(34, "pttl", 2, oneKey, ttl(inMilliseconds)).blindly().
			doc("key", "Returns the milliseconds left to a key."),
		read(35, "expiretime", 2, oneKey, ttl(atSecond)).blindly().
			doc("key", "Returns the deadline of a key, in Unix seconds."),
		read(36, "pexpiretime", 2, oneKey, ttl(atMillisecond)).blindly().
			doc("key", "Returns the deadline of a key, in Unix milliseconds."),
		write(37, "persist", 2, oneKey, persist).
			doc("key", "Removes the deadline of a key."),
		write(38, "rename", 3, twoKeys, rename).
			doc("key newkey", "Renames a key, replacing any of the new name."),
		write(39, "renamenx", 3, twoKeys, renamenx).
			doc("key newkey", "Renames a key if none has the new name."),
		write(40, "copy", -3, twoKeys, copyKey).targeting(copyTarget).
			doc("source destination [DB namespace] [REPLACE]", "Copies a key with its deadlines."),
		write(41, "move", 3, oneKey, move).targeting(moveTarget).
			doc("key namespace", "Moves a key to a namespace that has none of that name."),
		write(105, "spread", 4, oneKey, spread).reaching(itsBuckets).blindly().
			doc("key <HASH | SET> buckets", "Spreads a dict or set over buckets in different slots, or with 0 gathers it."),
		read(106, "buckets", 2, oneKey, buckets).blindly().
			doc("key", "Returns over how many buckets a key is spread, or 0."),
		read(208, "object", -2, keyAfterSubcommand, object).blindly().
			doc("<ENCODING | REFCOUNT | IDLETIME | FREQ> key", "Says how a key is stored."),
		read(209, "memory", -2, keyAfterSubcommand, memory).
			doc("USAGE key [SAMPLES count]", "Returns the logical size of a key."),
		read(42, "scan", -2, noKeys, scan).reaching(itsCursor).
			doc("cursor [MATCH pattern] [COUNT count] [TYPE type]", "Returns a page of keys and the next cursor."),
		read(43, "keys", 2, noKeys, keys).surveying(mergeKeys).
			doc("pattern", "Returns all keys that match a pattern."),
		read(44, "randomkey", 1, noKeys, randomkey).surveying(mergeRandomKey).
			doc("", "Returns a random key."),
	),
	group(groupServer,
		read(45, "dbsize", 1, noKeys, dbsize).counting().surveying(mergeCounts).
			doc("", "Counts the keys of the namespace."),
		write(46, "flushdb", -1, noKeys, flushdb).reaching(everySlot).
			doc("[ASYNC | SYNC]", "Deletes all keys of the namespace."),
		write(47, "flushall", -1, noKeys, flushall).reaching(everySlot).administering().
			doc("[ASYNC | SYNC]", "Deletes all keys of all namespaces."),
		read(48, "namespaces", 1, noKeys, namespaces).counting().surveying(mergeNamespaces).administering().
			doc("", "Returns the number of keys in each namespace that has any."),
		read(49, "quota", 1, noKeys, quota).counting().surveying(mergeQuota).onQuota().administering().
			doc("", "Returns the logical size of the data and its limit."),
		read(107, "nsquota", 1, noKeys, nsquota).counting().surveying(mergeQuota).onQuota().
			doc("", "Returns the logical size of the namespace and its limit, or 0 for none."),
		read(210, "evictions", 1, noKeys, evictions).surveying(mergeCounts).onQuota().
			doc("", "Counts the keys that have been evicted from the namespace."),
		write(50, "setquota", 2, noKeys, setquota).reaching(slotZero).onQuota().administering().
			doc("bytes", "Limits the logical size of the data, or with 0 lifts the limit."),
	),
	group(groupDicts,
		read(51, "hget", 3, oneKey, onDict(hget)).naming(only(2)).
			doc("key field", "Returns the value of a field."),
		read(52, "hmget", -3, oneKey, onDict(hmget)).naming(from(2, 1)).
			doc("key field [field ...]", "Returns the values of several fields."),
		read(53, "hgetall", 2, oneKey, onDict(listAll(fieldMap))).
			doc("key", "Returns all fields with their values."),
		read(54, "hkeys", 2, oneKey, onDict(listAll(nameArray))).
			doc("key", "Returns all fields."),
		read(55, "hvals", 2, oneKey, onDict(listAll(valueArray))).
			doc("key", "Returns all values, in the order of their fields."),
		read(56, "hlen", 2, oneKey, onDict(length)).
			doc("key", "Counts the fields."),
		read(57, "hexists", 3, oneKey, onDict(contains)).naming(only(2)).
			doc("key field", "Says whether a field exists."),
		read(58, "hstrlen", 3, oneKey, onDict(hstrlen)).naming(only(2)).
			doc("key field", "Returns the length of a field's value."),
		read(59, "hrandfield", -2, oneKey, randomPairs(keyspace.Dict, "withvalues", fieldPairs)).
			doc("key [count [WITHVALUES]]", "Returns random fields, which may repeat if count is negative."),
		read(60, "hscan", -3, oneKey, scanCollection(keyspace.Dict)).paging().
			doc("key cursor [MATCH pattern] [COUNT count] [NOVALUES]", "Returns a page of fields and the next cursor."),
		write(61, "hset", -4, oneKey, hset).withPairs().naming(from(2, 2)).
			doc("key field value [field value ...]", "Stores fields, removing their deadlines."),
		write(62, "hmset", -4, oneKey, hmset).withPairs().naming(from(2, 2)).
			doc("key field value [field value ...]", "Does what HSET does, and answers OK."),
		write(63, "hsetnx", 4, oneKey, onDict(hsetnx)).withPairs().naming(only(2)).
			doc("key field value", "Stores a field if it does not exist."),
		write(64, "hsetex", -6, oneKey, hsetex).withPairs().naming(fields.after(2, 2)).
			doc("key [NX | XX] [FNX | FXX] [EX seconds | PX milliseconds | EXAT unix-seconds | PXAT unix-milliseconds | KEEPTTL] FIELDS numfields field value [field value ...]",
				"Stores fields with a deadline, all of them or none."),
		write(65, "hgetex", -5, oneKey, hgetex).naming(fields.after(2, 1)).
			doc("key [EX seconds | PX milliseconds | EXAT unix-seconds | PXAT unix-milliseconds | PERSIST] FIELDS numfields field [field ...]",
				"Returns the values of fields and changes their deadlines."),
		write(66, "hgetdel", -5, oneKey, hgetdel).naming(from(4, 1)).
			doc("key FIELDS numfields field [field ...]", "Returns the values of fields and deletes them."),
		write(67, "hdel", -3, oneKey, onDict(remove)).naming(from(2, 1)).
			doc("key field [field ...]", "Deletes fields."),
		write(68, "hincrby", 4, oneKey, hincrby).naming(only(2)).
			doc("key field increment", "Adds to an integer in a field."),
		write(69, "hincrbyfloat", 4, oneKey, hincrbyfloat).naming(only(2)).
			doc("key field increment", "Adds to a floating-point number in a field."),
		write(70, "hexpire", -6, oneKey, fields.expire(inSeconds)).naming(fields.after(3, 1)).
			doc("key seconds [NX | XX | GT | LT] FIELDS numfields field [field ...]",
				"Makes fields expire after a number of seconds."),
		write(71, "hpexpire", -6, oneKey, fields.expire(inMilliseconds)).naming(fields.after(3, 1)).
			doc("key milliseconds [NX | XX | GT | LT] FIELDS numfields field [field ...]",
				"Makes fields expire after a number of milliseconds."),
		write(72, "hexpireat", -6, oneKey, fields.expire(atSecond)).naming(fields.after(3, 1)).
			doc("key unix-seconds [NX | XX | GT | LT] FIELDS numfields field [field ...]",
				"Makes fields expire at a Unix time in seconds."),
		write(73, "hpexpireat", -6, oneKey, fields.expire(atMillisecond)).naming(fields.after(3, 1)).
			doc("key unix-milliseconds [NX | XX | GT | LT] FIELDS numfields field [field ...]",
				"Makes fields expire at a Unix time in milliseconds."),
		read(74, "httl", -5, oneKey, fields.ttl(inSeconds)).naming(from(4, 1)).
			doc("key FIELDS numfields field [field ...]", "Returns the seconds left to each field."),
		read(75, "hpttl", -5, oneKey, fields.ttl(inMilliseconds)).naming(from(4, 1)).
			doc("key FIELDS numfields field [field ...]", "Returns the milliseconds left to each field."),
		read(76, "hexpiretime", -5, oneKey, fields.ttl(atSecond)).naming(from(4, 1)).
			doc("key FIELDS numfields field [field ...]", "Returns the deadline of each field, in Unix seconds."),
		read(77, "hpexpiretime", -5, oneKey, fields.ttl(atMillisecond)).naming(from(4, 1)).
			doc("key FIELDS numfields field [field ...]", "Returns the deadline of each field, in Unix milliseconds."),
		write(78, "hpersist", -5, oneKey, fields.persist).naming(from(4, 1)).
			doc("key FIELDS numfields field [field ...]", "Removes the deadlines of fields."),
	),
	group(groupSets,
		write(79, "sadd", -3, oneKey, onSet(sadd)).naming(from(2, 1)).
			doc("key member [member ...]", "Adds members."),
		write(80, "srem", -3, oneKey, onSet(remove)).naming(from(2, 1)).
			doc("key member [member ...]", "Removes members."),
		write(81, "smove", 4, twoKeys, onSet(smove)).naming(only(3)).
			doc("source destination member", "Moves a member to another set."),
		write(82, "spop", -2, oneKey, spop).
			doc("key [count]", "Removes random members and returns them."),
		read(83, "scard", 2, oneKey, onSet(length)).
			doc("key", "Counts the members."),
		read(84, "sismember", 3, oneKey, onSet(contains)).naming(only(2)).
			doc("key member", "Says whether a set has a member."),
		read(85, "smismember", -3, oneKey, onSet(smismember)).naming(from(2, 1)).
			doc("key member [member ...]", "Says which of several members a set has."),
		read(86, "smembers", 2, oneKey, onSet(listAll(nameSet))).
			doc("key", "Returns all members."),
		read(87, "srandmember", -2, oneKey, srandmember).
			doc("key [count]", "Returns random members, which may repeat if count is negative."),
		read(88, "sscan", -3, oneKey, scanCollection(keyspace.Set)).paging().
			doc("key cursor [MATCH pattern] [COUNT count]", "Returns a page of members and the next cursor."),
		read(89, "sinter", -2, allKeys, combine(intersection)).
			doc("key [key ...]", "Returns the members that are in all the sets."),
		read(90, "sunion", -2, allKeys, combine(union)).
			doc("key [key ...]", "Returns the members that are in any of the sets."),
		read(91, "sdiff", -2, allKeys, combine(difference)).
			doc("key [key ...]", "Returns the members that are only in the first set."),
		read(92, "sintercard", -3, countedKeys, sintercard).
			doc("numkeys key [key ...] [LIMIT limit]", "Counts the members that are in all the sets."),
		write(93, "sinterstore", -3, allKeys, combineAndStore(intersection)).
			doc("destination key [key ...]", "Stores what SINTER returns."),
		write(94, "sunionstore", -3, allKeys, combineAndStore(union)).
			doc("destination key [key ...]", "Stores what SUNION returns."),
		write(95, "sdiffstore", -3, allKeys, combineAndStore(difference)).
			doc("destination key [key ...]", "Stores what SDIFF returns."),
		write(96, "sexpire", -6, oneKey, members.expire(inSeconds)).naming(members.after(3, 1)).
			doc("key seconds [NX | XX | GT | LT] MEMBERS nummembers member [member ...]",
				"Makes members expire after a number of seconds."),
		write(97, "spexpire", -6, oneKey, members.expire(inMilliseconds)).naming(members.after(3, 1)).
			doc("key milliseconds [NX | XX | GT | LT] MEMBERS nummembers member [member ...]",
				"Makes members expire after a number of milliseconds."),
		write(98, "sexpireat", -6, oneKey, members.expire(atSecond)).naming(members.after(3, 1)).
			doc("key unix-seconds [NX | XX | GT | LT] MEMBERS nummembers member [member ...]",
				"Makes members expire at a Unix time in seconds."),
		write(99, "spexpireat", -6, oneKey, members.expire(atMillisecond)).naming(members.after(3, 1)).
			doc("key unix-milliseconds [NX | XX | GT | LT] MEMBERS nummembers member [member ...]",
				"Makes members expire at a Unix time in milliseconds."),
		read(100, "sttl", -5, oneKey, members.ttl(inSeconds)).naming(from(4, 1)).
			doc("key MEMBERS nummembers member [member ...]", "Returns the seconds left to each member."),
		read(101, "spttl", -5, oneKey, members.ttl(inMilliseconds)).naming(from(4, 1)).
			doc("key MEMBERS nummembers member [member ...]", "Returns the milliseconds left to each member."),
		read(102, "sexpiretime", -5, oneKey, members.ttl(atSecond)).naming(from(4, 1)).
			doc("key MEMBERS nummembers member [member ...]", "Returns the deadline of each member, in Unix seconds."),
		read(103, "spexpiretime", -5, oneKey, members.ttl(atMillisecond)).naming(from(4, 1)).
			doc("key MEMBERS nummembers member [member ...]", "Returns the deadline of each member, in Unix milliseconds."),
		write(104, "spersist", -5, oneKey, members.persist).naming(from(4, 1)).
			doc("key MEMBERS nummembers member [member ...]", "Removes the deadlines of members."),
	),
	listCommands,
	sortedCommands,
	sortCommands,
	scriptCommands,
)

// The groups have the names that Redis gives them.
const (
	groupAtoms  = "string"
	groupKeys   = "generic"
	groupServer = "server"
	groupDicts  = "hash"
	groupSets   = "set"
)

// The ways in which commands place their keys.
var (
	noKeys      = Command{}
	oneKey      = Command{FirstKey: 1, LastKey: 1, KeyStep: 1}
	twoKeys     = Command{FirstKey: 1, LastKey: 2, KeyStep: 1}
	allKeys     = Command{FirstKey: 1, LastKey: -1, KeyStep: 1}
	keyPairs    = Command{FirstKey: 1, LastKey: -1, KeyStep: 2}
	countedKeys = Command{countAt: 1}
)

func group(name string, commands ...*command) []*command {
	for _, cmd := range commands {
		cmd.Group = name
	}
	return commands
}

func read(opcode uint64, name string, arity int, placement Command, h handler) *command {
	cmd := &command{Command: placement, opcode: opcode, handler: h}
	cmd.Name, cmd.Arity = name, arity
	return cmd
}

func write(opcode uint64, name string, arity int, placement Command, h handler) *command {
	placement.Write = true
	return read(opcode, name, arity, placement, h)
}

func (cmd *command) doc(arguments, summary string) *command {
	cmd.Syntax, cmd.Summary = strings.TrimSpace(strings.ToUpper(cmd.Name)+" "+arguments), summary
	return cmd
}

func (cmd *command) counting() *command {
	cmd.counts = true
	return cmd
}

func (cmd *command) reaching(r reach) *command {
	cmd.reach = r
	return cmd
}

func (cmd *command) surveying(m merger) *command {
	cmd.merger = m
	return cmd.reaching(everySlot)
}

func (cmd *command) naming(elements func(args [][]byte) [][]byte) *command {
	cmd.elements = elements
	return cmd
}

func (cmd *command) deriving(derives func(args [][]byte) bool) *command {
	cmd.derives = derives
	return cmd
}

func (cmd *command) paging() *command {
	cmd.pages = true
	return cmd
}

func (cmd *command) blindly() *command {
	cmd.blind = true
	return cmd
}

func (cmd *command) onQuota() *command {
	cmd.concernsQuota = true
	return cmd
}

func (cmd *command) administering() *command {
	cmd.administers = true
	return cmd
}

func (cmd *command) withPairs() *command {
	cmd.endsInPairs = true
	return cmd
}

func (cmd *command) targeting(target func(*step) (keyspace.Key, error)) *command {
	cmd.target = target
	return cmd
}
