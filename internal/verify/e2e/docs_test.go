//go:build unix

package e2e_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/patchouli/patchouli/internal/verify/manual"
)

func TestTheExamplesOfTheDocsRun(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a cluster for each page")
	}
	for _, tool := range []string{"bash", "curl", "grpcurl", "valkey-cli"} {
		if _, err := exec.LookPath(tool); err != nil && os.Getenv("PATCHOULI_REQUIRE_GRPCURL") == "" {
			t.Skip(err)
		}
	}
	t.Parallel()
	pages, err := manual.Read("../../..")
	succeeds(t, err)
	for _, page := range pages {
		var commands []manual.Command
		for _, block := range page.Blocks {
			if block.NotRun == "" {
				commands = append(commands, block.Commands()...)
			}
		}
		if len(commands) > 0 {
			t.Run(page.Path, func(t *testing.T) {
				t.Parallel()
				newReader(t).follow(t, commands)
			})
		}
	}
}

// A reader types a page's commands in an empty folder, with free ports for those of "patchouli dev".
type reader struct {
	dir            string
	addrs          []string
	toFree, toPage *strings.Replacer
}

func newReader(t *testing.T) reader {
	t.Helper()
	const mostNodes = 6
	r := reader{dir: t.TempDir(), addrs: freePorts(t, 2*mostNodes)}
	var toFree, toPage []string
	for i, addr := range r.addrs {
		_, free, _ := net.SplitHostPort(addr)
		usual := strconv.Itoa([]int{6379, 7379}[i/mostNodes] + i%mostNodes)
		toFree, toPage = append(toFree, usual, free), append(toPage, ":"+free, ":"+usual)
	}
	r.toFree, r.toPage = strings.NewReplacer(toFree...), strings.NewReplacer(toPage...)
	return r
}

var namedHost = regexp.MustCompile(`\b\d+(\.\d+){3}(:\d+)?|\b[\w-]+(\.[\w-]+)+:\d+`)

func (r reader) follow(t *testing.T, commands []manual.Command) {
	dev := manual.Command{Passage: manual.Passage{Text: "patchouli dev --shards 2"}, Output: "..."}
	if args := commands[0].Arguments(); len(args) > 0 && args[0] == "dev" {
		dev, commands = commands[0], commands[1:]
	}
	cmd := patchouliCommand(t, slices.Concat(dev.Arguments(), strings.Fields(r.toFree.Replace("--resp 6379 --http 7379")))...)
	cmd.Dir, cmd.Env = r.dir, append(cmd.Env, "TMPDIR="+t.TempDir())
	cluster := launch(t, cmd)
	awaitGreeting(t, cluster)
	r.compare(t, dev, cluster.stdout.String())

	// One shell runs them all, since some set variables. Valkey's client prints as to a terminal.
	const separator = "--exit code "
	script := "exec 2>&1; set -o pipefail\n" + r.toFree.Replace(`valkey-cli() { command valkey-cli --no-raw -p 6379 "$@"; }`) + "\n"
	for _, c := range commands {
		typed := r.toFree.Replace(c.Text)
		for _, host := range namedHost.FindAllString(typed, -1) {
			if !slices.Contains(r.addrs, host) {
				t.Fatalf("%s: %s is not this page's cluster, so mark the block as not run", c.Where, host)
			}
		}
		script += fmt.Sprintf("%secho %s$?\n", typed, separator)
	}
	rest := r.run(t, script)
	for _, c := range commands {
		var printed, code string
		printed, rest, _ = strings.Cut(rest, separator)
		code, rest, _ = strings.Cut(rest, "\n")
		if showsError := strings.Contains(c.Output, "patchouli: "); (code != "0") != showsError {
			t.Errorf("%s: %sexits with %s:\n%s", c.Where, c.Text, code, printed)
		}
		r.compare(t, c, printed)
	}
}

func (r reader) run(t *testing.T, script string) string {
	t.Helper()
	shell := commandOf("bash", "-c", script)
	// Whatever cluster the developer's own variables name is not to be touched.
	shell.Env = slices.DeleteFunc(shell.Env, func(v string) bool { return strings.HasPrefix(v, "PATCHOULI_") })
	shell.Dir, shell.Env = r.dir, append(shell.Env, "PATH="+binaryDir+":"+os.Getenv("PATH"), "no_proxy=127.0.0.1")
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p := launch(t, shell)
	t.Cleanup(func() {
		if p.running() {
			_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) // with the command that hangs
			t.Logf("so far:\n%s", p.stdout.String())
		}
	})
	p.exitsWith(t, 0)
	return p.stdout.String()
}

func (r reader) compare(t *testing.T, c manual.Command, printed string) {
	t.Helper()
	if printed = r.toPage.Replace(printed); !c.Shows(printed) {
		t.Errorf("%s: %sprints:\n%sbut the page says:\n%s", c.Where, c.Text, printed, c.Output)
	}
}
