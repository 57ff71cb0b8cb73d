//go:build !unix

package respserver

import "net"

// direct has no shortcuts on this system: an idle connection keeps its read
// buffer, and every write is taken for one that may block.
type direct struct{}

func (direct) attach(net.Conn)      {}
func (direct) read(s *socket) error { return s.readPlainly() }
func (direct) write([]byte) int     { return 0 }
