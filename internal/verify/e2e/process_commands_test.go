//go:build unix

package e2e_test

import (
	"encoding/json"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// startDev runs "patchouli dev" with temp as its temporary folder.
func startDev(t *testing.T, temp string, flags ...string) *process {
	t.Helper()
	cmd := patchouliCommand(t, append([]string{"dev"}, flags...)...)
	cmd.Env = append(cmd.Env, "TMPDIR="+temp)
	return launch(t, cmd)
}

func awaitGreeting(t *testing.T, dev *process) {
	t.Helper()
	eventually(t, "dev is ready", func() bool {
		if !dev.running() {
			t.Fatal("dev exited")
		}
		return dev.stdout.has("Ctrl-C")
	})
}

func printedStatus(t *testing.T, flags ...string) string {
	t.Helper()
	p := launch(t, patchouliCommand(t, append([]string{"status"}, flags...)...))
	p.exitsWith(t, 0)
	return p.stdout.String()
}

func leftNothingIn(t *testing.T, dir string) {
	t.Helper()
	if left, err := os.ReadDir(dir); len(left) > 0 || err != nil {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestProcessDevAndStatus(t *testing.T) {
	temp, resp, http := t.TempDir(), threeFreePorts(t), threeFreePorts(t)
	dev := startDev(t, temp, "--resp", resp[0], "--http", http[0])
	awaitGreeting(t, dev)
	for _, text := range slices.Concat(resp, http, []string{temp, "removed at exit"}) {
		if !dev.stdout.has(text) {
			t.Errorf("the greeting lacks %q:\n%s", text, &dev.stdout)
		}
	}
	data := &ledger{valueSize: 100}
	for _, addr := range resp {
		succeeds(t, data.write(t, addr, 10))
		data.audit(t, addr)
	}

	var status promisedStatus
	succeeds(t, json.Unmarshal([]byte(printedStatus(t, "--addr", http[2], "--json")), &status))
	names := []string{"a", "b", "c"}
	if len(status.Nodes) != 3 || status.Nodes[2].Name != "c" || len(status.Shards) != 1 {
		t.Fatalf("the status is %+v", status)
	}
	if s := status.Shards[0]; s.ID == nil || !slices.Contains(names, s.Leader) || !slices.Equal(s.Replicas, names) || s.Slots != 16384 {
		t.Errorf("the shard is %+v", s)
	}
	table := printedStatus(t, "--addr", "http://"+http[1]+"/")
	if !regexp.MustCompile(`(?s)^Node b is ready.*\n\d+ +[abc] +a,b,c +- +16384 `).MatchString(table) {
		t.Errorf("the table is:\n%s", table)
	}
	launch(t, patchouliCommand(t, "status", "--addr", resp[0])).failsWith(t, 1, "must be a node's --http address")

	dev.signal(t, syscall.SIGINT)
	dev.exitsWith(t, 0)
	leftNothingIn(t, temp)
}

func TestProcessDevKeepsItsData(t *testing.T) {
	temp, resp := t.TempDir(), threeFreePorts(t)
	flags := []string{"--data", t.TempDir(), "--resp", resp[0], "--http", "127.0.0.1:0"}
	dev := startDev(t, temp, append(flags, "--quota", "64KiB")...)
	awaitGreeting(t, dev)
	data := &ledger{valueSize: 1000}
	if err := data.write(t, resp[0], 100); err == nil || !strings.HasPrefix(err.Error(), "OOM") || data.acknowledged == 0 {
		t.Fatalf("%d writes were acknowledged, and then: %v", data.acknowledged, err)
	}
	dev.terminate(t)

	startDev(t, temp, append(flags, "--nodes", "1")...).failsWith(t, 1, "belongs to the cluster of nodes")
	awaitGreeting(t, startDev(t, temp, flags...))
	data.audit(t, resp[2])
}

func TestProcessDevRefusesAPortInUse(t *testing.T) {
	temp, resp := t.TempDir(), threeFreePorts(t)
	listener, err := net.Listen("tcp", resp[1])
	succeeds(t, err)
	defer listener.Close()
	startDev(t, temp, "--resp", resp[0], "--http", "127.0.0.1:0").failsWith(t, 1, "node b", resp[1], "address already in use")
	leftNothingIn(t, temp)
}

func TestProcessAnswersABadFlagInOneLine(t *testing.T) {
	dir := t.TempDir()
	for _, test := range []struct {
		flag, want string
		code       int
	}{
		{"--cluster=a=127.0.0.1:1,", "an entry is empty", 2},
		{"--no\nsuch", `unknown flag --no\nsuch`, 2},
		{"--name=a b", `node name "a b"`, 1},
	} {
		p := launch(t, patchouliCommand(t, "serve", "--name", "a", "--data", dir, test.flag))
		p.failsWith(t, test.code, test.want)
		if output := p.stdout.String() + p.stderr.String(); strings.Count(output, "\n") != 1 {
			t.Errorf("%q got more than a line:\n%s", test.flag, output)
		}
	}
	leftNothingIn(t, dir)
}
