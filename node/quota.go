package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/internal/data/sm"
)

// An Eviction says what a namespace does at its quota. Its value is Redis's name for that.
type Eviction string

const (
	// NoEviction refuses the writes that would grow the namespace.
	NoEviction Eviction = "noeviction"
	// EvictLeastRecentlyModified deletes the key that was written longest ago, among a
	// sample of 16. Reads leave no trace, and so do not keep a key.
	EvictLeastRecentlyModified Eviction = "allkeys-lrm"
	// EvictRandom deletes any key.
	EvictRandom Eviction = "allkeys-random"
)

// A NamespaceQuota limits the data of one namespace.
type NamespaceQuota struct {
	// Bytes is the size past which Eviction applies. Zero means no limit.
	Bytes int64
	// Eviction is NoEviction if empty. With any other, each shard deletes keys to stay within
	// its share, at once if it is past that already. Spread keys are never evicted.
	Eviction Eviction
}

// NamespaceQuotas returns the quota of each namespace that has one.
func (a Admin) NamespaceQuotas(ctx context.Context) (map[string]NamespaceQuota, error) {
	m, err := inside{a.member}.CurrentMap(ctx)
	if err != nil {
		return nil, err
	}
	quotas := map[string]NamespaceQuota{}
	for namespace, limit := range allowancesOf(m.Document(layout.Allowances).Data) {
		quotas[namespace] = NamespaceQuota{limit.Bytes, Eviction(limit.Eviction.String())}
	}
	return quotas, nil
}

// SetNamespaceQuota replaces a namespace's quota. Each shard enforces the share that matches
// its slots, from when it hears of the change: normally within a second.
func (a Admin) SetNamespaceQuota(ctx context.Context, namespace string, quota NamespaceQuota) error {
	bytes, eviction := quota.Bytes, cmp.Or(quota.Eviction, NoEviction)
	if err := sm.CheckNamespace(namespace); err != nil {
		return refusal{err}
	}
	kind, known := keyspace.ParseEviction(string(eviction))
	switch {
	case bytes < 0:
		return refusal{fmt.Errorf("the quota %d is negative", bytes)}
	case !known:
		return refusal{fmt.Errorf("the eviction %.40q is not %s, %s or %s; reads leave no trace, so nothing can go by use",
			eviction, NoEviction, EvictLeastRecentlyModified, EvictRandom)}
	case bytes == 0 && kind != keyspace.NoEviction:
		return refusal{errors.New("a namespace needs a quota in order to evict")}
	}
	return inside{a.member}.Revise(ctx, layout.Allowances, func(data string) (string, error) {
		limits := allowancesOf(data)
		if limits[namespace] = (keyspace.Allowance{Bytes: bytes, Eviction: kind}); bytes == 0 {
			delete(limits, namespace)
		}
		return string(limits.Append(nil)), nil
	})
}

func allowancesOf(data string) keyspace.Allowances {
	in := codec.NewReader([]byte(data))
	return keyspace.ReadAllowances(&in)
}
