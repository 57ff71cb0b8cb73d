package handoff

import (
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// Package sm tests moves under commands and faults. These tests are about single
// ops, and about what a move costs.

// A pair is a sender with every slot, a receiver with none, and their Env.
type pair struct {
	from, to *Shard
	order    Order
	clock    time.Duration
	ops      []sentOp
	// meanwhile runs whenever the mover waits.
	meanwhile     func()
	copied, total int64
	longest       time.Duration // of the real time that applying an op took
}

type sentOp struct {
	kind kind
	rows int
}

func newPair() *pair {
	return &pair{
		from: NewShard(keyspace.New(0, slots.All)), to: NewShard(keyspace.New(0, slots.Range{})),
		order: Order{Move: 1, To: 2, Slots: slots.All}, meanwhile: func() {},
	}
}

func (p *pair) Order() (Order, bool)                         { return p.order, true }
func (p *pair) Now() time.Duration                           { return p.clock }
func (*pair) Reach(*probe.Probe)                             {}
func (p *pair) Progress(_ uint64, copied, total int64)       { p.copied, p.total = copied, total }
func (p *pair) AtSender(run []byte) ([]byte, error)          { return p.at(p.from, run) }
func (p *pair) AtShard(_ uint32, run []byte) ([]byte, error) { return p.at(p.to, run) }

func (p *pair) at(s *Shard, run []byte) ([]byte, error) {
	o, _ := decodeOp(run)
	p.ops = append(p.ops, sentOp{o.kind, len(o.changes)})
	start := time.Now()
	result := s.Apply(nil, run)
	p.longest = max(p.longest, time.Since(start))
	return result, p.Sleep(0)
}

func (p *pair) Sleep(d time.Duration) error {
	if p.clock += d; p.clock > time.Hour {
		return errors.New("the move does not end")
	}
	p.to.store.Reclaim(1000)
	p.to.store.Commit()
	p.meanwhile()
	p.from.store.Commit()
	return nil
}

func (*pair) Aside(func() error, func()) error {
	return errors.New("a store without a budget has waited for the disk")
}

// sent counts the ops of a kind, and their rows.
func (p *pair) sent(k kind) (ops, rows int) {
	for _, o := range p.ops {
		if o.kind == k {
			ops, rows = ops+1, rows+o.rows
		}
	}
	return ops, rows
}

func (p *pair) move(t testing.TB, chunkSize int) {
	t.Helper()
	if err := Run(p, p.from, chunkSize); err != nil {
		t.Fatal(err)
	}
	if move, moved := p.from.Finished(); move != 1 || !moved || !p.to.Serving().Covers(p.order.Slots) {
		t.Fatalf("finished %d, moved %t, and the receiver serves %v", move, moved, p.to.Serving())
	}
}

func key(name string) keyspace.Key { return keyspace.NewKey([]byte("0"), []byte(name)) }

func (p *pair) putKeys(prefix string, n int, deadline func(i int) int64) {
	for i := range n {
		p.from.store.PutAtom(key(prefix+strconv.Itoa(i)), []byte("value"), deadline(i))
		p.from.store.Commit()
	}
}

func never(int) int64 { return keyspace.Never }

func (p *pair) putDict(name string, fields int) {
	dict := (&keyspace.View{Store: p.from.store}).Create(key(name), keyspace.Dict)
	for i := range fields {
		dict.Put(keyspace.Element{Name: []byte(strconv.Itoa(i)), Value: []byte("value")})
	}
	dict.Save()
	p.from.store.Commit()
}

func reclaimAll(s *Shard) (longest time.Duration) {
	for at, ok := s.store.NextWork(); ok && at == 0; at, ok = s.store.NextWork() {
		start := time.Now()
		s.store.Reclaim(2048)
		s.store.Commit()
		longest = max(longest, time.Since(start))
	}
	return longest
}

func TestFreezeSpansThreeOps(t *testing.T) {
	p := newPair()
	p.putKeys("k", 1000, never)
	p.meanwhile = func() {
		if p.from.ServingAll() {
			p.putKeys("k", 3, never)
		}
	}
	size := p.from.store.Size()
	p.move(t, 1000)
	last := p.ops[len(p.ops)-3:]
	if last[0].kind != freeze || last[1].kind != activate || last[1].rows != 3 || last[2].kind != release {
		t.Errorf("the move ended with %+v", last)
	}
	if p.copied != size || p.total != size || p.to.store.Size() != size {
		t.Errorf("copied %d of %d, and %d arrived, want %d", p.copied, p.total, p.to.store.Size(), size)
	}
}

func TestRateAndPause(t *testing.T) {
	p := newPair()
	p.putKeys("k", 1000, never)
	size := 0
	for key, value := range p.from.Snapshot() {
		size += len(key) + len(value)
	}
	p.order.Rate = int64(size / 10)
	var opsAtPause int
	p.meanwhile = func() {
		if p.order.Paused && len(p.ops) != opsAtPause {
			t.Fatal("the mover went on during a pause")
		}
		p.order.Paused, opsAtPause = 3*time.Second <= p.clock && p.clock < 8*time.Second, len(p.ops)
	}
	p.move(t, 200)
	if attempts, _ := p.sent(prepare); attempts != 1 || p.clock < 14*time.Second || p.clock > 16*time.Second {
		t.Errorf("ten seconds of copying and five of pause took %v and %d attempts", p.clock, attempts)
	}
}

func TestBacklogPastItsMemoryStartsANewAttempt(t *testing.T) {
	p := newPair()
	p.putKeys("k", 100, never)
	p.meanwhile = func() {
		if p.copied > p.total/2 && p.from.store.Size() == p.total && p.from.outgoing.Attempt == 1 {
			p.putKeys("burst", 2000, never)
		}
	}
	p.move(t, 100)
	count := (&keyspace.View{Store: p.to.store}).Count(p.to.Serving(), []byte("0"))
	if attempts, _ := p.sent(prepare); attempts != 2 || count != 2100 {
		t.Errorf("%d keys arrived in %d attempts", count, attempts)
	}
}

func TestSteadyWritesNeitherOverflowNorPreventTheFreeze(t *testing.T) {
	for name, write := range map[string]func(p *pair){
		"ever new keys":       func(p *pair) { p.putKeys(strconv.Itoa(len(p.ops))+":", 3, never) },
		"more than is copied": func(p *pair) { p.putKeys("k", 50, never) },
	} {
		p := newPair()
		p.putKeys("k", 3000, never)
		p.meanwhile = func() {
			if len(p.ops) > 10_000 {
				t.Fatalf("%s: the move does not end", name)
			}
			if p.from.ServingAll() {
				write(p)
			}
		}
		p.move(t, 128)
		if attempts, _ := p.sent(prepare); attempts != 1 {
			t.Errorf("%s: %d attempts", name, attempts)
		}
	}
}

func TestWhatIsDeletedAtOnceIsNotSentRowByRow(t *testing.T) {
	const many = 5000
	for name, remove := range map[string]func(*keyspace.Store){
		"delete": func(s *keyspace.Store) { s.Delete(key("{a}dict")) },
		"flush":  func(s *keyspace.Store) { s.Flush(s.Served(), nil) },
	} {
		p := newPair()
		p.putDict("{a}dict", many)
		p.putKeys("{a}", many, never)
		var size int64
		p.meanwhile = func() {
			if p.copied > p.total*9/10 && p.from.store.Size() == p.total {
				remove(p.from.store)
				p.from.store.Commit()
				reclaimAll(p.from)
				size = p.from.store.Size()
			}
		}
		p.move(t, 1000)
		reclaimAll(p.to)
		left := 0
		for range p.to.Snapshot() {
			left++
		}
		// Beyond its keys the receiver has its scalars, its moves and the slot's last deletion.
		keys := (&keyspace.View{Store: p.to.store}).Count(p.to.Serving(), []byte("0"))
		if _, rows := p.sent(chunk); rows > 2*many || p.to.store.Size() != size || left != int(keys)+3 {
			t.Errorf("%s: sent %d rows, and left %d rows of size %d for %d keys", name, rows, left, p.to.store.Size(), keys)
		}
	}
}

func TestOpsOutOfTurn(t *testing.T) {
	const refused status = 0
	p := newPair()
	p.putKeys("k", 1, never)
	export := p.from.store.Export(slots.All, 1000)
	rows, _ := export.Copy(keyspace.Volume{Rows: 1, Bytes: 1}, p.Aside)
	for i, step := range []struct {
		at            *Shard
		kind          kind
		move, attempt uint64
		chunks        uint64
		want          status
	}{
		{p.to, prepare, 1, 0, 0, refused},
		{p.from, begin, 1, 1, 0, refused},
		{p.from, prepare, 1, 0, 0, done},
		{p.from, prepare, 1, 0, 0, done},
		{p.from, freeze, 1, 1, 0, stale},
		{p.from, release, 1, 2, 0, stale},
		{p.from, freeze, 1, 2, 0, done},
		{p.from, thaw, 1, 1, 0, stale},
		{p.from, prepare, 1, 0, 0, frozen},
		{p.from, cancel, 1, 0, 0, frozen},
		{p.from, thaw, 1, 2, 0, done},
		{p.from, freeze, 1, 2, 0, stale},
		{p.from, cancel, 1, 0, 0, done},
		{p.from, prepare, 1, 0, 0, stale},

		{p.to, chunk, 1, 1, 0, stale},
		{p.to, begin, 1, 1, 0, done},
		{p.to, chunk, 1, 1, 1, refused},
		{p.to, chunk, 1, 1, 0, done},
		{p.to, begin, 1, 2, 0, busy},
		{p.to, begin, 1, 1, 0, stale},
		{p.to, activate, 1, 1, 1, stale},
		{p.to, abort, 1, 3, 0, done},
		{p.to, begin, 1, 3, 0, stale},
		{p.to, begin, 2, 1, 0, done},
		{p.to, abort, 1, 9, 0, done},
		{p.to, activate, 2, 1, 1, refused},
		{p.to, activate, 2, 1, 0, activated},
		{p.to, abort, 2, 1, 0, activated},
		{p.to, begin, 2, 2, 0, stale},
	} {
		o := op{kind: step.kind, attempt: attempt{Token{step.move, step.attempt}, 2, slots.All}, chunks: step.chunks, changes: rows}
		if got, err := outcomeOf(p.at(step.at, o.encode())); got.status != step.want {
			t.Fatalf("step %d gave status %d, want %d (%v)", i, got.status, step.want, err)
		}
	}
}

func TestDamagedOpsLeaveAStateThatCanBeRestored(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := newPair()
		p.putKeys("k", 3, func(i int) int64 { return int64(i) })
		p.putDict("d", 2)
		a := attempt{Token{1, 1}, 2, slots.All}
		rows, _ := p.from.store.Export(slots.All, 1000).Copy(keyspace.Volume{Rows: 10, Bytes: 1000}, p.Aside)
		p.to.Apply(nil, op{kind: begin, attempt: a}.encode())

		run := op{kind: chunk, attempt: a, changes: rows}.encode()
		run[rapid.IntRange(1, len(run)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
		hash := p.to.Hash()
		if _, err := decodeOutcome(p.to.Apply(nil, run)); err != nil && p.to.Hash() != hash {
			t.Fatalf("the op was refused (%v), but changed the shard", err)
		}
		if o, _ := decodeOp(run); o.kind == activate {
			return // which vouches for the versions of the rows
		}
		clone := NewShard(keyspace.New(0, slots.All))
		for key, value := range p.to.Snapshot() {
			if err := clone.Restore(key, value); err != nil {
				t.Fatal(err)
			}
		}
		if clone.Hash() != p.to.Hash() || !slices.Equal(clone.Serving(), p.to.Serving()) {
			t.Fatal("the restored shard differs")
		}
	})
}

// BenchmarkMove reports the longest steps of a move with no network or log.
func BenchmarkMove(b *testing.B) {
	const items = 1_000_000
	scattered := func(i int) int64 { return 1 + int64(i)*7919%items }
	for _, bench := range []struct {
		name string
		fill func(*pair)
	}{
		{"one dict", func(p *pair) { p.putDict("dict", items) }},
		{"TTLs in one slot", func(p *pair) { p.putKeys("{a}", items, scattered) }},
		{"TTLs in all slots", func(p *pair) { p.putKeys("k", items, scattered) }},
	} {
		b.Run(bench.name, func(b *testing.B) {
			for range b.N {
				b.StopTimer()
				p := newPair()
				bench.fill(p)
				steps := map[kind][]time.Duration{}
				p.meanwhile = func() {
					k := p.ops[len(p.ops)-1].kind
					steps[k], p.longest = append(steps[k], p.longest), 0
				}
				b.StartTimer()
				p.move(b, 256<<10)
				b.StopTimer()
				slices.Sort(steps[chunk])
				for name, d := range map[string]time.Duration{
					"median-chunk": steps[chunk][len(steps[chunk])/2], "longest-chunk": slices.Max(steps[chunk]),
					"freeze": steps[freeze][0], "activate": steps[activate][0], "release": steps[release][0],
					"longest-reclaim": reclaimAll(p.from),
				} {
					b.ReportMetric(d.Seconds()*1000, name+"-ms")
				}
			}
		})
	}
}
