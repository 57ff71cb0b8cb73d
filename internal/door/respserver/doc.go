// Package respserver is the front door for Redis clients: it turns connections
// into calls of a request.Backend, which is each caller's access.Session.
//
// One goroutine serves a connection, in rounds: read what is waiting, parse it,
// pass it to the backend in one call, write the replies in order. Commands about
// the connection itself are answered here, from a table of their own.
//
// Whatever has run gets its reply, even if that is only the error for an unknown
// outcome: clients resend when a connection closes. The one exception is a
// client that does not read.
//
// An idle connection holds no buffers, a busy one about a megabyte at most, and
// all that is larger comes out of one budget.
package respserver
