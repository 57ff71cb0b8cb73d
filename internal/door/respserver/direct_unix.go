//go:build unix

package respserver

import (
	"errors"
	"io"
	"net"
	"syscall"
)

// direct uses a connection's descriptor for the two things that net.Conn cannot
// do: wait for input without holding a buffer, and write without waiting.
type direct struct {
	raw syscall.RawConn // nil if the connection has no descriptor

	// The callbacks are made once, and pass their values here, so that a call
	// allocates nothing.
	onRead, onWrite func(fd uintptr) bool
	in              *input
	readErr         error
	out             []byte
}

func (d *direct) attach(c net.Conn) {
	if c, ok := c.(syscall.Conn); ok {
		if raw, err := c.SyscallConn(); err == nil {
			d.raw, d.onRead, d.onWrite = raw, d.tryRead, d.tryWrite
		}
	}
}

func (d *direct) read(s *socket) error {
	if d.raw == nil {
		return s.readPlainly()
	}
	d.in = &s.in
	if err := d.raw.Read(d.onRead); err != nil {
		return err
	}
	return d.readErr
}

func (d *direct) tryRead(fd uintptr) (done bool) {
	n, err := syscall.Read(int(fd), d.in.space())
	d.in.filled(max(n, 0))
	switch {
	case n > 0 || errors.Is(err, syscall.EINTR):
		d.readErr = nil
	case err == nil:
		d.readErr = io.EOF
	default:
		d.readErr = err
	}
	return !errors.Is(d.readErr, syscall.EAGAIN)
}

// write returns how much of p the kernel took at once. It leaves errors for the
// ordinary write of the rest to find.
func (d *direct) write(p []byte) int {
	if d.raw == nil {
		return 0
	}
	d.out = p
	_ = d.raw.Write(d.onWrite)
	n := len(p) - len(d.out)
	d.out = nil
	return n
}

func (d *direct) tryWrite(fd uintptr) (done bool) {
	n, _ := syscall.Write(int(fd), d.out)
	d.out = d.out[max(n, 0):]
	return true
}
