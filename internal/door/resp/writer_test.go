package resp

import (
	"bufio"
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/reply"
)

func translate(v Version, encoded []byte) (string, error) {
	var out strings.Builder
	w := bufio.NewWriterSize(&out, 16)
	r := codec.NewReader(encoded)
	v.WriteReply(w, &r)
	if err := w.Flush(); err != nil {
		return "", err
	}
	return strings.ReplaceAll(out.String(), "\r\n", "|"), r.Finish()
}

func TestWriteReply(t *testing.T) {
	one, null := reply.AppendInt(nil, 1), reply.AppendNull(nil)
	of := func(kind reply.Kind, n int, items ...[]byte) []byte {
		return append(reply.AppendHeader(nil, kind, n), slices.Concat(items...)...)
	}
	for _, tc := range []struct {
		encoded []byte
		v2, v3  string
	}{
		{reply.AppendOK(nil), "+OK|", "+OK|"},
		{reply.AppendError(nil, "ERR no 'a\r\n+OK' here"), "-ERR no 'a  +OK' here|", "-ERR no 'a  +OK' here|"},
		{reply.AppendInt(nil, -1<<63), ":-9223372036854775808|", ":-9223372036854775808|"},
		{reply.AppendBulk(nil, ""), "$0||", "$0||"},
		{reply.AppendBulk(nil, "a\r\nb"), "$4|a|b|", "$4|a|b|"},
		{reply.AppendVerbatim(nil, "hi"), "$2|hi|", "=6|txt:hi|"},
		{reply.AppendDouble(nil, -1.5), "$4|-1.5|", ",-1.5|"},
		{null, "$-1|", "_|"},
		{reply.AppendNullArray(nil), "*-1|", "_|"},
		{of(reply.Array, 2, of(reply.Set, 1, one), null), "*2|*1|:1|$-1|", "*2|~1|:1|_|"},
		{of(reply.Map, 1, one, of(reply.Map, 0)), "*2|:1|*0|", "%1|:1|%0|"},
		{of(reply.Pairs, 2, one, null, one, one), "*4|:1|$-1|:1|:1|", "*2|*2|:1|_|*2|:1|:1|"},
	} {
		for v, want := range map[Version]string{V2: tc.v2, V3: tc.v3} {
			if got, err := translate(v, tc.encoded); got != want || err != nil {
				t.Errorf("RESP%d: got %q, %v; want %q", v, got, err, want)
			}
		}
	}
}

func TestMalformedReplyIsReported(t *testing.T) {
	nest := reply.AppendHeader(nil, reply.Array, 1)
	for _, encoded := range [][]byte{nil, {0xff}, nest, reply.AppendNull(bytes.Repeat(nest, reply.MaxDepth))} {
		if got, err := translate(V3, encoded); err == nil {
			t.Errorf("%x was written as %q", encoded, got)
		}
	}
}
