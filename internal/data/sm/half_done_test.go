package sm

import (
	"slices"
	"strings"
	"testing"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/txn"
)

// A commit reaches a shard in several entries. The reads that do not wait for every lock,
// stale ones and listings that have waited already, must not look between them.
func TestNoReadSeesACommitHalfCarriedOut(t *testing.T) {
	members := strings.Join(numbered("m", 100), " ")
	for _, c := range []struct {
		name, commit, read string
		stale              bool
	}{
		{"a listing after a flush", "flushdb; set b new", "scan 0 match b count 100000", false},
		{"a listing between parts", "del a; sadd {b}s " + members + "; srem {b}s old", "scan 0 match *s count 100000", false},
		{"a stale listing after a flush", "flushdb; set b new", "scan 0 match b count 100000", true},
		{"a stale read after a flush", "flushdb; set b new", "get b", true},
		{"a stale read between parts", "del a; sadd {b}s " + members, "scard {b}s", true},
		{"a stale read of two keys", "mset a new b new {b}2 new", "mget b {b}2", true},
		{"a stale transaction", "mset a new b new {b}2 new", "get b; get {b}2", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			n := splitCluster(t, 1, 1)
			n.expect("mset a old b old {b}2 old; sadd {b}s old", "[OK 1]")
			read := parseLine(c.read)
			read.Stale = c.stale
			run, m := encodeRun(t, read), n.shards[1].head
			if !c.stale {
				run = AppendMarked(nil, run, markBeforeNow(t, n, run))
			}

			var seen []string
			look := func(*txn.Message) {
				if o := decodeOutcomes(t, m.Read(nil, run, epoch, 1))[0]; o.verdict == request.Answered {
					seen = append(seen, o.String())
				}
			}
			look(nil)
			n.after = look
			n.coordinate(parseLine(c.commit))
			look(nil)
			before, after := seen[0], seen[len(seen)-1]
			if i := slices.IndexFunc(seen, func(s string) bool { return s != before && s != after }); i >= 0 {
				t.Errorf("%s gave %s, between %s and %s", c.read, seen[i], before, after)
			}
		})
	}
}

// markBeforeNow has a listing on shard 1 meet a lock that then goes, and returns its mark.
func markBeforeNow(t *testing.T, n *testNode, listing []byte) [2]uint64 {
	t.Helper()
	earlier, _ := n.execute(parseLine("mset a old b old"))
	in := codec.NewReader(n.shards[1].head.Read(nil, listing, epoch, 1))
	if verdict := request.Verdict(in.Byte()); verdict != request.Locked {
		t.Fatalf("the listing got the verdict %d", verdict)
	}
	if err := earlier.Finish(); err != nil {
		t.Fatal(err)
	}
	return [2]uint64{in.Uvarint(), in.Uvarint()}
}
