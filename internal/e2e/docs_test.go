//go:build unix

package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// An example is a command in a page's console block, with what the page says that it prints.
type example struct{ command, output string }

func examplesIn(page string) (examples []example) {
	for _, block := range regexp.MustCompile("(?s)```console\n(.*?)```").FindAllStringSubmatch(page, -1) {
		for line := range strings.Lines(block[1]) {
			switch command, begins := strings.CutPrefix(line, "$ "); {
			case begins:
				examples = append(examples, example{command: command})
			case strings.HasPrefix(line, " "):
				examples[len(examples)-1].command += line
			default:
				examples[len(examples)-1].output += line
			}
		}
	}
	return examples
}

func TestTheExamplesOfTheDocsRun(t *testing.T) {
	for _, tool := range []string{"bash", "curl", "grpcurl"} {
		if _, err := exec.LookPath(tool); err != nil && os.Getenv("PATCHOULI_REQUIRE_GRPCURL") == "" {
			t.Skip(err)
		}
	}
	for _, name := range []string{"api.md", "security.md"} {
		t.Run(name, func(t *testing.T) {
			http := threeFreePorts(t)
			awaitGreeting(t, startDev(t, t.TempDir(), "--resp", "127.0.0.1:0", "--http", http[0], "--shards", "2"))
			page, err := os.ReadFile(filepath.Join("../../docs", name))
			succeeds(t, err)
			examples := examplesIn(strings.NewReplacer("127.0.0.1:7379", http[0], "127.0.0.1:7380", http[1], "127.0.0.1:7381", http[2]).Replace(string(page)))
			if len(examples) < 5 {
				t.Fatalf("found only %d examples", len(examples))
			}

			// One shell runs them all, since some set variables.
			const separator = "--next--"
			script := "set -e\n"
			for _, e := range examples {
				script += fmt.Sprintf("%secho %s\n", e.command, separator)
			}
			shell := commandOf("bash", "-c", script)
			shell.Env = append(shell.Env, "PATH="+binaryDir+":"+os.Getenv("PATH"), "no_proxy=127.0.0.1")
			p := launch(t, shell)
			p.exitsWith(t, 0)
			squeezed := func(text string) string { return strings.Join(strings.Fields(text), "") }
			for i, got := range strings.Split(p.stdout.String(), separator)[:len(examples)] {
				if squeezed(got) != squeezed(examples[i].output) {
					t.Errorf("$ %s%s\nThe page says:\n%s", examples[i].command, got, examples[i].output)
				}
			}
		})
	}
}
