package node_test

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/raftnode"
)

// tickets hands out consecutive numbers from named dispensers.
type tickets struct{ issued map[string]int }

func newTickets() raftnode.StateMachine { return &tickets{issued: map[string]int{}} }

func (t *tickets) Apply(op raftnode.Op) []byte {
	t.issued[string(op.Data)]++
	return t.Read(op)
}

func (t *tickets) Read(op raftnode.Op) []byte {
	return []byte(strconv.Itoa(t.issued[string(op.Data)]))
}

func (t *tickets) Snapshot() iter.Seq2[[]byte, []byte] {
	frozen := maps.Clone(t.issued) // Apply goes on while the rows are read
	return func(yield func(key, value []byte) bool) {
		for _, name := range slices.Sorted(maps.Keys(frozen)) {
			if !yield([]byte(name), []byte(strconv.Itoa(frozen[name]))) {
				return
			}
		}
	}
}

func (t *tickets) Restore(key, value []byte) (err error) {
	t.issued[string(key)], err = strconv.Atoi(string(value))
	return err
}

func ExampleStartMachine() {
	dir, err := os.MkdirTemp("", "tickets")
	check(err)
	defer os.RemoveAll(dir)

	var replicas []*node.Machine
	for _, cfg := range threeOnLoopback(dir) {
		m, err := node.StartMachine(cfg, newTickets)
		check(err)
		defer m.Close()
		replicas = append(replicas, m)
	}

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for _, m := range replicas {
		ticket, err := m.Apply(ctx, []byte("bakery"))
		check(err)
		fmt.Printf("ticket %s\n", ticket)
	}
	issued, err := replicas[0].Read(ctx, []byte("bakery"))
	check(err)
	fmt.Printf("%s issued\n", issued)
	// Output:
	// ticket 1
	// ticket 2
	// ticket 3
	// 3 issued
}
