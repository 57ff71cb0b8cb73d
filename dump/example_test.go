package dump_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/dump"
	"github.com/patchouli/patchouli/node"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A namespace goes to a file, and from there into another namespace.
func Example() {
	dir, err := os.MkdirTemp("", "patchouli")
	check(err)
	defer os.RemoveAll(dir)
	n, err := node.Start(node.Config{Dir: filepath.Join(dir, "data"), Logger: slog.New(slog.DiscardHandler)})
	check(err)
	defer n.Close()
	ctx := context.Background()
	check(n.Client().Namespace("shop").Atom("greeting").Set([]byte("hello"), client.Never).Run(ctx))

	file, err := os.Create(filepath.Join(dir, "shop.dump"))
	check(err)
	defer file.Close()
	check(n.Admin().Dump(ctx, dump.Selection{Namespace: "shop"}, file))
	check(file.Sync())

	_, err = file.Seek(0, io.SeekStart)
	check(err)
	_, err = dump.Restore(ctx, n.Client(), file, dump.RestoreOptions{Into: "copy"})
	check(err)
	value, err := n.Client().Namespace("copy").Atom("greeting").Get().Run(ctx)
	check(err)
	fmt.Println(string(value))
	// Output: hello
}
