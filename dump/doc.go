// Package dump reads, writes and restores dumps: copies of some or all of a
// store's keys as they were at one instant. A node takes one with node.Admin.Dump.
//
// [Writer] and [Reader] stream the format, and [Verify] checks a whole dump.
// [Restore] writes a dump into a store of any shape, and is not atomic.
//
// Memory does not grow with the size of a dump, except that each of these remembers the
// names of the spread keys, and Restore also those of keys above 256 KiB.
//
// The checksums detect accidents, not forgery. A dump is not encrypted.
package dump
