//go:build unix

package console_test

import (
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/server"
)

const foundersVariable = "PATCHOULI_TEST_FOUNDERS"

// A victim is the last founder of a cluster, as a process that can be killed.
type victim struct {
	Founders []node.Member
	Dir      string
}

// TestMain makes a copy of the test's binary into a victim, which lives until its input is closed.
func TestMain(m *testing.M) {
	var v victim
	if json.Unmarshal([]byte(os.Getenv(foundersVariable)), &v) != nil {
		m.Run()
		return
	}
	listener, err := net.FileListener(os.NewFile(3, "peer port"))
	if err != nil {
		panic(err)
	}
	quiet := slog.New(slog.DiscardHandler)
	n, err := node.Start(node.Config{Name: v.Founders[len(v.Founders)-1].Name, Dir: v.Dir, Cluster: v.Founders, Listener: listener, Logger: quiet})
	if err == nil {
		_, err = server.Start(n, server.Config{HTTP: "0", Logger: quiet})
	}
	if err != nil {
		panic(err)
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// startWithVictim founds a cluster of a and b in this process, and c in another.
func startWithVictim(t *testing.T) (a *member, c *os.Process) {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer listener.Close()
	a = startNodes(t, 2, func(_ int, n *node.Config, _ *server.Config) {
		n.Cluster = append(slices.Clone(n.Cluster), node.Member{Name: "c", Addr: listener.Addr().String()})
	})[0]
	port, err := listener.File()
	must(t, err)
	defer port.Close()
	orders, err := json.Marshal(victim{a.config.Cluster, t.TempDir()})
	must(t, err)
	process := exec.Command(os.Args[0])
	process.Env, process.ExtraFiles, process.Stderr = append(os.Environ(), foundersVariable+"="+string(orders)), []*os.File{port}, os.Stderr
	_, err = process.StdinPipe()
	must(t, err)
	must(t, process.Start())
	t.Cleanup(func() { _, _ = process.Process.Kill(), process.Wait() })
	return a, process.Process
}

func TestBrowserShowsTheAlertOfAKilledNode(t *testing.T) {
	a, c := startWithVictim(t)
	var (
		mu       sync.Mutex
		messages []byte
	)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		messages = append(messages, body...)
	}))
	t.Cleanup(hook.Close)
	b := openTab(t, a.url()+"#/alerts")
	a.awaitCalm(b)
	// The machine that runs the test may have a full disk.
	a.call(t, "Monitor/UpdateAlertRule", `{"name": "disk", "enabled": false}`)
	b.see("No alert is firing")

	b.click("Set a webhook")
	b.fill("URL", hook.URL+"/secret-path")
	b.fill("Name of this cluster", "<b>staging</b>")
	b.submit("Save", hook.URL, "<b>staging</b>")
	b.click("Send a test")
	b.see("The webhook has taken the test message.")
	if b.dismissToasts(); strings.Contains(b.text(), "secret-path") {
		t.Error("the page shows the webhook's path")
	}
	b.shoot("alerts-clear")

	must(t, c.Kill())
	b.see("What to do: Start the node again", "docs/runbook.md#node-down", "A node does not answer. Firing", "Alerts 1")
	if firing := evaluate[string](b, `document.querySelector('[aria-label=Firing]').textContent`); !strings.Contains(firing, "Node c does not answer") {
		t.Errorf("the alerts say %q", firing)
	}
	b.until("the webhook has heard", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return strings.Contains(string(messages), "node-down")
	})
	b.shoot("alerts")

	b.click("Edit node-down")
	b.click("Raise this alert")
	b.submit("Save", "No alert is firing", "Recently cleared")
	b.click("Edit traffic")
	b.fill("Threshold", "lots")
	b.click("Save")
	b.see("“lots” is not a size")
	b.fill("Threshold", "2 GiB")
	b.fill("Must last", "5 min")
	b.shoot("alerts-rule")
	b.submit("Save", "2 GiB/s 5 min")
	if rules := strings.ReplaceAll(a.call(t, "Monitor/ListAlerts", "{}"), " ", ""); !strings.Contains(rules, `"settings":{"enabled":true,"threshold":2147483648,"forSeconds":300}`) {
		t.Errorf("the rules are %s", rules)
	}
	b.click("Use the dark theme")
	b.shoot("alerts-cleared")
	b.click("Edit traffic")
	b.click("Go back to the defaults")
	b.submit("Save", "100 MiB/s 1 min")

	hook.Close()
	b.click("Send a test")
	b.see("The test failed.")
	b.dismissToasts()
	b.click("Remove the webhook")
	b.submit("Remove", "Set a webhook")
}
