package shape

import (
	"encoding/json"
	"errors"
	"math/big"
	"net"
	"net/netip"
	"net/url"
	"reflect"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

type (
	figure interface{ isFigure() }
	circle struct{ Radius float64 }
	group  struct{ Parts []figure }
	stray  struct{}

	tree struct {
		Name     string
		Children []tree
		Next     *tree
	}
	loop *loop

	audit struct{ Author string }
	Stamp struct{ Serial uint16 }
	day   time.Time

	// dated gets MarshalBinary from its embedded field, which knows nothing of Note.
	dated struct {
		time.Time
		Note string
	}
	// optional has only JSON to show its content.
	optional struct{ value *int }
	// level has a text for its zero too.
	level uint8

	everything struct {
		audit
		*Stamp
		Flag     bool
		Small    int8
		Large    uint64
		Ratio    float32
		Text     string
		Bytes    []byte
		Raw      json.RawMessage
		Digest   [4]byte
		Pair     [2]string
		None     [0]int
		Twice    **int
		Set      map[string]struct{}
		Grid     map[[2]int][]float64
		When     time.Time
		Day      day
		Dated    dated
		Wait     time.Duration
		Addr     netip.Addr
		IP       net.IP
		Link     *url.URL
		Big      *big.Int
		Optional optional
		Levels   []level
		Figure   figure
		Any      any
		Tree     tree
		Renamed  string `fallback:"Old"`
		Skipped  func() `fallback:"-"`
		_        int
	}
)

func (circle) isFigure() {}
func (*group) isFigure() {}
func (stray) isFigure()  {}

func (o optional) MarshalJSON() ([]byte, error)  { return json.Marshal(o.value) }
func (o *optional) UnmarshalJSON(b []byte) error { return json.Unmarshal(b, &o.value) }

var levelNames = []string{"low", "high"}

func (l level) MarshalText() ([]byte, error) { return []byte(levelNames[l]), nil } // panics past the end

func (l *level) UnmarshalText(b []byte) error {
	for i, name := range levelNames {
		if name == string(b) {
			*l = level(i)
			return nil
		}
	}
	return errors.New("no such level")
}

func variant[I, T any](name string) Variant {
	return Variant{reflect.TypeFor[I](), reflect.TypeFor[T](), name}
}

var rules = Rules{Variants: []Variant{
	variant[figure, circle]("circle"), variant[figure, *group]("group"), variant[any, string]("text"), variant[any, []int]("numbers"),
}}

func full() everything {
	at := time.Date(2024, 3, 1, 12, 0, 0, 5, time.FixedZone("", -5*3600-1800))
	return everything{
		audit: audit{"ada"}, Stamp: &Stamp{65535}, Flag: true, Small: -128, Large: 1<<64 - 1, Ratio: 0.1, Text: "not UTF-8: \xff",
		Bytes: []byte{}, Raw: json.RawMessage(` {"a": 1} `), Digest: [4]byte{1, 2, 3, 4}, Pair: [2]string{"", "b"}, Twice: new(*int),
		Set: map[string]struct{}{"b": {}, "": {}}, Grid: map[[2]int][]float64{{1, 2}: {}, {2, 1}: nil, {}: {1.5}},
		When: at, Day: day(at.UTC()), Dated: dated{at, "kept"}, Wait: time.Hour,
		Addr: netip.MustParseAddr("2001:db8::1"), IP: net.IPv4(192, 0, 2, 1), Link: &url.URL{Scheme: "https", Host: "example.com"},
		Big: new(big.Int).Lsh(big.NewInt(-3), 100), Optional: optional{new(7)}, Levels: []level{0, 1},
		Figure: &group{[]figure{circle{2}, nil, (*group)(nil)}}, Any: []int{},
		Tree: tree{Name: "root", Children: []tree{{Next: &tree{}}}}, Renamed: "new",
	}
}

func compile[T any](t testing.TB, r Rules) *Type {
	t.Helper()
	compiled, problems := Compile("value", reflect.TypeFor[T](), r)
	if problems != nil {
		t.Fatal(problems)
	}
	return compiled
}

func encode[T any](t testing.TB, value T) ([]byte, error) {
	t.Helper()
	return compile[T](t, rules).Append(nil, reflect.ValueOf(&value).Elem(), new(Budget))
}

// convert writes a value as one type and reads it as another.
func convert[To, From any](t *testing.T, value From) (got To, err error) {
	t.Helper()
	data, err := encode(t, value)
	must(t, err)
	err = compile[To](t, rules).Decode(data, compile[From](t, rules).Shape(), reflect.ValueOf(&got).Elem(), new(Budget))
	return got, err
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("-want +got:\n%s", cmp.Diff(want, got, cmp.Exporter(func(reflect.Type) bool { return true })))
	}
}

func failsWith(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || err.Error() != want {
		t.Errorf("\n got the error %v\nwant the error %s", err, want)
	}
}
