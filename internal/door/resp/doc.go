// Package resp speaks the server's side of the Redis protocol: it parses
// commands, and writes package reply's answers as RESP2 or RESP3.
//
// The parser keeps no input and never allocates by a declared length. Its
// caller owns the buffer, which has to hold one command and no more: a command
// beyond the limits of package request is refused at the header that shows it,
// and skipped as it arrives. However the input is split, it parses alike.
package resp
