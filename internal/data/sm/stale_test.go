package sm

import (
	"testing"

	"github.com/patchouli/patchouli/internal/data/txn"
)

// With chunks of one byte, a shard has room for one key in each answer.
func TestACoordinatedStaleReadSeesEachShardAtOneInstant(t *testing.T) {
	for changeAt, changed := 1, true; changed; changeAt++ {
		n := splitCluster(t, uint64(changeAt), 1)
		n.expect("mset b old {b}2 old", "OK")
		reader, ops := n.newNode(2), 0
		reader.after = func(*txn.Message) {
			if ops++; ops == changeAt {
				n.expect("mset b new {b}2 new", "OK")
			}
		}
		read := parseLine("mget b {b}2")
		read.Stale = true
		if got := render(reader.coordinate(read)); got != `["old" "old"]` && got != `["new" "new"]` {
			t.Fatalf("with a write after op %d it read %s", changeAt, got)
		}
		changed = ops >= changeAt
	}
}
