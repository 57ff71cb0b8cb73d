// Package txn runs a request atomically over any number of shards, by two-phase
// commit with every step in their logs. [Participant] is the replicated half, part
// of each state machine. A [Coordinator] runs on the node that took the request.
//
//	anchor shard          each shard with a key
//	Open                  Lock ...     until the request has run on a private draft
//	Decide                             the commit point; the caller gets its reply
//	                      Apply ...    makes the edits and unlocks
//	Forget
//
// Shards run no commands. They hand out the rows that the commands turn out to need,
// and take back edits, so every command works across shards by the same means.
//
// # Who decides
//
// Open makes a record for the attempt in the slot of its first key. Decide commits
// only if that record is still there, and stores in it the edits that it cannot make
// itself; if they are large, Stage has brought most of them ahead. So whoever finds an
// old lock can call [Resolve], which asks the record: if its lease has run out, a
// committed attempt is carried out from the record and an undecided one loses it. No
// record means that no edit is owed. A fence in the slot then keeps a delayed Open from
// making one after all. A coordinator that stops waiting for its Decide asks the record
// too, with Withdraw, so that nobody waits for its lease.
//
// Locks, records and fences are rows of their slots and move with them. A request
// that flushes or lists takes a wide lock on every shard instead, which holds up the
// last step of a move.
//
// # Conflicts
//
// A transaction keeps its age over all its attempts. One that meets an older one's
// lock gives up its own and tries again, so nothing deadlocks. One that meets a younger
// one's waits as the lock's heir and gets it next, so the oldest always finishes.
//
// A request that writes nothing first tries without locks: it reads, and then checks
// that no version has changed and nothing is locked.
//
// # Scripts
//
// A script is a program that names more keys as it runs, each of which is one more gap in
// the draft. It too first tries without locks. If one shard has all its keys, Swap checks
// their versions and makes the edits in one entry. [Join] makes one program of several.
//
// # Dumps
//
// A dump is an attempt that takes the wide locks and changes nothing. Each shard pins
// a view as it grants one, and the decision proves that all were held at once. The
// views are then read at leisure.
//
// # Time
//
// The request runs at the latest time of its shards, and the commit brings them all
// up to it. A locked key expires only as far as its holder asks.
package txn
