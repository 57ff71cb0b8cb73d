package sm

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/internal/data/txn"
)

// A testNode coordinates over a cluster, and lets its move go on between any two ops.
type testNode struct {
	*cluster
	origin txn.Origin
	now    int64 // the least time of any shard that it reaches
	// life is how many more ops it sends before it dies, if not negative.
	life    int
	unsent  []func() // the ops that were on their way by then
	decided bool     // a deciding op has run
	traffic int      // bytes, both ways
	guess   uint32   // at who has the slots that nobody serves
	// after, if set, runs after each op that it sends.
	after func(*txn.Message)
}

// newNode's lease is over at once, so that any resolver may take over.
func (c *cluster) newNode(id uint64) *testNode {
	origin := txn.Origin{ID: id, ChunkSize: c.chunkSize, OnBuckets: func(keyspace.Key, int) {}}
	return &testNode{cluster: c, origin: origin, now: epoch, life: -1}
}

func (n *testNode) Owner(slot int) uint32 {
	for id := uint32(1); id <= shardCount; id++ {
		if n.shards[id].head.Source().Serving().Has(slot) {
			return id
		}
	}
	return 1 + n.guess
}

func (*testNode) Redirect(slots.Range, uint32) {}

func (n *testNode) Exchange(messages []txn.Message) error {
	n.guess = n.Uint32N(shardCount)
	for _, i := range n.Perm(len(messages)) {
		m, now := &messages[i], n.now
		send := func() {
			m.Result = n.log(m.Shard, func(machine *Machine) []byte {
				if machine.store.SetTime(now); m.Path != txn.Logged {
					return machine.Read(nil, m.Data, now, 1)
				}
				return machine.Apply(nil, m.Data, 1)
			})
		}
		if n.life == 0 {
			n.unsent = append(n.unsent, send)
			continue
		}
		n.life--
		send()
		n.traffic += len(m.Data) + len(m.Result)
		n.decided = n.decided || m.Decides && request.Verdict(m.Result[0]) == request.Answered
		if n.step(); n.after != nil {
			n.after(m)
		}
	}
	return n.Sleep(0)
}

func (*testNode) Reach(*probe.Probe) {}

func (*testNode) Release() {}

func (n *testNode) Sleep(time.Duration) error {
	if n.life == 0 {
		return errKilled
	}
	return nil
}

func (*testNode) Compute(work func()) error {
	work()
	return nil
}

func (n *testNode) program(r request.Request) (*txn.Program, error) {
	return NewProgram(encodeRun(n.t, r), r.Interpreter)
}

// execute leaves the coordinator to be finished. Its reply is nil if the node has died.
func (n *testNode) execute(r request.Request) (*txn.Coordinator, []byte) {
	c := txn.NewCoordinator(n, &n.origin, n.Uint64())
	p, err := n.program(r)
	var result []byte
	if err == nil {
		result, err = c.Execute(p, func([]txn.Use) error { return nil })
	}
	if err != nil && !errors.Is(err, errKilled) {
		result = reply.AppendError(nil, err.Error())
	}
	return c, result
}

func (n *testNode) coordinate(r request.Request) reply.Value {
	c, result := n.execute(r)
	v, err := reply.Decode(result)
	if err := errors.Join(err, c.Finish()); err != nil {
		n.t.Fatalf("%.200q: %v", r.Commands, err)
	}
	return v
}

func (n *testNode) expect(line, want string) {
	n.t.Helper()
	if got := render(n.coordinate(parseLine(line))); got != want {
		n.t.Fatalf("%.100s gave %.200s, want %s", line, got, want)
	}
}

// sweep does what the shards' leaders do about the traces of dead coordinators.
func (n *testNode) sweep() {
	for quiet := false; !quiet; n.step() {
		quiet = true
		for id := uint32(1); id <= shardCount; id++ {
			m := n.shards[id].head
			quiet = quiet && (m.shard.Frozen().Len() == 0 || m.store.Quiet())
			for _, trace := range m.Participant().Traces() {
				if quiet = false; txn.Resolve(n, n.chunkSize, id, trace) != nil {
					n.t.Fatalf("resolving %v failed", trace.Attempt)
				}
			}
		}
	}
}

// splitCluster has the key "b" on shard 1, and "a" on shard 2.
func splitCluster(t *testing.T, seed uint64, chunkSize int) *testNode {
	c := newCluster(t, seed)
	t.Cleanup(c.close)
	c.chunkSize = chunkSize
	c.startMove(1, 2, upperHalf)
	c.finishMove()
	return c.newNode(1)
}

func TestACoordinatorMayDieAtAnyStep(t *testing.T) {
	const before, after = `["1" "2" null 40 0]`, `[null "x" "1" 0 40]`
	for _, lateOps := range []bool{false, true} {
		outcomes := map[string]bool{}
		for life, finished := 0, false; !finished; life++ {
			n := splitCluster(t, uint64(life), 200)
			n.expect("mset a 1 b 2; sadd {a}s "+strings.Join(numbered("m", 40), " "), "[OK 40]")
			victim := n.newNode(2)
			victim.life = life
			c, result := victim.execute(parseLine("rename a c; set b x; rename {a}s {b}s; spread {b}s set 3"))
			finished = c.Finish() == nil && result != nil

			n.startMove(2, 3, upperHalf)
			n.sweep()
			for i := 0; lateOps && i < len(victim.unsent); i++ {
				victim.unsent[i]()
				n.sweep()
			}
			want := map[bool]string{false: before, true: after}[victim.decided]
			n.expect("get a; get b; get c; scard {a}s; scard {b}s", want)
			outcomes[want] = true
		}
		if len(outcomes) != 2 {
			t.Errorf("only %v happened", outcomes)
		}
	}
}

func TestACommittedWriteHoldsUpItsReaders(t *testing.T) {
	n := splitCluster(t, 1, 4000)
	n.expect("set b old px 10", "OK")
	c, _ := n.execute(parseLine("set a new; persist b; set {b}2 new"))
	m := n.shards[1].head
	n.log(1, func(m *Machine) []byte { m.Advance(epoch + 20); return nil })
	for _, line := range []string{"get b", "del b", "dbsize", "flushall"} {
		if got := decodeOutcomes(t, n.apply(1, encodeRun(t, parseLine(line))))[0]; got.verdict == request.Answered {
			t.Errorf("%s gave %v", line, got)
		}
	}
	expect(t, m, "null", "get", "{b}free")
	if err := c.Finish(); err != nil {
		t.Fatal(err)
	}
	expect(t, m, `["old" "new"]`, "mget", "b", "{b}2")
}

func TestALargeCollectionIsNotShippedForOneElement(t *testing.T) {
	n := splitCluster(t, 1, 4000)
	n.expect("sadd a "+strings.Join(numbered("m", 20_000), " "), "20000")
	n.expect("set {a}big "+strings.Repeat("v", 100_000), "OK")
	for _, spreadOver := range []string{"0", "4"} {
		n.expect("spread a set "+spreadOver+"; sadd a m1; del b", "[OK "+map[string]string{"0": "0 0", "4": "1 1"}[spreadOver]+"]")
		for _, line := range []string{
			"smove a b m1", "sismember a m2; get b", "spop a; exists b", "srandmember a -5; exists b", "sinter a b",
			"scard a; exists {a}big b", "sscan a 0; exists b", "expire a 1000; exists b", "spexpire a 90000 members 1 m3; exists b",
		} {
			n.traffic = 0
			if n.coordinate(parseLine(line)); n.traffic > 5000 {
				t.Errorf("over %s buckets, %s moved %d bytes", spreadOver, line, n.traffic)
			}
		}
	}
}

func TestAScriptGetsWholeRepliesFromAListThatIsNotAtHand(t *testing.T) {
	n := splitCluster(t, 1, 1)
	n.expect("rpush a "+strings.Join(numbered("e", 500), " "), "500")
	script, _ := asScript(parseLine("llen a; rpoplpush a b; lpop a; lmpop 1 a left"))
	if got := render(n.coordinate(script)); got != `[500 "e499" "e0" ["a" ["e1"]]]` {
		t.Errorf("the script gave %s", got)
	}
}

func TestRandomPicksAcrossShardsAreFair(t *testing.T) {
	const members, rounds = 60, 1500
	n := splitCluster(t, 1, 4000)
	n.expect("spread a set 3; sadd a "+strings.Join(numbered("m", members), " "), "[OK 60]")
	counts := map[string]int{}
	for range rounds {
		picked := n.coordinate(parseLine("sadd a new; srem a m0; srandmember a 4; srem a new; sadd a m0")).Items[2].Items
		if len(slices.CompactFunc(picked, func(a, b reply.Value) bool { return string(a.Bytes) == string(b.Bytes) })) != 4 {
			t.Fatalf("picked %v", picked)
		}
		for _, member := range picked {
			counts[string(member.Bytes)]++
		}
	}
	// Each is expected 100 times, give or take 10.
	if all := slices.Collect(maps.Values(counts)); len(all) != members || counts["m0"] > 0 || slices.Min(all) < 60 || slices.Max(all) > 140 {
		t.Errorf("picked %v", counts)
	}
	if popped := n.coordinate(parseLine("spop a 59")).Items; len(popped) != 59 {
		t.Errorf("popped %d", len(popped))
	}
	n.expect("scard a", "1")
}

func TestASpreadKeysVersionOnlyGrows(t *testing.T) {
	n := splitCluster(t, 1, 4000)
	last := int64(-1)
	for _, line := range []string{
		"sadd a x", "spread a set 4", "sadd a 1 2 3 4 5 6", "sadd a 7; sadd a 8; srem a 1", "expire a 100", "spread a set 2", "del a",
		"spread a hash 3", "hset a 1 1; hset a 2 2; hset a 3 3; hset a 4 4; hset a 5 5; hset a 6 6", "flushall", "spread a set 2", "set a v",
	} {
		told := n.coordinate(parseLine(line + "; keyversion a")).Items
		stored := n.coordinate(parseLine("keyversion a")).Int
		if exists := line != "del a" && line != "flushall"; stored <= last || exists && told[len(told)-1].Int != stored {
			t.Fatalf("after %s the version went from %d to %d, and was said to be %d", line, last, stored, told[len(told)-1].Int)
		}
		last = stored
	}
}

func TestARequestPastALimitIsRefusedWhole(t *testing.T) {
	n := splitCluster(t, 1, 1<<20)
	n.shards[2].head.store.AdoptQuota(keyspace.Quota{Serial: 1, Bytes: 1000})
	n.shards[2].local.store.AdoptQuota(keyspace.Quota{Serial: 1, Bytes: 1000})
	half := strconv.Itoa(request.MaxValueSize - 1)
	for line, want := range map[string]string{
		"set b 1; set a " + strings.Repeat("v", 500): "OOM",
		"set b 1; quota": "ERR QUOTA",
		"setrange b " + half + " x; setrange {b}2 " + half + " x; set a v":                  "bytes written",
		"set b 1; exists " + strings.Join(numbered("k", request.MaxLockedKeys), " ") + " a": "keys and buckets",
	} {
		if got := render(n.coordinate(parseLine(line))); !strings.Contains(got, want) {
			t.Errorf("%.60s gave %.200s", line, got)
		}
		n.expect("dbsize;", "[0]")
	}
}

// Each shard numbers its own collections, so two that meet after a move may share a number.
func TestSetsFromTwoShardsStayDistinctOnOne(t *testing.T) {
	n := splitCluster(t, 1, 4000)
	n.expect("sadd a x; sadd b y", "[1 1]")
	n.startMove(2, 1, upperHalf)
	n.finishMove()
	m := n.shards[1].head
	expect(t, m, "0", "sintercard", "2", "a", "b")
	expect(t, m, "2", "sunionstore", "c", "a", "b")
	expect(t, m, "1", "smove", "a", "b", "x")
	expect(t, m, "2", "scard", "b")
}

func TestALongReadUnderWritesTakesLocks(t *testing.T) {
	n := splitCluster(t, 1, 4000)
	n.expect("sadd a "+strings.Join(numbered("m", 2000), " "), "2000")
	read := parseLine("sunion a b")
	n.traffic = 0
	n.coordinate(read)
	undisturbed, writes := n.traffic, 0

	n.traffic, n.after = 0, func(*txn.Message) {
		if writes++; n.traffic > 2*undisturbed {
			t.Fatalf("it has moved %d bytes, and needs %d", n.traffic, undisturbed)
		}
		n.apply(2, encodeRun(t, single([]string{"srem", "sadd"}[writes%2], "a", "busy")))
	}
	if got := len(n.coordinate(read).Items); got != 2000 && got != 2001 {
		t.Errorf("it found %d members", got)
	}
}

func TestACollectionCanSitOutAFlushInAnotherNamespace(t *testing.T) {
	n := splitCluster(t, 1, 4000)
	n.expect("sadd b x y; set a 1", "[2 OK]")
	n.coordinate(request.Request{Transaction: true, Commands: []request.Command{
		commandIn("0", "move", "b", "other"), commandIn("0", "flushdb"), commandIn("other", "move", "b", "0"),
	}})
	n.expect("scard b; dbsize", "[2 1]")
}

func TestTooManyBucketsAreRefusedBeforeAnyIsLocked(t *testing.T) {
	n := splitCluster(t, 1, 1<<20)
	var line string
	for _, key := range numbered("s", 4*request.MaxLockedKeys/request.MaxBuckets) {
		line += "spread " + key + " set " + strconv.Itoa(request.MaxBuckets) + ";"
	}
	if got := render(n.coordinate(parseLine(line))); !strings.Contains(got, "keys and buckets") || n.traffic > request.MaxLockedKeys {
		t.Errorf("it gave %.200s after moving %d bytes", got, n.traffic)
	}
	n.expect("dbsize;", "[0]")
}

func TestACoordinatorThatStopsWaitingForItsDecisionUnlocks(t *testing.T) {
	outcomes := map[bool]bool{}
	for life, finished := 0, false; !finished; life++ {
		n := splitCluster(t, uint64(life), 200)
		n.life, n.origin.Lease = life, time.Hour
		c, result := n.execute(parseLine("mset a 1 b 2"))
		finished, n.life = result != nil, -1
		if err := c.Finish(); err != nil {
			t.Fatal(err)
		}
		for id, s := range n.shards {
			if !s.head.store.Quiet() {
				t.Fatalf("after %d ops, shard %d is left with %v", life, id, s.head.Participant().Traces())
			}
		}
		decided := n.decided
		for _, send := range n.unsent {
			send()
		}
		n.log(1, func(m *Machine) []byte { m.Advance(epoch + 2*time.Hour.Milliseconds()); return nil })
		n.log(2, func(m *Machine) []byte { m.Advance(epoch + 2*time.Hour.Milliseconds()); return nil })
		n.sweep()
		n.expect("mget a b", map[bool]string{false: "[null null]", true: `["1" "2"]`}[decided])
		outcomes[decided] = true
	}
	if len(outcomes) != 2 {
		t.Errorf("only %v happened", outcomes)
	}
}

// A single entry with all the edits would hold up heartbeats and renewals for too long.
func TestALargeCommitGoesInParts(t *testing.T) {
	const chunkSize, members = 200, 1000
	outcomes := map[bool]bool{}
	for life, finished := 0, false; !finished; life += 7 {
		n := splitCluster(t, uint64(life), chunkSize)
		n.expect("sadd a "+strings.Join(numbered("m", members), " "), strconv.Itoa(members))
		victim := n.newNode(2)
		victim.life = 150 + life
		victim.after = func(m *txn.Message) {
			if size := len(m.Data) + len(m.Result); size > 12*chunkSize {
				t.Fatalf("%s moved %d bytes", m.Step(), size)
			}
		}
		c, result := victim.execute(parseLine("rename a b"))
		finished = c.Finish() == nil && result != nil

		n.restart(2)
		n.startMove(2, 3, upperHalf)
		n.finishMove()
		n.after = victim.after
		n.sweep()
		n.expect("scard a; scard b", map[bool]string{false: "[1000 0]", true: "[0 1000]"}[victim.decided])
		outcomes[victim.decided] = true
	}
	if len(outcomes) != 2 {
		t.Errorf("only %v happened", outcomes)
	}
}
