package sim

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/linearizability"
)

const (
	// cache is the namespace that evicts.
	cache = "cache"
	// A pile is a set that gains members, up to pileHeight, and then makes way for a new key.
	piles, pileHeight = 6, 3
	// largestPile is a logical size, by the documented rule.
	largestPile = int64(64 + len(cache) + len("k0000") + pileHeight*(64+1))
)

func drawCacheQuota(d dice) keyspace.Allowance {
	return keyspace.Allowance{Bytes: largestPile * (3 + d.Int64N(6)), Eviction: oneOf(d, keyspace.LeastRecentlyModified, keyspace.AnyKey)}
}

// A hoarder writes far more to a cache than fits, one request after another, and so knows
// what each of its keys must hold unless that is gone.
type hoarder struct {
	*cluster
	dice  dice
	piles [piles]pile
	named int
}

type pile struct {
	key     string
	members []string
	added   int
	// A spread pile must lose nothing.
	spread bool
}

func newHoarder(c *cluster) *hoarder {
	h := &hoarder{cluster: c, dice: newDice(c.scenario.seed, "hoarder", 0)}
	for i := range h.piles {
		h.piles[i] = h.newPile()
	}
	return h
}

func (h *hoarder) newPile() pile {
	h.named++
	return pile{key: fmt.Sprintf("k%04d", h.named)}
}

func (h *hoarder) keys() []string { return []string{h.piles[0].key, h.piles[1].key} }

func (h *hoarder) start() {
	if h.healed {
		return
	}
	next := func() { h.after(h.dice.spread(10*time.Millisecond, 300*time.Millisecond), h.start) }
	p := oneOf(h.dice, h.machines...).running()
	if p == nil {
		next()
		return
	}
	r, judge := h.draw()
	// A second request, in another slot, brings pressure while the first may hold locks.
	requests := []request.Request{r, requestIn(cache, "SET f%04d x", h.dice.IntN(1000))}
	for i := range requests {
		x := &exchange{process: p, requests: requests[i : i+1], done: func() {}}
		if i == 0 {
			x.done = func() {
				h.recordBytes(requests[0].Reply)
				judge(describe(&requests[0]))
				next()
			}
		}
		x.start(tryTimeout)
	}
}

// draw returns a request, and what to do with its outcome.
func (h *hoarder) draw() (request.Request, func(linearizability.Operation)) {
	first := h.dice.IntN(piles)
	a, b := &h.piles[first], &h.piles[(first+1+h.dice.IntN(piles-1))%piles]
	for _, p := range [...]*pile{a, b} {
		if p.added == pileHeight && !p.spread {
			*p = h.newPile()
		}
	}
	const add = "SADD %[1]s %[2]d; SMEMBERS %[1]s"
	switch n := h.dice.IntN(10); {
	case first == 0 && a.added == 0 && !a.spread && n < 5:
		return requestIn(cache, "SPREAD %s SET 2", a.key), h.judging([]*pile{a}, func(linearizability.Reply) { a.spread = true })
	case n < 3 || a.added == pileHeight || b.added == pileHeight:
		return requestIn(cache, "SMEMBERS %s", a.key), h.judging(nil, func(r linearizability.Reply) { h.see(a, r) })
	case n < 5:
		return requestIn(cache, add, a.key, a.added), h.judging([]*pile{a}, func(r linearizability.Reply) { h.grow(a, r.Items[1]) })
	default:
		both := requestIn(cache, "%s; %s", fmt.Sprintf(add, a.key, a.added), fmt.Sprintf(add, b.key, b.added))
		return both, h.judging([]*pile{a, b}, func(r linearizability.Reply) {
			h.grow(a, r.Items[1])
			h.grow(b, r.Items[3])
		})
	}
}

// judging passes on a reply, and gives up on the piles of a write that may yet take effect.
func (h *hoarder) judging(written []*pile, take func(linearizability.Reply)) func(linearizability.Operation) {
	return func(op linearizability.Operation) {
		switch {
		case op.Outcome == linearizability.Answered && op.Reply.Kind != linearizability.Error:
			take(op.Reply)
		case op.Outcome == linearizability.Unknown:
			for _, p := range written {
				*p = h.newPile()
			}
		}
	}
}

// grow checks what a pile held just after it was given its next member.
func (h *hoarder) grow(p *pile, members linearizability.Reply) {
	member := strconv.Itoa(p.added)
	if n := len(members.Items); n == 0 || members.Items[n-1].Text != member {
		h.violate(checkEviction, fmt.Errorf("the key %s holds %v just after it was given %s", p.key, members, member))
		return
	}
	members.Items = members.Items[:len(members.Items)-1]
	h.see(p, members)
	p.members, p.added = append(p.members, member), p.added+1
}

// see lets a pile be as it was or, unless it is spread, be gone for good.
func (h *hoarder) see(p *pile, members linearizability.Reply) {
	same := slices.EqualFunc(members.Items, p.members, func(item linearizability.Reply, member string) bool { return item.Text == member })
	if !same && (len(members.Items) > 0 || p.spread) {
		h.violate(checkEviction, fmt.Errorf("the key %s (spread: %v) holds %v, and was left with %q", p.key, p.spread, members, p.members))
	}
	if !same {
		p.members = nil
	}
}

// conclude wants room for every write, on one shard or across two, and the cache within its quota.
func (h *hoarder) conclude(m *machine) error {
	if _, err := m.ask(requestIn(cache, "FLUSHDB")); err != nil { // of spread keys, which take room for good
		return err
	}
	for i := range 30 {
		keys := []string{fmt.Sprintf("a%04d", i), fmt.Sprintf("b%04d", i)}[:1+i%2]
		// Each must be able to fit by itself.
		if slices.ContainsFunc(keys, func(key string) bool { return h.shareAround(key) < largestPile }) {
			continue
		}
		answer, err := m.ask(requestIn(cache, "MSET %s x %s x", keys[0], keys[len(keys)-1]))
		if err != nil {
			return err
		}
		if isOverQuota(answer) {
			h.violate(checkEviction, fmt.Errorf("a cache at peace has no room for %q", keys))
		}
		if err := h.eventually(recoveryBound, h.overfull); err != nil {
			return err
		}
	}
	return h.eventually(recoveryBound, h.overfull)
}

func (h *hoarder) shareAround(key string) int64 {
	for _, g := range h.layout.Shards() {
		if state := h.latest[g.ID]; state.serving.Has(keyspace.Slot([]byte(key))) {
			return state.hoard.share
		}
	}
	return 0
}

func (h *hoarder) overfull() error {
	for _, g := range h.layout.Shards() {
		if held := h.latest[g.ID].hoard; held.bytes > held.share {
			return fmt.Errorf("shard %d keeps %d bytes of a cache, and its share is %d", g.ID, held.bytes, held.share)
		}
	}
	return nil
}
