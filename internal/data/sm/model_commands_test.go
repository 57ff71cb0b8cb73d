package sm_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/patchouli/patchouli/internal/base/request"
)

// modelTemplates describes the commands that the model test sends. A word is a
// choice between bars, optional in brackets, with _ for a space. See modelWords
// for what starts with $.
var modelTemplates = []string{
	"GET $atom", "MGET $atom $key [$key]", "STRLEN $atom", "GETRANGE|SUBSTR $atom $int $int",
	"SET $atom $value", "SET $atom $value PX $ms",
	"SET $atom $value [NX|XX|IFEQ_$value] [GET] [$expiry|KEEPTTL]",
	"SETNX $atom $value", "SETEX $atom $s $value", "PSETEX $atom $ms $value",
	"GETSET $atom $value", "GETDEL $atom", "DELIFEQ $atom $value", "GETEX $atom [$expiry|PERSIST]",
	"MSET $atom $value [$key_$value]", "MSETNX $atom $value [$key_$value]",
	"INCR $atom", "DECR $atom", "INCRBY $atom $int", "DECRBY $atom $int", "INCRBYFLOAT $atom $float",
	"APPEND $atom $value", "SETRANGE $atom $int $value", "LCS $atom $atom [LEN|IDX] [MINMATCHLEN_$count] [WITHMATCHLEN]",

	"SETBIT $atom $offset $bit", "GETBIT $atom $offset", "BITOP AND|OR|XOR|NOT $key $atom [$atom]",
	"BITCOUNT $atom [$int|$int_$int|$int_$int_BIT|$int_$int_BYTE]", "BITPOS $atom $bit [$int|$int_$int|$int_$int_BIT]",
	"BITFIELD $atom [GET_$field] [OVERFLOW_SAT|OVERFLOW_FAIL] [SET_$field_$int] [INCRBY_$field_$int]", "BITFIELD_RO $atom [GET_$field]",

	"HSET $dict $name $value [$name_$value]", "HSET $dict x 1 y 2 z 3", "HMSET $dict $name $value [$name_$value]",
	"HSETNX $dict $name $value", "HGET $dict $name", "HMGET $dict $name [$name]", "HSTRLEN $dict $name",
	"HEXISTS $dict $name", "HLEN $dict", "HKEYS $dict", "HVALS $dict", "HGETALL $dict", "HDEL $dict $name [$name]",
	"HINCRBY $dict $name $int", "HINCRBYFLOAT $dict $name $float",
	"HRANDFIELD $dict [$count|$count_WITHVALUES]", "HSCAN $dict 0 [MATCH_$glob] [COUNT_$count] [NOVALUES]",
	"HSETEX $dict [NX|XX] [FNX|FXX] [$expiry|KEEPTTL] FIELDS 1_$name_$value|2_$name_$value_$name_$value",
	"HGETEX $dict [$expiry|PERSIST] FIELDS $names", "HGETDEL $dict FIELDS $names",
	"HEXPIRE $dict $s [$if] FIELDS $names", "HPEXPIRE $dict $ms [$if] FIELDS $names",
	"HEXPIREAT $dict $unix [$if] FIELDS $names", "HPEXPIREAT $dict $unixms [$if] FIELDS $names",
	"HTTL|HPTTL $dict FIELDS $names", "HEXPIRETIME|HPEXPIRETIME $dict FIELDS $names", "HPERSIST $dict FIELDS $names",

	"SADD $set $name [$name]", "SADD $set x y z", "SREM $set $name [$name]", "SCARD $set", "SMEMBERS $set",
	"SISMEMBER $set $name", "SMISMEMBER $set $name [$name]", "SMOVE $set $set $name",
	"SPOP $set [$count]", "SRANDMEMBER $set [$count]", "SSCAN $set 0 [MATCH_$glob] [COUNT_$count]",
	"SINTER|SUNION|SDIFF $set [$set] [$set]", "SINTERSTORE|SUNIONSTORE|SDIFFSTORE $set $set [$set]",
	"SINTERCARD 1_$set|2_$set_$set [LIMIT_$count]",
	"SEXPIRE $set $s [$if] MEMBERS $names", "SPEXPIRE $set $ms [$if] MEMBERS $names",
	"SEXPIREAT $set $unix [$if] MEMBERS $names", "SPEXPIREAT $set $unixms [$if] MEMBERS $names",
	"STTL|SPTTL $set MEMBERS $names", "SEXPIRETIME|SPEXPIRETIME $set MEMBERS $names", "SPERSIST $set MEMBERS $names",

	"LPUSH|RPUSH $list $item [$item]", "RPUSH $list 1 2 1 10", "LPUSHX|RPUSHX $list $item [$item]", "LPOP|RPOP $list [$count]",
	"LLEN $list", "LINDEX $list $int", "LRANGE $list $int $int", "LPOS $list $item [RANK_$int] [COUNT_$count] [MAXLEN_$count]",
	"LSET $list $int $item", "LINSERT $list BEFORE|AFTER $item $item", "LREM $list $int $item", "LTRIM $list $int $int",
	"LMOVE $list $list $end $end", "RPOPLPUSH $list $list", "LMPOP $lists $end [COUNT_$count]",
	"BLPOP|BRPOP $list [$list] $timeout", "BLMOVE $list $list $end $end $timeout", "BRPOPLPUSH $list $list $timeout",
	"BLMPOP $timeout $lists $end [COUNT_$count]",
	"SORT|SORT_RO $list|$list|$set|$zset [BY_$reference] [$limit] [GET_$reference] [ASC|DESC] [ALPHA]",
	"SORT $list|$set|$zset [BY_$reference] [$limit] [GET_$reference] [DESC] [ALPHA] STORE $key",

	"ZADD $zset [NX|XX] [GT|LT] [CH] [INCR] $score $name [$score_$name]", "ZADD $zset 0 x 0 y 0 z", "ZADD $zset $score x $score y $score z",
	"ZINCRBY $zset $score $name", "ZREM $zset $name [$name]", "ZCARD $zset", "ZSCORE $zset $name", "ZMSCORE $zset $name [$name]",
	"ZRANK|ZREVRANK $zset $name [WITHSCORE]", "ZCOUNT|ZREMRANGEBYSCORE $zset $bound $bound",
	"ZLEXCOUNT|ZREMRANGEBYLEX $zset $lex $lex", "ZREMRANGEBYRANK $zset $int $int",
	"ZRANGE $zset $range [REV] [$limit] [WITHSCORES]", "ZRANGESTORE $key $zset $range [REV] [$limit]", "ZREVRANGE $zset $int $int [WITHSCORES]",
	"ZRANGEBYSCORE|ZREVRANGEBYSCORE $zset $bound $bound [WITHSCORES] [$limit]", "ZRANGEBYLEX|ZREVRANGEBYLEX $zset $lex $lex [$limit]",
	"ZPOPMIN|ZPOPMAX $zset [$count]", "BZPOPMIN|BZPOPMAX $zset [$zset] $timeout",
	"ZMPOP $zsets MIN|MAX [COUNT_$count]", "BZMPOP $timeout $zsets MIN|MAX [COUNT_$count]",
	"ZRANDMEMBER $zset [$count|$count_WITHSCORES]", "ZSCAN $zset 0 [MATCH_$glob] [COUNT_$count] [NOSCORES]",
	"ZUNION|ZINTER $zsets [WEIGHTS_$score_$score] [$aggregate] [WITHSCORES]", "ZDIFF $zsets [WITHSCORES]", "ZINTERCARD $zsets [LIMIT_$count]",
	"ZUNIONSTORE|ZINTERSTORE $zset|$key $zsets [WEIGHTS_$score_$score] [$aggregate]", "ZDIFFSTORE $zset|$key $zsets",

	"DEL|UNLINK $key [$key]", "EXISTS|TOUCH $key [$key]", "TYPE $key", "KEYVERSION $key",
	"EXPIRE $key $s [$if] [$if]", "PEXPIRE $key $ms [$if]", "EXPIREAT $key $unix [$if]", "PEXPIREAT $key $unixms [$if]",
	"TTL|PTTL $key", "EXPIRETIME|PEXPIRETIME $key", "PERSIST $key",
	"RENAME $key $key", "RENAMENX $key $key", "COPY $key $key [DB_$namespace] [REPLACE]", "MOVE $key $namespace",
	"KEYS $glob", "SCAN 0 [MATCH_$glob] [COUNT_$count] [TYPE_$type]", "RANDOMKEY", "DBSIZE",
	"FLUSHDB|FLUSHALL [SYNC|ASYNC]",
}

var (
	modelKeys       = []string{"a", "{a}b", "h", "{a}i", "s", "{a}t", "l", "{a}m", "z", "{a}y"}
	modelNamespaces = []string{"0", "1"}
	modelExtremes   = []string{"9223372036854775807", "-9223372036854775808", "9223372036854775808", "01", "+1", "1.5", "", "x"}
)

// modelWords holds the usual values of each placeholder, and the odd ones.
var modelWords = map[string]struct{ usual, odd []string }{
	"$key":       {modelKeys, []string{"", "\x00\xff"}},
	"$atom":      {modelKeys[0:2], modelKeys},
	"$dict":      {modelKeys[2:4], modelKeys},
	"$set":       {modelKeys[4:6], modelKeys},
	"$list":      {modelKeys[6:8], modelKeys},
	"$zset":      {modelKeys[8:10], modelKeys},
	"$lists":     {[]string{"1_$list", "2_$list_$list"}, []string{"0", "3_$list"}},
	"$zsets":     {[]string{"1_$zset", "2_$zset_$zset", "2_$zset_$zset"}, []string{"0", "3_$zset", "2_$set_$zset"}},
	"$item":      {[]string{"1", "2", "10", "-1.5"}, []string{"", "x", "a", "h", "\xff"}},
	"$end":       {[]string{"LEFT", "RIGHT"}, []string{"left", "x"}},
	"$timeout":   {[]string{"0", "0.5", "1"}, []string{"-1", "x", "inf", "1e17"}},
	"$reference": {[]string{"#", "nosort"}, []string{""}}, // one with a star takes a coordinator
	"$score":     {[]string{"0", "1", "2", "-1.5", "0.1"}, []string{"inf", "-inf", "-0", "1e308", "5e-324", "nan", "1e400", "", "x"}},
	"$bound":     {[]string{"$score", "-inf", "+inf", "(0", "(1", "(2"}, []string{"(-inf", "(inf", "(", "[1"}},
	"$lex":       {[]string{"-", "+", "[x", "(x", "[y", "(z"}, []string{"[", "(", "x", "", "+x"}},
	"$range":     {[]string{"$int_$int", "$bound_$bound_BYSCORE", "$lex_$lex_BYLEX"}, []string{"0_1_BYSCORE_BYLEX"}},
	"$limit":     {[]string{"LIMIT_$int_$int", "LIMIT_1_1", "LIMIT_0_2"}, []string{"LIMIT_1"}},
	"$aggregate": {[]string{"AGGREGATE_SUM", "AGGREGATE_MIN", "AGGREGATE_MAX"}, []string{"AGGREGATE_x"}},
	"$bit":       {[]string{"0", "1"}, []string{"2", "-1", "x"}},
	"$offset":    {[]string{"0", "1", "7", "8", "45"}, modelExtremes},
	"$field":     {[]string{"u1_$offset", "i5_$offset", "u8_#1", "i64_$offset", "u63_#0"}, []string{"u64_0", "i0_0", "x_0", "i8_#-1"}},
	"$namespace": {modelNamespaces, modelNamespaces},
	"$name":      {[]string{"x", "y", "z"}, []string{"", "xy", "10", "9", "\xff"}},
	"$names":     {[]string{"1_$name", "2_$name_$name"}, []string{"0", "2_$name", "1_$name_$name", "01_x"}},
	"$value":     {[]string{"1", "-7", "2.5", "abc", "hello world"}, modelExtremes},
	"$int":       {[]string{"0", "1", "2", "5", "-1", "-3", "-20"}, modelExtremes},
	"$count":     {[]string{"0", "1", "2", "5", "-1", "-4"}, modelExtremes[1:]},
	"$float":     {[]string{"1", "0.1", "-2.5", "1e3", "3.0e-5"}, []string{"inf", "nan", "", " 1", "x", ".5", "1e30"}},
	"$glob":      {[]string{"*", "?", "{a}*", "[a-hx]", "[^x]*"}, []string{"", "x", `\x`, "*y", "[z-x", "**?"}},
	"$type":      {[]string{"string", "hash", "SET", "list", "zset"}, []string{"stream", "x"}},
	"$if":        {[]string{"NX", "XX", "GT", "LT"}, []string{"nx", "x"}},
	"$expiry":    {[]string{"EX_$s", "PX_$ms", "EXAT_$unix", "PXAT_$unixms"}, []string{"EX_$s_PX_$ms", "px_$ms", "PX"}},
	"$s":         {[]string{"1", "2", "100"}, append([]string{"0", "-1"}, modelExtremes...)},
	"$ms":        {[]string{"1", "10", "30", "1499", "1500"}, append([]string{"0", "-1"}, modelExtremes...)},
	"$unix":      {[]string{"$now/1000+1", "$now/1000+2"}, append([]string{"0", "-1", "$now/1000+0"}, modelExtremes...)},
	"$unixms":    {[]string{"$now/1+10", "$now/1+30", "$now/1+900"}, []string{"0", "-1", "1", "$now/1+0", "x"}},
}

// A commandSource fills in templates.
type commandSource struct {
	*rand.Rand
	now int64
}

func (s commandSource) oneOf(choices []string) string { return choices[s.IntN(len(choices))] }

// command returns any command, and now and then a malformed one.
func (s commandSource) command() request.Command {
	var args []string
	for word := range strings.FieldsSeq(s.oneOf(modelTemplates)) {
		if word[0] != '[' || s.IntN(2) == 0 {
			args = s.expand(args, s.oneOf(strings.Split(strings.Trim(word, "[]"), "|")))
		}
	}
	if i := 1 + s.IntN(len(args)); s.IntN(50) == 0 && i < len(args) {
		args = slices.Delete(args, i, i+1)
	} else if s.IntN(100) == 0 {
		args = slices.Insert(args, i, "1")
	}
	// Most go to one namespace, so that they meet.
	return modelCommand(modelNamespaces[s.IntN(8)/7], args...)
}

func (s commandSource) expand(args []string, phrase string) []string {
	for word := range strings.SplitSeq(phrase, "_") {
		values, isPlaceholder := modelWords[word]
		switch formula, isTime := strings.CutPrefix(word, "$now/"); {
		case isTime:
			divisor, addend, _ := strings.Cut(formula, "+")
			unit, _ := strconv.ParseInt(divisor, 10, 64)
			later, _ := strconv.ParseInt(addend, 10, 64)
			args = append(args, strconv.FormatInt(s.now/unit+later, 10))
		case !isPlaceholder:
			args = append(args, word)
		case s.IntN(10) == 0:
			args = s.expand(args, s.oneOf(values.odd))
		default:
			args = s.expand(args, s.oneOf(values.usual))
		}
	}
	return args
}

func modelCommand(namespace string, args ...string) request.Command {
	c := request.Command{Namespace: namespace}
	for _, arg := range args {
		c.Args = append(c.Args, []byte(arg))
	}
	return c
}
