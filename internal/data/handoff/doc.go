// Package handoff moves a range of slots from one shard to another while both go
// on serving. [Shard] is the replicated half: it is part of each state machine,
// and applies the ops that a mover logs. [Run] is the mover, and runs on the
// sender's leader.
//
//	sender            receiver
//	Prepare                       starts an attempt, and names it with a token
//	                  Begin       waits until the range is empty
//	                  Chunk ...   all rows, then those that have changed since
//	Freeze                        requests for the range wait from here
//	                  Activate    the last changes; the receiver serves the range
//	Release                       requests are sent on to the receiver
//
// No slot has two servers, because only the receiver's log decides an attempt: it
// takes Activate or Abort, whichever comes first, and never the other. Activate is
// sent only by a mover whose own machine has applied the Freeze, and Thaw only once
// Abort has been taken. Whoever finds a freeze can therefore end it by sending Abort.
//
// Which rows have changed is known only to the mover, so a new leader starts a new
// attempt. The ops of its predecessors may arrive at any time after; each names its
// attempt or move, and does nothing once that is over.
//
// The caller gives later moves greater IDs, and gives a shard no move, in either
// role, before the sender of its last one has finished that.
package handoff
