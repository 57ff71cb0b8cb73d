package sm

import (
	"bytes"
	"strings"
	"testing"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/handoff"
	"github.com/patchouli/patchouli/internal/data/txn"
	"github.com/patchouli/patchouli/internal/verify/fuzzing"
)

func requestOf(line string) request.Request { return single(strings.Fields(line)...) }

// The runs of packages handoff and txn are left out. Those packages fuzz their decoding, and
// what they then do rests on a coordinator's earlier steps.
func FuzzRun(f *testing.F) {
	stock := encodeRun(f, requestOf("SET a 1 PX 500"), requestOf("HSET d f 1 g 2"), requestOf("SADD s m n"), requestOf("HPEXPIRE d 900 FIELDS 1 f"))
	guarded, transaction := requestOf("INCR a"), requestOf("SMOVE s t m")
	guarded.Once = &request.Once{Key: "once"}
	transaction.Transaction, transaction.AllOrNothing = true, true
	transaction.Commands = append(transaction.Commands, requestOf("RENAME d e").Commands...)
	transaction.Conditions = []request.Condition{{Command: requestOf("EXISTS a").Commands[0], Negated: true}}
	f.Add(stock)
	f.Add(encodeRun(f, guarded, guarded, transaction))
	f.Add(AppendMarked(nil, encodeRun(f, requestOf("KEYS *")), [2]uint64{1, 2}))
	f.Add(encodeRun(f, requestOf("SCAN 0 MATCH * COUNT 2"), requestOf("SRANDMEMBER s -3"), requestOf("COPY d e DB 1"), requestOf("FLUSHDB")))
	f.Add(AdoptAllowances(1, "\x00"))

	f.Fuzz(func(t *testing.T, run []byte) {
		if handoff.IsOp(run) || txn.IsOp(run) {
			t.Skip()
		}
		fuzzing.Bounded(t, 0, run, func() {
			var q decoded
			for in := codec.NewReader(run); in.Len() > 0; {
				if q.decode(&in) != nil && in.Len() > 0 {
					t.Fatal("a malformed request left input behind")
				}
			}
		})

		m := started()
		m.Apply(nil, stock, 1)
		replica, before := restored(t, m), m.Hash()
		if m.Read(nil, run, epoch+600, 2); m.Hash() != before {
			t.Fatal("a read changed the state")
		}
		if got, want := replica.Apply(nil, run, 2), m.Apply(nil, run, 2); !bytes.Equal(got, want) || replica.Hash() != m.Hash() {
			t.Fatalf("the replicas have parted, replying %.200q and %.200q", got, want)
		}
		if m.Advance(epoch + 1000); restored(t, m).Hash() != m.Hash() {
			t.Fatal("the state does not come back from its snapshot")
		}
	})
}
