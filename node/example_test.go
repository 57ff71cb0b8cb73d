package node_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/patchouli/patchouli/node"
)

var quiet = slog.New(slog.DiscardHandler)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A cluster of one takes only a folder.
func ExampleStart() {
	dir, err := os.MkdirTemp("", "patchouli")
	check(err)
	defer os.RemoveAll(dir)

	n, err := node.Start(node.Config{Dir: dir, Logger: quiet})
	check(err)
	defer n.Close()

	ctx := context.Background()
	greeting := n.Client().Atom("greeting")
	check(greeting.Set([]byte("hello"), time.Hour).Run(ctx))
	value, err := greeting.Get().Run(ctx)
	check(err)
	fmt.Println(string(value))
	// Output: hello
}

// Each node would be in a process of its own, with a fixed address and no Listener.
func ExampleStart_cluster() {
	dir, err := os.MkdirTemp("", "patchouli")
	check(err)
	defer os.RemoveAll(dir)

	var nodes []*node.Node
	for _, cfg := range threeOnLoopback(dir) {
		n, err := node.Start(cfg)
		check(err)
		defer n.Close()
		nodes = append(nodes, n)
	}

	// Calls wait for the cluster to form.
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	check(nodes[0].Client().Atom("greeting").Set([]byte("hello"), -1).Run(ctx))

	// Two of three are enough.
	check(nodes[0].Close())
	value, err := nodes[2].Client().Atom("greeting").Get().Run(ctx)
	check(err)
	fmt.Println(string(value))
	// Output: hello
}

// threeOnLoopback configures a cluster on free ports.
func threeOnLoopback(dir string) []node.Config {
	var cluster []node.Member
	var configs []node.Config
	for _, name := range []string{"a", "b", "c"} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(err)
		cluster = append(cluster, node.Member{Name: name, Addr: listener.Addr().String()})
		configs = append(configs, node.Config{Dir: filepath.Join(dir, name), Name: name, Listener: listener, Logger: quiet})
	}
	for i := range configs {
		configs[i].Cluster = cluster
	}
	return configs
}
