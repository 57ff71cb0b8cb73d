package client_test

import (
	"bytes"
	"context"
	"testing"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/caller/attach"
)

// A backendFunc does what a backend may do but a healthy node rarely does.
type backendFunc func(requests []request.Request)

func (f backendFunc) Execute(_ context.Context, requests []request.Request) { f(requests) }

func answering(encoded []byte) *client.Client {
	return attach.Client(backendFunc(func(requests []request.Request) { requests[0].Reply = encoded }))
}

func TestEveryErrorIsSorted(t *testing.T) {
	for text, kinds := range map[string][]error{
		"UNCERTAIN no answer":     {client.ErrUnknownOutcome},
		"UNAVAILABLE no quorum":   {client.ErrNotApplied, client.ErrUnavailable},
		"OOM full":                {client.ErrNotApplied, client.ErrQuota},
		"WRONGTYPE not an atom":   {client.ErrNotApplied, client.ErrWrongType},
		"ERR UNCERTAIN is a word": {client.ErrNotApplied},
		"NEWCODE from a new node": {client.ErrNotApplied},
	} {
		c := answering(reply.AppendError(nil, text))
		set := c.Atom("k").Set(one, client.Never)
		for _, err := range []error{set.Run(t.Context()), c.Batch(set).Run(t.Context()), c.Pipeline(set).Run(t.Context())} {
			matches(t, err, kinds...)
		}
	}
}

func TestEndedContextSendsNothing(t *testing.T) {
	c := attach.Client(backendFunc(func([]request.Request) { t.Fatal("a request was sent") }))
	ctx, cancel := context.WithDeadline(t.Context(), time.Time{})
	defer cancel()
	matches(t, c.Flush().Run(ctx), client.ErrNotApplied, client.ErrUnavailable, context.DeadlineExceeded)
}

func TestContextIsBlamedOnlyForAWait(t *testing.T) {
	for text, kinds := range map[string][]error{
		"UNCERTAIN no answer":   {client.ErrUnknownOutcome, context.Canceled},
		"UNAVAILABLE no quorum": {client.ErrNotApplied, client.ErrUnavailable, context.Canceled},
		"OOM full":              {client.ErrNotApplied, client.ErrQuota},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		c := attach.Client(backendFunc(func(requests []request.Request) {
			cancel()
			requests[0].Reply = reply.AppendError(nil, text)
		}))
		matches(t, c.Flush().Run(ctx), kinds...)
	}
}

// answerLast answers one request, and not the first, with a running count.
func answerLast(answered *int64) backendFunc {
	return func(requests []request.Request) {
		for i := len(requests) - 1; i >= 0; i-- {
			if requests[i].Reply == nil {
				*answered++
				requests[i].Reply = reply.AppendInt(nil, *answered)
				return
			}
		}
	}
}

func TestPartialReturnsAreResumed(t *testing.T) {
	c := attach.Client(answerLast(new(int64)))
	x, y, z := c.Atom("x").Increment(1), c.Atom("y").Increment(1), c.Atom("z").Increment(1)
	must(t, c.Pipeline(x, y, z).Run(t.Context()))
	gave(t, x, 3)
	gave(t, y, 2)
	gave(t, z, 1)
}

func TestContextEndsBetweenPartialReturns(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	c := attach.Client(backendFunc(func(requests []request.Request) {
		answerLast(new(int64))(requests)
		cancel()
	}))
	x, y := c.Atom("x").Increment(1), c.Atom("y").Increment(1)
	matches(t, c.Pipeline(x, y).Run(ctx), client.ErrUnknownOutcome, context.Canceled)
	matches(t, x.Err(), client.ErrNotApplied, client.ErrUnavailable, context.Canceled)
	gave(t, y, 1)
}

func TestRepeatedStepDoesNotHideAnAppliedWrite(t *testing.T) {
	c := attach.Client(backendFunc(func(requests []request.Request) {
		requests[0].Reply, requests[1].Reply = reply.AppendInt(nil, 1), reply.AppendError(nil, "OOM full")
	}))
	sum := c.Atom("k").Increment(1)
	matches(t, c.Pipeline(sum, sum).Run(t.Context()), client.ErrUnknownOutcome)
}

func TestResultsDoNotAliasReplies(t *testing.T) {
	value := reply.AppendBulk(nil, "value")
	list := func(kind reply.Kind, n int, items ...[]byte) []byte {
		return append(reply.AppendHeader(nil, kind, n), bytes.Join(items, nil)...)
	}
	check := func(encoded []byte, read func(*client.Client) []byte) {
		t.Helper()
		got := read(answering(encoded))
		if clear(encoded); string(got) != "value" {
			t.Errorf("the result became %q when the reply's memory changed", got)
		}
	}
	check(bytes.Clone(value), func(c *client.Client) []byte { return run(t, c.Atom("k").Get()) })
	check(list(reply.Array, 1, value), func(c *client.Client) []byte { return run(t, c.Dict("k").GetMany("f"))["f"] })
	check(list(reply.Map, 1, value, value), func(c *client.Client) []byte { return run(t, c.Dict("k").All())["value"] })
	check(list(reply.Array, 2, reply.AppendBulk(nil, "0"), list(reply.Array, 2, value, value)), func(c *client.Client) []byte {
		for field, err := range c.Dict("k").Scan(t.Context(), "") {
			must(t, err)
			return field.Value
		}
		return nil
	})
}

func TestUnreadableReplyIsAnUnknownOutcome(t *testing.T) {
	for _, encoded := range [][]byte{{}, {0xff}, reply.AppendVerbatim(nil, "?"), reply.AppendHeader(nil, reply.Map, 1), reply.AppendHeader(nil, reply.Pairs, 0)} {
		c := answering(encoded)
		d := c.Dict("d")
		for _, step := range []client.Step{
			d.Get("f"), d.GetMany("f"), d.All(), d.Increment("f", 1), d.ExpireField("f", time.Hour), d.TTL(),
			c.Set("s").All(), c.Set("s").Add("m", time.Hour),
		} {
			matches(t, c.Pipeline(step).Run(t.Context()), client.ErrUnknownOutcome)
			matches(t, c.Batch(step).Run(t.Context()), client.ErrUnknownOutcome)
		}
		for _, err := range d.Scan(t.Context(), "") {
			matches(t, err, client.ErrUnknownOutcome)
		}
	}
}

// lastRequest returns a client that is never answered, and what it last sent.
func lastRequest() (*client.Client, *request.Request) {
	last := new(request.Request)
	return attach.Client(backendFunc(func(requests []request.Request) {
		*last, requests[0].Reply = requests[0], reply.AppendError(nil, request.Unavailable)
	})), last
}

func TestReadsAreStaleOnlyIfAllAgree(t *testing.T) {
	fresh, sent := lastRequest()
	stale := fresh.Stale().Namespace("other")
	for name, test := range map[string]struct {
		group interface{ Run(context.Context) error }
		want  bool
	}{
		"fresh step":              {stale.Pipeline(fresh.Len()), false},
		"stale step":              {fresh.Pipeline(stale.Len()), true},
		"stale batch":             {stale.Batch(stale.Len()).If(stale.Key("k").IfExists()), true},
		"fresh batch":             {fresh.Batch(stale.Len()), false},
		"fresh step in a batch":   {stale.Batch(stale.Len(), fresh.Len()), false},
		"batch's fresh condition": {stale.Batch(stale.Len()).If(fresh.Key("k").IfExists()), false},
	} {
		matches(t, test.group.Run(t.Context()), client.ErrNotApplied, client.ErrUnavailable)
		if sent.Stale != test.want {
			t.Errorf("%s: Stale is %t", name, sent.Stale)
		}
	}
}

func TestTTLIsRoundedUp(t *testing.T) {
	c, sent := lastRequest()
	for ttl, want := range map[time.Duration]string{time.Millisecond: "1", time.Millisecond + 1: "2", time.Second: "1000"} {
		fails(t, c.Key("k").Expire(ttl), client.ErrUnavailable)
		if got := sent.Commands[0].Args[2]; string(got) != want {
			t.Errorf("%v was sent as %s ms", ttl, got)
		}
	}
}

func TestTTLAboutToEndCanBeWrittenBack(t *testing.T) {
	gives(t, answering(reply.AppendInt(nil, 0)).Key("k").TTL(), time.Millisecond)
}
