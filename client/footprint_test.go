package client

import (
	"slices"
	"strings"
	"testing"

	"github.com/patchouli/patchouli/internal/request"
	"github.com/patchouli/patchouli/sm"
)

func commandOf(line string) request.Command {
	return request.Command{Namespace: "here", Args: words(strings.Fields(line)...)}
}

func TestFootprintsMatchTheCommandTable(t *testing.T) {
	keyed := 0
	for _, cmd := range sm.Commands() {
		c := commandOf(cmd.Name + " 2 b c d e f")
		var want []keyID
		for _, i := range cmd.Keys(c.Args) {
			want = append(want, keyID{"here", string(c.Args[i])})
		}
		if cmd.Name == "move" {
			want = append(want, keyID{"b", "2"})
		}
		if strings.Contains(cmd.Syntax, "namespace") && cmd.Name != "move" && cmd.Name != "copy" {
			t.Errorf("%s names a namespace, and this test does not know where", cmd.Name)
		}
		f, known := footprints[cmd.Name]
		if known != (len(want) > 0) {
			t.Errorf("%s has the keys %v, but known is %t", cmd.Name, want, known)
		}
		if !known {
			continue
		}
		keyed++
		if got := f.keys(c); !slices.Equal(got, want) || f.writes != cmd.Write {
			t.Errorf("%s: got keys %v and writes %t, want %v and %t", cmd.Name, got, f.writes, want, cmd.Write)
		}
	}
	if keyed != len(footprints) {
		t.Errorf("%d footprints for %d commands", len(footprints), keyed)
	}
}

func TestFootprintsOfOddArguments(t *testing.T) {
	a, b := keyID{"here", "a"}, keyID{"here", "b"}
	for line, want := range map[string][]keyID{
		"COPY a b REPLACE db there":        {a, {"there", "b"}},
		"COPY a b DB db DB there":          {a, {"there", "b"}},
		"COPY a b DB db REPLACE":           {a, {"db", "b"}},
		"COPY a b DB":                      {a, b},
		"COPY a":                           {a},
		"MOVE a":                           {a},
		"MOVE":                             nil,
		"SINTERCARD 2 a b LIMIT 1":         {a, b},
		"SINTERCARD 9223372036854775807 a": {a},
		"SINTERCARD -1 a":                  nil,
		"SINTERCARD":                       nil,
	} {
		c := commandOf(line)
		if got := footprints[nameOf(c)].keys(c); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", line, got, want)
		}
	}
}
