package client

import (
	"context"

	"github.com/patchouli/patchouli/internal/base/request"
)

// optimisticRuns is how often a transaction's function runs without locks.
const optimisticRuns = 2

// Txn runs fn as one strictly serializable transaction over any keys and
// namespaces. The operations that fn makes from tx return their results at once
// and see each other's writes. Those writes are applied together when fn returns
// nil, and not at all if it returns an error or panics.
//
// If a key that fn used changes meanwhile, Txn runs fn again, until ctx ends. So fn
// must have no other effect that is unsafe to repeat, and must return the errors
// that it does not expect. A run that is going to be discarded may see keys as of
// different instants. Its error or panic is discarded with it. After two conflicts
// Txn locks each key that fn uses, so that busy keys do not starve it.
//
// Txn returns fn's error as it is, or else an [*Error]. It never runs fn again
// after [ErrUnknownOutcome].
//
// In fn, use only tx and what is derived from it: other clients act outside the
// transaction. Operations that name no key, such as [Client.Scan], [Client.Len] and
// [Client.Flush], are refused, as are locks and another Txn. [Key.Version] and
// [Key.IfVersion] see the version from before the transaction's writes, no read is
// stale, and TTLs count from the commit. An operation that the store refuses whole
// or leaves unanswered fails the transaction, even if fn ignores the error. Once fn
// has returned, tx refuses everything.
func (c *Client) Txn(ctx context.Context, fn func(tx *Client) error) error {
	if c.store.attempt != nil {
		return newError(codeGeneric, "Txn and locks are not allowed inside Txn")
	}
	if c.once != nil {
		return errIdempotentTxn()
	}
	s := &series{store: c.store}
	defer s.end(ctx)
	for run := 0; ; run++ {
		if run == optimisticRuns {
			s.hold = c.store.host.Uint64() | 1
		}
		if ctx.Err() != nil {
			return storeError(ctx, request.Unavailable+" the transaction was not committed")
		}
		if failure := s.lockAhead(ctx); failure != nil {
			return failure
		}
		if conflict, err := runOnce(ctx, s, c.namespace, fn); !conflict {
			return err
		}
	}
}

func errIdempotentTxn() *Error {
	return newError(codeGeneric, "Txn and locks take no idempotency key, since their runs may differ")
}

func runOnce(ctx context.Context, s *series, namespace string, fn func(*Client) error) (conflict bool, err error) {
	a := &attempt{series: s, mu: s.store.host.NewMutex()}
	returned := false
	defer func() {
		// A panic that stands is not recovered, so it keeps its stack.
		if !returned {
			if conflict, _ = a.finish(ctx, false); conflict {
				_ = recover()
			}
		}
	}()
	err = fn(&Client{store: &store{attempt: a, host: s.store.host}, namespace: namespace})
	returned = true

	conflict, failure := a.finish(ctx, err == nil)
	if failure != nil {
		return false, failure
	}
	return conflict, err
}

// A series sends the requests of all the runs of one transaction, one at a time.
type series struct {
	store *store
	hold  uint64  // 0 while it takes no locks
	open  bool    // the store may be keeping locks for it
	used  []keyID // by the last run
}

// lockAhead locks all at once the keys that the next run is likely to use. Two series
// that took them one by one, in different orders, would cost the younger another run.
func (s *series) lockAhead(ctx context.Context) *Error {
	if s.hold == 0 {
		return nil
	}
	r := request.Request{Rehearse: true}
	for _, k := range s.used {
		r.Commands = append(r.Commands, k.command("EXISTS"))
	}
	_, _, failure := s.send(ctx, r)
	return failure
}

// send runs a transaction and returns its replies, each still encoded, or
// reports that a condition does not hold.
func (s *series) send(ctx context.Context, r request.Request) (replies [][]byte, conflict bool, failure *Error) {
	r.Transaction, r.Hold = true, s.hold
	requests := []request.Request{r}
	s.store.execute(ctx, requests)
	replies, conflict, failure = splitReply(ctx, requests[0].Reply, len(r.Commands))
	s.open = s.hold != 0 && (r.Rehearse || conflict || failure != nil)
	if failure != nil && failure.Code == request.Uncertain && (r.Rehearse || len(r.Commands) == 0) {
		failure.Code = request.Unavailable // there was nothing to apply
	}
	return replies, conflict, failure
}

// end lets go of the series' locks, even if ctx has ended, but waits no longer than ctx.
func (s *series) end(ctx context.Context) {
	if !s.open {
		return
	}
	h := s.store.host
	sending, done := h.WithTimeout(context.WithoutCancel(ctx), request.MaxHoldIdle)
	h.Go(func() {
		defer done()
		s.store.execute(sending, []request.Request{{Transaction: true, Hold: s.hold}})
	})
	h.Wait(sending, ctx)
}
