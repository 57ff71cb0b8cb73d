package client

import (
	"context"
	"strconv"
	"time"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/caller/host"
)

const (
	// longestSlice is the most that one request of a wait asks the store to wait.
	longestSlice = time.Second
	// sliceGrace is how overdue a slice's answer must be before an ended context cuts it off.
	sliceGrace = time.Second
)

// wait repeats a blocking command, which lacks its timeout, until that finds something.
func wait[T any](ctx context.Context, c *Client, decode decoder[T], command ...string) (none T, err error) {
	switch {
	case c.store.attempt != nil:
		return none, newError(codeGeneric, "nothing can arrive inside Txn, so it allows no waiting")
	case c.once != nil:
		return none, newError(codeGeneric, "a wait takes no idempotency key, since it is many requests")
	}
	for ctx.Err() == nil {
		switch v, err := c.waitSlice(ctx, command); {
		case err != nil:
			return none, err
		case !isNull(v):
			return decode(v)
		}
	}
	return none, &Error{Code: codeNotFound, Message: "the wait has ended with nothing to take", cause: ctx.Err()}
}

// waitSlice makes one request. It outlasts ctx, since the answer may be all that is left
// of an element.
func (c *Client) waitSlice(ctx context.Context, command []string) (reply.Value, error) {
	h, slice := c.store.host, longestSlice
	if deadline, ok := ctx.Deadline(); ok {
		// Never zero, which would mean for ever.
		slice = min(slice, max(h.TimeTo(deadline), 0).Truncate(time.Millisecond)+time.Millisecond)
	}
	sending, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	h.Go(func() {
		defer stop()
		host.Sleep(sending, h, slice)
		h.Wait(sending, ctx)
		host.Sleep(sending, h, sliceGrace)
	})
	p := newPlan(c, []arguments{words(command...).words(strconv.FormatFloat(slice.Seconds(), 'f', 3, 64))})
	requests := []request.Request{p.request()}
	requests[0].Unblock = ctx // spares an embedded node's caller the rest of the slice
	c.store.execute(sending, requests)
	return parseReply(ctx, requests[0].Reply)
}
