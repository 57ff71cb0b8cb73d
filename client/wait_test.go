package client_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/caller/attach"
)

func TestWaitsTakeWhatArrives(t *testing.T) {
	c, ctx := newClient(), within(t)
	got := make([]string, 4)
	var waits errgroup.Group
	for i, wait := range []func() (string, error){
		func() (string, error) { v, err := c.List("a").WaitPop(ctx, back); return string(v), err },
		func() (string, error) { l, v, err := c.WaitPop(ctx, front, "none", "b"); return l + string(v), err },
		func() (string, error) {
			v, err := c.List("c").WaitMove(ctx, front, c.List("d"), back)
			return string(v), err
		},
		func() (string, error) { m, err := c.SortedSet("z").WaitPop(ctx, highest); return fmt.Sprint(m), err },
	} {
		waits.Go(func() (err error) { got[i], err = wait(); return err })
	}
	time.Sleep(20 * time.Millisecond) // so that they most likely find nothing at first
	must(t, c.Batch(
		c.List("a").Push(back, one, two), c.List("b").Push(back, one, two), c.List("c").Push(back, one, two),
		c.SortedSet("z").AddMany(map[string]float64{"low": 1, "high": 2.5}),
	).Run(ctx))
	must(t, waits.Wait())
	if want := []string{"2", "b1", "1", "{high 2.5}"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	gives(t, c.List("d").All(), values("1"))
}

func TestWaitsThatCannotSucceed(t *testing.T) {
	c := newClient()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	matches(t, errorOf(c.List("l").WaitPop(ctx, front)), client.ErrNotApplied, client.ErrNotFound, context.DeadlineExceeded)

	gives(t, c.List("l").Push(back, one), 1)
	matches(t, errorOf(c.SortedSet("l").WaitPop(within(t), lowest)), client.ErrNotApplied, client.ErrWrongType)
	matches(t, errorOf(c.Idempotent("key").List("l").WaitPop(within(t), front)), client.ErrNotApplied)
	matches(t, c.Txn(within(t), func(tx *client.Client) error { return errorOf(tx.List("l").WaitPop(within(t), front)) }), client.ErrNotApplied)
	gives(t, c.List("l").Len(), 1)
}

func TestCancelledWaitsLoseNothing(t *testing.T) {
	l := newClient().List("l")
	for i := range 40 {
		ctx, cancel := context.WithCancel(t.Context())
		var err error
		var wait sync.WaitGroup
		wait.Go(func() { _, err = l.WaitPop(ctx, front) })
		time.AfterFunc(time.Duration(i)*50*time.Microsecond, cancel)
		gives(t, l.Push(back, one), 1)
		wait.Wait()
		if err != nil {
			matches(t, err, client.ErrNotApplied, client.ErrNotFound, context.Canceled)
		}
		gives(t, l.Delete(), err != nil)
	}
}

// A slowBackend answers each request after a time, unless its context ends first.
type slowBackend struct {
	after    time.Duration
	reply    []byte
	timeouts []string
}

func (b *slowBackend) Execute(ctx context.Context, requests []request.Request) {
	args := requests[0].Commands[0].Args
	b.timeouts = append(b.timeouts, string(args[len(args)-1]))
	select {
	case <-time.After(b.after):
		requests[0].Reply = b.reply
	case <-ctx.Done():
		requests[0].Reply = reply.AppendError(nil, request.FailureText(true, "no answer"))
	}
}

func TestAWaitIsSlicedToItsContext(t *testing.T) {
	const deadline = 2500 * time.Millisecond
	for name, test := range map[string]struct {
		slowBackend
		timeouts []string
		took     time.Duration
		err      error
	}{
		"nothing comes": {slowBackend{after: time.Second, reply: reply.AppendNullArray(nil)}, []string{"1.000", "1.000", "0.501"}, 3 * time.Second, client.ErrNotFound},
		"a late value":  {slowBackend{after: 3 * time.Second, reply: reply.AppendBulk(nil, "v")}, []string{"1.000"}, 3 * time.Second, nil},
		"no answer":     {slowBackend{after: time.Hour}, []string{"1.000"}, deadline + time.Second, client.ErrUnknownOutcome},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), deadline)
			defer cancel()
			l, began := attach.Client(&test.slowBackend).List("l"), time.Now()
			_, err := l.WaitMove(ctx, front, l, back)
			if took := time.Since(began); !errors.Is(err, test.err) || took != test.took || !slices.Equal(test.slowBackend.timeouts, test.timeouts) {
				t.Errorf("%s: got %v after %v, with the timeouts %q", name, err, took, test.slowBackend.timeouts)
			}
		})
	}
}
