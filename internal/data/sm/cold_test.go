package sm

import (
	"bytes"
	"errors"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/internal/data/rows"
)

func TestNoBudgetChangesAReplyOrAHash(t *testing.T) {
	reads := 0
	rapid.Check(t, func(t *rapid.T) {
		warm, grain := started(), rows.Grain{Rows: oneOf(t, []int{1, 5, 128}), Bytes: 2000}
		r := coldReplicaOf(t, New(0), oneOf(t, []int64{1, 6 << 10, 20 << 10}), grain)
		r.Advance(epoch)
		var late []func()
		for range 40 {
			happen := drawEvent(t)
			if oneIn(t, 3) {
				now := warm.Time() + 500
				run := encodeRun(t, drawRequest(t, allCommands), drawRequest(t, allCommands))
				r.foresee(func() { r.cold.ForeseeAdvance(now); r.cold.Foresee(run); r.cold.Foresee(damage(t, slices.Clone(run))) })
			}
			if want, got := happen(warm), r.happen(happen); !bytes.Equal(got, want) {
				t.Fatalf("replied %v, want %v", decodeOutcomes(t, got), decodeOutcomes(t, want))
			}
			r.withoutDisk(func() {
				next, _ := r.NextDeadline()
				if want, _ := warm.NextDeadline(); r.Hash() != warm.Hash() || r.Size() != warm.Size() || next != want {
					t.Fatalf("the hash, the size or the next deadline differs")
				}
			})

			query := drawRequest(t, readCommands)
			query.Stale = oneIn(t, 2)
			run, now := encodeRun(t, query), warm.Time()+oneOf(t, []int64{0, 500})
			want := warm.Read(nil, run, now, 1)
			check := func(got []byte) {
				if !bytes.Equal(got, want) {
					t.Fatalf("%q gave %v, want %v", query.Commands, decodeOutcomes(t, got), decodeOutcomes(t, want))
				}
			}
			check(r.read(run, now, 2))
			read := r.fork(run, now)
			late = append(late, func() { check(read()) })
		}
		for _, check := range late {
			check()
		}
		requireEqual(t, warm, r.Machine)
		requireEqual(t, warm, r.restarted().Machine)
		r.close()
		reads += r.reads
	})
	if reads == 0 {
		t.Fatal("nothing was ever on disk")
	}
}

// The other store of a move is not sent the table of deadlines, and works it out.
func TestTheTableOfDeadlinesFollowsFromTheKeys(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, other := drawMachine(t), keyspace.New(0, slots.Range{})
		changes, err := m.store.Export(slots.All, 1).Copy(keyspace.Volume{Rows: 1 << 30, Bytes: 1 << 30}, nil)
		if other.Stage(slots.All); err != nil || !other.Import(changes) {
			t.Fatalf("the rows were refused: %v", err)
		}
		other.Serve(m.store.Legacy())
		want, _ := other.NextWork()
		if got, _ := m.store.NextWork(); other.Tree().Hash() != m.store.Tree().Hash() || got != want {
			t.Fatalf("%d rows with work at %d, want %d at %d", m.store.Tree().Len(), got, other.Tree().Len(), want)
		}
	})
}

const coldKeys = 2000

// coldStore has keys in a few slots, nearly all on disk, whose deadlines are in no order.
func coldStore(t *testing.T, valueSize int) (r *coldReplica, names []string) {
	r = coldReplicaOf(t, New(0), 128<<10, rows.Grain{Rows: 16, Bytes: 16 << 10})
	r.Advance(epoch)
	value := strings.Repeat("v", valueSize)
	for i := range coldKeys {
		names = append(names, "{"+strconv.Itoa(i%10)+"}"+strconv.Itoa(i))
		do(t, r.Machine, "set", names[i], value, "px", strconv.Itoa(1000+i*7%coldKeys))
		do(t, r.Machine, "hset", "dict", names[i], value)
	}
	r.save()
	if r.tree.Cold() < 2*coldKeys {
		t.Fatalf("only %d rows are on disk", r.tree.Cold())
	}
	t.Cleanup(r.close)
	return r, names
}

func TestCommonWritesAreForeseen(t *testing.T) {
	r, names := coldStore(t, 100)
	for i, line := range []string{
		"set KEY v", "set KEY v px 2000", "set KEY-new v px 2000", "append KEY v", "del KEY", "getdel KEY", "pexpire KEY 1500",
		"persist KEY", "hset dict KEY v", "hdel dict KEY",
	} {
		var run []request.Request
		for _, name := range names[i*20:][:20] {
			run = append(run, requestOf(strings.ReplaceAll(line, "KEY", name)))
		}
		run[0].Once = &request.Once{Key: line}
		if r.apply(encodeRun(t, run...)); r.waits > 0 {
			t.Fatalf("%s waited for the disk %d times", line, r.waits)
		}
		r.save()
	}
	r.withoutDisk(func() { expect(t, r.Machine, "OK", "flushdb") })
}

func TestHotKeysNeedNoDisk(t *testing.T) {
	r, names := coldStore(t, 100)
	var writes, reads []request.Request
	for _, name := range names[:10] {
		writes = append(writes, single("append", name, "v"), single("set", name, "v", "nx", "px", "1500"), single("hset", "dict", name, "v"))
		reads = append(reads, single("get", name), single("keyversion", name+"-absent"), single("hget", "dict", name))
	}
	for round := range 20 {
		before := r.reads
		r.apply(encodeRun(t, writes...))
		r.read(encodeRun(t, reads...), epoch, 3)
		if round > 2 && r.reads > before {
			t.Fatalf("round %d read the disk %d times", round, r.reads-before)
		}
		r.read(encodeRun(t, single("get", names[100+round])), epoch, 3)
		r.save()
	}
}

func TestSweepsFetchManyRowsAtOnce(t *testing.T) {
	for name, sweep := range map[string]func(*coldReplica){
		"expiry": func(r *coldReplica) { r.store.SetTime(epoch + 5000) },
		"flush":  func(r *coldReplica) { do(t, r.Machine, "flushall") },
	} {
		r, _ := coldStore(t, 100)
		r.tree.SetBudget(1 << 20)
		sweep(r)
		for _, more := r.NextDeadline(); more; _, more = r.NextDeadline() {
			r.advance(0)
			r.save()
		}
		if r.store.Keys() > 1 || r.waits > coldKeys/20 {
			t.Errorf("%s left %d keys, and waited %d times", name, r.store.Keys(), r.waits)
		}
	}
}

func TestAStepOfExpiryIsBoundedInBytes(t *testing.T) {
	m, value := started(), strings.Repeat("v", 1<<20)
	for _, name := range numbered("k", 12) {
		do(t, m, "set", name, value, "px", "1")
	}
	if m.Advance(epoch + 1); m.store.Keys() != 4 {
		t.Fatalf("%d of 12 keys of 1 MiB are left, want all but 8", m.store.Keys())
	}
}

// A heapProbe is a disk that looks at the heap when a walk is nearly through.
type heapProbe struct {
	*testDisk
	left int
	live uint64
}

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func (p *heapProbe) Scan(first, last []byte, yield func(key, value []byte) bool) error {
	return p.testDisk.Scan(first, last, func(key, value []byte) bool {
		if p.left--; p.left == 0 {
			p.live = liveHeap()
		}
		return yield(key, value)
	})
}

func TestListingNamesKeepsNoValuesInMemory(t *testing.T) {
	const valueSize = 4000
	r, _ := coldStore(t, valueSize)
	for _, line := range []string{"keys *", "scan 0 count 9999", "hkeys dict", "hscan dict 0 count 9999 novalues"} {
		probe := &heapProbe{testDisk: r.disk, left: coldKeys * 9 / 10}
		r.tree.SetDisk(probe)
		before := liveHeap()
		r.fork(encodeRun(t, requestOf(line)), epoch)()
		if probe.live == 0 || probe.live > before+coldKeys*valueSize/4 {
			t.Errorf("%s took the heap from %d to %d bytes", line, before, probe.live)
		}
	}
}

func TestALongReadCanBeInterrupted(t *testing.T) {
	r, _ := coldStore(t, 10)
	run, last := encodeRun(t, requestOf("keys *")), r.reads+5
	f := r.cold.Fork(run)
	defer f.Release()
	_, err := f.Read(run, epoch, 1, func() error {
		if r.reads >= last {
			return errKilled
		}
		return nil
	})
	if !errors.Is(err, errKilled) || r.reads != last {
		t.Fatalf("it went on for %d reads of the disk, and gave %v", r.reads-last, err)
	}
}

func TestAColdPinIsReadByForksAndHoldsItsFiles(t *testing.T) {
	n := splitCluster(t, 2, 300)
	members := numbered("m", 60)
	n.expect("set a 1; sadd long "+strings.Join(members, " "), "[OK 60]")
	want := []string{"0:a=1"}
	for _, m := range members {
		want = append(want, "0:long."+m)
	}
	catchUp := func() {
		for id, s := range n.shards {
			n.catchUp(id, len(s.unapplied))
			s.local.save()
		}
	}
	catchUp()
	reading := n.pin(keyspace.Selection{})
	n.expect("flushall", "OK")
	n.advanceAll(epoch + 1)
	catchUp()

	var got []string
	reads := 0
	for m, more := reading.Next(); more; m, more = reading.Next() {
		r := n.shards[m.Shard].local
		before := r.reads
		excerpts, err := reading.Take(r.read(m.Data, n.now, 1))
		if reads += r.reads - before; err != nil {
			t.Fatal(err)
		}
		for _, e := range excerpts {
			got = append(got, linesOf(e)...)
		}
	}
	if slices.Sort(got); reads == 0 || !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Fatalf("%d reads of the disk gave %q", reads, got)
	}
	for _, s := range n.shards {
		s.local.close()
	}
}

func TestAnExportFollowsWhatChangesWhileItWaitsForTheDisk(t *testing.T) {
	r, names := coldStore(t, 10)
	export, other := r.store.Export(slots.All, 1<<20), keyspace.New(0, slots.Range{})
	other.Stage(slots.All)
	send := func(changes []keyspace.Change, err error) {
		if err != nil || !other.Import(changes) {
			t.Fatalf("a batch was refused: %v", err)
		}
	}
	// Keys come while a batch is read, within it and on both sides, and most go before the next.
	var passing []string
	aside := func(job func() error, ended func()) error {
		defer ended()
		passing = passing[:0]
		for _, name := range names[:20] {
			passing = append(passing, name+"-"+strconv.Itoa(r.reads))
			expect(t, r.Machine, "OK", "set", passing[len(passing)-1], "v", "px", "700")
		}
		r.save()
		return job()
	}
	calm := func(job func() error, ended func()) error {
		defer ended()
		return job()
	}
	limit := keyspace.Volume{Rows: 300, Bytes: 1 << 20}
	for through := false; !through; _, through = export.Copied() {
		send(export.Copy(limit, aside))
		send(export.CatchUp(limit, calm))
		expect(t, r.Machine, "10", append([]string{"del"}, passing[:10]...)...)
	}
	cut, err := export.Drain(limit, calm)
	for _, changes := range cut {
		send(changes, err)
	}
	if other.Tree().Hash() != r.tree.Hash() {
		t.Fatalf("the other store has %d rows for %d", other.Tree().Len(), r.tree.Len())
	}
}

// This one is for the race detector.
func TestAForkSharesNothingThatChanges(t *testing.T) {
	r := newColdReplica(t, started(), 0)
	write := func(i int) {
		do(t, r.Machine, "set", "k"+strconv.Itoa(i), "v", "px", strconv.Itoa(1+i%50))
		do(t, r.Machine, "sadd", "s", strconv.Itoa(i))
	}
	var queries []request.Request
	for _, line := range []string{"keys *", "dbsize", "namespaces", "nsquota", "randomkey", "smembers s"} {
		q := requestOf(line)
		q.Stale = true
		queries = append(queries, q)
	}
	run := encodeRun(t, queries...)
	for i := range 200 {
		write(i)
	}
	r.store.SetTime(epoch + 10)
	want, read, got := r.Read(nil, run, 0, 1), r.fork(run, 0), make(chan []byte)
	go func() { got <- read() }()
	for i := range 200 {
		write(100 + i)
		r.Advance(epoch + int64(i))
	}
	if !bytes.Equal(<-got, want) {
		t.Fatal("the fork has changed")
	}
}

func TestARecoveryRaisesVersionsWithoutLoadingTheKeys(t *testing.T) {
	r, names := coldStore(t, 100)
	r.store.Flush(slots.Set{{Start: Slot([]byte(names[1])), End: Slot([]byte(names[1])) + 1}}, nil)
	r.store.Commit()
	spared := slots.Range{Start: Slot([]byte(names[2])), End: Slot([]byte(names[2])) + 1}
	version := do(t, r.Machine, "keyversion", names[2]).String()
	r.withoutDisk(func() { r.store.BeginGeneration(1, slots.Set{slots.All}.Without(spared)) })

	m := r.restarted().Machine
	if got := do(t, m, "keyversion", names[0]).reply.Int; got>>48 != 1 {
		t.Errorf("an exposed key has version %x", got)
	}
	expect(t, m, "0", "exists", names[1])
	expect(t, m, version, "keyversion", names[2])
}

// No read-ahead helps here, and each wait holds up the shard's writes.
func TestReclaimingAFewKeysInEachSlotIsForeseen(t *testing.T) {
	r := coldReplicaOf(t, New(0), 1, rows.Grain{Rows: 16, Bytes: 16 << 10})
	t.Cleanup(r.close)
	r.Advance(epoch)
	for i := range coldKeys {
		do(t, r.Machine, "set", strconv.Itoa(i), strings.Repeat("v", 1000), "ex", "1000")
	}
	r.save()
	r.tree.SetBudget(16 << 20)
	do(t, r.Machine, "flushall")
	cold := r.tree.Cold()
	for _, more := r.NextDeadline(); more; _, more = r.NextDeadline() {
		r.advance(0)
	}
	if cold < coldKeys || r.tree.Cold() > 0 || r.waits > coldKeys/20 {
		t.Errorf("%d of %d cold rows are left, after %d waits", r.tree.Cold(), cold, r.waits)
	}
}
