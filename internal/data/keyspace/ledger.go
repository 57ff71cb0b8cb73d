package keyspace

import (
	"iter"
	"maps"
	"slices"

	"github.com/patchouli/patchouli/internal/base/slots"
)

// maxIdlePostings bounds the memory that a ledger keeps between commits.
const maxIdlePostings = 4096

// A ledger counts the keys and logical bytes of each namespace in each served or
// staged slot, so that slots can come and go without a look at their keys. Its
// totals are those of the served slots.
type ledger struct {
	accounts map[string]*account
	total    amount    // of the public accounts
	postings []posting // since the last commit
}

// An amount counts a spread key where its first bucket is.
type amount struct {
	keys, buckets int64
	bytes         int64
	bucketBytes   int64 // of those, which cannot be evicted
	changes       int64 // of the buckets; see spreading
}

func amountOf(k Key, r *Record) amount {
	a := amount{bytes: r.size(k), changes: int64(r.spread.changes)}
	if r.spread.index == 0 {
		a.keys = 1
	}
	if r.spread.buckets > 0 {
		a.buckets, a.bucketBytes = 1, a.bytes
	}
	return a
}

func (a amount) plus(b amount) amount {
	return amount{a.keys + b.keys, a.buckets + b.buckets, a.bytes + b.bytes, a.bucketBytes + b.bucketBytes, a.changes + b.changes}
}

func (a amount) negated() amount {
	return amount{-a.keys, -a.buckets, -a.bytes, -a.bucketBytes, -a.changes}
}

type account struct {
	namespace string
	total     amount
	bySlot    map[uint16]amount // of the slots that have any
}

// in yields the amounts of a scope's slots, in no order. They may be posted away
// meanwhile.
func (a *account) in(scope slots.Set) iter.Seq2[int, amount] {
	return func(yield func(int, amount) bool) {
		if len(a.bySlot) < scope.Len() {
			for slot, held := range a.bySlot {
				if scope.Has(int(slot)) && !yield(int(slot), held) {
					return
				}
			}
			return
		}
		for _, r := range scope {
			for slot := r.Start; slot < r.End; slot++ {
				if held, ok := a.bySlot[uint16(slot)]; ok && !yield(slot, held) {
					return
				}
			}
		}
	}
}

func (a *account) sum(scope slots.Set) (sum amount) {
	if a != nil {
		for _, held := range a.in(scope) {
			sum = sum.plus(held)
		}
	}
	return sum
}

type posting struct {
	account *account
	slot    uint16
	served  bool
	change  amount
}

func (l *ledger) balance(namespace string) amount {
	if a := l.accounts[namespace]; a != nil {
		return a.total
	}
	return amount{}
}

// sparseSlots is so few that it is quicker to sort them than to ask for each slot in turn.
const sparseSlots = 128

// occupied yields, from one on, the slots of a scope in which a namespace has anything.
func (l *ledger) occupied(scope slots.Set, namespace []byte, from int) iter.Seq[int] {
	return func(yield func(int) bool) {
		a := l.accounts[string(namespace)]
		if a == nil {
			return
		}
		if len(a.bySlot) <= sparseSlots {
			for _, slot := range slices.Sorted(maps.Keys(a.bySlot)) {
				if int(slot) >= from && scope.Has(int(slot)) && !yield(int(slot)) {
					return
				}
			}
			return
		}
		for _, r := range scope {
			for slot := max(from, r.Start); slot < r.End; slot++ {
				if _, ok := a.bySlot[uint16(slot)]; ok && !yield(slot) {
					return
				}
			}
		}
	}
}

// slotsPostedSince returns, in order, the slots of all postings but the first skip.
func (l *ledger) slotsPostedSince(skip int) (all []int) {
	for _, p := range l.postings[skip:] {
		all = append(all, int(p.slot))
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// copyFor copies the totals, and the slots of some namespaces, where an empty name stands for all.
func (l *ledger) copyFor(listed [][]byte) ledger {
	c := ledger{accounts: make(map[string]*account, len(l.accounts)), total: l.total}
	for name, a := range l.accounts {
		c.accounts[name] = &account{namespace: name, total: a.total}
		if slices.ContainsFunc(listed, func(n []byte) bool { return len(n) == 0 || string(n) == name }) {
			c.accounts[name].bySlot = maps.Clone(a.bySlot)
		}
	}
	return c
}

func (l *ledger) namespaces() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l.accounts)), IsReserved)
}

// public yields the accounts that are not reserved, in no order.
func (l *ledger) public(yield func(*account) bool) {
	for name, a := range l.accounts {
		if !IsReserved(name) && !yield(a) {
			return
		}
	}
}

func (l *ledger) post(namespace []byte, slot int, served bool, change amount) {
	if change == (amount{}) {
		return
	}
	a := l.accounts[string(namespace)]
	if a == nil {
		a = &account{namespace: string(namespace), bySlot: map[uint16]amount{}}
	}
	l.record(posting{a, uint16(slot), served, change})
}

func (l *ledger) record(p posting) {
	l.add(p)
	l.postings = append(l.postings, p)
}

// empty zeroes a scope's slots in a namespace, or in all if namespace is empty.
func (l *ledger) empty(namespace []byte, scope slots.Set, served bool) {
	emptyAccount := func(a *account) {
		for slot, held := range a.in(scope) {
			l.record(posting{a, uint16(slot), served, held.negated()})
		}
	}
	if len(namespace) == 0 {
		for a := range l.public {
			emptyAccount(a)
		}
	} else if a := l.accounts[string(namespace)]; a != nil {
		emptyAccount(a)
	}
}

// include adds a range that was staged to the totals. It cannot be undone.
func (l *ledger) include(r slots.Range) {
	for _, a := range l.accounts {
		l.addToTotals(a, a.sum(slots.Set{r}))
	}
}

// exclude is empty for all namespaces, but keeps nothing with which to undo it.
func (l *ledger) exclude(r slots.Range, served bool) {
	for _, a := range l.accounts {
		for slot, held := range a.in(slots.Set{r}) {
			l.add(posting{a, uint16(slot), served, held.negated()})
		}
	}
}

func (l *ledger) add(p posting) {
	a := p.account
	if len(a.bySlot) == 0 {
		if l.accounts == nil {
			l.accounts = map[string]*account{}
		}
		l.accounts[a.namespace] = a
	}
	if p.served {
		l.addToTotals(a, p.change)
	}
	if held := a.bySlot[p.slot].plus(p.change); held != (amount{}) {
		a.bySlot[p.slot] = held
	} else if delete(a.bySlot, p.slot); len(a.bySlot) == 0 {
		delete(l.accounts, a.namespace)
	}
}

func (l *ledger) addToTotals(a *account, change amount) {
	if a.total = a.total.plus(change); !IsReserved(a.namespace) {
		l.total = l.total.plus(change)
	}
}

func (l *ledger) undo(keep int) {
	for _, p := range slices.Backward(l.postings[keep:]) {
		p.change = p.change.negated()
		l.add(p)
	}
	l.postings = l.postings[:keep]
}

func (l *ledger) forget() {
	l.postings = l.postings[:0]
	if cap(l.postings) > maxIdlePostings {
		l.postings = nil
	}
}

// SizeOf returns the part of Size that is in a scope.
func (s *Store) SizeOf(scope slots.Set) (size int64) {
	if slices.Equal(scope, s.served) {
		return s.Size()
	}
	for a := range s.usage.public {
		size += a.sum(scope).bytes
	}
	return size
}

// SlotSizes returns each slot's part of Size.
func (s *Store) SlotSizes() []int64 {
	sizes := make([]int64, slots.Count)
	for a := range s.usage.public {
		for slot, held := range a.in(s.served) {
			sizes[slot] += held.bytes
		}
	}
	return sizes
}
