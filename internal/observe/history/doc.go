// Package history keeps the minimum, mean and maximum of a cluster's main figures. It reads
// no clock and does no I/O: it makes requests, and its caller runs them.
//
// The cluster and each node have three rings of points, by minute, hour and day. A ring is a
// dict in the store's own namespace, so it is replicated and moved like any key, and its size
// is fixed. One transaction adds a sample to all three. A minute's point remembers which of
// its samples it has, so any node may add any sample again, and it counts once.
package history
