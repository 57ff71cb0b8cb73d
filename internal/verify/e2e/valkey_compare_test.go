package e2e_test

import (
	"cmp"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// A diffRun is one conversation with both servers.
type diffRun struct {
	t         *testing.T
	history   []string
	succeeded map[string]bool // commands, and "command KEYWORD", that were compared without an error
	spreader  *spreader       // nil if dicts and sets stay ordinary
	watching  bool            // so nothing may be written that Valkey does not write
}

// A diffCall is a command on its way to one server.
type diffCall struct {
	args  []string
	aside bool           // the other server is not sent it
	want  *regexp.Regexp // of an aside's result, if set

	reply  wireValue
	result wireValue // the reply, or for a queued command its part of EXEC's
}

func (c *diffCall) ran() bool { return c.result.kind != 0 }

// runCalls sends a pipeline, and returns the replies as they would be without the asides.
func runCalls(conn *wireConn, calls []*diffCall) (replies []wireValue) {
	var commands [][]string
	for _, call := range calls {
		commands = append(commands, call.args)
	}
	conn.send(commands...)
	var queued []*diffCall
	for _, call := range calls {
		call.reply = conn.receive()
		call.result = call.reply
		switch {
		case call.reply.kind == '+' && call.reply.text == "QUEUED":
			call.result, queued = wireValue{}, append(queued, call)
		case call.args[0] == "exec" && len(call.result.items) == len(queued):
			call.reply.items = nil
			for i, part := range queued {
				if part.result = call.result.items[i]; !part.aside {
					call.reply.items = append(call.reply.items, part.result)
				}
			}
		}
		if !call.aside {
			replies = append(replies, call.reply)
		}
	}
	return replies
}

// A diffConn is a connection to each server, sent the same commands.
type diffConn struct {
	*diffRun
	name         string
	valkey, ours *wireConn
	queue        [][]string  // since MULTI
	sent         []*diffCall // to Patchouli, since the last transaction began
}

func (r *diffRun) dial(name string, valkey, ours net.Addr) *diffConn {
	return &diffConn{diffRun: r, name: name, valkey: dialWire(r.t, valkey), ours: dialWire(r.t, ours)}
}

func (r *diffRun) differ(args []string, valkey, ours wireValue) {
	r.t.Helper()
	r.t.Fatalf("%q\nValkey:    %v\nPatchouli: %v\nThe last commands:\n%s",
		args, valkey, ours, strings.Join(r.history[max(0, len(r.history)-40):], "\n"))
}

// exchange sends a pipeline to both servers and returns their replies.
func (c *diffConn) exchange(commands ...[]string) (valkey, ours []wireValue) {
	c.t.Helper()
	var calls []*diffCall
	for _, args := range commands {
		calls = append(calls, &diffCall{args: args})
	}
	if c.spreader == nil {
		valkey = runCalls(c.valkey, calls)
	} else {
		valkey, calls = c.spreader.rehearse(c, calls)
	}
	ours = c.tellOurs(calls)
	c.sent = append(c.sent, calls...)
	for i, args := range commands {
		v := valkey[i]
		if !v.isError() && v.text != "QUEUED" {
			name := strings.ToLower(args[0])
			c.succeeded[name] = true
			for _, arg := range args[1:] {
				c.succeeded[name+" "+strings.ToUpper(arg)] = true
			}
		}
	}
	return valkey, ours
}

// tellOurs sends calls to Patchouli alone, checks the asides, and returns the other replies.
func (c *diffConn) tellOurs(calls []*diffCall) []wireValue {
	c.t.Helper()
	replies := runCalls(c.ours, calls)
	for _, call := range calls {
		c.history = append(c.history, fmt.Sprintf("%s: %.24q -> %.100v", c.name, call.args, call.reply))
		if call.want != nil && call.ran() && !call.want.MatchString(call.result.String()) {
			c.differ(call.args, wireValue{kind: '+', text: "is not asked; want " + call.want.String()}, call.result)
		}
	}
	return replies
}

// pipeline compares the replies to commands that leave nothing to chance, and
// returns Valkey's.
func (c *diffConn) pipeline(commands ...[]string) []wireValue {
	c.t.Helper()
	valkey, ours := c.exchange(commands...)
	for i, args := range commands {
		c.compare(args, valkey[i], ours[i])
	}
	return valkey
}

func (c *diffConn) do(args ...string) wireValue {
	c.t.Helper()
	return c.pipeline(args)[0]
}

func (c *diffConn) compare(args []string, valkey, ours wireValue) {
	c.t.Helper()
	name := strings.ToLower(args[0])
	switch {
	case name == "multi" && !valkey.isError():
		c.queue = nil
	case valkey.kind == '+' && valkey.text == "QUEUED":
		c.queue = append(c.queue, args)
	case name == "exec" && len(valkey.items) > 0 && len(valkey.items) == len(ours.items) && valkey.kind == ours.kind:
		for i, queued := range c.queue {
			c.compare(queued, valkey.items[i], ours.items[i])
		}
		return
	}
	if !sameReply(name, valkey, ours) {
		c.differ(args, valkey, ours)
	}
}

// sameReply allows only for what Redis leaves open. Where that is the order,
// Patchouli's must be byte order.
func sameReply(name string, valkey, ours wireValue) bool {
	switch name {
	case "keys", "hkeys", "smembers", "sinter", "sunion", "sdiff":
		valkey = sortedReply(valkey, 1)
	case "hgetall":
		valkey = sortedReply(valkey, 2)
	case "hvals":
		valkey, ours = sortedReply(valkey, 1), sortedReply(ours, 1)
	case "hello":
		valkey, ours = withoutIdentity(valkey), withoutIdentity(ours)
	case "ttl", "httl", "expiretime", "hexpiretime":
		return sameTimes(valkey, ours, 1)
	case "pttl", "hpttl", "pexpiretime", "hpexpiretime":
		return sameTimes(valkey, ours, 1000)
	}
	if strings.HasPrefix(strings.TrimPrefix(name, "b"), "z") {
		valkey, ours = plainScores(valkey), plainScores(ours)
	}
	return valkey.String() == ours.String()
}

var manyDigits = regexp.MustCompile(`[\d.]{16}`)

// plainScores drops the sign of a zero, which Valkey keeps in one of its two encodings, and
// settles the last of many digits, where several give the same number.
func plainScores(v wireValue) wireValue {
	if score, err := strconv.ParseFloat(v.text, 64); v.text == "-0" {
		v.text = "0"
	} else if err == nil && manyDigits.MatchString(v.text) {
		v.text = fmt.Sprint(score)
	}
	v.items = slices.Clone(v.items)
	for i, item := range v.items {
		v.items[i] = plainScores(item)
	}
	return v
}

// sortedReply orders an aggregate whose items come in groups.
func sortedReply(v wireValue, group int) wireValue {
	groups := slices.Collect(slices.Chunk(v.items, group))
	slices.SortFunc(groups, func(a, b []wireValue) int { return cmp.Compare(a[0].text, b[0].text) })
	v.items = slices.Concat(groups...)
	return v
}

func withoutIdentity(hello wireValue) wireValue {
	hello.items = slices.Clone(hello.items)
	for i := 0; i+1 < len(hello.items); i += 2 {
		if slices.Contains([]string{"server", "version", "id", "modules"}, hello.items[i].text) {
			hello.items[i+1] = wireValue{kind: hello.items[i+1].kind}
		}
	}
	return hello
}

// sameTimes lets times differ by how long a server may take to reach a command,
// unless they are deadlines that a command stated outright.
func sameTimes(valkey, ours wireValue, perSecond int64) bool {
	const toleranceSeconds = 20
	if valkey.kind == '*' && ours.kind == '*' {
		return slices.EqualFunc(valkey.items, ours.items, func(a, b wireValue) bool { return sameTimes(a, b, perSecond) })
	}
	want, _ := strconv.ParseInt(valkey.text, 10, 64)
	got, _ := strconv.ParseInt(ours.text, 10, 64)
	stated := diffEpoch-1 <= want/perSecond && want/perSecond <= diffEpoch+3
	if valkey.kind != ':' || ours.kind != ':' || want < 0 || got < 0 || stated {
		return valkey.String() == ours.String()
	}
	return max(want-got, got-want) <= toleranceSeconds*perSecond
}

// diffByChance holds the commands whose replies are checked for validity.
var diffByChance = map[string]func(*diffConn, []string){
	"scan": (*diffConn).scan, "hscan": (*diffConn).scan, "sscan": (*diffConn).scan, "zscan": (*diffConn).scan,
	"randomkey": (*diffConn).pick, "hrandfield": (*diffConn).pick, "srandmember": (*diffConn).pick, "spop": (*diffConn).pick,
	"zrandmember": (*diffConn).pick,
}

// scan compares whole iterations, since a cursor is a server's own affair.
func (c *diffConn) scan(args []string) {
	c.t.Helper()
	cursorAt, group := 2, 1
	if args[0] == "scan" {
		cursorAt = 1
	}
	valkey, ours := c.exchange(args)
	if valkey[0].isError() || ours[0].isError() {
		c.compare(args, valkey[0], ours[0])
		return
	}
	if args[cursorAt] != "0" {
		return // both accept it, and where it points is open
	}
	all := func(conn *wireConn, page wireValue) wireValue {
		found, next := page.items[1], slices.Clone(args)
		for page.items[0].text != "0" {
			next[cursorAt] = page.items[0].text
			page = conn.do(next...)
			found.items = append(found.items, page.items[1].items...)
		}
		return found
	}
	want, got := all(c.valkey, valkey[0]), all(c.ours, ours[0])
	if (args[0] == "hscan" || args[0] == "zscan") && len(want.items)%2 == 0 && len(want.items) == len(got.items) &&
		!hasWord(args, "novalues") && !hasWord(args, "noscores") {
		group = 2
	}
	for i := 1; args[0] == "zscan" && group == 2 && i < len(want.items); i += 2 {
		// In a large sorted set Valkey's scan alone writes 17 digits.
		long, _ := strconv.ParseFloat(want.items[i].text, 64)
		short, _ := strconv.ParseFloat(got.items[i].text, 64)
		want.items[i].text, got.items[i].text = fmt.Sprint(long), fmt.Sprint(short)
	}
	if !sameReply(args[0], sortedReply(want, group), sortedReply(got, group)) {
		c.differ(args, want, got)
	}
}

// pick checks that a random choice has the form of Valkey's and was there to be chosen.
func (c *diffConn) pick(args []string) {
	c.t.Helper()
	var there []string
	valueOf := "hget"
	switch {
	case args[0] == "randomkey":
		there = c.valkey.do("keys", "*").texts()
	case len(args) > 1 && args[0] == "hrandfield":
		there = c.valkey.do("hkeys", args[1]).texts()
	case len(args) > 1 && args[0] == "zrandmember":
		there, valueOf = c.valkey.do("zrange", args[1], "0", "-1").texts(), "zscore"
	case len(args) > 1:
		there = c.valkey.do("smembers", args[1]).texts()
	}
	replies, ourReplies := c.exchange(args)
	valkey, ours := replies[0], ourReplies[0]
	if replyShape(valkey).String() != replyShape(ours).String() {
		c.differ(args, valkey, ours)
	}
	if valkey.isError() {
		return
	}
	withValues := len(args) == 4
	mayRepeat := len(args) > 2 && strings.HasPrefix(args[2], "-")
	picked := ours.texts()
	for i := 0; i < len(picked); i++ {
		at := slices.Index(there, picked[i])
		if at < 0 {
			c.differ(args, valkey, ours)
		}
		if !mayRepeat {
			there = slices.Delete(there, at, at+1)
		}
		if withValues {
			if i++; !sameReply(args[0], wireValue{text: c.valkey.do(valueOf, args[1], picked[i-1]).text}, wireValue{text: picked[i]}) {
				c.differ(args, valkey, ours)
			}
		}
	}
	if args[0] == "spop" && len(there) > 0 && len(picked) > 0 { // make Valkey's choice ours
		c.valkey.do(append([]string{"sadd", args[1]}, valkey.texts()...)...)
		c.valkey.do(append([]string{"srem", args[1]}, picked...)...)
	}
}

// replyShape blanks the strings in a reply.
func replyShape(v wireValue) wireValue {
	if v.kind == '$' || v.kind == '=' || v.kind == ',' {
		v.text = ""
	}
	v.items = slices.Clone(v.items)
	for i, item := range v.items {
		v.items[i] = replyShape(item)
	}
	return v
}

// compareState compares all the data, and leaves the connection in namespace 0.
func (c *diffConn) compareState() {
	c.t.Helper()
	for _, namespace := range slices.Backward(slices.Compact(slices.Clone(diffNamespaces))) {
		c.do("select", namespace)
		reads := [][]string{{"dbsize"}}
		for _, key := range c.do("keys", "*").texts() {
			reads = append(reads, []string{"type", key}, []string{"pexpiretime", key},
				[]string{"get", key}, []string{"smembers", key}, []string{"hgetall", key},
				[]string{"lrange", key, "0", "-1"}, []string{"zrange", key, "0", "-1", "withscores"})
			if fields := c.valkey.do("hkeys", key); len(fields.items) > 0 {
				reads = append(reads, append([]string{"hpexpiretime", key, "fields", strconv.Itoa(len(fields.items))}, fields.texts()...))
			}
		}
		c.pipeline(reads...)
		if c.spreader != nil {
			c.tellOurs(checkAllSpread(keyTypesIn(c.valkey.do(listKeyTypes...))))
		}
	}
}
