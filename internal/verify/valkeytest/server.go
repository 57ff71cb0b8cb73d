// Package valkeytest runs real Valkey servers on loopback for the tests of imports, fills
// them, and compares servers in a way that shares nothing with the importer.
package valkeytest

import (
	"cmp"
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/patchouli/patchouli/internal/base/slots"
)

// patience bounds every wait. Only a failing test lasts that long.
const patience = 2 * time.Minute

func init() { logging.Disable() }

// A Server is a process that is killed when its test ends.
type Server struct {
	Addr string
	t    testing.TB
	dir  string
	args []string
	cmd  *exec.Cmd
}

// Start runs valkey-server, or the program that PATCHOULI_SOURCE_SERVER names, with more
// arguments. Without it the test is skipped, or fails if PATCHOULI_REQUIRE_VALKEY is 1.
func Start(t testing.TB, args ...string) *Server {
	t.Helper()
	program, err := exec.LookPath(cmp.Or(os.Getenv("PATCHOULI_SOURCE_SERVER"), "valkey-server"))
	if err != nil && os.Getenv("PATCHOULI_REQUIRE_VALKEY") != "1" {
		t.Skipf("this test needs valkey-server: %v", err)
	}
	Must(t, err)
	port := FreePort(t)
	s := &Server{Addr: "127.0.0.1:" + port, t: t, dir: t.TempDir()}
	s.args = append([]string{program, "--bind", "127.0.0.1", "--port", port, "--dir", s.dir, "--save", "", "--logfile", "log"}, args...)
	t.Cleanup(s.Kill)
	s.Restart()
	return s
}

// FreePort returns a port of loopback that nothing listens on.
func FreePort(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// Kill ends the process, which loses all that Save has not written.
func (s *Server) Kill() {
	if s.cmd != nil {
		_ = s.cmd.Process.Kill()
		_ = s.cmd.Wait()
		s.cmd = nil
	}
}

// Restart kills the process, and returns when another listens in its place.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	cmd := exec.Command(s.args[0], s.args[1:]...)
	Must(s.t, cmd.Start())
	s.cmd = cmd
	Eventually(s.t, "the server listens", func() bool {
		conn, err := net.Dial("tcp", s.Addr)
		return err == nil && conn.Close() == nil
	})
}

// Save writes an RDB file, and returns its path.
func (s *Server) Save() string {
	s.t.Helper()
	Must(s.t, Dial(s.t, s.Addr, "0").Save(s.t.Context()).Err())
	return filepath.Join(s.dir, "dump.rdb")
}

// Dial returns a client of one database or namespace of any server.
func Dial(t testing.TB, addr, db string) *redis.Client {
	c := redis.NewClient(&redis.Options{
		Addr: addr, Protocol: 2, ReadTimeout: patience,
		OnConnect: func(ctx context.Context, conn *redis.Conn) error { return conn.Do(ctx, "SELECT", db).Err() },
	})
	t.Cleanup(func() { c.Close() })
	return c
}

// StartMember runs a node of a cluster, which has no slots yet, and has the others meet it.
func StartMember(t testing.TB, others ...*Server) *Server {
	t.Helper()
	bus := FreePort(t)
	s := Start(t, "--cluster-enabled", "yes", "--cluster-port", bus, "--repl-diskless-sync-delay", "0")
	Must(t, Dial(t, s.Addr, "0").Do(t.Context(), "CLUSTER", "SET-CONFIG-EPOCH", len(others)+1).Err())
	host, port, _ := net.SplitHostPort(s.Addr)
	for _, other := range others {
		Must(t, Dial(t, other.Addr, "0").Do(t.Context(), "CLUSTER", "MEET", host, port, bus).Err())
	}
	return s
}

// StartCluster runs primaries that share the slots evenly, and returns them with a client.
func StartCluster(t testing.TB, size int) ([]*Server, *redis.ClusterClient) {
	t.Helper()
	ctx := t.Context()
	var servers []*Server
	var clients []*redis.Client
	for i := range size {
		s := StartMember(t, servers...)
		c := Dial(t, s.Addr, "0")
		Must(t, c.ClusterAddSlotsRange(ctx, i*slots.Count/size, (i+1)*slots.Count/size-1).Err())
		servers, clients = append(servers, s), append(clients, c)
	}
	for _, c := range clients {
		Eventually(t, "the cluster is up", func() bool { return strings.Contains(c.ClusterInfo(ctx).Val(), "cluster_state:ok") })
	}
	cluster := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{servers[0].Addr}, Protocol: 2})
	t.Cleanup(func() { cluster.Close() })
	return servers, cluster
}

// Must ends the test at an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits until something holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}
