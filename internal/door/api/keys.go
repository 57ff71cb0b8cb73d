package api

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/caller/attach"
	"github.com/patchouli/patchouli/internal/door/access"
	"github.com/patchouli/patchouli/internal/observe/hotkeys"
	"github.com/patchouli/patchouli/internal/pb"
)

// keys implements the service Keys.
type keys struct{ *Door }

// readable returns the namespaces that the caller may read.
func readable(ctx context.Context) (all bool, named []string, err error) {
	rights, err := callerOf(ctx).session.Rights(ctx)
	named = slices.Concat(rights.Read, rights.Write)
	all = rights.Admin || slices.Contains(named, access.Everywhere)
	return all, slices.DeleteFunc(named, func(name string) bool { return name == access.Everywhere }), err
}

// countReadable returns the number of keys in each namespace that ListReadableNamespaces lists.
func (k keys) countReadable(ctx context.Context) (map[string]int, error) {
	all, named, err := readable(ctx)
	if err != nil {
		return nil, err
	}
	// The caller itself may not ask this, unless it is an administrator.
	everyones, err := attach.Client(k.backend).Namespaces().Run(ctx)
	counts := map[string]int{}
	for _, name := range named {
		counts[name] = everyones[name]
	}
	if all {
		maps.Copy(counts, everyones)
	}
	return counts, err
}

func (k keys) ListReadableNamespaces(ctx context.Context, _ *pb.ListReadableNamespacesRequest) (*pb.ListReadableNamespacesResponse, error) {
	counts, err := k.countReadable(ctx)
	return &pb.ListReadableNamespacesResponse{Namespaces: convert(slices.Sorted(maps.Keys(counts)), func(name string) *pb.ReadableNamespace {
		return &pb.ReadableNamespace{Name: validUTF8(name), Keys: int64(counts[name])}
	})}, err
}

func validUTF8(name string) string { return strings.ToValidUTF8(name, "\uFFFD") }

// redisTypes are the words of SCAN, and lengthCommands what measures each type.
var (
	redisTypes = map[client.Type]string{
		client.TypeAtom: "string", client.TypeDict: "hash", client.TypeSet: "set", client.TypeList: "list", client.TypeSortedSet: "zset",
	}
	lengthCommands = map[client.Type]string{
		client.TypeAtom: "STRLEN", client.TypeDict: "HLEN", client.TypeSet: "SCARD", client.TypeList: "LLEN", client.TypeSortedSet: "ZCARD",
	}
)

// readAll runs reads together. One that finds its key gone or replaced is no failure.
func readAll[S client.Step](ctx context.Context, c *client.Client, reads []S) error {
	steps := convert(reads, func(s S) client.Step { return s })
	_ = c.Pipeline(steps...).Run(ctx) // its error would speak of writes
	for _, step := range steps {
		if err := step.Err(); err != nil && found(step) && !errors.Is(err, client.ErrWrongType) {
			return err
		}
	}
	return nil
}

// summarize leaves out the keys that do not exist.
func summarize(ctx context.Context, namespace string, names [][]byte) ([]*pb.KeySummary, error) {
	ctx, c := hotkeys.Unseen(ctx), clientOf(ctx, namespace)
	types := convert(names, func(name []byte) *client.Op[client.Type] { return c.Key(string(name)).Type() })
	if err := readAll(ctx, c, types); err != nil {
		return nil, err
	}
	var (
		steps []client.Step
		plans []operation[pb.KeySummary]
	)
	for i, name := range names {
		if found(types[i]) {
			op := keySummary(c, namespace, string(name), value(types[i]))
			steps, plans = append(steps, op.steps...), append(plans, op)
		}
	}
	if err := readAll(ctx, c, steps); err != nil {
		return nil, err
	}
	summaries := convert(plans, func(op operation[pb.KeySummary]) *pb.KeySummary { return op.response() })
	return slices.DeleteFunc(summaries, func(s *pb.KeySummary) bool { return s.Bytes == 0 }), nil
}

func keySummary(c *client.Client, namespace, name string, kind client.Type) operation[pb.KeySummary] {
	size, ttl, buckets := c.Do("MEMORY", "USAGE", name), c.Key(name).TTL(), c.Dict(name).Buckets()
	length := c.Do(cmp.Or(lengthCommands[kind], "EXISTS"), name) // a newer node may know more types
	return plan(func() *pb.KeySummary {
		return &pb.KeySummary{
			Namespace: validUTF8(namespace), Key: []byte(name), Type: string(kind),
			Bytes: value(size).Int, Length: value(length).Int, Ttl: ttlOf(ttl), Buckets: int32(value(buckets)),
		}
	}, size, length, ttl, buckets)
}
