package sim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// The limits of a run. Its whole history is kept for the checker.
const (
	maxDuration = time.Hour
	maxFaults   = 100_000
	maxNodes    = 7
	maxShards   = 64
	maxClients  = 64
)

// A Script takes the place of the faults that a seed would draw. Write one by hand,
// generate one, or edit [Result.Script].
type Script struct {
	// Faults are all that happen. The rest of the run follows from the seed, as do
	// those of the fields below that are zero.
	Faults []Fault
	// Nodes is the size of the cluster, up to 7, which then has up to three replicas
	// of each shard. Shards and Clients are at most 64.
	Nodes, Shards, Clients int
	// ClientsFrom is when the clients begin.
	ClientsFrom time.Duration
	// Variation draws the small delays of networks, disks and processors anew.
	Variation uint64
}

func (s *Script) shape(drawn *scenario) {
	if s.Nodes > 0 {
		drawn.nodes, drawn.founders, drawn.routers, drawn.settings.Replicas = s.Nodes, s.Nodes, 0, 3
	}
	drawn.shards, drawn.clients = cmp.Or(s.Shards, drawn.shards), cmp.Or(s.Clients, drawn.clients)
	drawn.workFrom, drawn.variation = s.ClientsFrom, s.Variation
}

func (s *Script) validate(duration time.Duration) error {
	err := errors.Join(
		within("the number of faults", len(s.Faults), maxFaults),
		within("the number of nodes", s.Nodes, maxNodes),
		within("the number of shards", s.Shards, maxShards),
		within("the number of clients", s.Clients, maxClients),
		within("the clients' start", s.ClientsFrom, duration),
	)
	for i := 0; err == nil && i < len(s.Faults); i++ {
		f := s.Faults[i]
		err = errors.Join(within("its start", f.At, duration), within("its length", f.For, maxDuration), within("its node", f.Node, cmp.Or(s.Nodes, maxNodes)))
		if kindNamed(f.Kind) == nil {
			err = fmt.Errorf("there is no kind %q; there are: %s", f.Kind, strings.Join(FaultKinds(), ", "))
		}
		if err != nil {
			err = fmt.Errorf("fault %d: %w", i+1, err)
		}
	}
	return err
}

func within[N int | time.Duration](what string, n, most N) error {
	if n < 0 || n > most {
		return fmt.Errorf("%s is %v, and must be from 0 to %v", what, n, most)
	}
	return nil
}

// kindNamed returns nil if there is none.
func kindNamed(name string) *faultKind {
	kinds := allKinds()
	if i := slices.IndexFunc(kinds, func(kind *faultKind) bool { return strings.EqualFold(kind.name, name) }); i >= 0 {
		return kinds[i]
	}
	return nil
}
