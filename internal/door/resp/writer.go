package resp

import (
	"bufio"
	"strconv"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/reply"
)

// Version is a version of the protocol.
type Version int

// A connection speaks V2 until HELLO chooses.
const (
	V2 Version = 2
	V3 Version = 3
)

// WriteReply translates the next reply in r. It leaves errors where they
// arise: a malformed reply in r, a failed write in w.
func (v Version) WriteReply(w *bufio.Writer, r *codec.Reader) { v.write(w, r, reply.MaxDepth) }

// WriteArrayHeader opens an array whose n items the caller writes.
func WriteArrayHeader(w *bufio.Writer, n int) { writeNumber(w, '*', int64(n)) }

func (v Version) write(w *bufio.Writer, r *codec.Reader, depth int) {
	if depth == 0 {
		r.Fail()
	}
	t := reply.Next(r)
	if r.Err() != nil {
		return
	}
	v.writeToken(w, t)
	for i := range t.Children() {
		if v == V3 && t.Kind == reply.Pairs && i%2 == 0 {
			WriteArrayHeader(w, 2)
		}
		v.write(w, r, depth-1)
	}
}

func (v Version) writeToken(w *bufio.Writer, t reply.Token) {
	switch t.Kind {
	case reply.Status:
		writeLine(w, '+', t.Bytes)
	case reply.Error:
		writeLine(w, '-', t.Bytes)
	case reply.Int:
		writeNumber(w, ':', t.Int)
	case reply.Bulk:
		writeBlob(w, '$', "", t.Bytes)
	default:
		if v == V3 {
			writeToken3(w, t)
		} else {
			writeToken2(w, t)
		}
	}
}

func writeToken2(w *bufio.Writer, t reply.Token) {
	switch t.Kind {
	case reply.Verbatim, reply.Double, reply.BigNumber:
		writeBlob(w, '$', "", t.Bytes)
	case reply.Bool:
		writeNumber(w, ':', t.Int)
	case reply.Null:
		writeNumber(w, '$', -1)
	case reply.NullArray:
		writeNumber(w, '*', -1)
	default:
		WriteArrayHeader(w, t.Children())
	}
}

func writeToken3(w *bufio.Writer, t reply.Token) {
	switch t.Kind {
	case reply.Verbatim:
		writeBlob(w, '=', "txt:", t.Bytes)
	case reply.Double:
		writeLine(w, ',', t.Bytes)
	case reply.BigNumber:
		writeLine(w, '(', t.Bytes)
	case reply.Bool:
		writeLine(w, '#', []byte{"ft"[t.Int&1]})
	case reply.Null, reply.NullArray:
		writeLine(w, '_', nil)
	case reply.Set:
		writeNumber(w, '~', t.Int)
	case reply.Map:
		writeNumber(w, '%', t.Int)
	default:
		writeNumber(w, '*', t.Int)
	}
}

func writeNumber(w *bufio.Writer, kind byte, n int64) {
	line := strconv.AppendInt(append(w.AvailableBuffer(), kind), n, 10)
	_, _ = w.Write(append(line, '\r', '\n'))
}

// writeLine turns line ends into spaces: an error may quote a user's text,
// which must not pass for further replies.
func writeLine(w *bufio.Writer, kind byte, text []byte) {
	line := append(w.AvailableBuffer(), kind)
	for _, c := range text {
		if c == '\r' || c == '\n' {
			c = ' '
		}
		line = append(line, c)
	}
	_, _ = w.Write(append(line, '\r', '\n'))
}

func writeBlob(w *bufio.Writer, kind byte, prefix string, b []byte) {
	writeNumber(w, kind, int64(len(prefix)+len(b)))
	_, _ = w.WriteString(prefix)
	_, _ = w.Write(b)
	_, _ = w.WriteString("\r\n")
}
