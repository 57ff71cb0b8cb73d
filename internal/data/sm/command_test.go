package sm

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/patchouli/patchouli/internal/base/reply"
)

// Old logs hold these numbers, so a line of the file may never change.
func TestOpcodesAreStable(t *testing.T) {
	checkGolden(t, "testdata/opcodes.list", func(string) string {
		var list strings.Builder
		for opcode, cmd := range byOpcode {
			if cmd != nil {
				fmt.Fprintln(&list, opcode, cmd.Name)
			}
		}
		return list.String()
	})
}

var generatedTable = regexp.MustCompile(`(?s)<!-- table: ([\w-]+) -->\n.*?<!-- end -->`)

func TestReferenceListsEveryCommand(t *testing.T) {
	listed := 0
	checkGolden(t, "../../../docs/commands.md", func(old string) string {
		return generatedTable.ReplaceAllStringFunc(old, func(section string) string {
			name := generatedTable.FindStringSubmatch(section)[1]
			var out strings.Builder
			fmt.Fprintf(&out, "<!-- table: %s -->\n| Command | Kind | What it does |\n| --- | --- | --- |\n", name)
			for _, cmd := range table {
				if cmd.Group == name {
					kind := [...]string{"read", "write"}[oneIf(cmd.Write)]
					fmt.Fprintf(&out, "| `%s` | %s | %s |\n", strings.ReplaceAll(cmd.Syntax, "|", `\|`), kind, cmd.Summary)
					listed++
				}
			}
			return out.String() + "<!-- end -->"
		})
	})
	if listed != len(table) {
		t.Errorf("the reference lists %d of %d commands", listed, len(table))
	}
}

func TestEveryCommandAcceptsItsSyntax(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for _, cmd := range allCommands {
			words := drawWords(t, cmd)
			if found, _ := Lookup([]byte(words[0])); found != cmd {
				t.Fatalf("looking up %s found %+v", words[0], found)
			}
			r := single(words...)
			run, route, err := Encode(nil, &r)
			if err != nil || route.ReadOnly == cmd.Write {
				t.Fatalf("%q: %v, %+v", words, err, route)
			}
			// A count below one is the only syntax error that a placeholder can cause.
			got := decodeOutcomes(t, started().Apply(nil, run, 1))[0].reply
			misread := string(got.Bytes) == string(errSyntax) && !slices.Contains(words, "COUNT") && !slices.Contains(words, "SAMPLES")
			if got.Kind == reply.Error && (misread || strings.Contains(string(got.Bytes), "number of")) {
				t.Fatalf("%q: %s", words, got.Bytes)
			}
		}
	})
}

func TestKeyPositions(t *testing.T) {
	for line, want := range map[string][]int{
		"get a":                           {1},
		"get":                             nil,
		"dbsize":                          nil,
		"mset a 1 b 2":                    {1, 3},
		"del a b c":                       {1, 2, 3},
		"smove a b m":                     {1, 2},
		"sintercard 2 a b limit 1":        {2, 3},
		"sintercard 3 a b":                nil,
		"sintercard x a":                  nil,
		"blpop a b 0":                     {1, 2},
		"blmpop 0 2 a b left":             {3, 4},
		"zunionstore d 2 a b weights 1 2": {1, 3, 4},
		"zunionstore d 3 a b":             {1},
		"sort a by store store b store c": {1, 7},
		"sort a get store":                {1},
		"sintercard":                      nil,
	} {
		args := commandIn("0", strings.Fields(line)...).Args
		if cmd, _ := Lookup(args[0]); !slices.Equal(cmd.Keys(args), want) {
			t.Errorf("%s: keys at %v, want %v", line, cmd.Keys(args), want)
		}
	}
}

func TestSlot(t *testing.T) {
	for key, want := range map[string]int{"": 0, "123456789": 12739, "foo": 12182, "a{foo}{bar}": 12182} {
		if got := Slot([]byte(key)); got != want {
			t.Errorf("%q is in slot %d, want %d", key, got, want)
		}
	}
	for key, hashed := range map[string]string{"{{foo}}": "{foo", "}{foo}": "foo"} {
		if Slot([]byte(key)) != Slot([]byte(hashed)) {
			t.Errorf("%q is not in the slot of %q", key, hashed)
		}
	}
	if Slot([]byte("{}{foo}")) == Slot([]byte("foo")) || Slot([]byte("{}a")) == Slot(nil) {
		t.Error("empty braces are a hash tag")
	}
}
