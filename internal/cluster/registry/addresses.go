package registry

import (
	"context"
	"maps"
)

// Addresses is a document with an address for each node that has one, by its name.
type Addresses = Document[map[string]string]

// Advertise records a node's address, or with "" that it has none. It needs no quorum
// if the node's map says so already.
func Advertise(ctx context.Context, s Store, d Addresses, node, addr string) error {
	m, err := s.Map(ctx)
	if err != nil {
		return err
	}
	if known, err := d.In(m); err != nil || known[node] == addr {
		return err
	}
	if m, err = s.CurrentMap(ctx); err != nil {
		return err
	}
	before, err := d.In(m)
	if err != nil {
		return err
	}
	return d.Update(ctx, s, func(addrs *map[string]string) error {
		if *addrs == nil {
			*addrs = map[string]string{}
		}
		(*addrs)[node] = addr
		// One that is not in before may be of a node that has joined since.
		maps.DeleteFunc(*addrs, func(name, addr string) bool { return addr == "" || before[name] != "" && m.NodeNamed(name) == nil })
		return nil
	})
}
