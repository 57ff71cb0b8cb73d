package timeline

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/fallback/saved"
	"github.com/patchouli/patchouli/internal/verify/fuzzing"
	"github.com/patchouli/patchouli/sim"
)

// A bench is one timeline in a store.
type bench struct {
	t     *testing.T
	store *client.Client
	clock *sim.Clock
	calls uint64
}

const benchRetention = time.Hour

func newBench(t *testing.T) *bench {
	store, clock := sim.InMemory()
	return &bench{t: t, store: store, clock: clock}
}

func (b *bench) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// ask returns the save of an answer that has an item in each of its cells. A second passes first.
func (b *bench) ask(from, to int, item []byte) *Save {
	b.clock.Advance(time.Second)
	b.calls++
	a := Answer{Interval: span(from, to), Kind: saved.Value}
	for i := from; i < to; i++ {
		a.Items = append(a.Items, Item{cell(i), item})
	}
	return &Save{"k", a, saved.Origin{Writer: 1, Call: b.calls, Began: b.clock.Now()}, benchRetention, b.clock.Now}
}

func (b *bench) save(from, to int, item []byte) {
	b.t.Helper()
	b.must(b.ask(from, to, item).Write(b.t.Context(), b.store))
}

func (b *bench) load(from, to int) (pieces []Piece, items []Item) {
	b.t.Helper()
	pieces, err := Load(b.t.Context(), b.store, "k", span(from, to))
	b.must(err)
	for _, p := range pieces {
		items = append(items, p.Items...)
	}
	return pieces, items
}

func TestASlidingWindowKeepsItsPastInFewSegments(t *testing.T) {
	const steps = 3 * joinAbove
	b := newBench(t)
	var late []*Save
	for i := range steps {
		late = append(late, b.ask(i, i+1, []byte("older")))
		b.save(i, i+5, []byte("newer"))
	}
	for i := 0; i < steps; i += 16 {
		b.must(late[i].Write(t.Context(), b.store))
	}
	pieces, items := b.load(0, steps-1)
	if len(pieces) > joinAbove || len(items) != steps-1 {
		t.Fatalf("%d items are in %d segments", len(items), len(pieces))
	}
	for _, p := range pieces {
		for _, item := range p.Items {
			step := int(item.At.Sub(cell(0)) / cellLength)
			age := time.Duration(2*(steps-1-step)) * time.Second
			if string(item.Bytes) != "newer" || p.Age < age || p.Age > age+benchRetention/joinFraction {
				t.Fatalf("cell %d is %s, and shows %v for an age of %v", step, item.Bytes, p.Age, age)
			}
		}
	}
}

func TestTheOldestSegmentsGoPastTheirNumber(t *testing.T) {
	b := newBench(t)
	for i := range maxSegments {
		s := b.ask(2*i, 2*i+1, nil)
		stamp, ttl := s.Origin.Stamp(s.Now(), s.Retention)
		stored := segment{stamp: stamp}.with(s.Answer)
		b.must(b.store.Dict("k").Set(stored.name(), stored.value(), ttl).Run(t.Context()))
	}
	b.save(-2, -1, nil)
	if pieces, _ := b.load(-2, 2*maxSegments); len(pieces) != maxSegments || pieces[0].Interval != span(-2, -1) || pieces[1].Interval != span(2, 3) {
		t.Fatalf("%d segments, which begin with %v", len(pieces), pieces[:2])
	}
}

func TestTheOldestSegmentsGoPastTheirSize(t *testing.T) {
	const size = 1<<20 - 64
	b := newBench(t)
	for from := 0; from < 35; from += 7 {
		b.save(from, from+7, make([]byte, size))
	}
	pieces, items := b.load(0, 35)
	if _, newer := b.load(7, 35); len(pieces) != maxBytes/size || len(items) != len(pieces) || len(newer) != 28 {
		t.Fatalf("%d items are in %d segments, and %d of the newer are left", len(items), len(pieces), len(newer))
	}
}

func TestItemsOfOneInstantStayTogether(t *testing.T) {
	b := newBench(t)
	s := b.ask(0, 2, make([]byte, segmentSize))
	s.Items = append([]Item{s.Items[0]}, s.Items...)
	b.must(s.Write(t.Context(), b.store))
	if pieces, items := b.load(0, 2); len(pieces) != 2 || len(items) != 3 {
		t.Fatalf("%d items are in %d segments", len(items), len(pieces))
	}
}

func TestDamageIsAGapUntilASaveClearsIt(t *testing.T) {
	b := newBench(t)
	b.save(0, 4, []byte("item"))
	dict := b.store.Dict("k")
	fields, err := dict.All().Run(t.Context())
	b.must(err)
	for name, value := range fields {
		_, err := dict.Update(name, value[:len(value)*3/4]).Run(t.Context())
		b.must(err)
	}
	b.must(dict.Set("no segment", nil, client.Never).Run(t.Context()))
	b.save(2, 4, []byte("item"))
	pieces, items := b.load(0, 4)
	if n, _ := dict.Len().Run(t.Context()); n != 2 || len(items) != 2 || pieces[0].Kind != saved.Void {
		t.Fatalf("%d fields hold %v", n, pieces)
	}
}

func FuzzSegment(f *testing.F) {
	seed := segment{}.with(Answer{span(0, 3), saved.Value, "label", []Item{{cell(0), []byte("a")}, {cell(2), nil}}})
	f.Add(seed.name(), seed.value())
	f.Fuzz(func(t *testing.T, name string, value []byte) {
		s, err := parseName(name)
		if err != nil {
			return
		}
		fuzzing.Bounded(t, 0, value, func() { s.parseValue(value) })
		var joined []Item
		for _, part := range s.split() {
			joined = append(joined, part.Items...)
		}
		again := segment{Answer: Answer{Interval: s.Interval}, size: len(s.value())}
		if again.parseValue(s.value()); len(joined) != len(s.Items) || !bytes.Equal(again.value(), s.value()) {
			t.Fatalf("%v came back as %v, and was split into %v", s.Items, again.Items, joined)
		}
	})
}

func TestASlowSaveDoesNotProlongWhatItCuts(t *testing.T) {
	b := newBench(t)
	b.save(0, 9, []byte("older"))
	b.clock.Advance(benchRetention - 2*time.Second)
	s := b.ask(3, 6, []byte("newer"))
	s.Now = func() time.Time { // which is read between the reads and the write
		b.clock.Advance(600 * time.Millisecond)
		return b.clock.Now()
	}
	b.must(s.Write(t.Context(), b.store))
	b.clock.Advance(400 * time.Millisecond)
	if pieces, _ := b.load(0, 9); len(pieces) != 1 || pieces[0].Interval != span(3, 6) {
		t.Fatalf("got %v", pieces)
	}
}

func TestATimelineMayVanishAfterItIsListed(t *testing.T) {
	b := newBench(t)
	b.save(0, 1, nil)
	d := dict{b.store, "k"}
	l, err := d.list(t.Context())
	b.must(err)
	b.must(b.store.Flush().Run(t.Context()))
	if err := d.read(t.Context(), l.segments, l.segments); !errors.Is(err, errChanged) {
		t.Fatalf("got %v", err)
	}
}
