// Package consensus runs Raft groups over any raftnode.StateMachine. A [Host] holds the
// replicas of one worker.
//
// The package starts no goroutine, opens nothing and reads no clock. It keeps
// these invariants:
//
//   - No message leaves a replica before the term and vote behind it are synced,
//     and no acknowledgement before the entries that it covers.
//   - An operation runs only from a committed entry, and at most once.
//   - A read runs only after the leader has confirmed its office to a majority,
//     and the replica has applied all that was committed by then.
//   - Membership changes one vote at a time, towards a target that is itself
//     in the log, so a leader with an old map cannot undo a newer one's work.
//   - The log names a snapshot only once its file is durable, and the older file
//     goes only once that record is.
//   - No event waits for the disk, and nothing replicated or answered comes from
//     a state that is in the middle of an entry.
package consensus
