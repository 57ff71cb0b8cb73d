package linearizability

import (
	"math"

	"github.com/patchouli/patchouli/internal/base/request"
)

func exists(x *execution) Reply {
	n := 0
	for _, k := range x.keys {
		if x.get(k).exists() {
			n++
		}
	}
	return integer(n)
}

func del(x *execution) Reply {
	n := 0
	for _, k := range x.keys {
		if x.get(k).exists() {
			x.put(k, value{})
			n++
		}
	}
	return integer(n)
}

func flush(x *execution) Reply {
	x.options(x.Args[1:], "SYNC ASYNC")
	x.failIf(len(x.Args) > 2, syntaxError)
	del(x)
	return okReply
}

func typeOf(x *execution) Reply {
	return Reply{Kind: Status, Text: typeNames[x.get(x.key(0)).kind]}
}

func ttl(form timeForm) handler {
	return func(x *execution) Reply {
		v := x.get(x.key(0))
		return x.tell(x.observed, v.exists(), v.deadline, form)
	}
}

func expire(form timeForm) handler {
	return func(x *execution) Reply {
		o := x.expiryConditions(x.Args[3:])
		d := x.deadline(x.Args[2], form, math.MinInt64)
		v := x.get(x.key(0))
		if !v.exists() || !x.mayReplace(v.deadline, d, o) {
			return integer(0)
		}
		x.putUntil(x.key(0), v, d)
		return integer(1)
	}
}

func persist(x *execution) Reply {
	v := x.get(x.key(0))
	x.putUntil(x.key(0), v, deadline{})
	return boolean(v.deadline.isSet())
}

func rename(x *execution) Reply {
	v := x.get(x.key(0))
	x.failIf(!v.exists(), "ERR no such key")
	if x.key(0) != x.key(1) {
		x.put(x.key(0), value{})
		x.put(x.key(1), v)
	}
	return okReply
}

func renamenx(x *execution) Reply {
	if x.get(x.key(0)).exists() && x.get(x.key(1)).exists() {
		return integer(0)
	}
	rename(x)
	return integer(1)
}

// duplicate copies the command's first key to its second, if it can.
func (x *execution) duplicate(replace bool) bool {
	from, to := x.key(0), x.key(1)
	x.failIf(to.namespace == "" || len(to.namespace) > request.MaxNamespaceSize, "ERR invalid namespace")
	x.failIf(from == to, "ERR source and destination are the same")
	if !x.get(from).exists() || x.get(to).exists() && !replace {
		return false
	}
	x.put(to, x.get(from))
	return true
}

var copyOptions = []string{"DB", "REPLACE"}

func copyKey(x *execution) Reply {
	return boolean(x.duplicate(x.options(x.Args[3:], copyOptions...).has("REPLACE")))
}

func move(x *execution) Reply {
	moved := x.duplicate(false)
	if moved {
		x.put(x.key(0), value{})
	}
	return boolean(moved)
}
