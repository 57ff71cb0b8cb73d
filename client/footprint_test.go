package client

import (
	"slices"
	"strings"
	"testing"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/sm"
)

func commandOf(line string) request.Command {
	return request.Command{Namespace: "here", Args: words(strings.Fields(line)...)}
}

func TestFootprintsMatchTheCommandTable(t *testing.T) {
	keyed := 0
	for _, cmd := range sm.Commands() {
		if cmd.Group == "scripting" { // whose keys no argument need name, so Txn refuses them
			continue
		}
		if strings.Contains(cmd.Syntax, "namespace") && cmd.Name != "move" && cmd.Name != "copy" {
			t.Errorf("%s names a namespace, and this test does not know where", cmd.Name)
		}
		f, known := footprints[cmd.Name]
		hasKeys := false
		for _, args := range []string{" 2 b c d e f", " a 2 c d e f", " a by store limit 0 1 store b STORE c alpha"} {
			c := commandOf(cmd.Name + args)
			var want []keyID
			for _, i := range cmd.Keys(c.Args) {
				want = append(want, keyID{"here", string(c.Args[i])})
			}
			if cmd.Name == "move" {
				want = append(want, keyID{string(c.Args[2]), want[0].name})
			}
			if hasKeys = hasKeys || len(want) > 0; !known {
				continue
			}
			if got := f.keys(c); !slices.Equal(got, want) || f.writes != cmd.Write {
				t.Errorf("%s%s: got keys %v and writes %t, want %v and %t", cmd.Name, args, got, f.writes, want, cmd.Write)
			}
		}
		if known != hasKeys {
			t.Errorf("%s: whether it has keys is %t, but known is %t", cmd.Name, hasKeys, known)
		}
		if known {
			keyed++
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
