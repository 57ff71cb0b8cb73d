package keyspace

import (
	"maps"
	"slices"
)

// maxIdlePostings bounds the memory that a ledger keeps between commits.
const maxIdlePostings = 4096

// A ledger counts the keys and logical bytes of each namespace that has any.
type ledger struct {
	accounts map[string]*account
	bytes    int64     // of all accounts
	postings []posting // since the last commit
}

type amount struct{ keys, bytes int64 }

type account struct {
	namespace string
	amount
}

type posting struct {
	account *account
	amount
}

func (l *ledger) balance(namespace []byte) amount {
	if a := l.accounts[string(namespace)]; a != nil {
		return a.amount
	}
	return amount{}
}

func (l *ledger) namespaces() []string { return slices.Sorted(maps.Keys(l.accounts)) }

func (l *ledger) post(namespace []byte, change amount) {
	if change == (amount{}) {
		return
	}
	a := l.accounts[string(namespace)]
	if a == nil {
		a = &account{namespace: string(namespace)}
	}
	l.add(a, change)
	l.postings = append(l.postings, posting{a, change})
}

func (l *ledger) empty(namespace []byte) { l.post(namespace, l.balance(namespace).negated()) }

func (a amount) negated() amount { return amount{-a.keys, -a.bytes} }

func (l *ledger) add(a *account, change amount) {
	if a.keys == 0 {
		if l.accounts == nil {
			l.accounts = map[string]*account{}
		}
		l.accounts[a.namespace] = a
	}
	a.keys += change.keys
	a.bytes += change.bytes
	l.bytes += change.bytes
	if a.keys == 0 {
		delete(l.accounts, a.namespace)
	}
}

func (l *ledger) undo(keep int) {
	for _, p := range slices.Backward(l.postings[keep:]) {
		l.add(p.account, p.negated())
	}
	l.postings = l.postings[:keep]
}

func (l *ledger) forget() {
	l.postings = l.postings[:0]
	if cap(l.postings) > maxIdlePostings {
		l.postings = nil
	}
}
