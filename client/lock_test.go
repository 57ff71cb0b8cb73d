package client_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/caller/attach"
	"github.com/patchouli/patchouli/internal/door/backend"
	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/shardctl"
)

const shortestLockTTL = 2 * time.Second

func lock(t *testing.T, c *client.Client, ttl time.Duration) *client.Lease {
	t.Helper()
	lease, err := c.Lock(within(t), "a", ttl)
	must(t, err)
	t.Cleanup(func() { _ = lease.Unlock(t.Context()) }) // the context has ended, so this only stops renewal
	return lease
}

func isTaken(t *testing.T, c *client.Client) {
	t.Helper()
	_, err := c.TryLock(within(t), "a", time.Hour)
	matches(t, err, client.ErrNotApplied, client.ErrLockTaken)
}

func isLost(t *testing.T, err error) {
	t.Helper()
	matches(t, err, client.ErrNotApplied, client.ErrLockLost)
}

func succeeds(t *testing.T, earlier, later *client.Lease) {
	t.Helper()
	if later.Token() <= earlier.Token() {
		t.Fatalf("token %d came after %d", later.Token(), earlier.Token())
	}
}

func TestLockAndUnlock(t *testing.T) {
	c := newClient()
	ctx, cancel := context.WithCancel(within(t))
	first, err := c.TryLock(ctx, "a", time.Hour)
	must(t, err)
	cancel()
	must(t, first.Err())
	isTaken(t, c)
	lock(t, newClient(), time.Hour)
	inTxn(t, c, func(tx *client.Client) {
		must(t, tx.Batch(tx.Atom("guarded").Increment(1)).If(first.IfHeld()).Run(within(t)))
	})

	must(t, first.Unlock(within(t)))
	isLost(t, first.Err())
	isLost(t, context.Cause(first.Context()))
	second := lock(t, c, time.Hour)
	succeeds(t, first, second)
	must(t, first.Unlock(within(t)))
	isTaken(t, c)
	matches(t, c.Batch().If(first.IfHeld()).Run(within(t)), client.ErrNotApplied, client.ErrConditionFailed)
}

func TestBadLocksAreRefused(t *testing.T) {
	c := newClient()
	for _, ttl := range []time.Duration{client.Never, 0, shortestLockTTL - 1} {
		_, err := c.Lock(within(t), "a", ttl)
		matches(t, err, client.ErrNotApplied)
	}
	gives(t, c.Set("a").Add("m", client.Never), true)
	_, err := c.Lock(within(t), "a", time.Hour)
	matches(t, err, client.ErrNotApplied, client.ErrWrongType)
}

func TestWaitForALockEndsWithItsContext(t *testing.T) {
	n, sent := ownNode(t), 0
	lock(t, n.Client(), time.Hour)
	ctx, cancel := context.WithCancel(within(t))
	defer cancel()
	_, err := attach.Client(meddler{backend.Of(n), func(_ *request.Request, pass func()) {
		if sent++; sent == 5 {
			cancel()
		}
		pass()
	}}).Lock(ctx, "a", time.Hour)
	matches(t, err, client.ErrNotApplied, client.ErrLockTaken, context.Canceled)
}

func TestLockExcludes(t *testing.T) {
	c := fourShards(t)
	var holders atomic.Int64
	var lastToken atomic.Uint64
	together(t, 8, func(int) error {
		for range 5 {
			lease, err := c.Lock(within(t), "a", time.Hour)
			if err != nil {
				return err
			}
			if n, last := holders.Add(1), lastToken.Swap(lease.Token()); n != 1 || last >= lease.Token() {
				t.Errorf("%d holders, and token %d after %d", n, lease.Token(), last)
			}
			_, err = c.Atom("b").Increment(1).Run(lease.Context())
			holders.Add(-1)
			if err := errors.Join(err, lease.Unlock(within(t))); err != nil {
				return err
			}
		}
		return nil
	})
	gives(t, c.Atom("b").Get(), []byte("40"))
}

func TestCutOffHolderKnowsBeforeItsLockExpires(t *testing.T) {
	t.Parallel()
	n := nodeOfFourShards(t)
	var cut atomic.Bool
	first := lock(t, attach.Client(meddler{backend.Of(n), func(r *request.Request, pass func()) {
		if cut.Load() {
			r.Reply = uncertain
		} else {
			pass()
		}
	}}), shortestLockTTL)
	cut.Store(true)

	second := lock(t, n.Client(), time.Hour)
	isLost(t, first.Err())
	succeeds(t, first, second)
	matches(t, first.Unlock(within(t)), client.ErrUnknownOutcome)
	cut.Store(false)
	isLost(t, first.Unlock(within(t)))
	isTaken(t, n.Client())
}

func TestUnknownAcquisition(t *testing.T) {
	n := ownNode(t)
	// The client loses the replies to that many conditional writes.
	losing := func(replies int, apply bool) *client.Client {
		return attach.Client(meddler{backend.Of(n), func(r *request.Request, pass func()) {
			if !isCommit(r) || replies == 0 {
				pass()
				return
			}
			if replies--; apply {
				pass()
			}
			r.Reply = uncertain
		}})
	}
	must(t, lock(t, losing(1, true), time.Hour).Unlock(within(t)))
	for _, c := range []*client.Client{losing(1, false), losing(2, true)} {
		_, err := c.Lock(within(t), "a", time.Hour)
		matches(t, err, client.ErrUnknownOutcome)
		must(t, lock(t, n.Client(), time.Hour).Unlock(within(t)))
	}
}

func TestUnknownUnlockCanBeRepeated(t *testing.T) {
	n := ownNode(t)
	var lose atomic.Bool
	lease := lock(t, attach.Client(meddler{backend.Of(n), func(r *request.Request, pass func()) {
		if pass(); lose.Swap(false) {
			r.Reply = uncertain
		}
	}}), time.Hour)
	lose.Store(true)
	matches(t, lease.Unlock(within(t)), client.ErrUnknownOutcome)
	isLost(t, lease.Err())
	lock(t, n.Client(), time.Hour)
	must(t, lease.Unlock(within(t)))
	isTaken(t, n.Client())
}

// threeNodes returns a cluster of two shards. The key "a" lies on the second.
func threeNodes(t *testing.T) map[string]*node.Node {
	var members []node.Member
	var listeners []net.Listener
	for i := range 3 {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		listeners, members = append(listeners, l), append(members, node.Member{Name: fmt.Sprint("n", i), Addr: l.Addr().String()})
	}
	nodes := map[string]*node.Node{}
	for i, m := range members {
		n, err := node.Start(node.Config{
			Dir: t.TempDir(), Name: m.Name, Cluster: members, Listener: listeners[i], Shards: 2, Logger: slog.New(slog.DiscardHandler),
		})
		must(t, err)
		t.Cleanup(func() { n.Close() })
		nodes[m.Name] = n
	}
	for _, n := range nodes {
		must(t, n.WaitReady(within(t)))
	}
	return nodes
}

func TestLockOutlivesAMoveAndALeader(t *testing.T) {
	t.Parallel()
	const slotOfA = 15495
	nodes := threeNodes(t)
	via := nodes["n0"]
	c := via.Client()
	change := func(change shardctl.Change) {
		plan, err := via.Admin().Start(within(t), change)
		must(t, err)
		if plan, err = via.Admin().Wait(within(t), plan.ID); err != nil || plan.State != shardctl.PlanDone {
			t.Fatalf("the plan ended as %+v: %v", plan, err)
		}
	}
	status, err := via.Status(within(t))
	must(t, err)
	receiver := status.Shards[0].ID

	// The old shard's versions run far ahead of the new one's.
	busy := c.Pipeline()
	for range 1000 {
		busy.Add(c.Atom("{a}busy").Increment(1))
	}
	must(t, busy.Run(within(t)))

	lease := lock(t, c, time.Hour)
	for _, disturb := range []func(){
		func() {
			change(shardctl.Change{Kind: shardctl.MoveSlots, First: slotOfA, Last: slotOfA, Shard: receiver})
		},
		func() {
			if status.Shards[0].Leader != "n1" {
				change(shardctl.Change{Kind: shardctl.TransferLeadership, Shard: receiver, Node: "n1"})
			}
			must(t, nodes["n1"].Close())
		},
	} {
		disturb()
		isTaken(t, nodes["n2"].Client())
		must(t, lease.Err())
		must(t, lease.Unlock(within(t)))
		next := lock(t, c, time.Hour)
		succeeds(t, lease, next)
		lease = next
	}
}
