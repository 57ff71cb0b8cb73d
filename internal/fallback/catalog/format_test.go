package catalog

import (
	"fmt"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/fallback/shape"
	"github.com/patchouli/patchouli/sim"
)

// A specimen has a field of every kind.
type specimen struct {
	A bool
	B int16
	C uint
	D float32
	E string
	F []byte
	G [2]byte
	H time.Time
	I netip.Addr
	J *specimen
	K []string
	L [2]bool
	M map[string]struct{}
	N any `fallback:"Z"`
}

// Format 1, as stores hold it. Every later version must read these, and find the key. Never edit them.
const (
	storedRecord = `{"format":1,"form":"single","key":` + storedShape + `,"value":` + storedShape + `}`
	storedShape  = `[{"kind":"struct","members":[{"name":"A","type":1},{"name":"B","type":2},{"name":"C","type":3},{"name":"D","type":4},` +
		`{"name":"E","type":5},{"name":"F","type":6},{"name":"G","type":7},{"name":"H","type":8},{"name":"I","type":9},{"name":"J","type":10},` +
		`{"name":"K","type":11},{"name":"L","type":12},{"name":"M","type":13},{"name":"Z","type":15}]},` +
		`{"kind":"bool"},{"kind":"int","bits":16},{"kind":"uint","bits":64},{"kind":"float","bits":32},{"kind":"string"},{"kind":"bytes"},` +
		`{"kind":"byte array","len":2},{"kind":"time"},{"kind":"opaque","format":"Addr as binary"},{"kind":"pointer"},{"kind":"slice","elem":5},` +
		`{"kind":"array","len":2,"elem":1},{"kind":"map","key":5,"elem":14},{"kind":"struct"},{"kind":"interface","members":[{"name":"text","type":5}]}]`
	storedID = "\x5c\x1b\x9c\x5e\x84\x97\x7c\x9e"

	storedZero  = "\x00\x00\x00\x00\x00\x00" + "\x02\x00\x00" + "\xff\xdb\x8f\xf9\xce\x03\x00\x00" + "\x00\x00\x00" + "\x02\x00\x00" + "\x00\x00"
	storedValue = "\x01" + "\x05" + "\xac\x02" + "\x40" + "\x03tea" + "\x01" + "\x02\x07\x08" + "\x14\x09\x78" + "\x05\xc0\x00\x02\x01" +
		"\x01" + storedZero + "\x03\x01a\x00" + "\x02\x00\x01" + "\x03\x01x\x00\x01y\x00" + "\x01\x01v"
	storedKey = "r" + "\x01Ay" + "\x01Bi\x05" + "\x01Cu\xac\x02" + "\x01Df\x40" + "\x01Es\x03tea" + "\x01Fb\x00" + "\x01Gb\x02\x07\x08" + "\x01Ht\x14\x09" +
		"\x01Io\x04\xc0\x00\x02\x01" + "\x01Jp0" + "\x01Kl\x02s\x01a0" + "\x01Ll\x020y" + "\x01Mm\x02s\x01x0s\x01y0" + "\x01Zv\x04texts\x01v" + "\x00"
)

func TestTheStoredFormat(t *testing.T) {
	want := specimen{
		true, -3, 300, 2, "tea", []byte{}, [2]byte{7, 8}, time.Unix(10, 9).In(time.FixedZone("", 60)), netip.MustParseAddr("192.0.2.1"),
		&specimen{}, []string{"a", ""}, [2]bool{false, true}, map[string]struct{}{"y": {}, "x": {}}, "v",
	}
	rules := shape.Rules{Variants: []shape.Variant{{Interface: reflect.TypeFor[any](), Type: reflect.TypeFor[string](), Name: "text"}}}
	now, err := New[specimen, specimen]("f", Single, rules)
	must(t, err)
	if key, err := now.Key(want); string(key) != storedKey {
		t.Errorf("the key is %q, with the error %v", key, err)
	}
	if value, err := now.Encode(want); string(value) != storedID+storedValue {
		t.Errorf("the value is %q, with the error %v, of the record %s", value, err, now.text)
	}

	// Another shape has to read the record.
	type grown struct {
		specimen
		Added int
	}
	later, err := New[grown, grown]("f", Single, rules)
	must(t, err)
	store, _ := sim.InMemory()
	must(t, store.Dict("fallback:f:t").Set(fmt.Sprintf("%x", storedID), []byte(storedRecord), client.Never).Run(t.Context()))
	must(t, later.Register(t.Context(), store))
	if got, err := later.Decode(t.Context(), store, []byte(storedID+storedValue)); !reflect.DeepEqual(got, grown{specimen: want}) {
		t.Errorf("got %+v, with the error %v", got, err)
	}
}
