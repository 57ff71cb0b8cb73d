// Package recovery rebuilds a cluster from its survivors, when a group has lost its
// majority for good.
//
//	survey   any survivor asks all nodes what they hold, and makes a Report of what may be lost
//	decree   once that is confirmed, each survivor records it and restarts halted: it runs no replica
//	pledge   each replays its logs to their ends, and tells the convener what it then has
//	draft    the convener picks each group's copy and each slot's owner, and lists unfinished commits
//	census   each mends its chosen copies in memory, and lists their buckets of spread keys
//	charter  the draft, with how each key is spread; each saves its copies and the new map, and restarts
//
// The new map has a new cluster ID, and each group has one voter with a new replica ID.
// So nothing that an old member sends has any effect, and ordinary repair refills the rest.
//
// A halted folder does not change until its new map is saved. Every answer is thus a
// function of the disks, and after a crash a survivor is simply asked again. The convener
// saves first, and any node that has saved gives the charter to those that lag.
//
// Every survivor must answer, so a recovery waits for one that dies. A later decree then
// takes its place. The cluster that comes of it counts the earlier one among its
// predecessors, in case a node that is now out of reach has carried that one out.
//
// A recovered cluster keeps sending tidings to the addresses of the lost. A node of one
// of its predecessors that hears them marks its folder as fenced, and stops.
package recovery
