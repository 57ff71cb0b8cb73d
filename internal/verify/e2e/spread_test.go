package e2e_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/patchouli/patchouli/internal/base/request"
)

// Each line is a command and, after the arrow, the scalars of its reply. One that ends in
// dots gives only their beginning. Of four shards, "a", "b" and "c" lie on different ones.
var spreadScripts = map[string]string{
	"bad arguments": `
		spread s set => ERR wrong number of arguments for 'spread' command
		spread s set 1 2 => ERR wrong number of arguments for 'spread' command
		buckets => ERR wrong number of arguments for 'buckets' command
		buckets s t => ERR wrong number of arguments for 'buckets' command
		spread s list 4 => ERR syntax error
		spread s string x => ERR syntax error
		spread s set x => ERR value is not an integer or out of range
		spread s set 1.5 => ERR value is not an integer or out of range
		spread s set 9223372036854775808 => ERR value is not an integer or out of range
		spread s set -1 => ERR buckets must be between 0 and 1024
		spread s set 1025 => ERR buckets must be between 0 and 1024
		dbsize => 0
		set a 1 => OK
		spread a set 1025 => ERR buckets must be between 0 and 1024
		spread a set 4 => WRONGTYPE...
		spread a hash 0 => WRONGTYPE...
		buckets a => 0
		sadd s x => 1
		spread s hash 4 => WRONGTYPE...
		spread s SeT 1024 => OK
		spread s hash 1024 => WRONGTYPE...
		buckets s => 1024
		smembers s => x`,
	"an empty one exists": `
		buckets h => 0
		spread h hash 0 => OK
		exists h => 0
		spread h hash 8 => OK
		exists h => 1
		type h => hash
		keys * => h
		randomkey => h
		dbsize => 1
		namespaces => 0 1
		hlen h => 0
		hgetall h =>
		hrandfield h =>
		hscan h 0 count 0 => ERR syntax error
		sadd h x => WRONGTYPE...
		get h => WRONGTYPE...
		setnx h 1 => 0
		hsetex h nx fields 1 f v => 0
		hsetex h xx fields 1 f v => 1
		expireat h 4102444800 => 1
		hdel h f => 1
		expiretime h => 4102444800
		spread s set 8 => OK
		smove s h x => WRONGTYPE...
		spop s =>
		spread h hash 0 => OK
		del s => 1
		dbsize => 0
		quota => used 0 limit...`,
	"elements and deadlines stay": `
		hset h f 1 g 2 i 3 => 3
		hexpireat h 4102444801 fields 1 g => 1
		expireat h 4102444802 => 1
		spread h hash 16 => OK
		spread h hash 3 => OK
		buckets h => 3
		hexpiretime h fields 2 f g => -1 4102444801
		spread h hash 0 => OK
		buckets h => 0
		hgetall h => f 1 g 2 i 3
		hexpiretime h fields 2 f g => -1 4102444801
		expiretime h => 4102444802
		sadd s x y => 2
		sexpireat s 4102444803 members 1 x => 1
		spread s set 16 => OK
		spread t set 5 => OK
		smove s t x => 1
		sexpiretime t members 2 x y => 4102444803 -2
		spersist t members 1 x => 1`,
	"it follows the key": `
		spread a set 8 => OK
		sadd a x y z => 3
		rename a b => OK
		buckets a => 0
		buckets b => 8
		spread c hash 2 => OK
		copy b c => 0
		copy b c replace => 1
		buckets c => 8
		srem b x => 1
		move c other => 1
		select other => OK
		buckets c => 8
		smembers c => x y z`,
	"an overwrite ends it": `
		spread a set 8 => OK
		spread b set 8 => OK
		spread c set 8 => OK
		sadd c x y => 2
		mset a 1 b 2 => OK
		buckets a => 0
		sunionstore c c => 2
		buckets c => 0
		spread d set 8 => OK
		sinterstore d c absent => 0
		exists d => 0
		spread d hash 8 => OK
		rename c d => OK
		buckets d => 0
		spread d set 8 => OK
		flushdb => OK
		buckets d => 0
		sadd d z => 1
		smembers d => z`,
	"in a transaction": `
		multi => OK
		sadd a x y => QUEUED
		spread a set 8 => QUEUED
		sadd a z => QUEUED
		spread a set 2000 => QUEUED
		copy a b => QUEUED
		spread a set 0 => QUEUED
		keys * => QUEUED
		exec => 2 OK 1 ERR buckets must be between 0 and 1024 1 OK a b
		buckets b => 8
		sinter a b => x y z`,
	"the quota is not for transactions": `
		multi => OK
		mset a 1 b 2 => QUEUED
		setquota 1000000 => QUEUED
		exec => ERR...
		multi => OK
		mset a 1 b 2 => QUEUED
		quota => QUEUED
		exec => ERR...
		quota => used 0 limit...`,
}

func TestSpreadScripts(t *testing.T) {
	t.Parallel()
	for _, shards := range []int{1, 4} {
		addr := startShardedNode(t, shards)
		for name, script := range spreadScripts {
			if shards == 1 && strings.Contains(script, "setquota") {
				continue
			}
			t.Run(fmt.Sprint(name, " on ", shards), func(t *testing.T) {
				c := dialWire(t, addr)
				c.expect("OK", "flushall")
				for line := range strings.Lines(strings.TrimSpace(script)) {
					command, want, _ := strings.Cut(line, "=>")
					c.expect(strings.TrimSpace(want), strings.Fields(command)...)
				}
			})
		}
	}
}

// expect compares the scalars of a reply. A want that ends in "..." is a prefix.
func (c *wireConn) expect(want string, args ...string) {
	c.t.Helper()
	got := strings.Join(c.do(args...).texts(), " ")
	if prefix, isPrefix := strings.CutSuffix(want, "..."); got != want && (!isPrefix || !strings.HasPrefix(got, prefix)) {
		c.t.Fatalf("%.24q\ngot  %.300q\nwant %.300q", args[:min(len(args), 10)], got, want)
	}
}

// numbered returns count names, in byte order.
func numbered(prefix string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("%s%06d", prefix, i)
	}
	return names
}

// withValues follows each name with itself, as HSET and MSET take them.
func withValues(names []string) (pairs []string) {
	for _, name := range names {
		pairs = append(pairs, name, name)
	}
	return pairs
}

func call(command string, operands []string) []string {
	return append(strings.Fields(command), operands...)
}

// scanAll shows visit each page of a scan, and returns all the items in byte order.
func (c *wireConn) scanAll(scan, options string, visit func(number int, page []string)) (found []string) {
	c.t.Helper()
	for number, cursor := 0, "0"; number == 0 || cursor != "0"; number++ {
		reply := c.do(strings.Fields(scan + " " + cursor + " " + options)...)
		if reply.isError() {
			c.t.Fatalf("%s %s: %v", scan, cursor, reply)
		}
		cursor = reply.items[0].text
		visit(number, reply.items[1].texts())
		found = append(found, reply.items[1].texts()...)
	}
	slices.Sort(found)
	return found
}

const largeCollection = 3000

func TestScansOfLargeSpreadCollections(t *testing.T) {
	t.Parallel()
	c, names := dialWire(t, startShardedNode(t, 4)), numbered("e", largeCollection)
	c.expect(strconv.Itoa(len(names)), call("sadd set", names)...)
	c.expect(strconv.Itoa(len(names)), call("hset hash", withValues(names))...)
	for key, want := range map[string][]string{"set": names, "hash": withValues(names)} {
		// A cursor is a position, so it also outlives a change of the buckets.
		for _, counts := range [][]string{{"7"}, {"64"}, {"3", "16", "0", "1"}} {
			c.expect("OK", "spread", key, key, counts[0])
			found := c.scanAll(key[:1]+"scan "+key, "count 100", func(number int, page []string) {
				if !slices.IsSorted(page) || len(page) > len(want)/10 {
					t.Fatalf("a page of the %s in %v buckets is unsorted or too long: %q", key, counts, page)
				}
				c.expect("OK", "spread", key, key, counts[number/4%len(counts)])
			})
			if !slices.Equal(found, want) {
				t.Errorf("the %s in %v buckets has %d items, which are not the %d written", key, counts, len(found), len(want))
			}
		}
		c.expect("OK", "spread", key, key, "16")
	}
	for scan, options := range map[string]string{"sscan set": "match e00001?", "hscan hash": "match e00001? novalues"} {
		if found := c.scanAll(scan, options+" count 500", func(int, []string) {}); !slices.Equal(found, names[10:20]) {
			t.Errorf("%s with %s found %q", scan, options, found)
		}
	}
	c.expect(strings.Join(names, " "), "smembers", "set")
	c.expect(strings.Join(withValues(names), " "), "hgetall", "hash")
}

func TestPicksFromALargeSpreadSet(t *testing.T) {
	t.Parallel()
	c, names := dialWire(t, startShardedNode(t, 4)), numbered("m", largeCollection)
	c.expect("OK", "spread", "a", "set", "16")
	c.expect("OK", "spread", "b", "set", "5")
	c.expect(strconv.Itoa(len(names)), call("sadd a", names)...)
	left := map[string]bool{}
	for _, name := range names {
		left[name] = true
	}
	// pick returns the different members that a command picks.
	pick := func(want int, args ...string) []string {
		t.Helper()
		picked := c.do(args...).texts()
		if len(picked) != want || slices.ContainsFunc(picked, func(name string) bool { return !left[name] }) {
			t.Fatalf("%q gave %d picks, want %d of the members: %.200s", args, len(picked), want, fmt.Sprint(picked))
		}
		return slices.Compact(slices.Sorted(slices.Values(picked)))
	}

	for count, want := range map[int]int{1: 1, 10: 10, 2900: 2900, 5000: len(names)} {
		if different := pick(want, "srandmember", "a", strconv.Itoa(count)); len(different) != want {
			t.Errorf("%d picks have %d different members", want, len(different))
		}
	}
	// Fair picks miss a member with a chance of 3000 / e^30.
	if different := pick(30*len(names), "srandmember", "a", strconv.Itoa(-30*len(names))); len(different) != len(names) {
		t.Errorf("only %d members are ever picked", len(different))
	}

	moved := names[:100]
	for _, name := range moved {
		c.expect("1", "smove", "a", "b", name)
		delete(left, name)
	}
	c.expect("0", "smove", "a", "b", moved[0])
	c.expect(strings.Join(moved, " "), "smembers", "b")
	c.expect("0", "sintercard", "2", "a", "b")
	c.expect(strings.Join(names, " "), "sunion", "a", "b")

	for _, count := range []int{1, 1, 10, 1000, 1880, 100} {
		c.expect(strings.Join(slices.Sorted(maps.Keys(left)), " "), "smembers", "a")
		for _, name := range pick(min(count, len(left)), "spop", "a", strconv.Itoa(count)) {
			delete(left, name)
		}
		c.expect(strconv.Itoa(len(left)), "scard", "a")
	}
	c.expect("0", "scard", "a")
	c.expect("16", "buckets", "a")
}

func TestRequestsAcrossShardsAreRefusedWholePastALimit(t *testing.T) {
	t.Parallel()
	addr := startShardedNode(t, 4)
	// refused runs the commands in a transaction that also writes to two shards.
	refused := func(c *wireConn, code string, limit int, commands ...[]string) {
		c.t.Helper()
		c.expect("OK", "multi")
		for _, args := range append(commands, []string{"mset", "a", "1", "b", "1"}) {
			c.expect("QUEUED", args...)
		}
		got := c.do("exec")
		if !got.isError() || !strings.HasPrefix(got.text, code) || limit > 0 && !strings.Contains(got.text, strconv.Itoa(limit)) {
			c.t.Fatalf("got %.200v, want %s that names the limit of %d", got, code, limit)
		}
		c.expect("0", "exists", "a", "b")
		c.expect("OK", "mset", "a", "1", "b", "1") // no lock is left
	}
	run := func(name string, test func(c *wireConn)) {
		t.Run(name, func(t *testing.T) {
			c := dialWire(t, addr)
			c.expect("OK", "flushall")
			test(c)
		})
	}

	run("keys", func(c *wireConn) {
		refused(c, "ERR", request.MaxLockedKeys, call("del", numbered("k", request.MaxLockedKeys)))
	})
	run("buckets", func(c *wireConn) {
		var spreads [][]string
		for _, key := range numbered("s", request.MaxLockedKeys/request.MaxBuckets) {
			spreads = append(spreads, []string{"spread", key, "set", strconv.Itoa(request.MaxBuckets)})
		}
		refused(c, "ERR", request.MaxLockedKeys, spreads...)
		c.expect("2", "dbsize")
	})
	run("bytes", func(c *wireConn) {
		const size = request.MaxShipped/3 + 1
		c.expect(strconv.Itoa(size), "setrange", "c", strconv.Itoa(size-1), "x")
		refused(c, "ERR", request.MaxShipped, []string{"copy", "c", "{a}1"}, []string{"copy", "c", "{a}2"}, []string{"copy", "c", "{b}1"})
		c.expect("3", "dbsize")
	})
	run("listed keys", func(c *wireConn) {
		c.expect("OK", call("mset", withValues(numbered("{c}", request.MaxListedKeys+1)))...)
		refused(c, "ERR", request.MaxListedKeys, []string{"keys", "*"})
		c.expect(strconv.Itoa(request.MaxListedKeys+3), "dbsize")
	})
	run("the quota", func(c *wireConn) {
		c.expect("OK", "setquota", "4000")
		large := strings.Repeat("x", 2000)
		pollWire(c.t, "the quota reaches the shard", func() bool {
			c.do("del", "c")
			return c.do("set", "c", large).isError()
		})
		refused(c, "OOM", 0, []string{"set", "c", large})
		c.expect("OK", "setquota", "0")
	})
}
