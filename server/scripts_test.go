package server_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/client/remote"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/server"
)

// twoDoors returns clients of two nodes of one cluster with four shards.
func twoDoors(t *testing.T) (*node.Node, [2]*redis.Client) {
	t.Parallel()
	n := startConfigured(t, node.Config{Name: "a", Listen: ":0", Shards: 4})
	status, err := n.Status(t.Context())
	ends(t, err, nil)
	other := startConfigured(t, node.Config{Name: "b", Listen: ":0", Join: status.Nodes[0].Addr, Router: true})
	cfg := server.Config{RESP: "0", RequestTimeout: time.Minute}
	doors := [2]*redis.Client{}
	for i, n := range []*node.Node{n, other} {
		doors[i] = redis.NewClient(&redis.Options{Addr: start(t, n, cfg).RESPAddr(), PoolSize: 16, ReadTimeout: time.Minute, MaxRetries: -1})
		t.Cleanup(func() { doors[i].Close() })
	}
	return n, doors
}

func failsWith(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

func TestScriptsOnAHotKeyTakeTurns(t *testing.T) {
	const clients, each = 16, 15
	_, doors := twoDoors(t)
	ctx := t.Context()
	news := doors[0].Subscribe(ctx, "drawn")
	defer news.Close()
	ends(t, errorOf(news.Receive(ctx)), nil)

	// The second key is undeclared, and has a name that comes from the first.
	draw := redis.NewScript(`
		local n = (redis.call('GET', KEYS[1]) or 0) + 1
		redis.call('SET', KEYS[1], n)
		redis.call('RPUSH', 'tickets:' .. n % 3, n)
		redis.call('PUBLISH', 'drawn', n)
		if ARGV[1] == 'raise' then error({err = 'DRAWN ' .. n}) end
		if ARGV[1] == 'overrun' then string.rep('x', 1e9) end
		return 'DRAWN ' .. n`)
	told := make(chan string, clients*each)
	var wg sync.WaitGroup
	for i := range clients {
		wg.Go(func() {
			for j := range each {
				ending := []string{"return", "raise", "overrun"}[(i+j)%3]
				text, err := draw.Run(ctx, doors[i%2], []string{"counter"}, ending).Text()
				if ending == "overrun" {
					failsWith(t, err, "its writes are undone")
				} else if told <- text + fmt.Sprint(err); (err != nil) != (ending == "raise") {
					t.Errorf("a script that was to %s gave %q, %v", ending, text, err)
				}
			}
		})
	}
	wg.Wait()

	const total = clients * each * 2 / 3
	var replies, messages, want []int
	for n := 1; n <= total; n++ {
		var got int
		ends(t, errorOf(fmt.Sscanf(<-told, "DRAWN %d", &got)), nil)
		message, err := news.ReceiveMessage(ctx)
		ends(t, err, nil)
		replies, want = append(replies, got), append(want, n)
		ends(t, errorOf(fmt.Sscan(message.Payload, &got)), nil)
		messages = append(messages, got)
	}
	yields(slices.Sorted(slices.Values(replies)), nil)(t, want)
	yields(slices.Sorted(slices.Values(messages)), nil)(t, want)
	yields(doors[0].Get(ctx, "counter").Int())(t, total)
	var tickets []int
	ends(t, doors[1].LRange(ctx, "tickets:0", 0, -1).ScanSlice(&tickets), nil)
	yields(tickets, nil)(t, slices.DeleteFunc(want, func(n int) bool { return n%3 != 0 }))
}

func TestAScriptOverTheQuotaFailsAlone(t *testing.T) {
	n, doors := twoDoors(t)
	ctx := t.Context()
	ends(t, n.Admin().SetNamespaceQuota(ctx, "0", node.NamespaceQuota{Bytes: 40_000}), nil)
	const add = `redis.call('SET', '{k}' .. ARGV[1], ('x'):rep(ARGV[1])) return redis.call('INCR', KEYS[1])`
	for doors[0].Set(ctx, "{k}probe", strings.Repeat("x", 20_000), 0).Err() == nil { // until the shard knows
		doors[0].Del(ctx, "{k}probe")
	}
	var wg sync.WaitGroup
	for i := range 16 {
		wg.Go(func() {
			if size := i % 2 * 20_000; size > 0 {
				failsWith(t, doors[0].Eval(ctx, add, []string{"{k}"}, size).Err(), "OOM")
			} else if err := doors[0].Eval(ctx, add, []string{"{k}"}, size).Err(); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	yields(doors[0].Get(ctx, "{k}").Int())(t, 8)
}

// A sliding window names each call by its time.
func TestEachScriptHasATimeOfItsOwn(t *testing.T) {
	const clients, each = 8, 10
	_, doors := twoDoors(t)
	const note = `
		local now = redis.call('TIME')
		local micros = string.format('%d%06d', now[1], now[2])
		redis.call('ZADD', ARGV[1], micros, micros)
		redis.call('SET', 'at:' .. micros, 1)
		return micros + 0`
	var wg sync.WaitGroup
	for i := range clients {
		wg.Go(func() {
			for range each {
				before := time.Now().Add(-time.Minute)
				micros, err := doors[0].Eval(t.Context(), note, []string{"window"}[:i%2], "window").Int64()
				if at := time.UnixMicro(micros); err != nil || at.Before(before) || time.Until(at) > time.Minute {
					t.Errorf("a script ran at %v: %v", at, err)
				}
			}
		})
	}
	wg.Wait()
	yields(doors[0].ZCard(t.Context(), "window").Result())(t, clients*each)
	yields(doors[0].DBSize(t.Context()).Result())(t, clients*each+1)
}

func TestAScriptGetsTheRandomPicksThatAreCommitted(t *testing.T) {
	_, doors := twoDoors(t)
	ctx := t.Context()
	ends(t, doors[0].Eval(ctx, `for i = 1, 500 do redis.call('SADD', 'pool', i) end return 1`, nil).Err(), nil)
	picks, err := doors[1].Eval(ctx, `
		local picks = {}
		for i = 1, 20 do
			picks[i] = redis.call('SPOP', 'pool')
			redis.call('SET', 'taken:' .. picks[i], math.random(1000))
		end
		return picks`, nil).StringSlice()
	ends(t, err, nil)
	for _, pick := range picks {
		yields(doors[0].SIsMember(ctx, "pool", pick).Result())(t, false)
		yields(doors[0].Exists(ctx, "taken:"+pick).Result())(t, 1)
	}
	yields(doors[0].SCard(ctx, "pool").Result())(t, 480)
	yields(doors[0].DBSize(ctx).Result())(t, 21)
}

func TestLoadedScriptsAreTheClusters(t *testing.T) {
	_, doors := twoDoors(t)
	ctx := t.Context()
	sha, err := doors[0].ScriptLoad(ctx, "return 7").Result()
	ends(t, err, nil)
	ends(t, doors[0].FlushAll(ctx).Err(), nil)
	yields(doors[1].ScriptExists(ctx, sha).Result())(t, []bool{true})
	yields(doors[1].EvalSha(ctx, sha, nil).Int())(t, 7)
	yields(doors[1].DBSize(ctx).Result())(t, 0)
	ends(t, doors[1].ScriptFlush(ctx).Err(), nil)
	for _, door := range doors {
		failsWith(t, door.EvalSha(ctx, sha, nil).Err(), "NOSCRIPT")
	}

	const size = 250_000
	var shas []string
	for i := range request.MaxScriptBytes/size + 3 {
		sha, err = doors[0].ScriptLoad(ctx, fmt.Sprintf("return %d --%s", i, strings.Repeat("x", size))).Result()
		ends(t, err, nil)
		shas = append(shas, sha)
	}
	exist, err := doors[1].ScriptExists(ctx, shas...).Result()
	ends(t, err, nil)
	yields(exist[len(exist)-1], nil)(t, true)
	yields(len(slices.DeleteFunc(exist, func(exists bool) bool { return !exists })), nil)(t, request.MaxScriptBytes/size)
}

func TestAKilledScriptLeavesNothing(t *testing.T) {
	_, doors := twoDoors(t)
	ctx, ended := t.Context(), make(chan error)
	go func() {
		ended <- doors[0].Eval(ctx, `redis.call('SET', KEYS[1], 1) while true do end`, []string{"k"}).Err()
	}()
	for doors[0].ScriptKill(ctx).Err() != nil {
		time.Sleep(time.Millisecond)
	}
	failsWith(t, <-ended, "SCRIPT KILL")
	yields(doors[1].Exists(ctx, "k").Result())(t, 0)
	yields(doors[0].Eval(ctx, "return 1", nil).Int())(t, 1)
}

func TestEachCallOfAScriptNeedsItsRights(t *testing.T) {
	_, s, people := guarded(t)
	ctx := t.Context()
	for _, p := range people[1:] {
		conn := p.redis(t, s)
		ends(t, conn.Do(ctx, "SELECT", "mine").Err(), nil)
		for call, needed := range map[string]level{
			"'EXISTS', 'k'": reader, "'SET', 'k', 1": writer, "'PUBLISH', 'c', 1": writer, "'NAMESPACES'": administrator,
		} {
			p.checkVerdict(t, call, needed, conn.Eval(ctx, "redis.call('SELECT', 'theirs') return redis.call("+call+")", nil).Err())
		}
		p.checkVerdict(t, "MOVE", writer, conn.Eval(ctx, "return redis.call('MOVE', 'k', 'theirs')", nil).Err())
		p.checkVerdict(t, "SCRIPT FLUSH", administrator, conn.ScriptFlush(ctx).Err())
		p.checkVerdict(t, "SCRIPT KILL", administrator, conn.ScriptKill(ctx).Err())
	}
}

func TestScriptsThroughTheGoClient(t *testing.T) {
	t.Parallel()
	n, ctx := startConfigured(t, node.Config{Shards: 2}), t.Context()
	conn, err := remote.Dial(ctx, remote.Config{Addrs: []string{start(t, n, server.Config{HTTP: "0"}).HTTPAddr()}})
	ends(t, err, nil)
	defer conn.Close()
	c := conn.Client()
	incr := func(c *client.Client, script string) *client.Op[client.Reply] {
		return c.Do("EVAL", "local n = redis.call('INCR', KEYS[1]) "+script, "1", "n")
	}
	for range 2 {
		yields(incr(c.Idempotent("once"), "return n").Run(ctx))(t, client.Reply{Kind: client.KindInt, Int: 1})
	}
	failsWith(t, c.Batch(c.Atom("n").Increment(1), incr(c, "error('all or nothing')")).Run(ctx), "all or nothing")
	yields(incr(c, "return n").Run(ctx))(t, client.Reply{Kind: client.KindInt, Int: 2})
	failsWith(t, errorOf(incr(n.Client(), "return n").Run(ctx)), "only through a server")
}
