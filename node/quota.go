package node

import (
	"context"
	"fmt"

	"github.com/patchouli/patchouli/internal/codec"
	"github.com/patchouli/patchouli/internal/keyspace"
	"github.com/patchouli/patchouli/internal/layout"
	"github.com/patchouli/patchouli/sm"
)

// NamespaceQuotas returns the quota of each namespace that has one, in bytes.
func (a Admin) NamespaceQuotas(ctx context.Context) (map[string]int64, error) {
	m, err := inside{a.member}.CurrentMap(ctx)
	if err != nil {
		return nil, err
	}
	return allowancesOf(m.Document(layout.Allowances).Data), nil
}

// SetNamespaceQuota sets the size of a namespace's data, in bytes, past which writes that
// grow it are refused, or with zero lifts the limit. It evicts nothing. Each shard enforces
// its share of the slots, from when it hears of the change: normally within a second.
func (a Admin) SetNamespaceQuota(ctx context.Context, namespace string, bytes int64) error {
	if err := sm.CheckNamespace(namespace); err != nil {
		return refusal{err}
	}
	if bytes < 0 {
		return refusal{fmt.Errorf("the quota %d is negative", bytes)}
	}
	return inside{a.member}.Revise(ctx, layout.Allowances, func(data string) (string, error) {
		limits := allowancesOf(data)
		if limits[namespace] = bytes; bytes == 0 {
			delete(limits, namespace)
		}
		return string(limits.Append(nil)), nil
	})
}

func allowancesOf(data string) keyspace.Allowances {
	in := codec.NewReader([]byte(data))
	return keyspace.ReadAllowances(&in)
}
