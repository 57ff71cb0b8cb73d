package console_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/server"
)

const adminPassword = "correct horse"

// A member is a node of a test's cluster, in this process.
type member struct {
	*node.Node
	doors  *server.Server
	config node.Config
}

// A tweak changes the configuration of node i.
type tweak func(i int, n *node.Config, doors *server.Config)

func withAdmin(_ int, _ *node.Config, doors *server.Config) { doors.AdminPassword = adminPassword }

// startCluster founds a cluster of nodes named a, b, c and so on, unless the test is to be skipped.
func startCluster(t *testing.T, size int, tweaks ...tweak) []*member {
	t.Helper()
	members := startNodes(t, size, tweaks...)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for _, m := range members {
		if err := m.WaitReady(ctx); err != nil {
			t.Fatal(err)
		}
	}
	return members
}

// startNodes is startCluster without the wait.
func startNodes(t *testing.T, size int, tweaks ...tweak) (members []*member) {
	t.Helper()
	chromium(t)
	var founders []node.Member
	var listeners []net.Listener
	for i := range size {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		listeners = append(listeners, listener)
		founders = append(founders, node.Member{Name: string(rune('a' + i)), Addr: listener.Addr().String()})
	}
	quiet := slog.New(slog.DiscardHandler)
	for i, founder := range founders {
		m := &member{config: node.Config{Name: founder.Name, Dir: t.TempDir(), Listener: listeners[i], Cluster: founders, Logger: quiet}}
		doors := server.Config{HTTP: "0", Logger: quiet}
		for _, change := range tweaks {
			change(i, &m.config, &doors)
		}
		var err error
		if m.Node, err = node.Start(m.config); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(m.kill)
		if m.doors, err = server.Start(m.Node, doors); err != nil {
			t.Fatal(err)
		}
		members = append(members, m)
	}
	return members
}

// kill stops the node without a word to the others.
func (m *member) kill() {
	if m.doors != nil {
		m.doors.Close()
	}
	m.Close()
}

func (m *member) url() string { return "http://" + m.doors.HTTPAddr() + "/" }

// call makes a call such as "Admin/PutUser" in JSON, as the administrator if the cluster has users.
func (m *member) call(t *testing.T, method, format string, args ...any) string {
	t.Helper()
	for _, asAdmin := range []bool{false, true} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, m.url()+"patchouli.v1."+method, strings.NewReader(fmt.Sprintf(format, args...)))
		if err != nil {
			t.Fatal(err)
		}
		request.Header.Set("Content-Type", "application/json")
		if asAdmin {
			request.SetBasicAuth("admin", adminPassword)
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		if err == nil && response.StatusCode == http.StatusOK {
			return string(body)
		}
		if asAdmin || response.StatusCode != http.StatusUnauthorized {
			t.Fatalf("%s: %s %s %v", method, response.Status, body, err)
		}
	}
	return ""
}
