package sm

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/internal/data/txn"
)

func (n *testNode) pin(selection keyspace.Selection) *txn.Reading {
	n.t.Helper()
	c := txn.NewCoordinator(n, &n.origin, 1)
	r, err := c.Pin(selection)
	if err := errors.Join(err, c.Finish()); err != nil {
		n.t.Fatalf("pinning: %v", err)
	}
	return r
}

// readDump returns a sorted line for each atom, element and empty collection. It asks the
// replicas that have never been restored.
func (n *testNode) readDump(r *txn.Reading) (lines []string, err error) {
	for m, more := r.Next(); more; m, more = r.Next() {
		result := n.shards[m.Shard].head.Read(nil, m.Data, n.now, 1)
		if len(result) > n.chunkSize+200 {
			n.t.Fatalf("a page has %d bytes", len(result))
		}
		excerpts, err := r.Take(result)
		if err != nil {
			return nil, err
		}
		for _, e := range excerpts {
			lines = append(lines, linesOf(e)...)
		}
	}
	slices.Sort(lines)
	return lines, nil
}

func linesOf(e keyspace.Excerpt) (lines []string) {
	item := func(name, value []byte, deadline int64) string {
		text := strings.TrimSuffix(fmt.Sprintf("%s=%s", name, value), "=")
		if deadline != keyspace.Never {
			text += fmt.Sprint("@", deadline-epoch)
		}
		return text
	}
	key := fmt.Sprintf("%s:%s", e.Namespace, item(e.Name, e.Value, e.Deadline))
	if e.Buckets > 0 {
		key += fmt.Sprint("/", e.Buckets)
	}
	for _, element := range e.Elements {
		lines = append(lines, key+"."+item(element.Name, element.Value, element.Deadline))
	}
	if len(lines) == 0 {
		return []string{key}
	}
	return lines
}

func (n *testNode) expectDump(r *txn.Reading, want ...string) {
	n.t.Helper()
	got, err := n.readDump(r)
	if slices.Sort(want); err != nil || !slices.Equal(got, want) {
		n.t.Fatalf("the dump holds %q (error: %v), want %q", got, err, want)
	}
}

func (n *testNode) advanceAll(now int64) {
	for id := range uint32(shardCount) {
		n.log(id+1, func(m *Machine) []byte { m.Advance(now); return nil })
	}
}

func TestADumpHoldsItsInstantInPagesOfAnySize(t *testing.T) {
	members := numbered("m", 60)
	for _, chunkSize := range []int{1, 100, 300, 4000} {
		n := splitCluster(t, 1, chunkSize)
		n.expect("mset a flushed {a}2 flushed; flushall", "[OK OK]")
		n.expectGuarded(guarded("set a 1 px 50; set b 2", "receipt", 0), "[OK OK]")
		n.expect("hset {b}d f 1 g 2; hpexpire {b}d 70 fields 1 g; spread empty set 3; spread wide set 4", "[2 [1] OK OK]")
		n.expect("sadd wide "+strings.Join(members, " ")+"; sadd long "+strings.Join(members, " "), "[60 60]")
		want := []string{"0:a=1@50", "0:b=2", "0:{b}d.f=1", "0:{b}d.g=2@70", "0:empty/3"}
		for _, m := range members {
			want = append(want, "0:wide/4."+m, "0:long."+m)
		}

		r := n.pin(keyspace.Selection{})
		n.expect("srem long m1; del wide; set b 3; set c 4", "[1 1 OK OK]")
		n.startMove(2, 3, upperHalf)
		n.finishMove()
		n.expect("flushall", "OK")
		n.advanceAll(epoch + 100)
		n.expectDump(r, want...)
	}
}

func TestAnIdleShardAsksForAnEntryToEndAnAbandonedDump(t *testing.T) {
	n := splitCluster(t, 2, 300)
	n.expect("set a 1", "OK")
	reading := n.pin(keyspace.Selection{})
	end := n.now + txn.PinLife.Milliseconds()
	n.advanceAll(end - 1)
	for id, s := range n.shards {
		if at, ok := s.head.NextDeadline(); len(s.head.store.Served()) > 0 && (!ok || at != end) {
			t.Errorf("shard %d has work at %d (%v), want at %d", id, at, ok, end)
		}
	}
	n.advanceAll(end)
	if _, err := n.readDump(reading); err == nil {
		t.Error("the dump can still be read")
	}
}

func TestADumpHoldsOnlyItsSelection(t *testing.T) {
	n := splitCluster(t, 1, 100)
	n.expectGuarded(guarded("mset a 1 ab 2 * 3; copy a a db n; spread s set 2; sadd s x y z", "receipt", 0), "[OK 1 OK 3]")
	for _, c := range []struct {
		namespace, pattern string
		exact              bool
		want               string
	}{
		{namespace: "n", want: "n:a=1"},
		{pattern: "a*", want: "0:a=1 0:ab=2 n:a=1"},
		{namespace: "0", pattern: "?", want: "0:a=1 0:*=3 0:s/2.x 0:s/2.y 0:s/2.z"},
		{namespace: "0", pattern: "*", exact: true, want: "0:*=3"},
		{namespace: "0", pattern: "s", exact: true, want: "0:s/2.x 0:s/2.y 0:s/2.z"},
		{namespace: "0", exact: true},
		{namespace: "\x00"},
	} {
		n.expectDump(n.pin(keyspace.Selection{Namespace: []byte(c.namespace), Pattern: []byte(c.pattern), Exact: c.exact}), strings.Fields(c.want)...)
	}
}

func TestADumpLeavesOutWhatHasExpiredByAnyShardsTime(t *testing.T) {
	n := splitCluster(t, 1, 100)
	n.expect("set a 1 px 10; set {a}2 2 px 11; sadd {a}s x y; spexpire {a}s 10 members 1 x; spread {a}w set 2; pexpire {a}w 10", "[OK OK 2 [1] OK 1]")
	n.log(1, func(m *Machine) []byte { m.Advance(epoch + 10); return nil })
	n.expectDump(n.pin(keyspace.Selection{}), "0:{a}2=2@11", "0:{a}s.y")
	if now := n.shards[2].head.Time(); now != epoch+10 {
		t.Errorf("the other shard, at %d, still shows what the dump left out", now-epoch)
	}
}

func TestADumpSeesOneInstantThoughItsLocksAreBroken(t *testing.T) {
	for seed := range uint64(8) {
		for breakAt, broken := 1, true; broken; breakAt++ {
			n, ops := splitCluster(t, seed, 100), 0
			n.expect("mset a 1 b 1", "OK")
			dumper := n.newNode(2)
			dumper.after = func(*txn.Message) {
				if ops++; ops == breakAt {
					n.sweep()
					n.expect("mset a 2 b 2", "OK")
				}
			}
			lines, err := n.readDump(dumper.pin(keyspace.Selection{}))
			if got := strings.Join(lines, " "); err != nil || got != "0:a=1 0:b=1" && got != "0:a=2 0:b=2" {
				t.Fatalf("with its locks broken after op %d it holds %s (error: %v)", breakAt, got, err)
			}
			broken = ops >= breakAt
		}
	}
}

func TestADumpWaitsForACommitAndLetsOthersWriteMeanwhile(t *testing.T) {
	n := splitCluster(t, 1, 100)
	n.origin.Lease = request.MaxDuration
	n.expect("exists a b", "0")
	writer, _ := n.execute(parseLine("mset a 1 b 1"))
	dumper, written, ops := n.newNode(2), 0, 0 // it is the older, and so may wait
	dumper.after = func(*txn.Message) {
		if decodeOutcomes(t, n.apply(2, encodeRun(t, single("set", "{a}other", "v"))))[0].verdict == request.Answered && ops > 5 {
			written++
		}
		if ops++; ops == 50 && writer.Finish() != nil {
			t.Fatal("the writer cannot finish")
		}
	}
	r := dumper.pin(keyspace.Selection{Pattern: []byte("?")})
	n.expectDump(r, "0:a=1", "0:b=1")
	if ops < 50 || written < 3 {
		t.Errorf("in %d ops of the dump, %d writes got through", ops, written)
	}
}

func TestAViewLastsWhileItIsRenewed(t *testing.T) {
	life := txn.PinLife.Milliseconds()
	post := func(n *testNode, messages []txn.Message) {
		if err := n.Exchange(messages); err != nil {
			t.Fatal(err)
		}
	}
	for name, c := range map[string]struct {
		meanwhile func(*testNode, *txn.Reading)
		lost      bool
	}{
		"nearly too late": {meanwhile: func(n *testNode, _ *txn.Reading) { n.advanceAll(epoch + life - 1) }},
		"too late":        {meanwhile: func(n *testNode, _ *txn.Reading) { n.advanceAll(epoch + life) }, lost: true},
		"released":        {meanwhile: func(n *testNode, r *txn.Reading) { post(n, r.Releases()) }, lost: true},
		"renewed": {meanwhile: func(n *testNode, r *txn.Reading) {
			n.advanceAll(epoch + life - 1)
			post(n, r.Renewals())
			n.advanceAll(epoch + 2*life - 2)
		}},
		"restored":     {meanwhile: func(n *testNode, _ *txn.Reading) { n.shards[2].head = restored(t, n.shards[2].head) }, lost: true},
		"beside seven": {meanwhile: func(n *testNode, _ *txn.Reading) { n.pinSeveral(7) }},
		"beside eight": {meanwhile: func(n *testNode, _ *txn.Reading) { n.pinSeveral(8) }, lost: true},
	} {
		n := splitCluster(t, 1, 100)
		n.expect("mset a 1 b 2", "OK")
		r := n.pin(keyspace.Selection{})
		c.meanwhile(n, r)
		if lines, err := n.readDump(r); errors.Is(err, txn.ErrPinLost) != c.lost || !c.lost && len(lines) != 2 {
			t.Errorf("%s: the dump holds %q, with the error %v", name, lines, err)
		}
	}
}

func (n *testNode) pinSeveral(count int) {
	for range count {
		n.pin(keyspace.Selection{})
	}
}

func TestADumpLetsOthersWriteWhileItWaitsForAFreeze(t *testing.T) {
	n := splitCluster(t, 1, 100)
	n.expect("mset a 1 b 1", "OK")
	n.startMove(2, 3, upperHalf)
	for n.shards[2].head.shard.Frozen().Len() == 0 {
		n.step()
	}
	movers, from, written, ops := n.movers, n.from, 0, 0
	n.movers, n.from = nil, 0
	n.after = func(*txn.Message) {
		if decodeOutcomes(t, n.apply(1, encodeRun(t, single("set", "b", "1"))))[0].verdict == request.Answered && ops > 3 && ops < 50 {
			written++
		}
		if ops++; ops == 50 {
			n.movers, n.from = movers, from
		}
	}
	n.expectDump(n.pin(keyspace.Selection{}), "0:a=1", "0:b=1")
	if ops < 50 || written < 3 {
		t.Errorf("in %d ops of the dump, %d writes got through", ops, written)
	}
}
