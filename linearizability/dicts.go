package linearizability

import (
	"slices"
	"strconv"
)

// field returns the field that the command's second argument names.
func (x *execution) field() (element, bool) { return x.collection(dict).find(x.Args[2]) }

func (x *execution) putField(e element) { x.put(x.key(0), x.collection(dict).with(dict, e)) }

func fieldReply(e element, found bool) Reply {
	if !found {
		return nullReply
	}
	return bulk(e.text)
}

func hget(x *execution) Reply { return fieldReply(x.field()) }

func hmget(x *execution) Reply {
	v := x.collection(dict)
	return each(x.Args[2:], func(_ int, name string) Reply { return fieldReply(v.find(name)) })
}

func hstrlen(x *execution) Reply {
	e, _ := x.field()
	return integer(len(e.text))
}

func hset(x *execution) Reply {
	pairs := x.pairs(x.Args[2:])
	old := x.collection(dict)
	v := old
	for pair := range slices.Chunk(pairs, 2) {
		v = v.with(dict, element{name: pair[0], text: pair[1]})
	}
	x.put(x.key(0), v)
	return integer(len(v.elements) - len(old.elements))
}

func hmset(x *execution) Reply {
	hset(x)
	return okReply
}

func hsetnx(x *execution) Reply {
	if _, found := x.field(); found {
		return integer(0)
	}
	return hset(x)
}

func hsetex(x *execution) Reply {
	before, pairs := x.elementList(dict, x.Args[2:], 2)
	o := x.options(before, "NX XX", "FNX FXX", deadlineOptions+" KEEPTTL")
	v := x.collection(dict)
	if o.has("NX") && v.exists() || o.has("XX") && !v.exists() {
		return integer(0)
	}
	d := x.deadlineOption(o, 0)
	for pair := range slices.Chunk(pairs, 2) {
		if o.has("FNX") && v.has(pair[0]) || o.has("FXX") && !v.has(pair[0]) {
			return integer(0)
		}
	}
	past := x.isPast(d)
	for pair := range slices.Chunk(pairs, 2) {
		e, _ := v.find(pair[0])
		if e.text = pair[1]; !o.has("KEEPTTL") {
			e.deadline = d
		}
		if past {
			v = v.without(e.name)
		} else {
			v = v.with(dict, e)
		}
	}
	x.put(x.key(0), v)
	return integer(1)
}

func hgetex(x *execution) Reply {
	before, list := x.elementList(dict, x.Args[2:], 1)
	o := x.options(before, deadlineOptions+" PERSIST")
	x.collection(dict)
	d := x.deadlineOption(o, 0)
	past := x.isPast(d)
	return x.update(dict, list, nullReply, func(e *element) (Reply, bool) {
		if len(o) > 0 {
			e.deadline = d
		}
		return bulk(e.text), !past
	})
}

func hgetdel(x *execution) Reply {
	return x.update(dict, x.onlyElements(dict), nullReply, func(e *element) (Reply, bool) {
		return bulk(e.text), false
	})
}

func hincrBy(x *execution) Reply {
	by := x.integer(x.Args[3])
	e, found := x.field()
	n := x.sum(e.text, found, by)
	e.text = strconv.FormatInt(n, 10)
	x.putField(e)
	return integer(n)
}

func hincrByFloat(x *execution) Reply {
	by := x.float(x.Args[3])
	e, found := x.field()
	e.text = x.floatSum(e.text, found, by)
	x.putField(e)
	return bulk(e.text)
}
