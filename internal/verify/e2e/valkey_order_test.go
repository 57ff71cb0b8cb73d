package e2e_test

import (
	"slices"
	"strings"
)

// This file holds the commands whose order Redis defines only for some data.

func hasWord(args []string, word string) bool {
	return slices.ContainsFunc(args[1:], func(arg string) bool { return strings.EqualFold(arg, word) })
}

// specialCare returns what compares a command that cannot go in just any pipeline, or nil.
func specialCare(args []string) func(*diffConn, []string) {
	switch {
	case len(args) > 3 && (strings.HasSuffix(args[0], "bylex") || args[0] == "zlexcount" || hasWord(args, "bylex")):
		return (*diffConn).rangeByName
	case strings.HasPrefix(args[0], "sort") && (hasWord(args, "by") || hasWord(args, "alpha")):
		return (*diffConn).sort
	default:
		return diffByChance[args[0]]
	}
}

// rangeByName first makes all scores equal.
func (c *diffConn) rangeByName(args []string) {
	c.t.Helper()
	key := args[1]
	if args[0] == "zrangestore" {
		key = args[2]
	}
	if members := c.valkey.do("zrange", key, "0", "-1"); len(members.items) > 0 {
		level := []string{"zadd", key}
		for _, member := range members.texts() {
			level = append(level, "1", member)
		}
		c.do(level...)
	}
	c.do(args...)
}

// sort leaves out a set that is not sorted, different items of equal text for weight, and
// weights that C ends at a zero byte.
func (c *diffConn) sort(args []string) {
	c.t.Helper()
	by := "#"
	for i := 2; i+1 < len(args); i++ {
		if strings.EqualFold(args[i], "by") {
			if by = args[i+1]; !strings.Contains(by, "*") && c.valkey.do("type", args[1]).text == "set" && !hasWord(args, "store") {
				return
			}
		}
	}
	itemOf := map[string]string{}
	for pair := range slices.Chunk(c.valkey.do("sort_ro", args[1], "by", "nosort", "get", "#", "get", by).items, 2) {
		item, weight := pair[0].text, pair[1]
		other, taken := itemOf[weight.String()]
		if taken && other != item && hasWord(args, "alpha") || strings.Contains(item+weight.text, "\x00") {
			return
		}
		itemOf[weight.String()] = item
	}
	c.do(args...)
}
