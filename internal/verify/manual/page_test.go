package manual

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAPageIsTakenApart(t *testing.T) {
	page := parse("p.md", []byte(strings.ReplaceAll(`# The ^patchouli^ command, in short

| See [this](a.md#b) |
| --- |
| ^--flag^ |

<!-- not run: it needs luck -->
^^^console
$ patchouli a \
  --b 'c' # it's a comment
one ...
$ echo 'x
y'
^^^

^^^sh
cat > f <<'EOF'
$ text
EOF
true
^^^
`, "^", "`")))
	var commands []Command
	for _, b := range page.Blocks {
		commands = append(commands, b.Commands()...)
	}
	want := []Command{
		{Passage{"p.md:8", "patchouli a \\\n  --b 'c' # it's a comment\n"}, "one ...\n"},
		{Passage{"p.md:8", "echo 'x\ny'\n"}, ""},
		{Passage{"p.md:16", "cat > f <<'EOF'\n$ text\nEOF\n"}, "..."},
		{Passage{"p.md:16", "true\n"}, "..."},
	}
	if diff := cmp.Diff(want, commands) + cmp.Diff([]string{"the-patchouli-command-in-short"}, page.Anchors) +
		cmp.Diff([]Passage{{"p.md:3", "a.md#b"}}, page.Links) + cmp.Diff([]Passage{{"p.md:1", "patchouli"}, {"p.md:5", "--flag"}}, page.Spans); diff != "" {
		t.Fatal(diff)
	}
	if page.Blocks[0].NotRun != "it needs luck" || page.Blocks[1].NotRun != "" {
		t.Errorf("the blocks are %q", page.Blocks)
	}
	if got := commands[0].Arguments(); !slices.Equal(got, []string{"a", "--b", "c"}) || commands[1].Arguments() != nil {
		t.Errorf("the arguments are %q", got)
	}
}

func TestOutputIsCompared(t *testing.T) {
	c := Command{Output: "3 keys as of 2026-03-04T05:06:07.008Z.\n...\ndone\n"}
	for printed, want := range map[string]bool{
		"3  keys as of 2031-01-01T00:00:00Z.\nany\nthing\ndone": true,
		"4 keys as of 2031-01-01T00:00:00Z.\ndone":              false,
		"3 keys as of now.\ndone":                               false,
		"3 keys as of 2031-01-01T00:00:00Z.\ndone\nand more":    false,
	} {
		if c.Shows(printed) != want {
			t.Errorf("%q: want %v", printed, want)
		}
	}
}
