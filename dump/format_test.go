package dump

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/patchouli/patchouli/internal/base/request"
)

var (
	sampleHeader = Header{At: time.Date(2026, 3, 4, 5, 6, 7, 8e6, time.UTC), Selection: Selection{Pattern: "*"}}

	sampleEntries = []Entry{
		{Namespace: "0", Key: "", Type: Atom},
		{Namespace: "0", Key: "spread", Type: Set, Buckets: 4, Deadline: 7, Elements: []Element{{Name: "m", Deadline: 5}}},
		{Namespace: "\xff", Key: "\x00\n", Type: Atom, Value: []byte("\xfe"), Deadline: math.MaxInt64},
		{Namespace: "0", Key: "dict", Type: Dict, Elements: []Element{{Name: "f", Value: []byte("v"), Deadline: 9}, {Name: ""}}},
		{Namespace: "0", Key: "spread", Type: Set, Buckets: 4, Deadline: 7, Continued: true},
		{Namespace: "0", Key: "empty", Type: Dict, Buckets: 1},
	}
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func encode(t testing.TB, h Header, entries ...Entry) []byte {
	t.Helper()
	var out bytes.Buffer
	w, err := NewWriter(&out, h)
	must(t, err)
	for _, e := range entries {
		must(t, w.Write(e))
	}
	must(t, w.Close())
	return out.Bytes()
}

func decode(data []byte) (entries []Entry, _ Summary, _ error) {
	r, err := NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, Summary{}, err
	}
	for e, err := range r.Entries() {
		if err != nil {
			return entries, r.Summary(), err
		}
		entries = append(entries, e)
	}
	return entries, r.Summary(), nil
}

// sealed makes frames with good checksums, each of a kind and a payload.
func sealed(frames ...[]byte) []byte {
	var out bytes.Buffer
	w := newFrameWriter(&out)
	for _, frame := range frames {
		_ = w.write(frameKind(frame[0]), frame[1:])
	}
	return out.Bytes()
}

func headerOfVersion(v uint64) []byte {
	return sampleHeader.append(binary.AppendUvarint([]byte{byte(headerFrame)}, v))
}

func frameOf(entries ...Entry) []byte {
	frame := []byte{byte(entriesFrame)}
	for _, e := range entries {
		frame = e.appendHead(frame, len(e.Elements))
		for _, element := range e.Elements {
			frame = element.append(frame, e.Type)
		}
	}
	return frame
}

// split returns the frames of a dump, as they are.
func split(data []byte) (frames [][]byte) {
	for data = data[len(magic):]; len(data) > 0; {
		size := prefixSize + int(binary.BigEndian.Uint32(data[5:])) + sumSize
		frames, data = append(frames, data[:size]), data[size:]
	}
	return frames
}

// The file is never to be written anew: it is what later versions must still read.
func TestVersion1IsWrittenAndRead(t *testing.T) {
	stored, err := os.ReadFile("testdata/v1.dump")
	must(t, err)
	if !bytes.Equal(stored, encode(t, sampleHeader, sampleEntries...)) {
		t.Error("the format has changed")
	}
	entries, summary, err := decode(stored)
	must(t, err)
	want := Summary{Header: sampleHeader, Keys: 5, Elements: 3, Size: int64(len(stored))}
	if diff := cmp.Diff(sampleEntries, entries) + cmp.Diff(want, summary); diff != "" {
		t.Error(diff)
	}
}

func TestListsAndSortedSetsAreWrittenAndRead(t *testing.T) {
	want := []Entry{
		{Namespace: "0", Key: "list", Type: List, Deadline: 7, Elements: []Element{{Value: []byte("b")}, {}, {Value: []byte("b")}}},
		{Namespace: "0", Key: "sorted", Type: SortedSet, Elements: []Element{{Name: "a", Score: math.Inf(-1)}, {}, {Name: "b", Score: 0.1}}},
	}
	got, _, err := decode(encode(t, sampleHeader, want...))
	must(t, err)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	for _, e := range []Entry{
		{Type: List, Buckets: 2},
		{Type: List, Elements: []Element{{Name: "named"}}},
		{Type: List, Elements: []Element{{Deadline: 1}}},
		{Type: SortedSet, Elements: []Element{{Score: math.NaN()}}},
		{Type: SortedSet, Elements: []Element{{Value: []byte("v")}}},
		{Type: Set, Elements: []Element{{Score: 1}}},
	} {
		if e.Namespace = "0"; e.check() == nil {
			t.Errorf("%+v passes", e)
		}
	}
}

func TestEveryCutFlipAndAdditionIsDamage(t *testing.T) {
	whole := encode(t, sampleHeader, sampleEntries...)
	refused := func(what string, at int, data []byte) {
		if _, err := Verify(bytes.NewReader(data)); !errors.Is(err, ErrDamaged) {
			t.Fatalf("%s at byte %d: got %v", what, at, err)
		}
	}
	for i := range whole {
		refused("a cut", i, whole[:i])
		refused("a lost byte", i, slices.Concat(whole[:i], whole[i+1:]))
		refused("an added byte", i, slices.Concat(whole[:i+1], []byte{0}, whole[i+1:]))
		for bit := range 8 {
			refused("a flip", i, slices.Concat(whole[:i], []byte{whole[i] ^ 1<<bit}, whole[i+1:]))
		}
	}
}

func TestFramesFitNowhereElse(t *testing.T) {
	framesOf := func(filling string) [][]byte {
		var atoms []Entry
		for _, key := range []string{"a", "b"} {
			atoms = append(atoms, Entry{Namespace: "0", Key: key, Type: Atom, Value: bytes.Repeat([]byte(filling), fullFrame)})
		}
		return split(encode(t, sampleHeader, atoms...))
	}
	verify := func(frames [][]byte) error {
		_, err := Verify(strings.NewReader(magic + string(slices.Concat(frames...))))
		return err
	}
	f, other := framesOf("x"), framesOf("y")
	must(t, verify(f))
	for what, frames := range map[string][][]byte{
		"swapped":   {f[0], f[2], f[1], f[3]},
		"dropped":   {f[0], f[1], f[3]},
		"repeated":  {f[0], f[1], f[1], f[2], f[3]},
		"another's": {f[0], f[1], other[2], other[3]},
	} {
		if err := verify(frames); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: got %v", what, err)
		}
	}
}

func TestGoodChecksumsExcuseNothing(t *testing.T) {
	header, atom := headerOfVersion(version), sampleEntries[0]
	trailer := func(keys, elements byte) []byte { return []byte{byte(trailerFrame), keys, elements} }
	_, _, err := decode(sealed(header, frameOf(atom), trailer(1, 0)))
	must(t, err)
	crowded := Entry{Namespace: "0", Type: Set, Elements: make([]Element, maxElements+1)}
	for words, c := range map[string]struct {
		data []byte
		kind error
	}{
		"its format is 2":     {sealed(headerOfVersion(2)), ErrTooNew},
		"has type 6":          {sealed(header, frameOf(Entry{Namespace: "0", Type: 6})), ErrTooNew},
		"header is malformed": {sealed(frameOf(atom)), ErrDamaged},
		"out of place":        {sealed(header, header), ErrDamaged},
		"does not count":      {sealed(header, frameOf(atom), trailer(2, 0)), ErrDamaged},
		"contradicts":         {sealed(header, frameOf(atom, atom)), ErrDamaged},
		"zero byte":           {sealed(header, frameOf(Entry{Namespace: "\x00", Type: Atom})), ErrDamaged},
		"entry is malformed":  {sealed(header, frameOf(crowded)), ErrDamaged},
	} {
		if _, _, err := decode(c.data); !errors.Is(err, c.kind) || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q with %q", err, c.kind, words)
		}
	}
}

func TestAFailureToReadIsNotDamage(t *testing.T) {
	whole, failure := encode(t, sampleHeader, sampleEntries...), errors.New("the disk is gone")
	for i := range len(whole) + 1 {
		_, err := Verify(io.MultiReader(bytes.NewReader(whole[:i]), iotest.ErrReader(failure)))
		if !errors.Is(err, failure) || errors.Is(err, ErrDamaged) {
			t.Fatalf("at byte %d: got %v", i, err)
		}
	}
}

func TestEntriesAreJoinedAndDivided(t *testing.T) {
	dict := func(key string, elements ...Element) Entry {
		return Entry{Namespace: "0", Key: key, Type: Dict, Elements: elements}
	}
	var many []Element
	for i := range 2 * maxElements {
		many = append(many, Element{Name: fmt.Sprint(i)})
	}
	longest := strings.Repeat("k", request.MaxKeySize)
	largest := Element{Name: longest, Value: make([]byte, request.MaxValueSize), Deadline: 1}
	entries, summary, err := decode(encode(t, sampleHeader,
		dict("small", many[0]), dict("small", many[1]), dict("large", many...), dict(longest, many[0], largest)))
	must(t, err)
	var got []Element
	for _, e := range entries[1 : len(entries)-1] {
		got = append(got, e.Elements...)
	}
	if len(entries) != 5 || len(entries[0].Elements) != 2 || summary.Keys != 3 || !cmp.Equal(got, many) {
		t.Errorf("got %d entries, and %+v", len(entries), summary)
	}
}

func TestAWriterThatHasFailedMakesNoDump(t *testing.T) {
	member := []Element{{Name: "m"}}
	for words, e := range map[string]Entry{
		"type 0 is unknown": {Namespace: "0"},
		"1 to 128 bytes":    {Type: Atom},
		"out of range":      {Namespace: "0", Type: Atom, Deadline: -1},
		"1025 buckets":      {Namespace: "0", Type: Set, Buckets: 1025},
		"neither elements":  {Namespace: "0", Type: Atom, Elements: member},
		"only an atom":      {Namespace: "0", Type: Set, Value: []byte("v"), Elements: member},
		"can be empty":      {Namespace: "0", Type: Set},
		`element "m"`:       {Namespace: "0", Type: Set, Elements: []Element{{Name: "m", Value: []byte("v")}}},
		"contradicts":       {Namespace: "0", Key: "spread", Type: Set, Buckets: 5, Deadline: 7},
	} {
		var out bytes.Buffer
		w, err := NewWriter(&out, sampleHeader)
		must(t, err)
		must(t, errors.Join(w.Write(sampleEntries[1]), w.Write(sampleEntries[2])))
		if err := w.Write(e); err == nil || !strings.Contains(err.Error(), words) || w.Close() == nil {
			t.Errorf("got %v, want an error with %q, and one from Close", err, words)
		}
		if _, err := Verify(&out); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: the output gives %v", words, err)
		}
	}
}

// FuzzReader reads each input as it is, and then as the payloads of frames with good
// checksums. What the reader accepts, the writer must be able to write again.
func FuzzReader(f *testing.F) {
	header, entries := headerOfVersion(version)[1:], frameOf(sampleEntries...)[1:]
	f.Add(header, entries, []byte{}, encode(f, sampleHeader, sampleEntries...))
	f.Add(header, frameOf(sampleEntries[3])[1:], frameOf(sampleEntries[3])[1:], []byte{1, 4})
	f.Fuzz(func(t *testing.T, header, first, second, raw []byte) {
		read := func(data []byte) ([]Entry, Summary, error) {
			entries, summary, err := decode(data)
			if err != nil && errors.Is(err, ErrDamaged) == errors.Is(err, ErrTooNew) {
				t.Fatalf("an error of no one kind: %v", err)
			}
			return entries, summary, err
		}
		_, _, _ = read(raw)
		frame := func(kind frameKind, payload []byte) []byte { return append([]byte{byte(kind)}, payload...) }
		frames := [][]byte{frame(headerFrame, header), frame(entriesFrame, first), frame(entriesFrame, second)}
		_, counted, _ := read(sealed(append(frames, frame(trailerFrame, raw))...))
		counts := ledger{keys: counted.Keys, elements: counted.Elements}
		entries, summary, err := read(sealed(append(frames, frame(trailerFrame, counts.trailer()))...))
		if err != nil {
			return
		}
		again, summaryAgain, err := decode(encode(t, summary.Header, entries...))
		must(t, err)
		summaryAgain.Size = summary.Size
		if diff := cmp.Diff(joined(entries), joined(again)) + cmp.Diff(summary, summaryAgain); diff != "" {
			t.Fatal(diff)
		}
	})
}

// joined makes one entry of those that follow each other with the same key.
func joined(entries []Entry) (whole []Entry) {
	for _, e := range entries {
		if last := len(whole) - 1; last >= 0 && whole[last].name() == e.name() {
			whole[last].Elements = slices.Concat(whole[last].Elements, e.Elements)
		} else {
			whole = append(whole, e)
		}
	}
	return whole
}
