package importer

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/tool/importer/record"
)

const (
	// largeSize is the size past which a collection is patched in pieces, not rewritten at once.
	largeSize = 64 << 10
	// Each key is a request of its own, so many run side by side.
	maxRequests = 512
	// receiptTrust is how long a piece's receipt is relied on. It lasts ten minutes.
	receiptTrust = 2 * time.Minute
)

// A target is the cluster that the keys go to.
//
// A write whose answer was lost may still arrive, even after a newer one. So each is either
// on condition of the key's version, or leaves a receipt, and is sent until it is answered.
type target struct {
	*reader
	client  *client.Client
	retrier *retrier
}

func newTarget(c *client.Client, r *retrier) *target {
	t := &target{client: c, retrier: r}
	t.reader = newReader(store(t.pipeline).patient(r), pacer{})
	return t
}

// targetError marks the errors that may pass.
func targetError(err error) error {
	if errors.Is(err, client.ErrUnavailable) || errors.Is(err, client.ErrUnknownOutcome) {
		return outage{targetSide, err}
	}
	return err
}

func (t *target) pipeline(ctx context.Context, namespace string, commands []command) ([]answer, error) {
	c := t.client.Namespace(namespace)
	pipeline, ops := c.Pipeline(), make([]*client.Op[client.Reply], len(commands))
	for i, args := range commands {
		ops[i] = c.Do(args[0], args[1:]...)
		pipeline.Add(ops[i])
	}
	_ = pipeline.Run(ctx) // each step has its own outcome
	answers := make([]answer, len(ops))
	for i, op := range ops {
		reply, err := op.Result()
		refused, _ := errors.AsType[*client.Error](err)
		switch _, passing := errors.AsType[outage](targetError(err)); {
		case err == nil:
			answers[i].Reply = reply
		case passing || refused == nil || errors.Is(err, client.ErrDenied):
			return nil, targetError(fmt.Errorf("reading the target: %w", err))
		default:
			answers[i].refusal = refused.Code + " " + refused.Message
		}
	}
	return answers, nil
}

func isLarge(key *record.Key) bool {
	return key.Buckets > 0 || key.Type != record.Atom && key.Size() > largeSize
}

// write gives each key the state that is wanted.
func (t *target) write(ctx context.Context, namespace string, keys []mismatch) error {
	commands := make([]command, len(keys))
	for i, m := range keys {
		commands[i] = command{"KEYVERSION", m.want.Name}
	}
	versions, err := t.store.must(ctx, namespace, commands...)
	if err != nil {
		return err
	}
	c := t.client.Namespace(namespace)
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(maxRequests)
	for i, m := range keys {
		requests.Go(func() (err error) {
			if isLarge(m.want) {
				err = t.writeLarge(ctx, namespace, m)
			} else {
				err = t.writeSmall(ctx, c, m.want, uint64(versions[i].Int))
			}
			if err != nil {
				return fmt.Errorf("writing %s to namespace %q: %w", quote(m.want.Name), namespace, err)
			}
			return nil
		})
	}
	return requests.Wait()
}

func batchOf(c *client.Client, p piece) *client.Batch {
	batch := c.Batch()
	for _, args := range p {
		batch.Add(c.Do(args[0], args[1:]...))
	}
	return batch
}

// writeSmall replaces a key at one instant. It tries the version first, since a shard has
// room for the receipts of only so many keys. That fails if a lost try has run after all, if
// something in the key has expired, or if the key is absent and its slot has seen a deletion.
func (t *target) writeSmall(ctx context.Context, c *client.Client, want *record.Key, version uint64) error {
	whole := slices.Concat(rewrite(want)...)
	send := func(batch *client.Batch) error {
		return t.retrier.persist(ctx, func() error { return targetError(batch.Run(ctx)) })
	}
	err := send(batchOf(c, whole).If(c.Key(want.Name).IfVersion(version)))
	if errors.Is(err, client.ErrConditionFailed) {
		return send(batchOf(c.Idempotent(rand.Text()), whole))
	}
	return err
}

var errInDoubt = errors.New("a piece went unanswered for too long")

// writeLarge changes a collection a piece at a time. Pushing to a list cannot be repeated,
// so if a piece may have outlived its receipt, it starts again with a deletion.
func (t *target) writeLarge(ctx context.Context, namespace string, m mismatch) error {
	pieces := rewrite(m.want)
	lasts := !m.have.GoneBy(time.Now().Add(receiptTrust + clockSlack).UnixMilli())
	if lasts && m.have.Type == m.want.Type && m.have.Buckets == m.want.Buckets && m.have.Obstacle == "" {
		pieces = patch(m.want, m.have)
	}
	for len(pieces) > 0 {
		switch err := t.sendOnce(ctx, t.client.Namespace(namespace), pieces[0]); {
		case errors.Is(err, errInDoubt):
			pieces = rewrite(m.want)
		case err != nil:
			return err
		default:
			pieces = pieces[1:]
		}
	}
	return nil
}

func (t *target) sendOnce(ctx context.Context, c *client.Client, p piece) error {
	batch, began := batchOf(c.Idempotent(rand.Text()), p), time.Now()
	return t.retrier.persist(ctx, func() error {
		err := targetError(batch.Run(ctx))
		if err == nil && time.Since(began) > receiptTrust {
			return errInDoubt
		}
		return err
	})
}

// read passes over the names that are too long for the target to be asked about.
func (t *target) read(ctx context.Context, namespace string, names []string, visit func([]*record.Key) error) error {
	names = slices.DeleteFunc(names, func(name string) bool { return len(name) > request.MaxKeySize })
	return t.reader.read(ctx, namespace, names, visit)
}
