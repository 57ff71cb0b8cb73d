package resp

import (
	"bytes"
	"encoding/hex"
	"slices"
	"strings"
)

// MaxInlineSize is the longest command typed as a line, with its line end.
const MaxInlineSize = 64 << 10

const (
	errInlineSize ProtocolError = "too big inline request"
	errQuotes     ProtocolError = "unbalanced quotes in request"
)

// inline parses a line of words. A blank line appends nothing.
func (p *Parser) inline(in []byte, args [][]byte) ([][]byte, int, error) {
	in = in[:min(len(in), MaxInlineSize)]
	end := bytes.IndexByte(in[p.checked:], '\n')
	if end < 0 {
		if p.checked = len(in); p.checked == MaxInlineSize {
			return args, 0, errInlineSize
		}
		return args, 0, ErrIncomplete
	}
	end += p.checked
	p.checked = 0

	before, line := len(args), in[:end]
	for {
		if line = bytes.TrimLeft(line, " \t\r\v\f"); len(line) == 0 {
			return args, end + 1, nil
		}
		word, rest, balanced := cutWord(line)
		if !balanced {
			return args[:before], 0, errQuotes
		}
		args, line = append(args, word), rest
	}
}

// cutWord unquotes the first word of line in place.
func cutWord(line []byte) (word, rest []byte, balanced bool) {
	word = line[:0]
	var quote byte
	for len(line) > 0 {
		c, n := line[0], 1
		switch {
		case quote == 0 && (c == ' ' || c == '\t' || c == '\r'):
			return slices.Clip(word), line, true
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote != 0 && c == quote:
			quote = 0
		case quote == '"' && c == '\\' && len(line) > 1:
			c, n = unescape(line)
			word = append(word, c)
		case quote == '\'' && bytes.HasPrefix(line, []byte(`\'`)):
			word, n = append(word, '\''), 2
		default:
			word = append(word, c)
		}
		line = line[n:]
	}
	return slices.Clip(word), nil, quote == 0
}

// unescape returns the meaning and the length of the escape that s starts with.
func unescape(s []byte) (c byte, n int) {
	if s[1] == 'x' && len(s) >= 4 {
		var decoded [1]byte
		if _, err := hex.Decode(decoded[:], s[2:4]); err == nil {
			return decoded[0], 4
		}
	}
	if i := strings.IndexByte("nrtba", s[1]); i >= 0 {
		return "\n\r\t\b\a"[i], 2
	}
	return s[1], 2
}
