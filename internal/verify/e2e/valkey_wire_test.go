package e2e_test

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/server"
)

const wirePatience = time.Minute

// A wireValue is a reply as it was on the wire, so that a comparison sees all
// that a client library would smooth over.
type wireValue struct {
	kind  byte   // the protocol's type byte
	text  string // of a scalar
	null  bool
	items []wireValue
}

func (v wireValue) String() string {
	switch {
	case v.null:
		return string(v.kind) + "null"
	case v.isAggregate():
		return fmt.Sprint(string(v.kind), v.items)
	default:
		return string(v.kind) + strconv.Quote(v.text)
	}
}

func (v wireValue) isAggregate() bool { return strings.IndexByte("*~%", v.kind) >= 0 }

func (v wireValue) isError() bool { return v.kind == '-' }

// texts returns the scalars in v.
func (v wireValue) texts() (all []string) {
	if !v.null && !v.isAggregate() {
		return []string{v.text}
	}
	for _, item := range v.items {
		all = append(all, item.texts()...)
	}
	return all
}

// field returns the value of a key in a map.
func (v wireValue) field(key string) wireValue {
	for i := 0; i < len(v.items); i += 2 {
		if v.items[i].text == key {
			return v.items[i+1]
		}
	}
	return wireValue{null: true}
}

type wireConn struct {
	t    *testing.T
	conn net.Conn
	in   *bufio.Reader
}

func dialWire(t *testing.T, addr net.Addr) *wireConn {
	t.Helper()
	conn, err := net.Dial(addr.Network(), addr.String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return &wireConn{t, conn, bufio.NewReader(conn)}
}

func (c *wireConn) do(args ...string) wireValue {
	c.t.Helper()
	c.send(args)
	return c.receive()
}

func (c *wireConn) send(commands ...[]string) {
	c.t.Helper()
	var out []byte
	for _, args := range commands {
		out = fmt.Appendf(out, "*%d\r\n", len(args))
		for _, arg := range args {
			out = fmt.Appendf(out, "$%d\r\n%s\r\n", len(arg), arg)
		}
	}
	c.sendRaw(out)
}

func (c *wireConn) sendRaw(out []byte) {
	c.t.Helper()
	_ = c.conn.SetDeadline(time.Now().Add(wirePatience))
	if _, err := c.conn.Write(out); err != nil {
		c.t.Fatal(err)
	}
}

func (c *wireConn) receive() wireValue {
	line, err := c.in.ReadString('\n')
	if err != nil || len(line) < 3 || !strings.HasSuffix(line, "\r\n") {
		c.t.Fatalf("%v sent %q: %v", c.conn.RemoteAddr(), line, err)
	}
	v := wireValue{kind: line[0], text: line[1 : len(line)-2]}
	n, err := strconv.Atoi(v.text)
	switch {
	case strings.IndexByte("+-:,#(", v.kind) >= 0:
	case v.kind == '_' || n == -1:
		v.null = true
	case err == nil && (v.kind == '$' || v.kind == '='):
		text := make([]byte, n+2)
		if _, err := io.ReadFull(c.in, text); err != nil || string(text[n:]) != "\r\n" {
			c.t.Fatalf("%v sent %q and %q: %v", c.conn.RemoteAddr(), line, text, err)
		}
		v.text = string(text[:n])
	case err == nil && v.isAggregate():
		if v.text = ""; v.kind == '%' {
			n *= 2
		}
		for range n {
			v.items = append(v.items, c.receive())
		}
	default:
		c.t.Fatalf("%v sent %q", c.conn.RemoteAddr(), line)
	}
	return v
}

// startLoneNode starts a cluster of one in this process, and returns its RESP address.
func startLoneNode(t *testing.T) net.Addr {
	t.Helper()
	return startShardedNode(t, 1)
}

func startShardedNode(t *testing.T, shards int) net.Addr {
	t.Helper()
	quiet := slog.New(slog.DiscardHandler)
	n, err := node.Start(node.Config{Dir: t.TempDir(), Shards: shards, Logger: quiet})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { n.Close() })
	s, err := server.Start(n, server.Config{RESP: "0", RequestTimeout: wirePatience, Logger: quiet})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	addr, err := net.ResolveTCPAddr("tcp", s.RESPAddr())
	if err != nil {
		t.Fatal(err)
	}
	return addr
}

// startValkey starts the Valkey 9 on the PATH, and returns its address.
func startValkey(t *testing.T) net.Addr {
	t.Helper()
	unavailable := t.Skipf
	if os.Getenv("PATCHOULI_REQUIRE_VALKEY") == "1" {
		unavailable = t.Fatalf
	}
	version, err := exec.Command("valkey-server", "--version").Output()
	if err != nil {
		unavailable("this test needs valkey-server: %v", err)
	}
	if !strings.Contains(string(version), " v=9.") {
		unavailable("this test needs Valkey 9, not %s", version)
	}

	dir, err := os.MkdirTemp("", "valkey") // t.TempDir may be too long for a socket's name
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	addr := &net.UnixAddr{Net: "unix", Name: filepath.Join(dir, "socket")}
	valkey := exec.Command("valkey-server", "--port", "0", "--unixsocket", addr.Name, "--dir", dir, "--save", "",
		"--loglevel", "warning", "--hz", "500", "--proto-max-bulk-len", strconv.Itoa(request.MaxValueSize),
		"--locale-collate", "C") // or SORT would depend on the machine
	var output strings.Builder
	valkey.Stdout, valkey.Stderr = &output, &output
	if err := valkey.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = valkey.Process.Kill()
		_ = valkey.Wait()
		if t.Failed() {
			t.Logf("Valkey's log:\n%.3000s", &output)
		}
	})
	pollWire(t, "Valkey listens", func() bool {
		conn, err := net.Dial(addr.Net, addr.Name)
		return err == nil && conn.Close() == nil
	})
	return addr
}

func pollWire(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for end := time.Now().Add(wirePatience); !happened(); time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}
