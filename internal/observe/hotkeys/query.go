package hotkeys

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/patchouli/patchouli/internal/cluster/peercall"
)

const (
	// MaxResults is the most keys that a query returns.
	MaxResults = 256
	// maxNameSize bounds a tally's memory, and a node's answer.
	maxNameSize = 1024
)

// A Key is a key, or if Truncated all whose names begin with Name and go on.
type Key struct {
	Namespace, Name string
	Truncated       bool
}

func keyOf(namespace string, name []byte) Key {
	return Key{namespace, string(name[:min(len(name), maxNameSize)]), len(name) > maxNameSize}
}

// A Heat is about how many commands have named a key.
type Heat struct {
	Key
	Reads, Writes int64
}

// A Query asks for the keys of all namespaces, or of some.
type Query struct {
	All        bool
	Namespaces []string
}

// merge adds up the heats of each key that q asks for, and returns the hottest first.
func (q Query) merge(heats []Heat) []Heat {
	sums := map[Key]Heat{}
	for _, h := range heats {
		if q.All || slices.Contains(q.Namespaces, h.Namespace) {
			sum := sums[h.Key]
			sums[h.Key] = Heat{h.Key, sum.Reads + h.Reads, sum.Writes + h.Writes}
		}
	}
	sorted := slices.SortedFunc(maps.Values(sums), func(a, b Heat) int {
		return cmp.Or(cmp.Compare(b.Reads+b.Writes, a.Reads+a.Writes), strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
	return sorted[:min(len(sorted), MaxResults)]
}

const topic peercall.Topic[Query, []Heat] = "hot-keys"

// Serve makes the node answer [Ask].
func (s *Sampler) Serve(x *peercall.Exchange) {
	topic.Serve(x, func(_ context.Context, q Query) ([]Heat, error) { return s.Hottest(q), nil })
}

// Ask merges every node's hottest keys, and counts the nodes that do not answer.
func Ask(ctx context.Context, x *peercall.Exchange, q Query) (hottest []Heat, silent int, err error) {
	answers, err := topic.Ask(ctx, x, "", q)
	for _, a := range answers {
		if hottest = append(hottest, a.Value...); a.Err != nil {
			silent++
		}
	}
	return q.merge(hottest), silent, err
}
