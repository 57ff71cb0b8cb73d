// Package client is the typed Go API of a Patchouli store. An embedded node
// hands out a [Client], and so does a connection to a cluster; see packages node
// and client/remote.
//
// # Operations
//
// A Client names keys, a key makes operations, and an operation does nothing
// until it is run: alone, in an atomic [Batch], or in a [Pipeline].
//
//	err := c.Atom("greeting").Set([]byte("hello"), time.Hour).Run(ctx)
//	name, err := c.Dict("user:1").Get("name").Run(ctx)
//
//	visits := c.Atom("visits").Increment(1)
//	err = c.Batch(visits, c.Set("seen").Add("ada", client.Never)).Run(ctx)
//	count, err := visits.Result()
//
// To read, decide and write as one transaction, use [Client.Txn]. To keep others
// out of work that reaches beyond the store, use [Client.Lock].
//
// Each operation, batch and transaction is linearizable and applied at most once,
// whichever shards hold its keys, and a write is acknowledged only when a majority
// has synced it. A run waits for a quorum until its context ends, so give the
// context a deadline.
//
// # Errors
//
// Every error is an [*Error], and matches exactly one of [ErrNotApplied], after
// which it is safe to try again, and [ErrUnknownOutcome], after which it may
// not be. It also matches the context's error if that ended the wait. Only
// [Client.Txn] passes on another kind: the error of the caller's own function.
//
// # Times to live
//
// A key, a dict's field and a set's member can each have a TTL. A method that
// takes one replaces the old one, atomically with what it writes; the other
// methods leave it alone. A negative TTL, such as [Never], means no expiry. Zero
// and anything under a millisecond are refused, since they are usually a
// forgotten field or unit and would destroy the data at once. Other TTLs are
// rounded up to whole milliseconds.
//
// # Ownership
//
// An operation refers to the byte slices that it was given, and never modifies
// them: leave them unchanged until it has run. Every slice and map in a result
// is a copy that belongs to the caller.
//
// Clients and keys are immutable and safe for concurrent use. Operations,
// batches and pipelines are not. A [Lease] renews itself until it ends.
package client
