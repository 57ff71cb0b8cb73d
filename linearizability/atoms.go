package linearizability

import (
	"math"
	"strconv"
	"strings"

	"github.com/patchouli/patchouli/internal/base/request"
)

func newAtom(text string) value { return value{kind: atom, text: text} }

func atomReply(v value) Reply {
	if v.kind != atom {
		return nullReply
	}
	return bulk(v.text)
}

// atom returns what the command's first key holds, which must be an atom or nothing.
func (x *execution) atom() value { return x.typed(x.key(0), atom) }

// rewrite changes the text of the command's first key and keeps its deadline.
func (x *execution) rewrite(text string) {
	x.put(x.key(0), value{kind: atom, text: text, deadline: x.atom().deadline})
}

func get(x *execution) Reply { return atomReply(x.atom()) }

func mget(x *execution) Reply {
	return each(x.keys, func(_ int, k key) Reply { return atomReply(x.get(k)) })
}

func strlen(x *execution) Reply { return integer(len(x.atom().text)) }

// fromEnd resolves a negative index into an atom. One before the beginning stands for 0.
func fromEnd(i, length int64) int64 {
	if i < 0 {
		return max(length+i, 0)
	}
	return i
}

func getRange(x *execution) Reply {
	start, end := x.integer(x.Args[2]), x.integer(x.Args[3])
	text := x.atom().text
	if start < 0 && end < 0 && start > end {
		return bulk("")
	}
	length := int64(len(text))
	start, end = fromEnd(start, length), min(fromEnd(end, length), length-1)
	if start > end {
		return bulk("")
	}
	return bulk(text[start : end+1])
}

func setAtom(x *execution) Reply {
	o := x.options(x.Args[3:], "NX XX IFEQ", "GET", deadlineOptions+" KEEPTTL")
	d := x.deadlineOption(o, 1)
	old := x.get(x.key(0))
	if o.has("GET") || o.has("IFEQ") {
		old = x.atom()
	}
	reply := okReply
	switch v := newAtom(x.Args[2]); {
	case o.has("NX") && old.exists(), o.has("XX") && !old.exists(),
		o.has("IFEQ") && (!old.exists() || old.text != o["IFEQ"]):
		reply = nullReply
	case o.has("KEEPTTL"):
		v.deadline = old.deadline
		x.put(x.key(0), v)
	default:
		x.putUntil(x.key(0), v, d)
	}
	if o.has("GET") {
		return atomReply(old)
	}
	return reply
}

func setex(form timeForm) handler {
	return func(x *execution) Reply {
		x.putUntil(x.key(0), newAtom(x.Args[3]), x.deadline(x.Args[2], form, 1))
		return okReply
	}
}

func getSet(x *execution) Reply {
	old := get(x)
	x.put(x.key(0), newAtom(x.Args[2]))
	return old
}

func getDel(x *execution) Reply {
	old := get(x)
	x.put(x.key(0), value{})
	return old
}

func delIfEq(x *execution) Reply {
	if !get(x).matches(bulk(x.Args[2])) {
		return integer(0)
	}
	return del(x)
}

func getex(x *execution) Reply {
	o := x.options(x.Args[2:], deadlineOptions+" PERSIST")
	d := x.deadlineOption(o, 1)
	v := x.atom()
	if v.exists() && len(o) > 0 {
		x.putUntil(x.key(0), v, d)
	}
	return atomReply(v)
}

// pairs returns args, and fails unless they come in twos.
func (x *execution) pairs(args []string) []string {
	x.failIf(len(args)%2 != 0, "ERR wrong number of arguments")
	return args[:len(args)/2*2]
}

func mset(x *execution) Reply {
	pairs := x.pairs(x.Args[1:])
	for i := 0; i < len(pairs); i += 2 {
		x.put(x.key(i/2), newAtom(pairs[i+1]))
	}
	return okReply
}

func msetnx(x *execution) Reply {
	x.pairs(x.Args[1:])
	if exists(x).Int > 0 {
		return integer(0)
	}
	mset(x)
	return integer(1)
}

func incr(sign int64) handler {
	return func(x *execution) Reply {
		by := int64(1)
		if len(x.Args) > 2 {
			by = x.integer(x.Args[2])
		}
		x.failIf(sign < 0 && by == math.MinInt64, "ERR overflow")
		v := x.atom()
		n := x.sum(v.text, v.exists(), sign*by)
		x.rewrite(strconv.FormatInt(n, 10))
		return integer(n)
	}
}

func incrByFloat(x *execution) Reply {
	v := x.atom()
	text := x.floatSum(v.text, v.exists(), x.float(x.Args[2]))
	x.rewrite(text)
	return bulk(text)
}

const tooLong = "ERR value too long"

func appendAtom(x *execution) Reply {
	text := x.atom().text + x.Args[2]
	x.failIf(len(text) > request.MaxValueSize, tooLong)
	x.rewrite(text)
	return integer(len(text))
}

func setRange(x *execution) Reply {
	offset, patch := x.integer(x.Args[2]), x.Args[3]
	x.failIf(offset < 0, "ERR offset out of range")
	text := x.atom().text
	x.failIf(patch != "" && offset > int64(request.MaxValueSize-len(patch)), tooLong)
	if patch == "" || x.failure != "" {
		return integer(len(text))
	}
	end := int(offset) + len(patch)
	text += strings.Repeat("\x00", max(end-len(text), 0))
	x.rewrite(text[:offset] + patch + text[end:])
	return integer(len(text))
}
