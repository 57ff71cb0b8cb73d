package resp

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/patchouli/patchouli/internal/base/request"
)

// parse feeds the pieces to a parser as a connection would, and returns a line
// for each command or error, and the most input that it ever had to keep.
func parse(pieces ...string) (events []string, kept int) {
	var p Parser
	var pending []byte
	for _, piece := range pieces {
		pending = append(pending, piece...)
		for {
			args, n, err := p.Next(pending, nil)
			pending = pending[n:]
			if errors.Is(err, ErrIncomplete) {
				break
			}
			if err == nil {
				events = append(events, fmt.Sprintf("%.20q", args))
				continue
			}
			events = append(events, fmt.Sprintf("%q %v", args, err))
			if _, fatal := errors.AsType[ProtocolError](err); fatal {
				return events, kept
			}
		}
		kept = max(kept, len(pending))
		if len(pending) < 1<<10 { // a connection moves what it keeps
			moved := slices.Clone(pending)
			clear(pending)
			pending = moved
		}
	}
	return events, kept
}

func encode(args ...string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "*%d\r\n", len(args))
	for _, arg := range args {
		fmt.Fprintf(&b, "$%d\r\n%s\r\n", len(arg), arg)
	}
	return b.String()
}

func TestParse(t *testing.T) {
	const broken = "[] ERR Protocol error: "
	for in, want := range map[string]string{
		encode("SET", "", "a\r\nb"):         `["SET" "" "a\r\nb"]`,
		"*0\r\n*-1\r\n\r\n \t\nPING\n":      `["PING"]`,
		"a  b\tc\r\nd\n":                    `["a" "b" "c"];["d"]`,
		`a"b c"d '' ""` + "\n":              `["ab cd" "" ""]`,
		`"\x41\xZ1\q\n\"\\" '\'\n"'` + "\n": `["AxZ1q\n\"\\" "'\\n\""]`,
		"*1\r\n$4\r\nPING\r":                ``,
		"*2147483647\r\n":                   ``,

		"a \"b\n":                          broken + "unbalanced quotes in request",
		"a 'b\\'\n":                        broken + "unbalanced quotes in request",
		"\"\\\n":                           broken + "unbalanced quotes in request",
		strings.Repeat("a", MaxInlineSize): broken + "too big inline request",
		"*x":                               broken + "invalid multibulk length",
		"*\r\n":                            broken + "invalid multibulk length",
		"*01\r\n":                          broken + "invalid multibulk length",
		"*-0\r\n":                          broken + "invalid multibulk length",
		"*1\n":                             broken + "invalid multibulk length",
		"*1\rx":                            broken + "invalid multibulk length",
		"*2147483648":                      broken + "invalid multibulk length",
		"*1\r\n:1\r\n":                     broken + "expected '$', got ':'",
		"*1\r\n$-1\r\n":                    broken + "invalid bulk length",
		"*1\r\n$+1\r\n":                    broken + "invalid bulk length",
		"*1\r\n$536870913":                 broken + "invalid bulk length",
		"*1\r\n$1\r\nabc":                  broken + "invalid CRLF in request",
	} {
		whole, _ := parse(in)
		bytewise, _ := parse(strings.Split(in, "")...)
		if got := strings.Join(whole, ";"); got != want || !slices.Equal(whole, bytewise) {
			t.Errorf("%.40q: got %s, and byte by byte %s; want %s", in, got, bytewise, want)
		}
	}
}

func TestOversizedCommandIsSkipped(t *testing.T) {
	largest := strings.Repeat("v", request.MaxValueSize)
	many := make([]string, request.MaxArgs+1)
	many[0] = "DEL"
	for _, tc := range []struct {
		args    []string
		want    string
		maxKept int
	}{
		{[]string{"SET", "k", largest}, `["SET" "k" "vvvvvvvvvvvvvvvvvvvv"]`, request.MaxValueSize + 100},
		{[]string{"SET", "k", largest + "v", "NX"}, `["SET"] ` + errValueSize.Error(), 100},
		{[]string{largest + "v"}, `[] ` + errValueSize.Error(), 100},
		{[]string{"MSET", "a", largest, "b", largest}, `["MSET"] ` + errSize.Error(), request.MaxValueSize + 100},
		{many, `["DEL"] ` + errArgs.Error(), 100},
	} {
		var pieces []string
		for in := encode(tc.args...) + "PING\n"; in != ""; {
			n := min(len(in), 4<<20)
			pieces, in = append(pieces, in[:n]), in[n:]
		}
		got, kept := parse(pieces...)
		if diff := cmp.Diff([]string{tc.want, `["PING"]`}, got); diff != "" || kept > tc.maxKept {
			t.Errorf("kept %d bytes of at most %d\n%s", kept, tc.maxKept, diff)
		}
	}
}

func TestAbandon(t *testing.T) {
	in := []byte(encode("WATCH", "a", strings.Repeat("b", 2*MaxInlineSize), "c") + "PING\n")
	var p Parser
	if _, n, err := p.Next(in[:MaxInlineSize], nil); n != 0 || !errors.Is(err, ErrIncomplete) {
		t.Fatalf("consumed %d bytes: %v", n, err)
	}
	if want := bytes.LastIndexByte(in, 'b') + 3; p.Need() != want {
		t.Errorf("needs %d bytes, want %d", p.Need(), want)
	}
	name, n := p.Abandon(in[:MaxInlineSize])
	args, _, err := p.Next(in[n:], nil)
	if got := fmt.Sprintf("%s %s %v", name, args, err); got != "WATCH [PING] <nil>" {
		t.Error(got)
	}
}

func split(t *rapid.T, in string) []string {
	var pieces []string
	for in != "" {
		n := rapid.IntRange(1, len(in)).Draw(t, "piece")
		pieces, in = append(pieces, in[:n]), in[n:]
	}
	return pieces
}

func TestCommandsSurviveAnySplit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var in string
		var want []string
		for _, args := range rapid.SliceOf(rapid.SliceOfN(rapid.SliceOfN(rapid.Byte(), 0, 20), 1, 5)).Draw(t, "commands") {
			want = append(want, fmt.Sprintf("%q", args))
			var plain, quoted []string
			for _, arg := range args {
				plain = append(plain, string(arg))
				quoted = append(quoted, `"`+strings.NewReplacer("0x", `\x`, " ", "").Replace(fmt.Sprintf("% #x", arg))+`"`)
			}
			in += rapid.SampledFrom([]string{encode(plain...), strings.Join(quoted, " ") + "\r\n"}).Draw(t, "form")
		}
		got, _ := parse(split(t, in)...)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestGarbageParsesAlikeInAnySplit(t *testing.T) {
	fragments := rapid.SampledFrom([]string{
		"*", "$", "-", "0", "1", "\r", "\n", "\r\n", " ", `"`, "'", `\`, `\x`, "a", "\x00", "\xff",
		"*1\r\n", "*2\r\n", "*2000000\r\n", "$0\r\n\r\n", "$1\r\na\r\n", "$2\r\n", "$40000000\r\n",
	})
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			in := strings.Join(rapid.SliceOf(fragments).Draw(t, "input"), "")
			want, _ := parse(in)
			got, _ := parse(split(t, in)...)
			if diff := cmp.Diff(want, got); diff != "" {
				t.Fatal(diff)
			}
		}
	})
}
