package workload

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/patchouli/patchouli/internal/base/request"
)

// minTTLUnit keeps TTLs longer than a request when there is little or no skew.
const minTTLUnit = 20 * time.Millisecond

// dice fill in the templates of one request. A template is a command, or several
// between semicolons for a transaction, in which these words are replaced:
//
//	$a $b $c   the family's keys, from a random one on
//	$*         a pattern that matches the family's keys
//	$e $f      two of the few elements that all clients use
//	$new       a value that was never used before
//	$old       a value that was recently new
//	$n         a positive number, the same throughout the request
//	$ttl $at   a TTL or a Unix time, in milliseconds
//	$long      a TTL of a day or two, which outlasts any test
//	$buckets   from 2 to 5
//	$there     the family's other namespace
//
// fillOrdered has more.
type dice struct {
	*Workload
	family *family
	now    time.Time

	key, element, namespace, amount int
}

var elements = []string{"x", "y", "z"}

func (w *Workload) dice(f *family, now time.Time) dice {
	return dice{
		Workload: w, family: f, now: now,
		key:       w.rng.IntN(len(f.keys)),
		element:   w.rng.IntN(len(elements)),
		namespace: w.rng.IntN(len(f.namespaces)),
		amount:    1 + w.rng.IntN(1_000_000),
	}
}

// oneOf fills in one of the templates.
func (d dice) oneOf(templates []string) request.Request {
	var r request.Request
	for line := range strings.SplitSeq(templates[d.rng.IntN(len(templates))], ";") {
		var args []string
		for word := range strings.FieldsSeq(line) {
			args = slices.AppendSeq(args, strings.FieldsSeq(d.fill(word)))
		}
		r.Commands = append(r.Commands, command(d.family.namespaces[d.namespace], args...))
	}
	r.Transaction = len(r.Commands) > 1
	return r
}

func (d dice) fill(word string) string {
	f := d.family
	switch word {
	case "$a", "$b", "$c":
		return f.keys[(d.key+int(word[1]-'a'))%len(f.keys)]
	case "$*":
		return f.prefix + "*"
	case "$e", "$f":
		return elements[(d.element+int(word[1]-'e'))%len(elements)]
	case "$new":
		d.serial++
		f.recent = append(f.recent[max(len(f.recent)-2, 0):], "v"+strconv.Itoa(d.serial)+".")
		return f.recent[len(f.recent)-1]
	case "$old":
		if len(f.recent) == 0 {
			return "v0."
		}
		return f.recent[d.rng.IntN(len(f.recent))]
	case "$n":
		return strconv.Itoa(d.amount)
	case "$ttl":
		return strconv.FormatInt(d.ttl().Milliseconds(), 10)
	case "$at":
		return strconv.FormatInt(d.now.Add(d.ttl()).UnixMilli(), 10)
	case "$long":
		const day = 24 * time.Hour
		return strconv.FormatInt(day.Milliseconds()+d.rng.Int64N(day.Milliseconds()), 10)
	case "$buckets":
		return strconv.Itoa(2 + d.rng.IntN(4))
	case "$there":
		return f.namespaces[(d.namespace+1)%len(f.namespaces)]
	default:
		return d.fillOrdered(word)
	}
}

// ttl draws a TTL. Often it also keeps writes away until the deadline is near, so
// that they race with it, or until it has surely passed.
func (d dice) ttl() time.Duration {
	unit := d.ttlUnit()
	ttl := 2*unit + time.Duration(d.rng.Int64N(int64(4*unit)))
	if d.quiet(d.now) >= maxQuiet {
		return ttl
	}
	switch d.rng.IntN(6) {
	case 0:
		d.family.quietUntil = d.now.Add(ttl)
	case 1:
		d.family.quietUntil = d.now.Add(ttl + 3*unit)
		d.family.vigil = vigil{d.now.Add(ttl), vigilPipelines}
	}
	return ttl
}

func (d dice) read() request.Request {
	p := d.family.pattern
	if p.scattered || d.rng.IntN(3) > 0 {
		return d.oneOf(p.reads)
	}
	all := d.family.onEachKey(p.readWhole)
	return request.Request{Commands: all, Transaction: len(all) > 1}
}

func (d dice) write() request.Request {
	if f := d.family; f.pattern.opening != "" && !f.opened {
		f.opened = true
		return d.oneOf([]string{f.pattern.opening})
	}
	r := d.oneOf(d.family.pattern.writes)
	if d.rng.IntN(8) == 0 {
		r = d.framed(r)
	}
	r.AllOrNothing = r.Transaction && !d.opts.OnlyRESP && d.rng.IntN(2) == 0
	if r.Transaction && d.rng.IntN(5) == 0 {
		// A command that fails midway must undo all the others, or none.
		r.Commands = slices.Insert(r.Commands, 1, d.oneOf([]string{"INCRBY $a none"}).Commands...)
	}
	return r
}

// counts has the count that goes with each listing, which the store keeps apart from it.
var counts = map[string]string{"HGETALL": "; HLEN $a", "SMEMBERS": "; SCARD $a", wholeList: "; LLEN $a", wholeSortedSet: "; ZCARD $a"}

// framed puts a write between two reads of its key. All three share an instant, so they
// must agree on what has expired, with no allowance for the clocks.
func (d dice) framed(r request.Request) request.Request {
	p := d.family.pattern
	read := d.oneOf([]string{p.readOfA() + "; PTTL $a" + counts[p.readWhole]}).Commands
	return request.Request{Commands: slices.Concat(read, r.Commands, read), Transaction: true}
}
