package remote

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/caller/host"
	"github.com/patchouli/patchouli/internal/caller/relay"
	"github.com/patchouli/patchouli/internal/caller/resend"
)

const (
	firstPause   = 20 * time.Millisecond
	longestPause = 500 * time.Millisecond
	// leastFairWait is what a node must have been given, to be blamed for a try.
	leastFairWait = 50 * time.Millisecond
	// longestWindow leaves a receipt's life room for a wrong guess at the time.
	longestWindow = request.ReceiptLife - time.Minute
	maxWaiters    = relay.MaxPipelines / 2
)

// A backend makes the tries that package resend allows.
type backend struct {
	pool *pool
	// An idempotency key is the prefix and a number.
	prefix string
	keys   atomic.Uint64
	// skew is how far the cluster's clock is ahead of ours, if a shard has ever said.
	skew atomic.Int64
	// waiters makes blocking commands take turns, before they could fill a stream.
	waiters  *semaphore.Weighted
	reporter *reporter // or nil
}

func newBackend(p *pool) *backend {
	return &backend{pool: p, prefix: rand.Text(), waiters: semaphore.NewWeighted(maxWaiters)}
}

func (b *backend) newKey() string { return b.prefix + strconv.FormatUint(b.keys.Add(1), 36) }

// Execute implements request.Backend.
func (b *backend) Execute(ctx context.Context, requests []request.Request) {
	n := 0
	for size := 0; n < min(len(requests), relay.MaxCalls) && size < relay.BatchSize; n++ {
		size += relay.Size(requests[n])
	}
	// Nothing may overtake a write that can yet run.
	if b.run(ctx, requests[:n]); n < len(requests) && slices.ContainsFunc(requests[:n], gaveUp) {
		refuse(requests[n:], request.FailureText(false, "an earlier request of the pipeline has failed"))
	}
}

func (b *backend) run(ctx context.Context, requests []request.Request) {
	t := b.pool.topology.Load()
	timeout, retries := time.Duration(t.TimeoutNs), int(t.Retries)
	if slices.ContainsFunc(requests, isSpread) {
		timeout = request.MaxDuration
	}
	longestWait, allWaits := relay.AdmitWaits(requests)
	if longestWait > 0 {
		if b.waiters.Acquire(ctx, 1) != nil {
			refuse(requests, request.FailureText(false, "too many callers of this connection are waiting"))
			return
		}
		defer b.waiters.Release(1)
		timeout += longestWait
	}
	began := time.Now()
	if b.reporter != nil && longestWait == 0 {
		defer func() { b.reporter.record(time.Since(began), requests) }()
	}
	guard := resend.Guard{NewKey: b.newKey, Now: began.Add(time.Duration(b.skew.Load()))}
	if retries > 0 {
		guard.Window = min(time.Duration(retries+1)*(timeout+longestPause)+allWaits, longestWindow)
	}
	held := slices.ContainsFunc(requests, func(r request.Request) bool { return r.Hold != 0 })
	p := resend.New(requests, guard)
	for failures := 0; !p.Done(); {
		err := b.try(ctx, p, timeout, held)
		if !p.ShardTime.IsZero() {
			b.skew.Store(int64(time.Until(p.ShardTime)))
			p.ShardTime = time.Time{}
		}
		if err == nil {
			continue
		}
		if denial, ok := errors.AsType[deniedError](err); ok {
			giveUpAsDenied(p, denial)
			return
		}
		if failures++; failures <= retries && !errors.Is(err, errClosed) {
			host.Sleep(ctx, host.Real{}, min(firstPause<<(failures-1), longestPause))
		}
		if failures > retries || ctx.Err() != nil || errors.Is(err, errClosed) {
			p.GiveUp(err.Error())
		}
	}
}

var errNoProgress = errors.New("the cluster does not take the request")

// try returns nil if it has got anywhere.
func (b *backend) try(ctx context.Context, p *resend.Pipeline, timeout time.Duration, held bool) error {
	trying, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	slot := p.Slot()
	if held { // the locks of a series are one node's
		slot = anySlot
	}
	s, err := b.pool.choose(trying, slot)
	if err != nil {
		return err
	}
	// The node gives up a little sooner, so that we hear whether it had sent the write on.
	deadline, _ := trying.Deadline()
	left := time.Until(deadline)
	margin := min(left/5, time.Second)
	try, began := p.Try(), time.Now()
	sent, err := s.exchange(trying, try, left-margin)
	if err == nil && p.Settle(try) {
		return nil
	}
	if err != nil && sent {
		p.Lost(err.Error())
	}
	if left >= leastFairWait && !errors.Is(ctx.Err(), context.Canceled) {
		s.endpoint.shun(2 * timeout)
	}
	if errors.Is(err, errSilent) && ctx.Err() == nil {
		s.endIfSilentSince(began)
	}
	// Too little is left for another try, and the error should be the context's.
	if last, ok := ctx.Deadline(); ok && time.Until(last) <= margin {
		<-ctx.Done()
	}
	return cmp.Or(err, errNoProgress)
}

// giveUpAsDenied answers as the node would have, had it let us in.
func giveUpAsDenied(p *resend.Pipeline, denial deniedError) {
	try := p.Try()
	refuse(try, "NOAUTH "+denial.reason)
	p.Settle(try)
	p.GiveUp(denial.reason)
}

func refuse(requests []request.Request, text string) {
	for i := range requests {
		if requests[i].Reply == nil {
			requests[i].Reply = reply.AppendError(nil, text)
		}
	}
}

func gaveUp(r request.Request) bool {
	if reply.Kind(r.Reply[0]) != reply.Error {
		return false
	}
	v, _ := reply.Decode(r.Reply)
	code, _, _ := strings.Cut(string(v.Bytes), " ")
	return code == request.Uncertain || code == request.Unavailable
}

// isSpread spots the one command that may have millions of elements to move.
func isSpread(r request.Request) bool {
	return len(r.Commands) == 1 && len(r.Commands[0].Args) > 0 && strings.EqualFold(string(r.Commands[0].Args[0]), "spread")
}
