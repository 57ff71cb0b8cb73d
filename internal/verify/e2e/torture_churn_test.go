//go:build unix

package e2e_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/shardctl"
)

const (
	// A move takes about a second at this rate, so that most faults meet one.
	tortureMoveRate  = "32KiB"
	tortureMoveSlots = 2048
)

// padLogs sends large writes that change nothing, until ctx ends. A replica gets a
// snapshot only once it lacks more log than that would be, and on a slow machine
// the load alone would seldom write so much during a fault.
func padLogs(ctx context.Context, client *redis.Client) {
	padding := make([]byte, 16<<10)
	for i := 0; ctx.Err() == nil; i++ {
		client.SetXX(ctx, fmt.Sprint("absent:", i), padding, 0) // faults make some fail
		time.Sleep(100 * time.Millisecond)
	}
}

// moveSlots keeps a move under way until ctx ends, and counts those that were done.
func (r *torture) moveSlots(ctx context.Context, seed uint64) {
	rng := rand.New(rand.NewPCG(seed, 2))
	var counted uint64 // the latest plan
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		n := r.nodes[rng.IntN(len(r.nodes))]
		var plan shardctl.Plan
		if json.Unmarshal(n.get("/v1/plans/latest"), &plan) == nil {
			if !plan.Finished() {
				continue
			}
			if plan.ID > counted && plan.Done > 0 {
				counted = plan.ID
				r.moves.Add(1)
			}
		}
		first := max(0, r.busySlot(rng)-tortureMoveSlots/2)
		n.propose(ctx, shardctl.Change{
			Kind: shardctl.MoveSlots, Shard: 1 + rng.IntN(tortureShards),
			First: first, Last: min(first+tortureMoveSlots, slots.Count) - 1,
		})
	}
}

// busySlot returns a slot that the load is using.
func (r *torture) busySlot(rng *rand.Rand) int {
	r.load.mu.Lock()
	defer r.load.mu.Unlock()
	keys := r.load.workload.Keys()
	if len(keys) == 0 {
		return rng.IntN(slots.Count)
	}
	return keyspace.Slot([]byte(keys[rng.IntN(len(keys))]))
}

// propose asks for a change, which a cluster under faults may well refuse.
func (n *servedNode) propose(ctx context.Context, change shardctl.Change) {
	body, _ := json.Marshal(change) // never fails
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+n.http+"/v1/plans", bytes.NewReader(body))
	if err != nil {
		panic(err)
	}
	request.Header.Set("Content-Type", "application/json")
	if response, err := http.DefaultClient.Do(request); err == nil {
		response.Body.Close()
	}
}
