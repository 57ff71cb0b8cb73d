// Command hello embeds a node, and counts its own runs in the folder "data".
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/patchouli/patchouli/node"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	n, err := node.Start(node.Config{Dir: "data"})
	if err != nil {
		return err
	}
	defer n.Close()
	visits, err := n.Client().Atom("visits").Increment(1).Run(ctx)
	if err != nil {
		return err
	}
	fmt.Println("visit", visits)
	return nil
}
