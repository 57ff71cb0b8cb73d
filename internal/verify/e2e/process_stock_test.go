//go:build unix

package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

const (
	// stockNamespace keeps the stock out of the way of a load.
	stockNamespace = "stock"
	// stockPadding makes the keys of 1,024 slots more than one chunk of a move.
	stockPadding = 200
)

// How far apart the slots of a stock's keys are. The strides are prime to 12, so that every
// kind of key comes up.
const everySlot, someSlots = 1, 31

// A stock is atoms, dicts and sets that are written once. Most keys and elements have
// a deadline of their own, long after the test.
type stock struct {
	keys          []string
	writes, reads []stockCommand
}

type stockCommand struct {
	args []any
	want any
}

// stockUp writes a stock through a node.
func stockUp(t *testing.T, n *servedNode, stride int) *stock {
	t.Helper()
	s, later := new(stock), time.Now().Add(24*time.Hour).UnixMilli()
	keys := keyForEachSlot()
	for slot := 0; slot < slots.Count; slot += stride {
		s.add(keys[slot], slot, later+3*int64(slot))
	}
	slices.Sort(s.keys)
	expectReplies(t, n, s.writes)
	return s
}

func keyForEachSlot() []string {
	keys := make([]string, slots.Count)
	for i, missing := 0, len(keys); missing > 0; i++ {
		key := fmt.Sprint("item:", i)
		if slot := keyspace.Slot([]byte(key)); keys[slot] == "" {
			keys[slot] = key
			missing--
		}
	}
	return keys
}

func (s *stock) add(key string, slot int, deadline int64) {
	const none = -1
	write := func(want any, args ...any) { s.writes = append(s.writes, stockCommand{args, want}) }
	read := func(want any, args ...any) { s.reads = append(s.reads, stockCommand{args, want}) }
	value := key + strings.Repeat(".", stockPadding)
	s.keys = append(s.keys, key)
	switch slot % 3 {
	case 0:
		write("OK", "SET", key, value)
		read(value, "GET", key)
	case 1:
		write(2, "HSET", key, "fleeting", value, "lasting", slot)
		write([]any{1}, "HPEXPIREAT", key, deadline+1, "FIELDS", 1, "fleeting")
		read([]any{"fleeting", value, "lasting", slot}, "HGETALL", key)
		read([]any{deadline + 1, none}, "HPEXPIRETIME", key, "FIELDS", 2, "fleeting", "lasting")
	case 2:
		write(2, "SADD", key, "fleeting", value)
		write([]any{1}, "SPEXPIREAT", key, deadline+2, "MEMBERS", 1, "fleeting")
		read([]any{"fleeting", value}, "SMEMBERS", key)
		read([]any{deadline + 2, none}, "SPEXPIRETIME", key, "MEMBERS", 2, "fleeting", value)
	}
	if slot%4 == 0 {
		deadline = none
	} else {
		write(1, "PEXPIREAT", key, deadline)
	}
	read(deadline, "PEXPIRETIME", key)
}

// audit checks through a node that the stock is as it was written, and is listed once.
func (s *stock) audit(t *testing.T, n *servedNode) {
	t.Helper()
	expectReplies(t, n, append(slices.Clip(s.reads), stockCommand{[]any{"DBSIZE"}, len(s.keys)}))

	scan := stockConn(t, n).Scan(t.Context(), 0, "", 500).Iterator()
	scanned := slices.Sorted(scan.Vals(t.Context()))
	succeeds(t, scan.Err())
	if !slices.Equal(scanned, s.keys) {
		t.Fatalf("a scan at node %s gave %d keys, which are not the %d written", n.name, len(scanned), len(s.keys))
	}
}

func stockConn(t *testing.T, n *servedNode) *redis.Conn {
	t.Helper()
	conn := redisWithoutRetries(t, n.resp).Conn()
	succeeds(t, conn.Do(t.Context(), "SELECT", stockNamespace).Err())
	return conn
}

func expectReplies(t *testing.T, n *servedNode, commands []stockCommand) {
	t.Helper()
	conn := stockConn(t, n)
	for batch := range slices.Chunk(commands, 1000) {
		pipeline := conn.Pipeline()
		replies := make([]*redis.Cmd, len(batch))
		for i, c := range batch {
			replies[i] = pipeline.Do(t.Context(), c.args...)
		}
		_, _ = pipeline.Exec(t.Context()) // each command keeps its own error
		for i, c := range batch {
			if got, err := replies[i].Result(); err != nil || fmt.Sprint(got) != fmt.Sprint(c.want) {
				t.Fatalf("node %s answered %v with %v, %v; want %v", n.name, c.args, got, err, c.want)
			}
		}
	}
}
