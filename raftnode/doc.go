// Package raftnode is what a state machine of your own implements, so that nodes can
// replicate it by Raft.
//
// Pass a [StateMachine] to node.StartMachine. It gets what the store gets: writes that are
// durable on a majority and applied at most once, linearizable reads on every replica,
// replicated time, snapshots, and the catching up of replicas that lag. It may also be
// [Timed], [Hashed] or [Sized]. To test it under faults, see sim.Replicated.
package raftnode
