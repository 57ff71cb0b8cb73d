package api

import (
	"context"

	"github.com/patchouli/patchouli/internal/observe/hotkeys"
	"github.com/patchouli/patchouli/internal/pb"
)

func (k keys) FindHottestKeys(ctx context.Context, r *pb.FindHottestKeysRequest) (*pb.FindHottestKeysResponse, error) {
	limit, err := rankingSize(r.Limit)
	if err != nil {
		return nil, err
	}
	query, err := hotQuery(ctx, r.Namespace)
	if err != nil {
		return nil, err
	}
	heats, silent, err := hotkeys.Ask(ctx, k.backend.Peers(), query)
	return &pb.FindHottestKeysResponse{SilentNodes: int32(silent), Keys: convert(heats[:min(len(heats), limit)], func(h hotkeys.Heat) *pb.HotKey {
		return &pb.HotKey{Namespace: validUTF8(h.Namespace), Key: []byte(h.Name), Truncated: h.Truncated, Reads: h.Reads, Writes: h.Writes}
	})}, err
}

// hotQuery asks for no more than the caller may read. No command runs, so nothing later would check that.
func hotQuery(ctx context.Context, namespace string) (q hotkeys.Query, err error) {
	if namespace == "" {
		q.All, q.Namespaces, err = readable(ctx)
		return q, err
	}
	// The right to listen in a namespace is the right to read it.
	return hotkeys.Query{Namespaces: []string{namespace}}, ofStore(callerOf(ctx).session.MaySubscribe(ctx, namespace))
}
