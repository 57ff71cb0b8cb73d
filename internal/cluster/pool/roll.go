package pool

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/patchouli/patchouli/internal/cluster/layout"
)

const (
	// silentAfter is the silence after which a node is no longer listed. It is still
	// greeted until forgetAfter, so that a pool outlives a partition.
	silentAfter = 3 * time.Second
	forgetAfter = 10 * time.Minute
	// maxKnown has room for the greatest cluster, and as many idle nodes.
	maxKnown = 2 * layout.MaxNodes
	maxLabel = 260
)

func (c Card) isSound() bool {
	return c.Name != "" && c.Addr != "" && c.Store != 0 && c.Stage <= Member && min(c.Capacity, c.FreeMemory, c.MemoryBudget) >= 0 &&
		max(len(c.Name), len(c.Addr), len(c.Zone), len(c.Pool), len(c.Machine)) <= maxLabel
}

func byName(a, b Card) int {
	return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Addr, b.Addr))
}

// A roll holds the last card from each address, in their order. All are at first hand.
type roll []entry

type entry struct {
	Card
	at time.Duration
}

func (r roll) find(addr string) (int, bool) {
	return slices.BinarySearchFunc(r, addr, func(e entry, addr string) int { return strings.Compare(e.Addr, addr) })
}

func (r roll) knows(addr string) bool {
	_, known := r.find(addr)
	return known
}

// note takes in a card. A full roll gives a newcomer the place of one that is silent, if any is.
func (r *roll) note(c Card, now time.Duration) {
	if i, known := r.find(c.Addr); known {
		(*r)[i] = entry{c, now}
		return
	}
	full := len(*r) >= maxKnown
	*r = slices.DeleteFunc(*r, func(e entry) bool {
		moved := e.Store == c.Store && e.Boot < c.Boot
		return moved || full && now-e.at >= silentAfter
	})
	if i, _ := r.find(c.Addr); len(*r) < maxKnown {
		*r = slices.Insert(*r, i, entry{c, now})
	}
}

func (r roll) heard(now time.Duration) (cards []Card) {
	for _, e := range r {
		if now-e.at < silentAfter {
			cards = append(cards, e.Card)
		}
	}
	return cards
}

func (r *roll) acquaintances(now time.Duration) (addrs []string) {
	*r = slices.DeleteFunc(*r, func(e entry) bool { return now-e.at >= forgetAfter })
	for _, e := range *r {
		addrs = append(addrs, e.Addr)
	}
	return addrs
}
