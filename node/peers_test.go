package node_test

import (
	"crypto/tls"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/verify/peertest"
	"github.com/patchouli/patchouli/node"
)

const (
	peerSecret  = "Zk3v9QeT1xWb7LmC0aYh5RdN8uJp2GsF"
	wrongSecret = "Zk3v9QeT1xWb7LmC0aYh5RdN8uJp2GsG"
)

// certified returns the least that PeerTLS takes.
func certified(trusted, issuer *peertest.Authority) *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{issuer.Issue()}, RootCAs: trusted.Pool()}
}

func TestSecuredClustersServeAndGrow(t *testing.T) {
	ca := peertest.NewAuthority(t)
	for name, secure := range map[string]func(*node.Config){
		"secret":       func(cfg *node.Config) { cfg.PeerSecret = peerSecret },
		"certificates": func(cfg *node.Config) { cfg.PeerTLS = certified(ca, ca) },
	} {
		t.Run(name, func(t *testing.T) {
			configs := threeOnLoopback(t.TempDir())
			configs = append(configs, node.Config{Dir: t.TempDir(), Name: "d", Listen: ":0", Join: configs[0].Cluster[0].Addr})
			var nodes []*node.Node
			for _, cfg := range configs {
				secure(&cfg)
				nodes = append(nodes, start(t, cfg))
			}
			want := strings.Repeat("a value of many records ", 10_000)
			must(t, nodes[0].Client().Atom("k").Set([]byte(want), -1).Run(within(t, time.Minute)))
			if got, err := nodes[3].Client().Atom("k").Get().Run(within(t, time.Minute)); err != nil || string(got) != want {
				t.Fatalf("the node that joined read %d bytes of %d: %v", len(got), len(want), err)
			}
		})
	}
}

// A loggedNode is a node whose log a test can read.
type loggedNode struct {
	*node.Node
	mu  sync.Mutex
	log strings.Builder
}

func startLogged(t *testing.T, cfg node.Config) *loggedNode {
	t.Helper()
	n := new(loggedNode)
	cfg.Dir, cfg.Logger = t.TempDir(), slog.New(slog.NewTextHandler(n, &slog.HandlerOptions{Level: slog.LevelDebug}))
	var err error
	n.Node, err = node.Start(cfg)
	must(t, err)
	t.Cleanup(func() { must(t, n.Close()) })
	return n
}

func (n *loggedNode) Write(line []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.log.Write(line)
}

func (n *loggedNode) hasLogged(text string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return strings.Contains(n.log.String(), text)
}

func TestAStrangerCannotJoin(t *testing.T) {
	ca, other := peertest.NewAuthority(t), peertest.NewAuthority(t)
	bySecret, byCertificate := node.Config{PeerSecret: peerSecret}, node.Config{PeerTLS: certified(ca, ca)}
	const rejected = "does not accept this node's peer secret or certificate"
	for name, test := range map[string]struct {
		member, stranger       node.Config
		memberLog, strangerLog string
	}{
		"no secret":         {bySecret, node.Config{}, "has no peer secret", "requires a peer secret"},
		"wrong secret":      {bySecret, node.Config{PeerSecret: wrongSecret}, rejected, "does not have this node's peer secret"},
		"no certificate":    {byCertificate, node.Config{}, "has no peer secret", "requires a peer secret"},
		"another authority": {byCertificate, node.Config{PeerTLS: certified(ca, other)}, "unknown authority", rejected},
		"the other kind":    {bySecret, byCertificate, rejected, "failed to verify certificate"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			must(t, err)
			test.member.Name, test.member.Listener = "member", listener
			test.stranger.Name, test.stranger.Listen, test.stranger.Join = "stranger", ":0", listener.Addr().String()
			member, stranger := startLogged(t, test.member), startLogged(t, test.stranger)
			for deadline := within(t, time.Minute); !member.hasLogged(test.memberLog) || !stranger.hasLogged(test.strangerLog); {
				must(t, deadline.Err())
				time.Sleep(time.Millisecond)
			}

			// One that began to ask later has been let in by the time that we look.
			friend := test.member
			friend.Name, friend.Listener, friend.Listen, friend.Join = "friend", nil, ":0", test.stranger.Join
			must(t, startLogged(t, friend).WaitReady(within(t, time.Minute)))
			status, err := member.Status(within(t, time.Minute))
			if must(t, err); len(status.Nodes) != 2 {
				t.Errorf("the cluster has the nodes %v", status.Nodes)
			}
			wantError(t, stranger.WaitReady(within(t, 100*time.Millisecond)), "no member of a cluster has answered")
			if shared := peerSecret[:16]; member.hasLogged(shared) || stranger.hasLogged(shared) {
				t.Error("a secret was logged")
			}
		})
	}
}

func TestUnsafePeerSettingsAreRefused(t *testing.T) {
	ca := peertest.NewAuthority(t)
	changed := func(change func(*tls.Config)) node.Config {
		config := certified(ca, ca)
		change(config)
		return node.Config{PeerTLS: config}
	}
	for words, cfg := range map[string]node.Config{
		"at least 32 characters": {PeerSecret: peerSecret[:31]},
		"not both":               {PeerSecret: peerSecret, PeerTLS: certified(ca, ca)},
		"needs a certificate":    changed(func(c *tls.Config) { c.Certificates = nil }),
		"any public authority":   changed(func(c *tls.Config) { c.RootCAs = nil }),
		"InsecureSkipVerify":     changed(func(c *tls.Config) { c.InsecureSkipVerify = true }),
		"must allow TLS 1.3":     changed(func(c *tls.Config) { c.MaxVersion = tls.VersionTLS12 }),
	} {
		cfg.Dir = t.TempDir()
		_, err := node.Start(cfg)
		if wantError(t, err, words); strings.Contains(err.Error(), peerSecret[:16]) {
			t.Errorf("the secret is in the error %q", err)
		}
	}
}

// everywhere is a listener on loopback that claims to be on every interface.
type everywhere struct{ net.Listener }

func (everywhere) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero, Port: 7380} }

func TestAPeerPortBeyondLoopbackNeedsProtection(t *testing.T) {
	ca := peertest.NewAuthority(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	dir := filepath.Join(t.TempDir(), "data")
	for _, cfg := range []node.Config{
		{Listen: "0.0.0.0:7380"},
		{Listen: "[::]:7380"},
		{Cluster: []node.Member{{Name: "local", Addr: "192.0.2.1:7380"}}},
		{Listener: everywhere{listener}},
	} {
		cfg.Dir, cfg.Advertise = dir, "127.0.0.1:7380"
		wantError(t, cfg.Check(), "set PeerSecret or PeerTLS, or else Insecure", node.ErrExposed)
		bySecret, byCertificate, insecure := cfg, cfg, cfg
		bySecret.PeerSecret, byCertificate.PeerTLS, insecure.Insecure = peerSecret, certified(ca, ca), true
		must(t, bySecret.Check())
		must(t, byCertificate.Check())
		must(t, insecure.Check())
	}
	for _, addr := range []string{"", ":0", "127.0.0.2:0", "[::1]:0", "localhost:0"} {
		must(t, node.Config{Dir: dir, Listen: addr}.Check())
	}
	_, err = node.Start(node.Config{Dir: dir, Listener: everywhere{listener}, Advertise: "127.0.0.1:7380"})
	wantError(t, err, "0.0.0.0:7380", node.ErrExposed)
	if _, err := os.Stat(dir); err == nil {
		t.Error("a folder was made")
	}
}
