package e2e_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// A compatCase is a case of github.com/tair-opensource/resp-compatibility.
type compatCase struct {
	Name    string
	Command []string
	Result  []compatResult
	Binary  bool `json:"command_binary"`
	Sort    bool `json:"sort_result"`
	Float   bool `json:"float_result"`
}

// A compatResult is an expected reply, with one kind for strings and one null.
type compatResult wireValue

func (r *compatResult) UnmarshalJSON(text []byte) error {
	switch text[0] {
	case 'n':
		r.null = true
		return nil
	case '"':
		r.kind = '$'
		return json.Unmarshal(text, &r.text)
	case '[':
		var items []compatResult
		err := json.Unmarshal(text, &items)
		r.kind = '*'
		for _, item := range items {
			r.items = append(r.items, wireValue(item))
		}
		return err
	default:
		r.kind, r.text = ':', string(text)
		return nil
	}
}

// compatOutOfScope matches the commands of streams, geo, HyperLogLog, functions and modules,
// and the few others that Patchouli is not meant to have.
var compatOutOfScope = regexp.MustCompile(`(?i)^(x.*|geo.*|pf.*|function|fcall.*|module|monitor|swapdb|dump|restore)$`)

// TestCompatibilityCases requires every case of the file PATCHOULI_COMPAT_CASES to pass,
// unless it has a command that is out of scope.
func TestCompatibilityCases(t *testing.T) {
	path := os.Getenv("PATCHOULI_COMPAT_CASES")
	if path == "" {
		t.Skip("PATCHOULI_COMPAT_CASES names no file of cases")
	}
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var cases []compatCase
	if err := json.Unmarshal(text, &cases); err != nil {
		t.Fatal(err)
	}
	all := len(cases)
	cases = slices.DeleteFunc(cases, func(c compatCase) bool {
		return slices.ContainsFunc(c.commands(), func(args []string) bool { return compatOutOfScope.MatchString(args[0]) })
	})
	if t.Logf("%d of %d cases are in scope", len(cases), all); len(cases) == 0 {
		t.Fail()
	}
	for _, shards := range []int{1, 4} {
		t.Run(fmt.Sprint("shards=", shards), func(t *testing.T) {
			addr := startShardedNode(t, shards)
			for _, c := range cases {
				t.Run(c.Name, func(t *testing.T) { c.run(t, dialWire(t, addr)) })
			}
		})
	}
}

func (c *compatCase) run(t *testing.T, conn *wireConn) {
	conn.do("flushall")
	for i, args := range c.commands() {
		if want, got := wireValue(c.Result[i]), conn.do(args...); !c.matches(want, got, false) {
			t.Fatalf("%q: got %v, want %v", args, got, want)
		}
	}
}

var (
	compatEscape = regexp.MustCompile(`\\(x[[:xdigit:]]{2}|[nrtab\\"])`)
	compatWord   = regexp.MustCompile(`("[^"]*"?|[^ "])+`)
)

func (c *compatCase) commands() (commands [][]string) {
	for _, line := range c.Command {
		if c.Binary {
			line = compatEscape.ReplaceAllStringFunc(line, func(escape string) string {
				value, _, _, _ := strconv.UnquoteChar(escape, '"')
				return string([]byte{byte(value)})
			})
		}
		args := compatWord.FindAllString(line, -1)
		for i, arg := range args {
			args[i] = strings.ReplaceAll(arg, `"`, "")
		}
		commands = append(commands, args)
	}
	return commands
}

func (c *compatCase) matches(want, got wireValue, inArray bool) bool {
	if got.kind == '+' {
		got.kind = '$'
	}
	switch {
	case want.null || got.null:
		return want.null == got.null
	case want.kind != got.kind:
		return false
	case want.kind == '*':
		if c.Sort && !slices.ContainsFunc(want.items, wireValue.isAggregate) {
			want, got = sortedReply(want, 1), sortedReply(got, 1)
		}
		return slices.EqualFunc(want.items, got.items, func(a, b wireValue) bool { return c.matches(a, b, true) })
	}
	a, errA := strconv.ParseFloat(want.text, 64)
	b, errB := strconv.ParseFloat(got.text, 64)
	near := c.Float && inArray && want.kind == '$' && cmp.Or(errA, errB) == nil && math.Abs(a-b) < 0.01
	return near || want.text == got.text
}
