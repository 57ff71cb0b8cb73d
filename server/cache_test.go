package server_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/server"
)

func TestACacheEvictsInsteadOfRefusing(t *testing.T) {
	const quota, written = 16 << 10, 400
	ctx, n := t.Context(), startConfigured(t, node.Config{Shards: 4})
	client := dial(t, start(t, n, server.Config{RESP: "0"}))
	ends(t, n.Admin().SetNamespaceQuota(ctx, "0", node.NamespaceQuota{Bytes: quota, Eviction: "allkeys-lru"}), node.ErrRefused)
	ends(t, n.Admin().SetNamespaceQuota(ctx, "0", node.NamespaceQuota{Bytes: 0, Eviction: node.EvictRandom}), node.ErrRefused)
	ends(t, n.Admin().SetNamespaceQuota(ctx, "0", node.NamespaceQuota{Bytes: quota, Eviction: node.EvictLeastRecentlyModified}), nil)
	ends(t, client.ConfigSet(ctx, "notify-keyspace-events", "Ee").Err(), nil)
	evictions := client.Subscribe(ctx, "__keyevent@0__:evicted")
	defer evictions.Close()
	ends(t, errorOf(evictions.Receive(ctx)), nil)

	const script = "return redis.call('MSET', KEYS[1], ARGV[1], KEYS[2], ARGV[1])"
	value := strings.Repeat("v", 100)
	for i := 0; i < written; i += 2 {
		// A shard that hears of the quota late may be far past it for a moment.
		eventually(t, "a write gets room", func() bool {
			if i%4 == 0 {
				return client.Eval(ctx, script, []string{fmt.Sprintf("{%d}a", i), fmt.Sprintf("{%d}b", i)}, value).Err() == nil
			}
			return client.MSet(ctx, i, value, i+1, value).Err() == nil
		})
	}
	eventually(t, "the cache is within its quota, and counts what it lost", func() bool {
		info := client.InfoMap(ctx).Val()
		var used, evicted int64
		_, err := fmt.Sscan(info["Memory"]["used_memory"]+" "+info["Stats"]["evicted_keys"], &used, &evicted)
		return err == nil && quota*9/10 < used && used <= quota && evicted+client.DBSize(ctx).Val() == written
	})
	yields(client.ConfigGet(ctx, "maxmemory-policy").Val()["maxmemory-policy"], nil)(t, "allkeys-lrm")
	victim, err := evictions.ReceiveMessage(ctx)
	ends(t, err, nil)
	yields(client.Exists(ctx, victim.Payload).Result())(t, 0)

	ends(t, n.Admin().SetNamespaceQuota(ctx, "0", node.NamespaceQuota{Bytes: quota}), nil)
	quotas, err := n.Admin().NamespaceQuotas(ctx)
	yields(quotas["0"], err)(t, node.NamespaceQuota{Bytes: quota, Eviction: node.NoEviction})
}
