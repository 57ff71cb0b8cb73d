// Package control is a cluster's controller: the state machine that owns its nodes,
// shards and slots, the planner that turns a shardctl.Change into a shardctl.Plan, and the
// logic with which the controller's leader carries plans out and repairs the cluster.
//
// Nobody is sent orders. The [Machine] publishes a map of what should be, nodes make
// it true and report, and the leader's [Driver] compares the two and proposes the next
// edits. Those apply only to the very state from which they were decided, so a deposed
// leader's are harmless. Edits are small and checked, and applying one never runs the
// planner, which may therefore change from one version to the next.
//
// Everything here is deterministic and does no I/O. Nothing is safe for concurrent
// use, except that a map and a snapshot never change.
package control
