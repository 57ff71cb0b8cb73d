package sm

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/patchouli/patchouli/internal/base/request"
)

func TestNeeds(t *testing.T) {
	read, write, administer := Need{"n", Read}, Need{"n", Write}, Need{Right: Administer}
	for line, want := range map[string][2]Need{
		"":                       {},
		"nosuchcommand a":        {},
		"get":                    {},
		"GET a":                  {read},
		"nsquota":                {read},
		"keys *":                 {read},
		"getex a":                {write},
		"flushdb":                {write},
		"flushall":               {administer},
		"namespaces":             {administer},
		"quota":                  {administer},
		"setquota 1":             {administer},
		"move a other":           {write, {"other", Write}},
		"copy a b":               {read, write},
		"copy a b DB x DB other": {read, {"other", Write}},
		"copy a b db other junk": {write},
	} {
		if own, second := Needs(commandIn("n", strings.Fields(line)...)); [2]Need{own, second} != want {
			t.Errorf("%q needs %v and %v, want %v", line, own, second, want)
		}
	}
}

func TestACommandKeepsToWhatItNeeds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := drawMachine(t)
		drain(t, m)
		for range 10 {
			c := drawCommand(t, allCommands)
			own, second := Needs(c)
			before := takeCensus(t, m).contents
			m.Apply(nil, encodeRun(t, request.Request{Commands: []request.Command{c}}), 1)
			after := takeCensus(t, m).contents
			for _, keys := range []map[string]string{before, after} {
				for key := range keys {
					namespace, _, _ := strings.Cut(key, "\n")
					if need := (Need{namespace, Write}); before[key] != after[key] && own.Right != Administer && own != need && second != need {
						t.Fatalf("%q needs %v and %v, and changed %q", c, own, second, key)
					}
				}
			}
		}
	})
}
