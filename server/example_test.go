package server_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/redis/go-redis/v9"

	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/server"
)

// A service that embeds a node can also let Redis clients in.
func Example() {
	dir, err := os.MkdirTemp("", "patchouli")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)

	n, err := node.Start(node.Config{Dir: dir})
	if err != nil {
		log.Panic(err)
	}
	defer n.Close()

	s, err := server.Start(n, server.Config{RESP: ":0"}) // a free port on loopback
	if err != nil {
		log.Panic(err)
	}
	defer s.Close()

	// By default go-redis would resend a write after a broken connection.
	client := redis.NewClient(&redis.Options{Addr: s.RESPAddr(), MaxRetries: -1})
	defer client.Close()
	fmt.Println(client.Incr(context.Background(), "visits").Result())
	// Output: 1 <nil>
}
