package timeline

import (
	"reflect"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/fallback/saved"
)

// A segment as stores hold it. Every later version must read it. Never edit it.
const (
	storedName  = "\x01" + "\xc8\x01\x00" + "\x78\x05" + "\x00\x00\x00\x00\x00\x00\x01\x02" + "\x07" + "\xe0\xd4\x03" + "\x00" + "\x0c" + "shape id"
	storedValue = "\x02\x00\x03tea" + "\x04\x09\x03jam"
)

func TestTheStoredFormat(t *testing.T) {
	at := func(seconds, nanoseconds int64) time.Time { return time.Unix(seconds, nanoseconds).UTC() }
	answer := Answer{Interval{at(100, 0), at(160, 5)}, saved.Value, "shape id", []Item{{at(101, 0), []byte("tea")}, {at(103, 9), []byte("jam")}}}
	b := newBench(t)

	b.must(b.store.Dict("old").Set(storedName, []byte(storedValue), 45*time.Second).Run(t.Context()))
	if got, err := Load(t.Context(), b.store, "old", Interval{at(0, 0), at(200, 0)}); !reflect.DeepEqual(got, []Piece{{answer, 15 * time.Second}}) {
		t.Errorf("read %v, with the error %v", got, err)
	}

	save := Save{"new", answer, saved.Origin{Writer: 0x0102, Call: 7, Began: b.clock.Now()}, time.Minute, b.clock.Now}
	b.must(save.Write(t.Context(), b.store))
	if got, err := b.store.Dict("new").All().Run(t.Context()); !reflect.DeepEqual(got, map[string][]byte{storedName: []byte(storedValue)}) {
		t.Errorf("wrote %q, with the error %v", got, err)
	}
}
