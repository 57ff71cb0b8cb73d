package loadgen

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"time"
)

const (
	dialTimeout = 5 * time.Second
	bufferSize  = 16 << 10
)

// A RESP is a Store behind Redis's protocol. It is no stock client, since those
// take more of a shared machine than the servers that they would measure.
//
// Its calls end with the context of Dial, not with their own.
type RESP struct {
	// Barrier, if set, is a command to send after the writes of each Set.
	Barrier []string
	// Timeout, if set, bounds each call.
	Timeout time.Duration

	ctx  context.Context
	addr string
	conn net.Conn
	in   *bufio.Reader
	out  *bufio.Writer
}

// Dial opens a connection, which closes when ctx ends.
func Dial(ctx context.Context, addr string) (*RESP, error) { return DialTLS(ctx, addr, nil) }

// DialTLS is Dial with TLS, unless config is nil.
func DialTLS(ctx context.Context, addr string, config *tls.Config) (*RESP, error) {
	plain := &net.Dialer{Timeout: dialTimeout}
	dial := plain.DialContext
	if config != nil {
		dial = (&tls.Dialer{NetDialer: plain, Config: config}).DialContext
	}
	conn, err := dial(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	return &RESP{ctx: ctx, addr: addr, conn: conn, in: bufio.NewReaderSize(conn, bufferSize), out: bufio.NewWriterSize(conn, bufferSize)}, nil
}

// Do sends one command, and fails if its reply is an error.
func (c *RESP) Do(args ...string) error {
	c.begin()
	c.writeCommand(args)
	return c.exchange(1, anySize)
}

// Set implements Store.
func (c *RESP) Set(_ context.Context, items []Item) error {
	c.begin()
	for _, item := range items {
		_, _ = c.out.WriteString("*3\r\n$3\r\nSET\r\n")
		c.writeArg(item.Key)
		c.writeArg(item.Value)
	}
	if c.Barrier == nil {
		return c.exchange(len(items), anySize)
	}
	c.writeCommand(c.Barrier)
	return c.exchange(len(items)+1, anySize)
}

// Get implements Store.
func (c *RESP) Get(_ context.Context, items []Item) error {
	c.begin()
	for _, item := range items {
		_, _ = c.out.WriteString("*2\r\n$3\r\nGET\r\n")
		c.writeArg(item.Key)
	}
	return c.exchange(len(items), func(i, size int) error { return items[i].CheckSize(size) })
}

func (c *RESP) begin() {
	if c.Timeout > 0 {
		_ = c.conn.SetDeadline(time.Now().Add(c.Timeout)) // a broken connection fails the call too
	}
}

func anySize(int, int) error { return nil }

// The writer keeps its first error for exchange to find.

func (c *RESP) writeCommand(args []string) {
	c.writeHeader('*', len(args))
	for _, arg := range args {
		c.writeArg([]byte(arg))
	}
}

func (c *RESP) writeArg(arg []byte) {
	c.writeHeader('$', len(arg))
	_, _ = c.out.Write(arg)
	_, _ = c.out.WriteString("\r\n")
}

func (c *RESP) writeHeader(kind byte, n int) {
	header := strconv.AppendInt(append(c.out.AvailableBuffer(), kind), int64(n), 10)
	_, _ = c.out.Write(append(header, "\r\n"...))
}

// exchange sends what has been written, and checks the size of each reply. It reads
// on past a refusal, so that no command is still running when it returns.
func (c *RESP) exchange(replies int, check func(i, size int) error) error {
	var wrong error
	broken := c.out.Flush()
	for i := 0; i < replies && broken == nil; i++ {
		var r reply
		if r, broken = c.skipReply(); broken == nil && wrong == nil {
			wrong = cmp.Or(r.refusal, check(i, r.size))
		}
	}
	switch {
	case errors.Is(broken, io.EOF):
		broken = errors.New("it closed the connection")
	case errors.Is(broken, os.ErrDeadlineExceeded):
		broken = fmt.Errorf("no answer in %v", c.Timeout)
	}
	if err := cmp.Or(wrong, broken); err != nil {
		return fmt.Errorf("%s: %w", c.addr, cmp.Or(context.Cause(c.ctx), err))
	}
	return nil
}

// A reply is what matters of one.
type reply struct {
	size    int // of a string, or else -1
	refusal error
}

// skipReply reads one RESP2 reply.
func (c *RESP) skipReply() (reply, error) {
	r := reply{size: -1}
	for due := 1; due > 0; due-- {
		line, err := c.in.ReadSlice('\n')
		if err != nil {
			return r, err
		}
		kind, text := line[0], bytes.TrimSuffix(line[1:], []byte("\r\n"))
		switch kind {
		case '+', ':':
			continue
		case '-':
			r.refusal = errors.New(string(text))
			continue
		}
		n, err := strconv.Atoi(string(text))
		switch {
		case err != nil || n < -1 || kind != '*' && kind != '$':
			return r, fmt.Errorf("the answer %.40q is not in Redis's protocol", line)
		case kind == '*':
			due += max(n, 0)
		case n >= 0:
			r.size = n
			if _, err := c.in.Discard(n + len("\r\n")); err != nil {
				return r, err
			}
		}
	}
	return r, nil
}
