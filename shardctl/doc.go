// Package shardctl describes what a cluster's controller is asked, and what it reports.
//
// Give a [Change] to node.Admin, which returns the [Plan] that makes it, with each [Step].
// [Splitting] sets when shards split by themselves, and a [Split] records one.
// [Survival] says which failures the cluster would outlast.
package shardctl
