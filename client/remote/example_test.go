package remote_test

import (
	"context"
	"log"
	"os"
	"time"

	"github.com/patchouli/patchouli/client/remote"
)

func ExampleDial() {
	ctx := context.Background()
	conn, err := remote.Dial(ctx, remote.Config{Addrs: []string{"127.0.0.1:7379"}, Token: os.Getenv("PATCHOULI_TOKEN")})
	if err != nil {
		log.Print(err)
		return
	}
	defer conn.Close()

	if err := conn.Client().Atom("greeting").Set([]byte("hello"), time.Minute).Run(ctx); err != nil {
		log.Print(err)
	}
}
