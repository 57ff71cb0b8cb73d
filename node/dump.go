package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/dump"
	"github.com/patchouli/patchouli/internal/caller/attach"
	"github.com/patchouli/patchouli/internal/cluster/router"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/core"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/internal/data/txn"
)

const (
	// shardPatience is how long a dump waits for a shard: many elections.
	shardPatience = 15 * time.Second
	renewEvery    = txn.PinLife / 4
	// releasePatience is short, since a view that is not released lapses by itself.
	releasePatience = time.Second
)

var dumpTypes = map[keyspace.Type]dump.Type{
	keyspace.Atom: dump.Atom, keyspace.Dict: dump.Dict, keyspace.Set: dump.Set, keyspace.List: dump.List, keyspace.SortedSet: dump.SortedSet,
}

// Dump writes the selected keys to w as they all were at one instant during the call, in
// the format of package dump.
//
// It needs a majority of every shard, and none of the controller. Requests wait while it
// fixes the instant, for a few commits. From then on w may be as slow as it likes, but
// until Dump returns or ctx ends, replicas keep in memory the old values of what changes.
//
// It fails if a shard is silent for 15 seconds, or loses its view of the instant, as a
// restarted replica may. What it has written is then no dump, and readers refuse it.
func (a Admin) Dump(ctx context.Context, selection dump.Selection, w io.Writer) error {
	if err := selection.Check(); err != nil {
		return refusal{err}
	}
	err := a.member.dump(ctx, selection, w)
	if err != nil && !errors.Is(err, client.ErrNotApplied) {
		return failedDump{err}
	}
	return err
}

// A failedDump has changed nothing, whatever its cause.
type failedDump struct{ cause error }

func (f failedDump) Error() string   { return f.cause.Error() }
func (f failedDump) Unwrap() []error { return []error{f.cause, client.ErrNotApplied} }

func (m *member) dump(ctx context.Context, selection dump.Selection, w io.Writer) error {
	if err := m.checkShards(ctx); err != nil {
		return err
	}
	views, err := m.pin(ctx, selection)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	var keeper sync.WaitGroup
	keeper.Go(func() { views.keep(ctx) })
	defer keeper.Wait()
	defer stop()

	out, err := dump.NewWriter(w, dump.Header{At: time.UnixMilli(views.reading.At), Selection: selection})
	if err != nil {
		return err
	}
	for {
		excerpts, ok, err := views.nextPage(ctx)
		if err != nil {
			return err
		}
		if !ok {
			return out.Close()
		}
		for _, excerpt := range excerpts {
			if err := out.Write(entryOf(excerpt)); err != nil {
				return err
			}
		}
	}
}

// checkShards reads from each. To pin while one is down would keep the others locked for
// as long as a lease.
func (m *member) checkShards(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, shardPatience)
	defer cancel()
	current, err := inside{m}.Map(ctx)
	if err != nil {
		return err
	}
	if current.Machine != core.StoreMachine {
		return refusal{errors.New("only a store can be dumped")}
	}
	if _, err := attach.Client(inside{m}).Len().Run(ctx); err != nil {
		return fmt.Errorf("a dump needs an answer from every shard: %w", err)
	}
	return nil
}

func (m *member) pin(ctx context.Context, s dump.Selection) (_ *views, err error) {
	v, w := &views{member: m}, getWaiter()
	defer waiters.Put(w)
	m.await(ctx, &router.Pinning{
		Selection: keyspace.Selection{Namespace: []byte(s.Namespace), Pattern: []byte(s.Pattern), Exact: s.Exact},
		Done: func(reading *txn.Reading, failure error) {
			v.reading, err = reading, failure
			w.finish()
		},
	}, w)
	// Whether the shards have kept views makes no difference to the caller.
	if failure, ok := errors.AsType[router.Failure](err); ok {
		err = errors.Join(errors.New(failure.Reason), ctx.Err())
	}
	if err != nil {
		return nil, fmt.Errorf("fixing the dump's instant: %w", err)
	}
	return v, nil
}

// views are what the shards keep for one dump.
type views struct {
	member *member

	mu      sync.Mutex // for Take, the only change to reading
	reading *txn.Reading
}

func (v *views) nextPage(ctx context.Context) (_ []keyspace.Excerpt, ok bool, err error) {
	ask, ok := v.reading.Next()
	if !ok {
		return nil, false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, shardPatience)
	defer cancel()
	result, err := v.member.run(ctx, wire.GroupID(ask.Shard), ask.Data, router.Read)
	var excerpts []keyspace.Excerpt
	if err == nil {
		v.mu.Lock()
		defer v.mu.Unlock()
		excerpts, err = v.reading.Take(result)
	}
	if err != nil {
		return nil, false, fmt.Errorf("reading shard %d: %w", ask.Shard, err)
	}
	return excerpts, true, nil
}

// keep renews the views until ctx ends, and then releases them.
func (v *views) keep(ctx context.Context) {
	renewals := time.NewTicker(renewEvery)
	defer renewals.Stop()
	for {
		select {
		case <-renewals.C:
			v.tell(ctx, renewEvery, v.reading.Renewals)
		case <-ctx.Done():
			v.tell(context.WithoutCancel(ctx), releasePatience, v.reading.Releases)
			return
		}
	}
}

// tell ignores failures: a view that has lapsed shows when it is read.
func (v *views) tell(ctx context.Context, patience time.Duration, compose func() []txn.Message) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	v.mu.Lock()
	messages := compose()
	v.mu.Unlock()
	var sends sync.WaitGroup
	for _, m := range messages {
		sends.Go(func() { _, _ = v.member.run(ctx, wire.GroupID(m.Shard), m.Data, router.Write) })
	}
	sends.Wait()
}

func entryOf(x keyspace.Excerpt) dump.Entry {
	e := dump.Entry{
		Namespace: string(x.Namespace), Key: string(x.Name), Type: dumpTypes[x.Type],
		Deadline: x.Deadline, Buckets: x.Buckets, Value: x.Value, Elements: make([]dump.Element, len(x.Elements)),
	}
	for i, element := range x.Elements {
		switch x.Type {
		case keyspace.List:
			e.Elements[i] = dump.Element{Value: element.Value}
		case keyspace.SortedSet:
			e.Elements[i] = dump.Element{Name: string(element.Name), Score: element.Score()}
		default:
			e.Elements[i] = dump.Element{Name: string(element.Name), Value: element.Value, Deadline: element.Deadline}
		}
	}
	return e
}
