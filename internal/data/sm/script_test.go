package sm

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
)

var update = flag.Bool("update", false, "rewrite the expected output of scripts, and the tables in docs/commands.md")

func checkGolden(t *testing.T, path string, regenerate func(old string) string) {
	t.Helper()
	old, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	fresh := regenerate(string(old))
	if *update {
		if err := os.WriteFile(path, []byte(fresh), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(string(old), fresh); diff != "" {
		t.Errorf("%s differs (-file +now); if that is right, run go test ./internal/data/sm -update\n%s", path, diff)
	}
}

// TestScripts runs testdata/*.txt. A line is a comment, a directive, or a
// request followed by " => " and its reply:
//
//	use NAMESPACE                  for the commands that follow
//	wait DURATION                  advance the group's time
//	COMMAND                        apply it
//	read DURATION COMMAND          read that long after the group's time
//	stale DURATION COMMAND         likewise, as a stale read
//	multi STEP ; STEP ...          a transaction; "atomic" is all or nothing
//
// A step is a command, "if TEXT COMMAND" or "unless TEXT COMMAND", where TEXT is
// the wanted bulk reply, or null.
func TestScripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			checkGolden(t, path, func(old string) string {
				s := script{t: t, machine: started(), namespace: request.DefaultNamespace}
				lines := strings.Split(old, "\n")
				for i, line := range lines {
					if line != "" && line[0] != '#' {
						input, _, _ := strings.Cut(line, " => ")
						lines[i] = input + s.run(splitWords(input))
					}
				}
				return strings.Join(lines, "\n")
			})
		})
	}
}

var wordPattern = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\S+`)

func splitWords(line string) []string {
	words := wordPattern.FindAllString(line, -1)
	for i, word := range words {
		if text, err := strconv.Unquote(word); err == nil {
			words[i] = text
		}
	}
	return words
}

type script struct {
	t         *testing.T
	machine   *Machine
	namespace string
	seed      uint64
}

func (s *script) after(duration string) int64 {
	d, err := time.ParseDuration(duration)
	if err != nil {
		s.t.Fatal(err)
	}
	return s.machine.store.Now() + d.Milliseconds()
}

func (s *script) run(words []string) string {
	s.seed++
	execute := func(run []byte) []byte { return s.machine.Apply(nil, run, s.seed) }
	var r request.Request
	switch words[0] {
	case "use":
		s.namespace = words[1]
		return ""
	case "wait":
		s.machine.Advance(s.after(words[1]))
		return ""
	case "read", "stale":
		now := s.after(words[1])
		execute = func(run []byte) []byte { return s.machine.Read(nil, run, now, s.seed) }
		r.Stale, words = words[0] == "stale", words[2:]
	}
	if r.AllOrNothing = words[0] == "atomic"; r.AllOrNothing || words[0] == "multi" {
		r.Transaction, words = true, words[1:]
	}
	start := 0
	for i, word := range append(words, ";") {
		if word == ";" && i > start {
			s.addStep(&r, words[start:i])
			start = i + 1
		}
	}
	run, _, err := Encode(nil, &r)
	if err != nil {
		return " => refused: " + strings.TrimSpace(err.Error())
	}
	return " => " + decodeOutcomes(s.t, execute(run))[0].String()
}

func (s *script) addStep(r *request.Request, words []string) {
	if words[0] != "if" && words[0] != "unless" {
		r.Commands = append(r.Commands, commandIn(s.namespace, words...))
		return
	}
	want := reply.AppendBulk(nil, words[1])
	if words[1] == "null" {
		want = reply.AppendNull(nil)
	}
	r.Conditions = append(r.Conditions, request.Condition{
		Command: commandIn(s.namespace, words[2:]...), Want: want, Negated: words[0] == "unless",
	})
}
