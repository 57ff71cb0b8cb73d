package instrument

import (
	"net"
	"sync"
	"sync/atomic"

	"github.com/patchouli/patchouli/internal/observe/figures"
)

// A Port counts connections and their bytes, once for each read or write.
type Port struct {
	Limit, Open       atomic.Int64
	Accepted, Refused atomic.Uint64
	Received, Sent    atomic.Uint64
}

func (p *Port) read() figures.Port {
	return figures.Port{
		Limit: p.Limit.Load(), Open: p.Open.Load(), Accepted: p.Accepted.Load(), Refused: p.Refused.Load(),
		Received: p.Received.Load(), Sent: p.Sent.Load(),
	}
}

// Watch returns a listener whose connections are counted.
func (p *Port) Watch(l net.Listener) net.Listener { return listener{l, p} }

type listener struct {
	net.Listener
	port *Port
}

func (l listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.port.Accepted.Add(1)
	l.port.Open.Add(1)
	return &conn{Conn: accepted, port: l.port}, nil
}

type conn struct {
	net.Conn
	port   *Port
	closed sync.Once
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.port.Received.Add(uint64(n))
	return n, err
}

func (c *conn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.port.Sent.Add(uint64(n))
	return n, err
}

func (c *conn) Close() error {
	c.closed.Do(func() { c.port.Open.Add(-1) })
	return c.Conn.Close()
}
