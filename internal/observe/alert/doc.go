// Package alert decides which alerts fire, and tells a webhook.
//
// A [Judge] holds [Facts] against the [Rules], and notes what fires and clears in a [Ledger].
// The ledger is also the webhook's queue. Ledgers merge in any order to the same result, so
// nodes pass them round without a quorum, and whichever node judges next goes on from there.
// Only [Post] does I/O, and nothing here reads a clock.
package alert
