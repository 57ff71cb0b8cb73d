package sm

import (
	"slices"
	"strings"
	"testing"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/internal/data/txn"
)

var receiptLife = request.ReceiptLife.Milliseconds()

func guarded(line, key string, until int64) request.Request {
	r := parseLine(line)
	r.Once = &request.Once{Key: key, Until: until}
	return r
}

// renderGuarded marks a reply that no receipt holds.
func renderGuarded(t tester, encoded []byte) string {
	t.Helper()
	opened, recorded := OpenReceipt(encoded)
	v, err := reply.Decode(opened)
	if err != nil {
		t.Fatalf("the reply %q: %v", encoded, err)
	}
	if !recorded {
		return "unrecorded: " + render(v)
	}
	return render(v)
}

func expectGuarded(t tester, m *Machine, r request.Request, want string) {
	t.Helper()
	o := decodeOutcomes(t, m.Apply(nil, encodeRun(t, r), 1))[0]
	if o.verdict != request.Answered {
		t.Fatalf("%.60q gave %v", r.Commands, o)
	}
	if got := renderGuarded(t, o.encoded); got != want {
		t.Fatalf("%.60q gave %.200s, want %s", r.Commands, got, want)
	}
}

func (n *testNode) expectGuarded(r request.Request, want string) {
	n.t.Helper()
	c, result := n.execute(r)
	if err := c.Finish(); err != nil {
		n.t.Fatalf("%.60q: %v", r.Commands, err)
	}
	if got := renderGuarded(n.t, result); got != want {
		n.t.Fatalf("%.60q gave %.200s, want %s", r.Commands, got, want)
	}
}

func TestACopyGetsTheFirstReply(t *testing.T) {
	m := started()
	for range 2 {
		expectGuarded(t, m, guarded("incr a", "k1", 0), "1")
		expectGuarded(t, m, guarded("incr a; incr b", "k2", epoch+5), "[2 1]")
	}
	expect(t, m, `["2" "1"]`, "mget", "a", "b")

	theirs := guarded("incr a", "k1", 0)
	theirs.Once.Owner = "another"
	expectGuarded(t, m, theirs, "3")
}

func TestACopyOfAFailureDoesNotSucceed(t *testing.T) {
	m := started()
	expect(t, m, "OK", "set", "a", "text")
	whole, conditional := guarded("incr b; incr a", "k1", 0), guarded("incr b;", "k2", 0)
	whole.AllOrNothing = true
	conditional.Conditions = []request.Condition{{Command: commandIn("0", "get", "a"), Want: reply.AppendNull(nil)}}
	for range 2 {
		expectGuarded(t, m, whole, string(errNotInteger))
		expectGuarded(t, m, conditional, "null array")
		do(t, m, "del", "a")
	}
	expect(t, m, "0", "dbsize")
}

func TestAKeyServesOneRequest(t *testing.T) {
	m := started()
	expectGuarded(t, m, guarded("incr a; incr a", "k", 0), "[1 2]")
	strict := guarded("incr a; incr a", "k", 0)
	strict.AllOrNothing = true
	for _, r := range []request.Request{guarded("incr a", "k", 0), guarded("incr a; decr a", "k", 0), strict} {
		expectGuarded(t, m, r, "unrecorded: "+string(errKeyReused))
	}
	expect(t, m, `"2"`, "get", "a")
}

func TestOnlyAWriteIsGuardedAndOnlyByAKeyOfFitSize(t *testing.T) {
	read := guarded("get a", "k", 0)
	if _, route, err := Encode(nil, &read); err != nil || route.Guarded {
		t.Errorf("a read has the route %+v, and the error %v", route, err)
	}
	for size, fits := range map[int]bool{0: false, request.MaxOnceKeySize: true, request.MaxOnceKeySize + 1: false} {
		write := guarded("incr a", strings.Repeat("k", size), 0)
		if _, route, err := Encode(nil, &write); (err == nil) != fits || route.Guarded != fits {
			t.Errorf("with a key of %d bytes, a write has the route %+v, and the error %v", size, route, err)
		}
	}
}

func TestAReceiptLastsItsLife(t *testing.T) {
	m, r := started(), guarded("incr a", "k", 0)
	expectGuarded(t, m, r, "1")
	m.Advance(epoch + receiptLife - 1)
	expectGuarded(t, m, r, "1")
	m.store.SetTime(epoch + receiptLife) // with no sweep
	expectGuarded(t, m, r, "2")

	absent := do(t, m, "keyversion", "{a}absent").String()
	m.Advance(epoch + 2*receiptLife)
	expect(t, m, absent, "keyversion", "{a}absent")
	if rows := dataRows(m); rows != 1 {
		t.Errorf("%d rows are left", rows)
	}
}

func TestACopyIsRefusedOutsideItsWindow(t *testing.T) {
	m, r := started(), guarded("incr a", "k", epoch+10)
	for _, until := range []int64{-1, epoch, epoch + receiptLife + 1} {
		expectGuarded(t, m, guarded("incr a", "k", until), "unrecorded: "+request.UntimelyAt(epoch))
	}
	expectGuarded(t, m, r, "1")
	m.Advance(epoch + 9)
	expectGuarded(t, m, r, "1")
	m.Advance(epoch + 10)
	expectGuarded(t, m, r, "unrecorded: "+request.UntimelyAt(epoch+10))
	expect(t, m, `"1"`, "get", "a")
}

// The first write could otherwise run in a later try, after the second.
func TestNothingOvertakesAWriteThatLeftNoReceipt(t *testing.T) {
	m := started()
	run := encodeRun(t, guarded("set a first", "k1", epoch+receiptLife+1), guarded("set a second", "k2", 0))
	if got := decodeOutcomes(t, m.Apply(nil, run, 1)); got[1].verdict != request.Later {
		t.Errorf("the run gave %v", got)
	}
	expect(t, m, "null", "get", "a")
}

func TestALongReplyIsNotKept(t *testing.T) {
	m, r := started(), guarded("getdel a", "k", 0)
	value := strings.Repeat("v", request.MaxReceiptReply)
	expect(t, m, "OK", "set", "a", value)
	expectGuarded(t, m, r, `"`+value+`"`)
	expect(t, m, "OK", "set", "a", "new")
	expectGuarded(t, m, r, "UNCERTAIN an earlier try has run, but its reply was too large to keep")
	expect(t, m, `"new"`, "get", "a")
}

func TestAShardHoldsOnlySoManyReceipts(t *testing.T) {
	n := splitCluster(t, 1, 4000)
	n.expectGuarded(guarded("incr a", "early", 0), "1")
	var name keyspace.ReceiptName
	ballast := name.Key(slotA, make([]byte, keyspace.ReceiptIDSize))
	n.log(2, func(m *Machine) []byte {
		m.store.PutAtom(ballast, make([]byte, request.MaxReceiptBytes), epoch+10)
		m.store.Commit()
		return nil
	})
	refusal := "unrecorded: " + string(txn.ErrTooManyReceipts)
	n.expectGuarded(guarded("incr a; incr b", "late", 0), refusal)
	m := n.shards[2].head
	expectGuarded(t, m, guarded("incr a", "late", 0), refusal)
	expectGuarded(t, m, guarded("incr a", "early", 0), "1")
	expect(t, m, "2", "incr", "a")
	m.Advance(epoch + 10)
	expectGuarded(t, m, guarded("incr a", "late", 0), "3")
}

func TestCallersOwnKeysLeaveRoomForRemoteClients(t *testing.T) {
	n := splitCluster(t, 1, 4000)
	var name keyspace.ReceiptName
	n.log(2, func(m *Machine) []byte {
		m.store.PutAtom(name.Key(slotA, make([]byte, keyspace.ReceiptIDSize)), make([]byte, request.MaxReceiptBytes/2), epoch+10)
		m.store.Commit()
		return nil
	})
	refusal := "unrecorded: " + string(txn.ErrTooManyReceipts)
	n.expectGuarded(guarded("incr a; incr b", "own", 0), refusal)
	n.expectGuarded(guarded("incr a", "own", 0), refusal)
	n.expectGuarded(guarded("incr a; incr b", "remote 1", epoch+1000), "[1 1]")
	n.expectGuarded(guarded("incr a", "remote 2", epoch+1000), "2")
}

func TestReceiptsCannotBeSeenOrFlushed(t *testing.T) {
	m, r := started(), guarded("incr a", "k", 0)
	expectGuarded(t, m, r, "1")
	expect(t, m, `map["0" 1]`, "namespaces")
	expect(t, m, `map["used" 67 "limit" 0]`, "quota")
	expect(t, m, string(errNamespaceReserved), "copy", "a", "a", "db", "\x00")
	expect(t, m, string(errNamespaceReserved), "move", "a", "\x00x")
	inside := request.Request{Commands: []request.Command{commandIn("\x00", "keys", "*")}}
	if _, _, err := Encode(nil, &inside); err == nil {
		t.Error("a command may use the namespace of receipts")
	}

	expect(t, m, "OK", "flushall")
	for _, step := range []func(){func() {}, func() { m = restored(t, m) }, func() { drain(t, m) }} {
		step()
		expectGuarded(t, m, r, "1")
		expect(t, m, "map[]", "namespaces")
		expect(t, m, `map["used" 0 "limit" 0]`, "quota")
	}
}

func TestEverySlotCanNameAReceipt(t *testing.T) {
	var name keyspace.ReceiptName
	for slot := range slots.Count {
		if k := name.Key(slot, slices.Repeat([]byte("}"), keyspace.ReceiptIDSize)); Slot(k.Name) != slot {
			t.Fatalf("the receipt %q is not in slot %d", k.Name, slot)
		}
	}
}

func TestAReceiptMovesWithItsSlot(t *testing.T) {
	n := splitCluster(t, 1, 200)
	alone, across := guarded("incr a", "k1", 0), guarded("incr a; incr b", "k2", 0)
	n.expectGuarded(alone, "1")
	n.expectGuarded(across, "[2 1]")
	n.expect("flushall", "OK")
	n.startMove(2, 1, upperHalf)
	n.finishMove()
	n.restart(1)
	m := n.shards[1].local.Machine
	expectGuarded(t, m, alone, "1")
	expectGuarded(t, m, across, "[2 1]")
	expect(t, m, "0", "dbsize")
}

func TestAWriteAcrossShardsRunsOnceWhereverItsCoordinatorDies(t *testing.T) {
	for line, want := range map[string]string{"incr a; incr b": "[1 1]", "flushall; incr a; incr b": "[OK 1 1]"} {
		outcomes := map[bool]bool{}
		for life, finished := 0, false; !finished; life++ {
			n, r := splitCluster(t, uint64(life), 200), guarded(line, "k", epoch+1000)
			victim := n.newNode(2)
			victim.life = life
			c, result := victim.execute(r)
			finished, outcomes[victim.decided] = c.Finish() == nil && result != nil, true
			n.sweep()
			n.expectGuarded(r, want)
			n.expect("incr a; incr b", "[2 2]")
			n.expectGuarded(r, want)
			n.expect("mget a b; namespaces", `[["2" "2"] map["0" 2]]`)
		}
		if len(outcomes) != 2 {
			t.Errorf("%s: only %v happened", line, outcomes)
		}
	}
}

// A coordinator numbers a receipt while the shard goes on numbering deletions, so both may
// have one version.
func TestACoordinatorSeesAReceiptExpireWhateverItsVersion(t *testing.T) {
	for deletions := range 8 {
		n, r := splitCluster(t, 1, 4000), guarded("incr a; incr b", "k", epoch+10)
		others := numbered("{a}other", 8)
		for _, key := range others {
			n.apply(2, encodeRun(t, single("set", key, "v")))
		}
		n.after = func(m *txn.Message) {
			if m.Shard == 2 && m.Fetches && deletions > 0 {
				n.apply(2, encodeRun(t, single(append([]string{"del"}, others[:deletions]...)...)))
			}
		}
		n.expectGuarded(r, "[1 1]")

		n.log(1, func(m *Machine) []byte { m.Advance(epoch + 20); return nil })
		n.after, n.life = nil, 100
		n.expectGuarded(r, "unrecorded: "+request.UntimelyAt(epoch+20))
	}
}

func TestAHeldWriteWhoseConditionFailsLeavesNoReceipt(t *testing.T) {
	n, r := splitCluster(t, 1, 4000), guarded("incr a;", "k", 0)
	r.Hold, r.Conditions = 1, []request.Condition{{Command: commandIn("0", "get", "b"), Want: reply.AppendBulk(nil, "v")}}
	c := txn.NewCoordinator(n, &n.origin, 1)
	p, err := n.program(r)
	if err != nil {
		t.Fatal(err)
	}
	result, held, err := c.Hold(p, false)
	if err != nil || !held || renderGuarded(t, result) != "unrecorded: null array" {
		t.Fatalf("it gave %q, held: %v, error: %v", result, held, err)
	}
}
