package script

import (
	"fmt"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/door/luavm"
)

// A replyReader turns a command's reply into what a script would make of it in RESP2 or RESP3.
type replyReader struct {
	call  luavm.Call
	resp3 bool
	in    codec.Reader
}

func (r *replyReader) read() lua.LValue {
	c, t := r.call, reply.Next(&r.in)
	switch {
	case t.Kind == reply.Int:
		return lua.LNumber(t.Int)
	case t.Kind == reply.Status:
		return tagged(c, "ok", c.Text(t.Bytes))
	case t.Kind == reply.Error:
		return tagged(c, "err", c.Text(t.Bytes))
	case r.resp3 && t.Kind != reply.Bulk && t.Kind != reply.Array:
		return r.readRESP3(t)
	case t.Kind == reply.Null || t.Kind == reply.NullArray:
		return lua.LFalse
	case t.Kind == reply.Bulk || t.Kind == reply.Double || t.Kind == reply.Verbatim:
		return c.Text(t.Bytes)
	default:
		return r.sequence(t.Children(), r.read)
	}
}

func (r *replyReader) sequence(n int, item func() lua.LValue) *lua.LTable {
	items := r.call.Table(n)
	for i := range n {
		items.RawSetInt(i+1, item())
	}
	return items
}

func (r *replyReader) readRESP3(t reply.Token) lua.LValue {
	switch c := r.call; t.Kind {
	case reply.Double:
		n, _ := strconv.ParseFloat(string(t.Bytes), 64)
		return tagged(c, "double", lua.LNumber(n))
	case reply.Verbatim:
		verbatim := tagged(c, "format", lua.LString("txt"))
		verbatim.RawSetString("string", c.Text(t.Bytes))
		return tagged(c, "verbatim_string", verbatim)
	case reply.Pairs:
		return r.sequence(int(t.Int), func() lua.LValue { return r.sequence(2, r.read) })
	case reply.Set:
		members := c.Table(0)
		for range t.Int {
			c.Put(members, r.read(), lua.LTrue)
		}
		return tagged(c, "set", members)
	case reply.Map:
		fields := c.Table(0)
		for range t.Int {
			c.Put(fields, r.read(), r.read())
		}
		return tagged(c, "map", fields)
	default:
		return lua.LNil
	}
}

// maxReplyDepth leaves room for a transaction and a receipt around the reply.
const maxReplyDepth = reply.MaxDepth - 4

var errReplyTooLarge = fmt.Errorf("the script's reply exceeds the limit of %d bytes", request.MaxReplySize)

// A replyWriter turns what a script returns into a reply.
type replyWriter struct {
	call  luavm.Call
	resp3 bool
	out   []byte
}

func (w *replyWriter) write(value lua.LValue, depth int) {
	switch v := value.(type) {
	case lua.LString:
		w.out = reply.AppendBulk(w.out, v)
	case lua.LNumber:
		w.out = reply.AppendInt(w.out, luavm.ToInteger(float64(v)))
	case lua.LBool:
		switch {
		case w.resp3:
			w.out = reply.AppendBool(w.out, bool(v))
		case bool(v):
			w.out = reply.AppendInt(w.out, 1)
		default:
			w.out = reply.AppendNull(w.out)
		}
	case *lua.LTable:
		if depth == maxReplyDepth {
			w.out = reply.AppendError(w.out, "ERR reached lua stack limit")
		} else if !w.writeScalar(v) {
			w.writeAggregate(v, depth+1)
		}
	default:
		w.out = reply.AppendNull(w.out)
	}
	if w.call.Charge(0); len(w.out) > request.MaxReplySize {
		w.call.Abort(errReplyTooLarge)
	}
}

var lineBreaks = strings.NewReplacer("\r", " ", "\n", " ")

// oneLine cuts a text where C would, and makes it fit for a status or an error.
func oneLine(text string) string {
	text, _, _ = strings.Cut(text, "\x00")
	return lineBreaks.Replace(text)
}

// writeScalar reports whether a table stands for one.
func (w *replyWriter) writeScalar(t *lua.LTable) bool {
	if text, ok := t.RawGetString("err").(lua.LString); ok {
		w.out = reply.AppendError(w.out, oneLine(strings.TrimRight(string(text), "\r\n")))
	} else if text, ok := t.RawGetString("ok").(lua.LString); ok {
		w.out = reply.AppendStatus(w.out, oneLine(string(text)))
	} else if n, ok := t.RawGetString("double").(lua.LNumber); ok {
		w.out = reply.AppendDouble(w.out, float64(n))
	} else if digits, ok := t.RawGetString("big_number").(lua.LString); ok {
		w.out = reply.AppendBigNumber(w.out, lineBreaks.Replace(string(digits)))
	} else if text, ok := verbatimIn(t); ok {
		w.out = reply.AppendVerbatim(w.out, string(text))
	} else {
		return false
	}
	return true
}

func verbatimIn(t *lua.LTable) (text lua.LString, ok bool) {
	if t, ok = t.RawGetString("verbatim_string").(*lua.LTable); ok && t.RawGetString("format").Type() == lua.LTString {
		text, ok = t.RawGetString("string").(lua.LString)
		return text, ok
	}
	return "", false
}

func (w *replyWriter) writeAggregate(t *lua.LTable, depth int) {
	if fields, ok := t.RawGetString("map").(*lua.LTable); ok {
		w.writeKeys(reply.Map, fields, depth)
		return
	}
	if members, ok := t.RawGetString("set").(*lua.LTable); ok {
		w.writeKeys(reply.Set, members, depth)
		return
	}
	n := 0
	for t.RawGetInt(n+1) != lua.LNil {
		n++
	}
	w.out = reply.AppendHeader(w.out, reply.Array, n)
	for i := range n {
		w.write(t.RawGetInt(i+1), depth)
	}
}

func (w *replyWriter) writeKeys(kind reply.Kind, t *lua.LTable, depth int) {
	n := 0
	for range luavm.Pairs(t) {
		n++
	}
	w.out = reply.AppendHeader(w.out, kind, n)
	for key, value := range luavm.Pairs(t) {
		if w.write(key, depth); kind == reply.Map {
			w.write(value, depth)
		}
	}
}
