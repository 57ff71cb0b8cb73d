//go:build unix

package e2e_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// A procedure is the commands of the page on recovery, in their order.
type procedure struct {
	commands []string
	cluster  servedCluster
	secret   string
}

func readProcedure(t *testing.T, c servedCluster) *procedure {
	t.Helper()
	page, err := os.ReadFile("../../../docs/recovery.md")
	succeeds(t, err)
	m := &procedure{cluster: c, secret: filepath.Join(t.TempDir(), "peer.secret")}
	succeeds(t, os.WriteFile(m.secret, []byte(rand.Text()+rand.Text()), 0o600))
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		m.commands = append(m.commands, strings.Join(strings.Fields(strings.ReplaceAll(block[1], "\\\n", "")), " "))
	}
	return m
}

// next takes the page's next command, which must be of that kind.
func (m *procedure) next(t *testing.T, kind string) (line string) {
	t.Helper()
	if len(m.commands) == 0 || !strings.HasPrefix(m.commands[0], "patchouli "+kind+" ") {
		t.Fatalf("the page goes on with %q, not with %s", m.commands, kind)
	}
	line, m.commands = m.commands[0], m.commands[1:]
	return line
}

// on changes only what differs from machine to machine.
func (m *procedure) on(t *testing.T, n *servedNode, line string) *exec.Cmd {
	t.Helper()
	changes := []string{
		"--name b", "--name " + n.name, "/var/lib/patchouli", n.dir, "--peer 10.0.0.2:7380", "--peer " + n.peer,
		" 6379", " " + n.resp, " 7379", " " + n.http, "peer.secret", m.secret,
	}
	for i, founder := range m.cluster {
		changes = append(changes, fmt.Sprintf("10.0.0.%d:7380", i+1), founder.peer)
	}
	return patchouliCommand(t, strings.Fields(strings.NewReplacer(changes...).Replace(line))[1:]...)
}

func TestProcessRecoversByTheManual(t *testing.T) {
	slow(t)
	c := planCluster(t, "a", "b", "c")
	page, survivor, lost := readProcedure(t, c), c[0], c[1:]
	for _, n := range c {
		n.flags = []string{"--shards", "2", "--peer-secret-file", page.secret}
	}
	c.start(t)
	stock := stockUp(t, survivor, someSlots)
	stock.audit(t, survivor) // so its replicas have it all
	lost.kill()
	oldFolder := filepath.Join(t.TempDir(), "old")
	succeeds(t, os.Rename(lost[0].dir, oldFolder))
	succeeds(t, os.RemoveAll(lost[1].dir))
	survivor.kill()

	survivor.launch(t)
	eventually(t, "the survivor answers", func() bool { return len(survivor.status().Nodes) == 3 })
	status := launch(t, page.on(t, survivor, page.next(t, "status")))
	eventually(t, "status ends", func() bool { return !status.running() })
	if survivor.ready() || !status.stdout.has("not ready") {
		t.Fatalf("one node of three says:\n%s", status.stdout.String())
	}

	command := page.on(t, survivor, page.next(t, "recover"))
	keyboard, err := command.StdinPipe()
	succeeds(t, err)
	recovering, prompt := launch(t, command), regexp.MustCompile(`type (\w+) and press Enter`)
	eventually(t, "it asks for the code", func() bool { return prompt.MatchString(recovering.stderr.String()) })
	if preview := recovering.stdout.String(); !strings.Contains(preview, "Lost for good: b,c") || strings.Count(preview, "may lose writes from") != 2 {
		t.Fatalf("the preview is:\n%s", preview)
	}
	_, err = fmt.Fprintln(keyboard, prompt.FindStringSubmatch(recovering.stderr.String())[1])
	succeeds(t, err)
	recovering.exitsWith(t, 0)
	survivor.awaitReady(t)
	stock.audit(t, survivor)

	// The old folder comes back, and is stopped for good.
	serve, returned := page.next(t, "serve"), *lost[0]
	returned.dir = oldFolder
	for range 2 {
		launch(t, page.on(t, &returned, serve)).failsWith(t, 1, "recovered without it", "empty data folder")
	}

	for _, n := range lost {
		n.process = launch(t, page.on(t, n, serve))
	}
	watch, whole := page.next(t, "status"), regexp.MustCompile(`[abc],[abc],[abc](\.| .* ok )`)
	eventually(t, "the controller and both shards are ok on three nodes", func() bool {
		status, err := page.on(t, survivor, watch).Output()
		return err == nil && len(whole.FindAll(status, -1)) == 3
	})
	launch(t, page.on(t, survivor, page.next(t, "rebalance"))).exitsWith(t, 0)
	if len(page.commands) > 0 {
		t.Fatalf("the page has more commands: %q", page.commands)
	}

	c.isWholeCluster(t)
	survivor.kill()
	stock.audit(t, lost[0])
}
