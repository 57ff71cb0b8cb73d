//go:build unix

package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/verify/workload"
	"github.com/patchouli/patchouli/linearizability"
)

const (
	loadClientsPerNode = 3
	// loadWritesPerPhase is how many writes each live node must acknowledge
	// between two faults. A sharded load has more nodes, more phases and pauses.
	loadWritesPerPhase    = 300
	shardedWritesPerPhase = 100
	loadSkew              = time.Second
	// shardedLoadPause comes between a client's requests. Plans take many seconds, and
	// the history has to stay small enough to check.
	shardedLoadPause = 4 * time.Millisecond
)

// A checkedLoad is go-redis clients on every node, whose history is kept.
type checkedLoad struct {
	ctx      context.Context
	stop     context.CancelFunc
	pause    time.Duration
	perPhase int
	clients  sync.WaitGroup

	mu       sync.Mutex
	workload *workload.Workload
	order    int64
	nodes    map[*servedNode]*loadTally
}

// A loadTally is what the clients of one node have been told.
type loadTally struct {
	answered int
	writes   int      // acknowledged
	refusals []string // UNAVAILABLE and UNCERTAIN replies
	broken   int      // requests that got no reply
}

func startLoad(t *testing.T, c servedCluster) *checkedLoad {
	return newLoad(t, c, false, rand.Uint64())
}

// startShardedLoad is for a cluster that has, or will have, several shards.
func startShardedLoad(t *testing.T, c servedCluster) *checkedLoad {
	return newLoad(t, c, true, rand.Uint64())
}

func newLoad(t *testing.T, c servedCluster, sharded bool, seed uint64) *checkedLoad {
	ctx, stop := context.WithCancel(t.Context())
	t.Logf("the workload's seed is %d", seed)
	l := &checkedLoad{
		ctx:      ctx,
		stop:     stop,
		perPhase: loadWritesPerPhase,
		workload: workload.New(rand.New(rand.NewPCG(seed, 0)), workload.Options{OnlyRESP: true, TTLs: true, Skew: loadSkew, Sharded: sharded, Ordered: true}),
		nodes:    map[*servedNode]*loadTally{},
	}
	if sharded {
		l.pause, l.perPhase = shardedLoadPause, shardedWritesPerPhase
	}
	l.extend(t, c...)
	return l
}

// extend gives more nodes their clients.
func (l *checkedLoad) extend(t *testing.T, nodes ...*servedNode) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, n := range nodes {
		for i := range loadClientsPerNode {
			id, client := len(l.nodes)*loadClientsPerNode+i, redisWithoutRetries(t, n.resp)
			l.clients.Go(func() { l.drive(id, n, client) })
		}
		l.nodes[n] = new(loadTally)
	}
	t.Cleanup(l.clients.Wait)
}

func (l *checkedLoad) drive(id int, n *servedNode, client *redis.Client) {
	for connected := true; l.ctx.Err() == nil; time.Sleep(l.pause) {
		// Each request to a dead node would count as one more unknown outcome.
		if !connected && client.Ping(l.ctx).Err() != nil {
			time.Sleep(20 * time.Millisecond)
			continue
		}
		l.mu.Lock()
		requests := l.workload.Next(id, time.Now())
		l.mu.Unlock()
		connected = l.exchange(id, n, client, requests)
	}
}

// exchange sends and records a pipeline, and reports whether all of it got replies.
func (l *checkedLoad) exchange(id int, n *servedNode, client *redis.Client, requests []request.Request) bool {
	l.mu.Lock()
	call := l.now()
	l.mu.Unlock()

	sendOverRedis(client, requests)

	l.mu.Lock()
	defer l.mu.Unlock()
	l.workload.Record(id, requests, call, l.now())
	history := l.workload.History()
	for i, op := range history[len(history)-len(requests):] {
		switch tally := l.nodes[n]; {
		case requests[i].Reply == nil:
			tally.broken++
		case op.Outcome != linearizability.Answered:
			tally.refusals = append(tally.refusals, op.Reply.Text)
		case op.Reply.Kind != linearizability.Error && slices.ContainsFunc(op.Request.Commands, surelyWrites):
			tally.answered++
			tally.writes++
		default:
			tally.answered++
		}
	}
	return requests[len(requests)-1].Reply != nil
}

func surelyWrites(c linearizability.Command) bool {
	return slices.Contains([]string{"SET", "MSET", "APPEND", "INCR", "INCRBY", "DECRBY", "HSET", "HINCRBY", "SADD", "LPUSH", "RPUSH", "ZINCRBY"}, c.Args[0])
}

func (l *checkedLoad) now() workload.Moment {
	l.order++
	return workload.Moment{Order: l.order, Time: time.Now()}
}

func (l *checkedLoad) tally(n *servedNode) loadTally {
	l.mu.Lock()
	defer l.mu.Unlock()
	return *l.nodes[n]
}

// undisturbed checks that the clients of the nodes have met no failure.
func (l *checkedLoad) undisturbed(t *testing.T, c servedCluster) {
	t.Helper()
	for _, n := range c {
		if tally := l.tally(n); len(tally.refusals) > 0 || tally.broken > 0 {
			t.Errorf("clients of node %s saw errors: %q, and %d broken requests", n.name, tally.refusals, tally.broken)
		}
	}
}

// outage checks that no client of a node has met a failure, has fault take the node
// down and start it again, and excuses what its clients met meanwhile.
func (l *checkedLoad) outage(t *testing.T, n *servedNode, fault func()) {
	t.Helper()
	l.undisturbed(t, servedCluster{n})
	fault()
	l.progresses(t, "once node "+n.name+" is back", servedCluster{n})
	l.mu.Lock()
	defer l.mu.Unlock()
	l.nodes[n].refusals, l.nodes[n].broken = nil, 0
}

// progresses waits until each of the nodes has acknowledged many more writes.
func (l *checkedLoad) progresses(t *testing.T, phase string, c servedCluster) {
	t.Helper()
	began := time.Now()
	goals := make([]int, len(c))
	for i, n := range c {
		goals[i] = l.tally(n).writes + l.perPhase
	}
	for i, n := range c {
		eventually(t, fmt.Sprintf("node %s acknowledges writes %s", n.name, phase), func() bool { return l.tally(n).writes >= goals[i] })
	}
	t.Logf("the writes %s took %v", phase, time.Since(began).Round(time.Millisecond))
}

// check ends the load, reads all that it ever wrote through each of the nodes,
// and checks the whole history. A lost write shows as a read that cannot be.
func (l *checkedLoad) check(t *testing.T, c servedCluster) {
	t.Helper()
	l.end()
	for _, n := range c {
		if !l.audit(t, n) {
			t.Fatalf("node %s did not answer the audit: %+v", n.name, l.tally(n))
		}
	}
	for n, tally := range l.nodes {
		t.Logf("node %s: %d writes acknowledged, %d without a reply, refusals %q",
			n.name, tally.writes, tally.broken, tally.refusals)
	}
	l.isLinearizable(t)
}

// end stops the clients, and waits for their last requests.
func (l *checkedLoad) end() {
	l.stop()
	l.clients.Wait()
}

// audit reads all that the load ever wrote, and reports whether the node answered all.
func (l *checkedLoad) audit(t *testing.T, n *servedNode) bool {
	const auditor = -1
	client, refusals := redisWithoutRetries(t, n.resp), len(l.tally(n).refusals)
	for reads := range slices.Chunk(l.workload.Audit(), 256) {
		if !l.exchange(auditor, n, client, reads) || len(l.tally(n).refusals) > refusals {
			return false
		}
	}
	return true
}

var loadCheckOptions = linearizability.Options{Skew: loadSkew}

func (l *checkedLoad) isLinearizable(t *testing.T) {
	t.Helper()
	history, began := l.workload.History(), time.Now()
	succeeds(t, linearizability.Check(history, loadCheckOptions))
	t.Logf("%d operations are linearizable, checked in %v", len(history), time.Since(began).Round(time.Millisecond))
}

// sendOverRedis sends the requests as one pipeline, and sets the Reply of those
// that get one.
func sendOverRedis(client *redis.Client, requests []request.Request) {
	ctx := context.Background()
	pipeline := client.Pipeline()
	answers := make([]*redis.Cmd, len(requests))
	for i, r := range requests {
		if r.Transaction {
			pipeline.Do(ctx, "MULTI")
		}
		for _, c := range r.Commands {
			args := make([]any, len(c.Args))
			for j, arg := range c.Args {
				args[j] = string(arg)
			}
			pipeline.Do(ctx, "SELECT", c.Namespace)
			answers[i] = pipeline.Do(ctx, args...)
		}
		if r.Transaction {
			answers[i] = pipeline.Do(ctx, "EXEC")
		}
	}
	_, _ = pipeline.Exec(ctx) // each command keeps its own error

	for i, answer := range answers {
		value, err := answer.Result()
		if refusal, ok := errors.AsType[redis.Error](err); ok && !errors.Is(err, redis.Nil) {
			value = refusal
		} else if err != nil && !ok {
			continue
		}
		if items, ok := value.([]any); ok && requests[i].Transaction {
			var withoutSelects []any
			for pair := range slices.Chunk(items, 2) {
				withoutSelects = append(withoutSelects, pair[1:]...)
			}
			value = withoutSelects
		}
		requests[i].Reply = appendRedisValue(nil, value)
	}
}

func appendRedisValue(dst []byte, value any) []byte {
	switch v := value.(type) {
	case nil:
		return reply.AppendNull(dst)
	case error:
		return reply.AppendError(dst, v.Error())
	case int64:
		return reply.AppendInt(dst, v)
	case string:
		// go-redis does not tell a status from a value, but no value here is like one.
		if slices.Contains([]string{"OK", "none", "string", "hash", "set", "list", "zset"}, v) {
			return reply.AppendStatus(dst, v)
		}
		return reply.AppendBulk(dst, v)
	case []any:
		dst = reply.AppendHeader(dst, reply.Array, len(v))
		for _, item := range v {
			dst = appendRedisValue(dst, item)
		}
		return dst
	default:
		panic(fmt.Sprintf("RESP2 has no %T", value))
	}
}
