package client_test

import (
	"context"
	"errors"
	"testing"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/caller/attach"
	"github.com/patchouli/patchouli/internal/door/backend"
)

// A meddler stands between a client and a real node. It sees each request, and
// may call pass to have the node answer it.
type meddler struct {
	backend request.Backend
	meddle  func(r *request.Request, pass func())
}

func (m meddler) Execute(ctx context.Context, requests []request.Request) {
	m.meddle(&requests[0], func() { m.backend.Execute(ctx, requests[:1]) })
}

var uncertain = reply.AppendError(nil, request.Uncertain+" no answer")

func isCommit(r *request.Request) bool {
	return !r.Rehearse && len(r.Conditions) > 0 && len(r.Commands) > 0
}

func increment(ctx context.Context, tx *client.Client) error {
	_, err := tx.Atom("k").Increment(1).Run(ctx)
	return err
}

func TestUnknownCommitIsNotRepeated(t *testing.T) {
	n := ownNode(t)
	c := attach.Client(meddler{backend.Of(n), func(r *request.Request, pass func()) {
		if pass(); isCommit(r) {
			r.Reply = uncertain
		}
	}})
	matches(t, c.Txn(within(t), func(tx *client.Client) error { return increment(within(t), tx) }), client.ErrUnknownOutcome)
	gives(t, c.Atom("k").Get(), []byte("1"))
}

func TestOnlyACommitCanBeUnknown(t *testing.T) {
	n := ownNode(t)
	for name, test := range map[string]struct {
		rehearsal bool
		result    error
	}{"ignored rehearsal": {true, nil}, "check of an error": {false, errOwn}} {
		t.Run(name, func(t *testing.T) {
			sent := 0
			c := attach.Client(meddler{backend.Of(n), func(r *request.Request, pass func()) {
				pass()
				if sent++; sent > 1 && r.Rehearse == test.rehearsal {
					r.Reply = uncertain
				}
			}})
			matches(t, c.Txn(within(t), func(tx *client.Client) error {
				must(t, increment(within(t), tx))
				_ = increment(within(t), tx)
				return test.result
			}), client.ErrNotApplied, client.ErrUnavailable)
			gives(t, n.Client().Len(), 0)
		})
	}
}

func TestTxnEndsWithItsContext(t *testing.T) {
	c := newClient()
	ctx, cancel := context.WithCancel(within(t))
	matches(t, c.Txn(ctx, func(tx *client.Client) error {
		defer cancel()
		return increment(ctx, tx)
	}), client.ErrNotApplied, client.ErrUnavailable, context.Canceled)
	matches(t, c.Txn(ctx, func(*client.Client) error { return errOwn }), client.ErrNotApplied, client.ErrUnavailable, context.Canceled)
	gives(t, c.Len(), 0)
}

func TestASeriesKeepsOneNumberAndEndsOnEveryPath(t *testing.T) {
	const conflicts = 4
	n := nodeOfFourShards(t)
	for name, ending := range map[string]func(cancel func()) error{
		"commit": func(func()) error { return nil },
		"error":  func(func()) error { return errOwn },
		"panic":  func(func()) error { panic(errOwn) },
		"cancel": func(cancel func()) error { cancel(); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			runs, holds, ended := 0, map[uint64]int{}, make(chan struct{})
			c := attach.Client(meddler{backend.Of(n), func(r *request.Request, pass func()) {
				holds[r.Hold]++
				if !r.Rehearse && runs <= conflicts {
					r.Conditions[0].Negated = true
				}
				if pass(); r.Hold != 0 && !r.Rehearse && reply.Kind(r.Reply[0]) == reply.Array {
					close(ended)
				}
			}})
			ctx, cancel := context.WithCancel(within(t))
			defer cancel()
			func() {
				defer func() { _ = recover() }()
				_ = c.Txn(ctx, func(tx *client.Client) error {
					err := increment(ctx, tx)
					if runs++; runs <= conflicts {
						return err
					}
					return errors.Join(err, ending(cancel))
				})
			}()
			select {
			case <-ended:
			case <-within(t).Done():
				t.Fatal("the series did not end")
			}
			if runs != conflicts+1 || len(holds) != 2 || holds[0] != 4 {
				t.Errorf("%d runs sent requests with these holds: %v", runs, holds)
			}
		})
	}
	gives(t, n.Client().Atom("k").Get(), []byte("1"))
}

func TestTxnPastTheQuotaAppliesNothing(t *testing.T) {
	c := ownNode(t).Client()
	do(t, c.SetQuota(1000))
	matches(t, c.Txn(within(t), func(tx *client.Client) error {
		must(t, increment(within(t), tx))
		// Only the commit is held to the quota.
		large := make([]byte, 2000)
		do(t, tx.Atom("k").Set(large, client.Never))
		gives(t, tx.Atom("k").Get(), large)
		return nil
	}), client.ErrNotApplied, client.ErrQuota)
	gives(t, c.Len(), 0)
}
