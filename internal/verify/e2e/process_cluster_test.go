//go:build unix

package e2e_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

const mebibyte = 1 << 20

// A servedNode is a node that runs as "patchouli serve", again and again.
type servedNode struct {
	name, dir        string
	peer, resp, http string
	founders         string
	proxy            string      // where the other founders dial it, if not at peer
	sponsor          *servedNode // to join through
	flags            []string    // any others

	*process // the latest
}

type servedCluster []*servedNode

// planCluster chooses folders and ports for the nodes, and starts none.
func planCluster(t *testing.T, names ...string) servedCluster {
	t.Helper()
	var c servedCluster
	for _, name := range names {
		n := &servedNode{name: name, dir: filepath.Join(t.TempDir(), name)}
		n.choosePorts(t)
		c = append(c, n)
	}
	if len(c) > 1 {
		c.listAsFounders()
	}
	return c
}

func (n *servedNode) choosePorts(t *testing.T) {
	t.Helper()
	ports := threeFreePorts(t)
	n.peer, n.resp, n.http = ports[0], ports[1], ports[2]
}

func (c servedCluster) listAsFounders() {
	var founders []string
	for _, n := range c {
		founders = append(founders, n.name+"="+cmp.Or(n.proxy, n.peer))
	}
	for _, n := range c {
		n.founders = strings.Join(founders, ",")
	}
}

// serveCluster starts a cluster of three.
func serveCluster(t *testing.T, flags ...string) servedCluster {
	t.Helper()
	c := planCluster(t, "a", "b", "c")
	for _, n := range c {
		n.flags = flags
	}
	c.start(t)
	return c
}

// admit starts a node that joins through this one.
func (n *servedNode) admit(t *testing.T, name string, flags ...string) *servedNode {
	t.Helper()
	joiner := planCluster(t, name)[0]
	joiner.sponsor, joiner.flags = n, flags
	joiner.start(t)
	return joiner
}

// start starts the nodes, and waits until they are ready.
func (c servedCluster) start(t *testing.T) {
	t.Helper()
	for _, n := range c {
		n.launch(t)
	}
	for _, n := range c {
		n.awaitReady(t)
	}
}

// kill sends SIGKILL to all the nodes before it waits for any.
func (c servedCluster) kill() {
	for _, n := range c {
		_ = n.cmd.Process.Kill()
	}
	for _, n := range c {
		<-n.exited
	}
}

func (c servedCluster) without(nodes ...*servedNode) servedCluster {
	return slices.DeleteFunc(slices.Clone(c), func(n *servedNode) bool { return slices.Contains(nodes, n) })
}

// named returns nil if there is no such node.
func (c servedCluster) named(name string) *servedNode {
	if i := slices.IndexFunc(c, func(n *servedNode) bool { return n.name == name }); i >= 0 {
		return c[i]
	}
	return nil
}

// leader waits until all the nodes name the same one of themselves.
func (c servedCluster) leader(t *testing.T) *servedNode {
	t.Helper()
	var leader *servedNode
	eventually(t, "the nodes agree on a leader", func() bool {
		leader = c.named(c[0].leaderName())
		return leader != nil && !slices.ContainsFunc(c, func(n *servedNode) bool { return n.leaderName() != leader.name })
	})
	return leader
}

func (n *servedNode) args() []string {
	args := []string{"serve", "--name", n.name, "--data", n.dir, "--peer", n.peer, "--resp", n.resp, "--http", n.http}
	if n.founders != "" {
		args = append(args, "--cluster", n.founders)
	}
	if n.sponsor != nil {
		args = append(args, "--join", n.sponsor.peer)
	}
	return append(args, n.flags...)
}

// launch starts the node, and does not wait for it.
func (n *servedNode) launch(t *testing.T) {
	t.Helper()
	n.process = launch(t, patchouliCommand(t, n.args()...))
}

// wipe kills the node and deletes its folder.
func (n *servedNode) wipe(t *testing.T) {
	t.Helper()
	n.kill()
	succeeds(t, os.RemoveAll(n.dir))
}

func (n *servedNode) start(t *testing.T) {
	t.Helper()
	servedCluster{n}.start(t)
}

func (n *servedNode) awaitReady(t *testing.T) {
	t.Helper()
	eventually(t, "node "+n.name+" is ready", func() bool {
		if !n.running() {
			t.Fatalf("node %s exited", n.name)
		}
		return n.ready()
	})
}

func (n *servedNode) ready() bool { return n.get("/readyz") != nil }

// get returns the body of a successful response, or else nil.
func (n *servedNode) get(path string) []byte {
	client := http.Client{Timeout: processPatience}
	response, err := client.Get("http://" + n.http + path)
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return nil
	}
	return body
}

// promisedStatus is the part of the status that scripts may rely on.
type promisedStatus struct {
	Nodes []struct {
		Name string `json:"name"`
	} `json:"nodes"`
	Shards []struct {
		ID       *int     `json:"id"`
		Leader   string   `json:"leader"`
		Replicas []string `json:"replicas"`
		Slots    int      `json:"slots"`
	} `json:"shards"`
}

// leaderName is empty if the node knows no leader.
func (n *servedNode) leaderName() string {
	var status promisedStatus
	if json.Unmarshal(n.get("/v1/status"), &status) != nil || len(status.Shards) == 0 {
		return ""
	}
	return status.Shards[0].Leader
}

// Patterns for the files of a data folder.
const segmentFiles, snapshotFiles = "[0-9]*.wal", "*.snap"

// files returns the paths that match a pattern, and the sum of their sizes.
func (n *servedNode) files(t *testing.T, pattern string) (paths []string, size int64) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(n.dir, pattern))
	succeeds(t, err)
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil { // a running node may have removed it
			size += info.Size()
		}
	}
	return paths, size
}

// hasSnapshotOf reports whether the log builds on a snapshot of at least that
// size. The snapshot before it stays until the log does.
func (n *servedNode) hasSnapshotOf(t *testing.T, least int64) bool {
	t.Helper()
	paths, size := n.files(t, snapshotFiles)
	return len(paths) == 1 && size >= least
}

// quietRedis keeps go-redis from logging each connection that a test breaks.
type quietRedis struct{}

func (quietRedis) Printf(context.Context, string, ...any) {}

func init() { redis.SetLogger(quietRedis{}) }

// redisWithoutRetries returns a client that never sends a command twice.
func redisWithoutRetries(t *testing.T, addr string) *redis.Client {
	client := redis.NewClient(&redis.Options{
		Addr: addr, Protocol: 2, PoolSize: 1, MaxRetries: -1, DialerRetries: 1,
		ReadTimeout: processPatience, WriteTimeout: processPatience,
	})
	t.Cleanup(func() { client.Close() })
	return client
}

// A ledger writes numbered values, and remembers how many were acknowledged.
type ledger struct {
	valueSize    int
	keys         int // that the values go round; zero gives each its own
	acknowledged int
}

func (l *ledger) key(i int) string {
	if l.keys > 0 {
		i %= l.keys
	}
	return fmt.Sprintf("ledger:%d:%d", l.valueSize, i)
}

func (l *ledger) value(i int) []byte {
	var seed [32]byte
	copy(seed[:], fmt.Sprint(i))
	value := make([]byte, l.valueSize)
	_, _ = rand.NewChaCha8(seed).Read(value) // never fails
	return value
}

// write stops at the first of count writes that fails.
func (l *ledger) write(t *testing.T, addr string, count int) error {
	client := redisWithoutRetries(t, addr)
	for range count {
		if err := client.Set(t.Context(), l.key(l.acknowledged), l.value(l.acknowledged), 0).Err(); err != nil {
			return err
		}
		l.acknowledged++
	}
	return nil
}

// audit checks that each key has the last value acknowledged for it.
func (l *ledger) audit(t *testing.T, addr string) {
	t.Helper()
	client := redisWithoutRetries(t, addr)
	first := 0
	if l.keys > 0 {
		first = max(0, l.acknowledged-l.keys)
	}
	for i := first; i < l.acknowledged; i++ {
		if got, err := client.Get(t.Context(), l.key(i)).Bytes(); !bytes.Equal(got, l.value(i)) {
			t.Fatalf("acknowledged write %d of %d is not at %s: read %d other bytes, %v", i, l.acknowledged, addr, len(got), err)
		}
	}
}
