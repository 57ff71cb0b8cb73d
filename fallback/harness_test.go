package fallback_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/fallback"
	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/caller/attach"
	"github.com/patchouli/patchouli/internal/caller/host"
	"github.com/patchouli/patchouli/internal/data/sm"
)

// A flaky store is one shard's real state machine, on the time of a synctest bubble, with faults to order.
type flaky struct {
	*client.Client
	mu      sync.Mutex
	machine *sm.Machine
	fault   fault
}

// A fault is what is wrong with a store.
type fault struct {
	delay    time.Duration // of every request
	noQuorum bool          // only stale reads are answered
	ahead    time.Duration // its clock
}

var unreachable = fault{delay: 1000 * time.Hour}

func newStore() *flaky {
	s := &flaky{machine: sm.New(0)}
	s.Client = attach.Client(s)
	return s
}

func (s *flaky) suffer(f fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = f
}

func (s *flaky) Execute(ctx context.Context, requests []request.Request) {
	s.mu.Lock()
	f := s.fault
	s.mu.Unlock()
	r := &requests[0]
	if f.noQuorum && !r.Stale {
		f = unreachable
	}
	if host.Sleep(ctx, host.Real{}, f.delay); ctx.Err() != nil {
		r.Reply = reply.AppendError(nil, request.FailureText(false, "no answer in time"))
		return
	}
	encoded, _, err := sm.Encode(nil, r)
	if err != nil {
		r.Reply = reply.AppendError(nil, err.Error())
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.machine.Advance(time.Now().Add(f.ahead).UnixMilli())
	verdict := codec.NewReader(s.machine.Apply(nil, encoded, 0))
	if request.Verdict(verdict.Byte()) == request.Answered {
		r.Reply = verdict.Bytes()
	}
}

func (s *flaky) expectNoAnswers(t *testing.T) {
	t.Helper()
	for key, err := range s.Scan(t.Context(), "fallback:f:a:*") {
		t.Errorf("the store has %q: %v", key, err)
	}
}

var (
	errOutage = errors.New("the backend is out")
	errGone   = errors.New("no such thing")
)

// A backend does what it was last told to, and keeps the keys that it was asked for.
type backend struct {
	mu     sync.Mutex
	answer func(context.Context, string) (string, error)
	asked  []string
}

func (b *backend) fetch(ctx context.Context, key string) (string, error) {
	b.mu.Lock()
	answer := b.answer
	b.asked = append(b.asked, key)
	b.mu.Unlock()
	return answer(ctx, key)
}

func (b *backend) does(answer func(context.Context, string) (string, error)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.answer = answer
}

// takes makes the backend ignore its context.
func (b *backend) takes(d time.Duration, value string, err error) {
	b.does(func(context.Context, string) (string, error) {
		time.Sleep(d)
		return value, err
	})
}

func (b *backend) says(value string) { b.takes(0, value, nil) }
func (b *backend) fails(err error)   { b.takes(0, "", err) }

// calls returns the keys that were asked for since it was last called.
func (b *backend) calls() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	asked := b.asked
	b.asked = nil
	return asked
}

// An instance is a wrapped function, with its backend and the events that it has had.
type instance struct {
	*fallback.Func[string, string]
	backend
	t      *testing.T
	events []fallback.Event
}

func wrap(t *testing.T, s *flaky, options ...fallback.Option) *instance {
	t.Helper()
	in := &instance{t: t}
	in.says("first")
	f, err := fallback.Wrap(s.Client, "f", in.fetch, append(options, fallback.Logger(slog.New(slog.DiscardHandler)), fallback.Hook(func(e fallback.Event) {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.events = append(in.events, e)
	}))...)
	must(t, err)
	in.Func = f
	t.Cleanup(func() { _ = f.Close(t.Context()) }) // which has ended
	synctest.Wait()
	return in
}

// heard returns the events of one kind so far.
func (in *instance) heard(kind fallback.EventKind) []fallback.Event {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(in.events), func(e fallback.Event) bool { return e.Kind != kind })
}

// A lookup is what came of one call, and how long it took.
type lookup struct {
	value     string
	saved     bool
	age, took time.Duration
	err       error
}

// expect looks a key up, and then lets the background catch up.
func (in *instance) expect(key string, want lookup) {
	in.t.Helper()
	in.expectWithin(in.t.Context(), key, want)
	synctest.Wait()
}

func (in *instance) expectWithin(ctx context.Context, key string, want lookup) {
	in.t.Helper()
	began := time.Now()
	answer, err := in.Lookup(ctx, key)
	got := lookup{answer.Value, answer.Saved, answer.Age, time.Since(began), err}
	if errors.Is(err, want.err) {
		got.err = want.err
	}
	if got != want {
		in.t.Errorf("looking up %s:\n got %+v: %v\nwant %+v: %v", key, got, err, want, want.err)
	}
}

func (in *instance) expectState(want fallback.State) {
	in.t.Helper()
	if got := in.State(); got != want {
		in.t.Errorf("the state is %s, want %s", got, want)
	}
}

func (in *instance) expectCalls(want int) {
	in.t.Helper()
	if got := len(in.calls()); got != want {
		in.t.Errorf("the backend got %d calls, want %d", got, want)
	}
}

// elapse lets time pass, and all that is due by then happen.
func elapse(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// inBubble runs a test with a healthy store, in fake time.
func inBubble(t *testing.T, test func(*testing.T, *flaky)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, newStore()) })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
