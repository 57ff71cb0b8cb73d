//go:build unix

package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/patchouli/patchouli/internal/base/request"
)

const (
	bankAccounts   = 32
	openingBalance = 1000
	tellersPerNode = 4
)

func TestProcessTransfersKeepTheirTotal(t *testing.T) {
	const transfers, stride = 10_000, 500
	slow(t)
	c := serveCluster(t, "--shards", "4")
	b := openBank(t, c)

	// Every node coordinates the transfers of its own clients.
	const kills = 3
	for shard := range kills {
		b.commits(t, stride)
		var victim *servedNode
		eventually(t, "the shard has a leader", func() bool {
			victim = c.named(c[0].fullStatus(t).Shards[shard].Leader)
			return victim != nil
		})
		victim.kill()
		b.commits(t, stride)
		victim.start(t)
	}
	b.commits(t, stride)
	c.kill()
	c.start(t)
	for b.commits(t, stride); b.committed.Load() < transfers; {
		b.commits(t, min(stride, transfers-b.committed.Load()))
	}
	b.close(t, c)

	t.Logf("%d transfers committed, %d of them with WATCH; %d stopped by WATCH, %d not applied, %d of unknown outcome; "+
		"%d MGETs, all with the right total; %d kills of a leader, and one of all nodes",
		b.committed.Load(), b.watched.Load(), b.conflicts.Load(), b.refused.Load(), b.unknown.Load(), b.audits.Load(), kills)
	if b.watched.Load() == 0 || b.conflicts.Load() == 0 || b.unknown.Load() == 0 || b.audits.Load() == 0 {
		t.Error("the test needs some of each: commits and conflicts with WATCH, transfers cut off by a kill, and MGETs")
	}
}

// A bank is accounts on all shards, tellers who move money among them through every
// node, and an auditor on each node who adds them up.
type bank struct {
	accounts []string
	tellers  []*teller
	stop     context.CancelFunc
	staff    sync.WaitGroup

	committed, watched, conflicts, refused, unknown, audits atomic.Int64
}

// A teller counts its transfers in a key of its own, in the same transaction. That
// shows one that is lost or applied twice, which the total would not.
type teller struct {
	*bank
	client      *redis.Client
	counter     string
	least, most int64 // that the counter can be
}

func openBank(t *testing.T, c servedCluster) *bank {
	ctx, stop := context.WithCancel(t.Context())
	b := &bank{stop: stop}
	var balances []any
	for i := range bankAccounts {
		b.accounts = append(b.accounts, fmt.Sprint("account:", i))
		balances = append(balances, b.accounts[i], openingBalance)
	}
	succeeds(t, redisWithoutRetries(t, c[0].resp).MSet(ctx, balances...).Err())

	employ := func(client *redis.Client, pause time.Duration, work func(context.Context) error) {
		b.staff.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(pause) {
				// A request runs to its end, so that only a kill leaves an outcome unknown.
				err := work(context.WithoutCancel(ctx))
				if isWrong(err) {
					t.Error(err)
					return
				}
				for err != nil && ctx.Err() == nil {
					time.Sleep(20 * time.Millisecond)
					err = client.Ping(ctx).Err()
				}
			}
		})
	}
	for _, n := range c {
		for range tellersPerNode {
			teller := &teller{bank: b, client: redisWithoutRetries(t, n.resp), counter: fmt.Sprint("teller:", len(b.tellers))}
			b.tellers = append(b.tellers, teller)
			employ(teller.client, 0, teller.transfer)
		}
		auditor := redisWithoutRetries(t, n.resp)
		employ(auditor, 20*time.Millisecond, func(ctx context.Context) error { return b.audit(ctx, auditor) })
	}
	t.Cleanup(b.staff.Wait)
	return b
}

var errWrongBooks = errors.New("the books are wrong")

// isWrong is false for what a kill may cause.
func isWrong(err error) bool {
	_, isReply := errors.AsType[redis.Error](err)
	return errors.Is(err, errWrongBooks) ||
		isReply && !redis.HasErrorPrefix(err, request.Unavailable) && !redis.HasErrorPrefix(err, request.Uncertain)
}

// commits waits until that many more transfers have committed.
func (b *bank) commits(t *testing.T, more int64) {
	t.Helper()
	goal, began := b.committed.Load()+more, time.Now()
	eventually(t, fmt.Sprint(goal, " transfers have committed"), func() bool { return b.committed.Load() >= goal || t.Failed() })
	if t.Failed() {
		t.FailNow()
	}
	t.Logf("%d more transfers took %v", more, time.Since(began).Round(time.Millisecond))
}

func (b *bank) audit(ctx context.Context, client *redis.Client) error {
	balances, err := readNumbers(ctx, client, b.accounts...)
	if err != nil {
		return err
	}
	var total int64
	for _, balance := range balances {
		total += balance
	}
	if b.audits.Add(1); total != bankAccounts*openingBalance {
		return fmt.Errorf("%w: the total of %v is %d", errWrongBooks, balances, total)
	}
	return nil
}

func readNumbers(ctx context.Context, client redis.StringCmdable, keys ...string) ([]int64, error) {
	values, err := client.MGet(ctx, keys...).Result()
	numbers := make([]int64, len(values))
	for i, value := range values {
		if numbers[i], err = strconv.ParseInt(fmt.Sprint(value), 10, 64); err != nil {
			return nil, fmt.Errorf("%w: %s holds %v", errWrongBooks, keys[i], value)
		}
	}
	return numbers, err
}

// close ends the work, and checks the books through every node.
func (b *bank) close(t *testing.T, c servedCluster) {
	t.Helper()
	b.stop()
	b.staff.Wait()
	for _, n := range c {
		client := redisWithoutRetries(t, n.resp)
		succeeds(t, b.audit(t.Context(), client))
		for _, teller := range b.tellers {
			count, err := client.Get(t.Context(), teller.counter).Int64()
			succeeds(t, err)
			succeeds(t, teller.counted(count))
		}
	}
}

func (w *teller) transfer(ctx context.Context) error {
	order := rand.Perm(len(w.accounts))
	from, to, amount := w.accounts[order[0]], w.accounts[order[1]], 1+rand.Int64N(100)
	if rand.IntN(5) > 0 {
		return w.commit(ctx, w.client, nil, func(p redis.Pipeliner) {
			p.DecrBy(ctx, from, amount)
			p.IncrBy(ctx, to, amount)
		})
	}
	// Here a write that WATCH missed would be lost, and change the total.
	return w.client.Watch(ctx, func(tx *redis.Tx) error {
		balances, err := readNumbers(ctx, tx, from, to)
		if err != nil {
			return err
		}
		return w.commit(ctx, tx, &w.watched, func(p redis.Pipeliner) {
			p.Set(ctx, from, balances[0]-amount, 0)
			p.Set(ctx, to, balances[1]+amount, 0)
		})
	}, from, to)
}

// commit runs MULTI and EXEC, and adds a commit to the tally too, if there is one.
func (w *teller) commit(ctx context.Context, client redis.Cmdable, tally *atomic.Int64, queue func(redis.Pipeliner)) error {
	p := client.TxPipeline()
	queue(p)
	count := p.Incr(ctx, w.counter)
	_, err := p.Exec(ctx)
	switch {
	case errors.Is(err, redis.TxFailedErr):
		w.conflicts.Add(1)
		return nil
	case redis.HasErrorPrefix(err, request.Unavailable):
		w.refused.Add(1)
		return err
	case err != nil:
		w.unknown.Add(1)
		w.most++
		return err
	}
	if w.committed.Add(1); tally != nil {
		tally.Add(1)
	}
	w.least, w.most = w.least+1, w.most+1
	return w.counted(count.Val())
}

func (w *teller) counted(count int64) error {
	if count < w.least || count > w.most {
		return fmt.Errorf("%w: %s has made %d to %d transfers, and %d were applied", errWrongBooks, w.counter, w.least, w.most, count)
	}
	w.least = count
	return nil
}
