// Package e2e holds the tests that take Patchouli whole, as a user does: real
// processes, disks and sockets, reached through stock clients.
//
// The process tests build the patchouli command once, with the race detector if
// the tests have it, and need a Unix for signals. All traffic stays on loopback.
package e2e
