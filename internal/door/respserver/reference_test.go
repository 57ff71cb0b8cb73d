package respserver

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/patchouli/patchouli/internal/data/unsupported"
)

var update = flag.Bool("update", false, "rewrite the generated tables in docs/compatibility.md")

// quoted writes names as a user types them, with a parent before its first subcommand only.
func quoted(names []string) string {
	var parts []string
	for i, name := range names {
		if parent, sub, isSub := strings.Cut(name, "|"); isSub && i > 0 && strings.HasPrefix(names[i-1], parent+"|") {
			parts[len(parts)-1] += " / `" + unsupported.Title(sub) + "`"
		} else {
			parts = append(parts, "`"+unsupported.Title(name)+"`")
		}
	}
	return strings.Join(parts, ", ")
}

func presentTable() string {
	byGroup := map[string][]string{}
	for _, e := range catalog {
		if e.subcommands == nil || e.Arity == -1 {
			byGroup[e.Group] = append(byGroup[e.Group], e.Name)
		}
		for _, sub := range e.subcommands {
			byGroup[e.Group] = append(byGroup[e.Group], sub.Name)
		}
	}
	table := "| Group | Commands |\n| --- | --- |\n"
	for _, group := range slices.Sorted(maps.Keys(byGroup)) {
		table += fmt.Sprintf("| %s | %s |\n", group, quoted(byGroup[group]))
	}
	return table
}

func missingTable() string {
	table := "| The error says | Commands |\n| --- | --- |\n"
	for _, feature := range unsupported.Features {
		table += fmt.Sprintf("| %s | %s |\n", feature.Reason, quoted(feature.Commands))
	}
	return table
}

func TestTheCompatibilityPageIsCurrent(t *testing.T) {
	const path = "../../../docs/compatibility.md"
	old, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	page := string(old)
	for name, table := range map[string]string{"present": presentTable(), "missing": missingTable()} {
		section := regexp.MustCompile(`(?s)<!-- table: ` + name + ` -->\n.*?<!-- end -->`)
		if !section.MatchString(page) {
			t.Fatalf("the page has no table %q", name)
		}
		page = section.ReplaceAllLiteralString(page, "<!-- table: "+name+" -->\n"+table+"<!-- end -->")
	}
	if *update {
		if err := os.WriteFile(path, []byte(page), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(string(old), page); diff != "" {
		t.Errorf("the page differs (-file +now); if that is right, run go test ./internal/door/respserver -run Compatibility -update\n%s", diff)
	}
}
