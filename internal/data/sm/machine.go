// Package sm is Patchouli's data as a deterministic state machine: atoms, dicts, sets,
// lists and sorted sets in namespaces, with deadlines, versions, transactions and a quota.
// It knows nothing of Raft, clocks or disks.
//
// Front doors turn requests into bytes with [Encode]. For each log entry the
// caller then calls [Machine.Advance] with the entry's time, and
// [Machine.Apply] for each run of requests in it. Machines given the same calls
// give the same replies and reach the same [Machine.Hash], whether or not they
// were restored from a snapshot on the way.
//
// Only Advance moves time, so an expiry is a logged fact. Apply settles the
// keys of a request, removing what is due, before any command sees them.
// [Machine.Read] may change nothing, so it sends a request that meets a due
// deadline through the log instead.
//
// A command that fails changes nothing. Expiry, eviction and the reclaiming of deleted
// data go in bounded steps; the caller keeps them going by logging an entry
// whenever [Machine.NextDeadline] has come.
//
// A machine may serve only some of the slots, and they may move between machines
// by runs that go through the same logs. A request for a slot that is elsewhere or
// on its way is put off with request.Moved or request.Frozen. One that needs
// several machines gets request.Scattered, and is then run by a coordinator as a
// [NewProgram], whose steps go through the same logs too.
package sm

import (
	"iter"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/handoff"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/internal/data/txn"
)

// A Machine is the data of one shard. No two of its methods may run at once,
// not even two calls of Read.
type Machine struct {
	store *keyspace.Store
	shard *handoff.Shard

	// Scratch, kept so that running a request allocates nothing but its rows.
	request decoded
	call    call
}

// New returns an empty machine that serves every slot. Its data may grow to quota
// logical bytes, or without limit if quota is 0. A restored snapshot brings its
// own quota and slots.
func New(quota int64) *Machine { return NewShard(quota, slots.All) }

// NewShard is [New] for a machine that serves a range of slots, which may be
// empty. The quota is the whole cluster's: each slot brings an equal share of it.
func NewShard(quota int64, served slots.Range) *Machine {
	store := keyspace.New(max(quota, 0), served.Overlap(slots.All))
	return &Machine{store: store, shard: handoff.NewShard(store)}
}

// Advance moves the group's time forward to now, in Unix milliseconds, and does
// one step of expiry, eviction and reclaiming. An earlier time is ignored.
func (m *Machine) Advance(now int64) {
	m.store.SetTime(now)
	m.store.Sweep()
	m.store.EvictAll(m.shard.Serving(), m.store.Pace.Expiry)
	m.store.Commit()
}

// DropViews lets go of the dumps' views that have lapsed by now. It changes no replicated state.
func (m *Machine) DropViews(now int64) { m.store.DropPinsDueBy(now) }

// NextDeadline returns when Advance next has work to do, which is 0 if it has
// some already. ok is false if it never will.
func (m *Machine) NextDeadline() (ms int64, ok bool) {
	if m.store.Crowded(m.shard.Serving()) {
		return 0, true
	}
	return m.store.NextWork()
}

// Time returns the machine's time, in Unix milliseconds. Slots bring their time
// with them, so it may be later than any that Advance was given.
func (m *Machine) Time() int64 { return m.store.Now() }

// Apply runs one connection's requests, as [Encode] wrote them one after another,
// at the group's time. For each it appends a request.Verdict to dst, and after
// Answered the reply. Random commands draw from seed. If the bytes are malformed,
// all the rest of them count as one request, whose reply is an error.
func (m *Machine) Apply(dst, run []byte, seed uint64) []byte {
	if handoff.IsOp(run) {
		return m.shard.Apply(dst, run)
	}
	if len(run) > 0 && run[0] == allowancesMarker {
		return m.adoptAllowances(dst, run)
	}
	r := runner{Machine: m, logged: true, now: m.store.Now(), settling: maxRunSettling}
	if txn.IsOp(run) {
		size := m.store.Size()
		if dst = m.Participant().Apply(dst, run); m.store.Size() > size {
			m.store.EvictAll(m.shard.Serving(), min(keyspace.BudgetToFree(m.store.Size()-size), r.settling))
		}
		r.stored = m.store.Commit()
	} else {
		dst = r.run(dst, run, seed)
	}
	// Writers pay for as much reclaiming as they could have caused, so garbage
	// cannot pile up faster than it goes.
	m.store.Reclaim(r.stored)
	m.store.Commit()
	return dst
}

// Read is Apply for read-only requests, at a time not before the group's. It
// changes nothing. A request that depends on a deadline due by now gets
// NeedsLog, unless it is stale: then it runs at the group's time and whatever is
// due is hidden from it.
func (m *Machine) Read(dst, run []byte, now int64, seed uint64) []byte {
	if handoff.IsOp(run) {
		return m.shard.Read(dst, run)
	}
	if txn.IsOp(run) {
		return m.Participant().Read(dst, run, now)
	}
	if len(run) > 0 && run[0] == watchMarker {
		return m.watch(dst, run, now)
	}
	r := runner{Machine: m, now: max(now, m.store.Now())}
	return r.run(dst, run, seed)
}

// Snapshot returns all replicated state, as rows in strictly ascending order of
// key. The call takes O(1), and any goroutine may iterate later while the
// machine goes on. The slices are valid during the yield and must not be modified.
func (m *Machine) Snapshot() iter.Seq2[[]byte, []byte] { return m.shard.Snapshot() }

// Restore copies the next row of a snapshot into a machine fresh from [New].
// After an error the machine must be thrown away.
func (m *Machine) Restore(key, value []byte) error { return m.shard.Restore(key, value) }

// Hash returns a hash of all replicated state, in O(1).
func (m *Machine) Hash() uint64 { return m.shard.Hash() }

// Size returns the logical bytes of the served slots, which the quota limits.
func (m *Machine) Size() int64 { return m.store.Size() }

// Quota returns the latest setting of the cluster's quota that the machine knows.
// Each SETQUOTA raises the serial.
func (m *Machine) Quota() (serial uint64, bytes int64) {
	q := m.store.Quota()
	return q.Serial, q.Bytes
}

// Source returns the machine as the driver of slot moves sees it. Using it counts
// as calling a method of the machine.
func (m *Machine) Source() handoff.Source { return m.shard }

// Participant returns the machine as transactions across shards see it. Using it counts
// as calling a method of the machine.
func (m *Machine) Participant() txn.Participant {
	return txn.Participant{Store: m.store, Shard: m.shard}
}

// Slot returns the slot of a key, from 0 to 16383, as Redis Cluster computes it.
func Slot(key []byte) int { return keyspace.Slot(key) }
