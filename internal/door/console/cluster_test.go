package console_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/door/access"
	"github.com/patchouli/patchouli/internal/door/backend"
	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/server"
	"github.com/patchouli/patchouli/shardctl"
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

func withShards(count int) tweak {
	return func(_ int, n *node.Config, _ *server.Config) { n.Shards = count }
}

// withZones deals the nodes round the zones.
func withZones(zones ...string) tweak {
	return func(i int, n *node.Config, _ *server.Config) { n.Zone = zones[i%len(zones)] }
}

// fill writes keys of one size.
func (m *member) fill(t *testing.T, namespace string, count, size int) {
	t.Helper()
	var writers errgroup.Group
	writers.SetLimit(64)
	for i := range count {
		writers.Go(func() error {
			return m.Client().Namespace(namespace).Atom(fmt.Sprint("key:", i)).Set(make([]byte, size), client.Never).Run(t.Context())
		})
	}
	if err := writers.Wait(); err != nil {
		t.Fatal(err)
	}
}

// await waits until the node's status meets a condition.
func (m *member) await(b *tab, what string, holds func(node.Status) bool) {
	b.t.Helper()
	b.until(what, func() bool {
		status, err := m.Status(b.t.Context())
		return err == nil && !status.Partial && holds(status)
	})
}

// awaitCalm waits until a plan can be made: every node is up, every group led, and none changing.
func (m *member) awaitCalm(b *tab) {
	b.t.Helper()
	m.await(b, "the cluster is calm", func(s node.Status) bool {
		_, err := m.Admin().DryRun(b.t.Context(), shardctl.Change{Kind: shardctl.Rebalance})
		return err == nil && !slices.ContainsFunc(s.Nodes, func(n node.MemberStatus) bool { return !n.Reachable }) &&
			!slices.ContainsFunc(append(s.Shards, s.Controller), func(g node.ShardStatus) bool { return g.Leader == "" || g.Changing })
	})
}

// awaitAdmin waits for the user that withAdmin has the nodes create in the background.
func (m *member) awaitAdmin(b *tab) {
	b.t.Helper()
	b.until("there is an administrator", func() bool {
		_, err := access.NewGate(backend.Of(m), true).Login(b.t.Context(), access.FirstAdmin, adminPassword)
		return err == nil
	})
}
