package resp

import (
	"errors"
	"fmt"
	"math"

	"github.com/patchouli/patchouli/internal/base/request"
)

// Past these lengths Redis, too, takes a header for garbage, not for a request
// that is merely too large.
const (
	maxDeclaredArgs = math.MaxInt32
	maxDeclaredSize = 512 << 20
)

// ErrIncomplete means that the input holds no further whole command.
var ErrIncomplete = errors.New("incomplete command")

// A ProtocolError reports input after which no command can be told from the
// next. Its text is the error reply.
type ProtocolError string

func (e ProtocolError) Error() string { return "ERR Protocol error: " + string(e) }

const (
	errArrayLength ProtocolError = "invalid multibulk length"
	errBulkLength  ProtocolError = "invalid bulk length"
	errTerminator  ProtocolError = "invalid CRLF in request"
)

// A LimitError reports a well-formed command that is too large. The parser
// skips it and goes on with the next. Its text is the error reply.
type LimitError string

func (e LimitError) Error() string { return "ERR " + string(e) }

var (
	errValueSize = LimitError(fmt.Sprintf("value exceeds the limit of %d bytes", request.MaxValueSize))
	errSize      = LimitError(fmt.Sprintf("request exceeds the limit of %d bytes", request.MaxSize))
	errArgs      = LimitError(fmt.Sprintf("request exceeds the limit of %d arguments", request.MaxArgs))
)

// A Parser splits one connection's input into commands. It remembers how much
// of an unfinished command it has checked, so the work is linear however slowly
// the command arrives. The zero value is ready for use.
type Parser struct {
	checked int // bytes of the unfinished command that are known to be good
	left    int // its arguments beyond those
	size    int // the size of its arguments within those
	need    int // the input that would complete its next argument, if known

	skipping  bool // the command is being thrown away
	skipBytes int  // what is left to throw away of the current argument
}

// Next appends the first command of in to args, and returns how many bytes it
// has consumed, with any error too. The next call's input must begin with the
// bytes not consumed. The arguments alias in, which Next may overwrite.
//
// The error is ErrIncomplete, a ProtocolError or a LimitError. With a LimitError
// the command's name is appended, unless the name itself is at fault.
func (p *Parser) Next(in []byte, args [][]byte) (_ [][]byte, consumed int, err error) {
	before := len(args)
	for err == nil && len(args) == before {
		n := 0
		switch rest := in[consumed:]; {
		case len(rest) == 0:
			err = ErrIncomplete
		case p.skipping:
			n, err = p.skip(rest)
		case rest[0] == '*':
			args, n, err = p.array(rest, args)
		default:
			args, n, err = p.inline(rest, args)
		}
		consumed += n
	}
	return args, consumed, err
}

// Need returns how long the input has to be to complete the argument that is
// arriving, or 0 if that is not known. The client declared it: treat it as a
// reason to allocate less, never more.
func (p *Parser) Need() int { return p.need }

// Abandon makes the parser skip the unfinished command at the start of in, for
// a caller that has no room for the rest. It returns the command's name, if that
// has arrived, and how many bytes it has consumed. The unfinished command must
// be at least MaxInlineSize long, and so an array.
func (p *Parser) Abandon(in []byte) (name []byte, consumed int) {
	_, start, _ := header(in, maxDeclaredArgs, errArrayLength)
	if p.checked > start {
		size, n, _ := bulkHeader(in[start:])
		name = in[start+n:][:size]
	}
	consumed = p.checked
	*p = Parser{skipping: true, left: p.left}
	return name, consumed
}

func (p *Parser) array(in []byte, args [][]byte) ([][]byte, int, error) {
	count, at, err := header(in, maxDeclaredArgs, errArrayLength)
	if err != nil || count <= 0 {
		return args, at, err
	}
	// A command that arrives in pieces is first checked to its end, then cut up
	// in a second pass: the caller may have moved the earlier pieces.
	before, resumed := len(args), p.checked > 0
	if !resumed {
		p.checked, p.left = at, count
	}
	for p.left > 0 {
		p.need = 0
		size, n, err := bulkHeader(in[p.checked:])
		if err != nil {
			return args[:before], 0, err
		}
		if err := p.exceeded(count, size); err != nil {
			name, consumed := p.Abandon(in)
			if args = args[:before]; name != nil {
				args = append(args, name)
			}
			return args, consumed, err
		}
		start := p.checked + n
		end := start + size
		if end+2 > len(in) {
			p.need = end + 2
			return args[:before], 0, ErrIncomplete
		}
		if in[end] != '\r' || in[end+1] != '\n' {
			return args[:before], 0, errTerminator
		}
		if !resumed {
			args = append(args, in[start:end:end])
		}
		p.checked, p.left, p.size = end+2, p.left-1, p.size+size
	}
	consumed := p.checked
	*p = Parser{}
	if resumed {
		return p.array(in, args)
	}
	return args, consumed, nil
}

// exceeded returns the limit, if any, that the next argument would break.
func (p *Parser) exceeded(count, size int) error {
	switch {
	case size > request.MaxValueSize:
		return errValueSize
	case p.size+size > request.MaxSize:
		return errSize
	case count > request.MaxArgs && p.left < count: // not before the name is known
		return errArgs
	default:
		return nil
	}
}

// skip throws away the next piece of a refused command.
func (p *Parser) skip(in []byte) (n int, err error) {
	if p.skipBytes == 0 {
		var size int
		if size, n, err = bulkHeader(in); err == nil {
			p.left, p.skipBytes = p.left-1, size+2
		}
		return n, err
	}
	n = min(p.skipBytes, len(in))
	p.skipBytes -= n
	p.skipping = p.skipBytes > 0 || p.left > 0
	return n, nil
}

func bulkHeader(in []byte) (size, n int, err error) {
	if len(in) > 0 && in[0] != '$' {
		return 0, 0, ProtocolError("expected '$', got '" + string(in[:1]) + "'")
	}
	if size, n, err = header(in, maxDeclaredSize, errBulkLength); size < 0 {
		return 0, 0, errBulkLength
	}
	return size, n, err
}

// header reads a line that holds a type byte and a number in its shortest
// decimal form, and returns the number and the length of the line.
func header(in []byte, limit int64, invalid error) (number, n int, err error) {
	first, sign := 1, 1
	if len(in) > 1 && in[1] == '-' {
		first, sign = 2, -1
	}
	var magnitude int64
	for i := first; i < len(in); i++ {
		if in[i] == '\r' && i > first {
			switch {
			case i+1 == len(in):
				return 0, 0, ErrIncomplete
			case in[i+1] != '\n':
				return 0, 0, invalid
			}
			return sign * int(magnitude), i + 2, nil
		}
		digit := in[i] - '0'
		magnitude = magnitude*10 + int64(digit)
		if digit > 9 || magnitude > limit || (i > 1 && in[first] == '0') {
			return 0, 0, invalid
		}
	}
	return 0, 0, ErrIncomplete
}
