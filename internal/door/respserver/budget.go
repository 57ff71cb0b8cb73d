package respserver

import "sync/atomic"

// allowance is what a connection may hold without drawing on the budget, so that
// ordinary traffic touches nothing shared and goes on when the budget is spent.
const allowance = 64 << 10

// A budget bounds the memory of all connections together. Its last quarter is
// reserved for the replies to writes, which cannot be asked for again.
type budget struct {
	size int64
	used atomic.Int64
}

// An account is one connection's share of the budget. It is not safe for
// concurrent use.
type account struct {
	budget *budget
	held   int
}

// take accounts for n more bytes, and reports whether there was room.
func (a *account) take(n int) bool { return a.takeUpTo(n, a.budget.size/4*3) }

// takeFromReserve is take for the reply to a write.
func (a *account) takeFromReserve(n int) bool { return a.takeUpTo(n, a.budget.size) }

func (a *account) takeUpTo(n int, ceiling int64) bool {
	for more := drawn(a.held+n) - drawn(a.held); more > 0; {
		used := a.budget.used.Load()
		if used+more > ceiling {
			return false
		}
		if a.budget.used.CompareAndSwap(used, used+more) {
			break
		}
	}
	a.held += n
	return true
}

func (a *account) release(n int) {
	if less := drawn(a.held) - drawn(a.held-n); less > 0 {
		a.budget.used.Add(-less)
	}
	a.held -= n
}

func drawn(held int) int64 { return int64(max(0, held-allowance)) }
