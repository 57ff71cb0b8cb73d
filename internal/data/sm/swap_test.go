package sm

import (
	"testing"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/data/txn"
)

// aroundSwap runs a line as a script, with one thing just before its commit without locks, and one after.
func (n *testNode) aroundSwap(line string, before, after func()) string {
	n.after = func(m *txn.Message) {
		if m.Step() == probe.TxnSwap {
			n.after = nil
			after()
		} else if before != nil {
			before()
			before = nil
		}
	}
	got := render(n.coordinate(scriptOf(parseLine(line))))
	if n.after != nil {
		n.t.Fatalf("%s has not tried to commit without locks", line)
	}
	return got
}

func TestAScriptCannotCommitInsideATransactionThatFlushes(t *testing.T) {
	n := splitCluster(t, 1, 4000)
	var flush *txn.Coordinator
	n.aroundSwap("set b 1", func() { flush, _ = n.newNode(2).execute(parseLine("dbsize; flushdb")) }, func() {
		if err := flush.Finish(); err != nil {
			t.Fatal(err)
		}
	})
	n.expect("exists b", "1") // since DBSIZE has not counted it
}

func TestAScriptCannotSaveAKeyThatExpiresBeforeItsCommit(t *testing.T) {
	n := splitCluster(t, 1, 4000)
	n.expect("set b 1 px 10", "OK")
	pass := func() { n.log(1, func(m *Machine) []byte { m.store.SetTime(epoch + 20); return nil }) }
	if got := n.aroundSwap("persist b", pass, func() {}); got != "0" {
		t.Errorf("PERSIST gave %s", got)
	}
	n.expect("exists b", "0")
}
