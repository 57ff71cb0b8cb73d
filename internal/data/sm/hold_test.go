package sm

import (
	"strings"
	"testing"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/data/txn"
)

// A rehearsal that keeps its locks makes no decision, which is how others learn that
// theirs were broken.
func TestAHeldRehearsalSeesOneInstantThoughItsLocksAreBroken(t *testing.T) {
	members := strings.Join(numbered("m", 100), " ")
	for _, tc := range []struct{ name, fill, read, change string }{
		{"two shards", "mset a 1 b 1", "get a; get b", "mset a 2 b 2"},
		{"one key in pieces", "sadd a " + members, "smembers a;", "srem a m0 m99"},
		{"a listing", "mset a 1 b 1", "keys *;", "del a b"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			for breakAt, broken := 1, true; broken; breakAt++ {
				n := splitCluster(t, uint64(breakAt), 200)
				n.coordinate(parseLine(tc.fill))
				before := render(n.coordinate(parseLine(tc.read)))
				holder := n.newNode(2)
				c := txn.NewCoordinator(holder, &holder.origin, 1)
				holder.rehearse(c, "exists a;")

				ops := 0
				holder.after = func(*txn.Message) {
					if ops++; ops == breakAt {
						n.sweep()
						n.coordinate(parseLine(tc.change))
					}
				}
				got := holder.rehearse(c, tc.read)
				broken, holder.after = ops >= breakAt, nil
				if err := c.Finish(); err != nil {
					t.Fatal(err)
				}
				if after := render(n.coordinate(parseLine(tc.read))); got != before && got != after {
					t.Fatalf("with its locks broken after op %d it read %s, which is neither %s nor %s", breakAt, got, before, after)
				}
			}
		})
	}
}

func (n *testNode) rehearse(c *txn.Coordinator, line string) string {
	n.t.Helper()
	r := parseLine(line)
	r.Rehearse = true
	p, err := n.program(r)
	if err != nil {
		n.t.Fatalf("%s: %v", line, err)
	}
	result, held, err := c.Hold(p, true)
	if err != nil || !held {
		n.t.Fatalf("%s: held: %v, error: %v", line, held, err)
	}
	v, err := reply.Decode(result)
	if err != nil {
		n.t.Fatalf("%s: %v", line, err)
	}
	return render(v)
}
