//go:build unix

package e2e_test

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// Each of two shards may keep 1 MiB of changes and its index, whatever the budget.
const budgetMiB = 3

var smallBudget = []string{"--memory-budget", strconv.Itoa(budgetMiB) + "MiB"}

// A hoard is several times that budget: atoms, a third of them with deadlines, and one dict.
type hoard struct{ atoms, fields map[string]string }

func (h hoard) write(t *testing.T, n *servedNode, round int) {
	t.Helper()
	const keys, page = 6000, 200
	ctx, client, values := t.Context(), redisWithoutRetries(t, n.resp), ledger{valueSize: 1000}
	for first := 0; first < keys; first += page {
		_, err := client.Pipelined(ctx, func(p redis.Pipeliner) error {
			// Later rounds overwrite and delete some, and leave the others in older files.
			for i := first; i < first+page; i += 1 + 2*round {
				key, value := values.key(i), string(values.value(round*keys+i))
				switch {
				case round > 0 && i%2 == 0:
					delete(h.atoms, key)
					delete(h.fields, key)
					p.Del(ctx, key)
					p.HDel(ctx, "dict", key)
				case i%2 == 0:
					h.fields[key] = value
					p.HSet(ctx, "dict", key, value)
					fallthrough
				default:
					h.atoms[key] = value
					p.Set(ctx, key, value, time.Duration(i%3/2)*time.Hour)
				}
			}
			return nil
		})
		succeeds(t, err)
	}
}

func (h hoard) audit(t *testing.T, n *servedNode) {
	t.Helper()
	ctx, client := t.Context(), redisWithoutRetries(t, n.resp)
	names, err := client.Keys(ctx, "ledger:*").Result()
	succeeds(t, err)
	atoms := map[string]string{}
	for page := range slices.Chunk(names, 100) {
		replies, err := client.Pipelined(ctx, func(p redis.Pipeliner) error {
			for _, key := range page {
				p.Get(ctx, key)
			}
			return nil
		})
		succeeds(t, err)
		for i, key := range page {
			atoms[key] = replies[i].(*redis.StringCmd).Val()
		}
	}
	fields, err := client.HGetAll(ctx, "dict").Result()
	succeeds(t, err)
	if !maps.Equal(atoms, h.atoms) || !maps.Equal(fields, h.fields) {
		t.Fatalf("node %s has %d atoms for %d and %d fields for %d, or other values", n.name, len(atoms), len(h.atoms), len(fields), len(h.fields))
	}
}

// memoryFigure returns a field of INFO memory, or 0 if it is absent.
func (n *servedNode) memoryFigure(t *testing.T, name string) int {
	t.Helper()
	client := redisWithoutRetries(t, n.resp)
	defer client.Close()
	info, err := client.InfoMap(t.Context(), "memory").Result()
	succeeds(t, err)
	figure, _ := strconv.Atoi(info["Memory"][name])
	return figure
}

func (n *servedNode) keepsToItsBudget(t *testing.T) {
	t.Helper()
	var reads, cold, used int
	defer func() { t.Logf("node %s: %d cold reads, %d bytes cold and %d in memory", n.name, reads, cold, used) }()
	eventually(t, "the node has read from disk, and keeps most data only there", func() bool {
		reads, cold, used = n.memoryFigure(t, "cold_reads"), n.memoryFigure(t, "cold_bytes"), n.memoryFigure(t, "memory_budget_used")
		return reads > 0 && cold > used && used <= budgetMiB*mebibyte
	})
}

func TestProcessBudgetsDifferBetweenNodesAndStarts(t *testing.T) {
	t.Parallel()
	c, h := planCluster(t, "a", "b", "c"), hoard{map[string]string{}, map[string]string{}}
	c[0].flags, c[1].flags = smallBudget, smallBudget
	c.start(t)
	for round := range 2 {
		h.write(t, c[round], round)
	}
	h.audit(t, c[0])
	c[0].keepsToItsBudget(t)

	c.kill()
	c[0].flags, c[2].flags = nil, smallBudget
	c.start(t)
	h.write(t, c[2], 2)
	c[0].carryOut(t, "shard", "add")
	for _, n := range c {
		h.audit(t, n)
		if alarms := strings.Join(n.status().Alarms, "; "); strings.Contains(alarms, "differed") {
			t.Errorf("node %s: %s", n.name, alarms)
		}
	}
	c[1].keepsToItsBudget(t)
	c[2].keepsToItsBudget(t)
	if cold := c[0].memoryFigure(t, "cold_bytes"); cold != 0 {
		t.Errorf("without a budget, %d bytes are cold", cold)
	}
}

func TestProcessStopsAtDamageInAColdRead(t *testing.T) {
	t.Parallel()
	n, data := planCluster(t, "a")[0], &ledger{valueSize: 80_000}
	n.flags = smallBudget
	n.start(t)
	succeeds(t, data.write(t, n.resp, 100))
	n.terminate(t)
	n.start(t)
	data.audit(t, n.resp)
	n.keepsToItsBudget(t)

	paths, _ := n.files(t, snapshotFiles)
	for _, path := range paths {
		if file, err := os.OpenFile(path, os.O_WRONLY, 0); err == nil { // or it has just been merged away
			info, err := file.Stat()
			succeeds(t, err)
			_, err = file.WriteAt(make([]byte, info.Size()/2), info.Size()/4)
			succeeds(t, err)
			succeeds(t, file.Close())
		}
	}
	client := redisWithoutRetries(t, n.resp)
	for i := range data.acknowledged {
		got, err := client.Get(t.Context(), data.key(i)).Bytes()
		if err != nil && !errors.Is(err, redis.Nil) {
			break
		}
		if !bytes.Equal(got, data.value(i)) {
			t.Fatalf("%s has %d other bytes", data.key(i), len(got))
		}
	}
	n.failsWith(t, 1, "damaged", ".snap")
}
