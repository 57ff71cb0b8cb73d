package e2e_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestValkeySlowLog(t *testing.T) {
	var logs []string
	for _, c := range []*wireConn{dialWire(t, startValkey(t)), dialWire(t, startLoneNode(t))} {
		c.do("client", "setname", "tester")
		c.do("config", "set", "slowlog-log-slower-than", "0", "slowlog-max-len", "5")
		c.do("slowlog", "reset")
		c.do("set", "k", strings.Repeat("v", 129))
		c.do(slices.Concat([]string{"sadd", "s"}, slices.Repeat([]string{"m"}, 30))...)
		c.do(slices.Concat([]string{"sadd", "s"}, slices.Repeat([]string{"m"}, 31))...)
		c.do("auth", "user", "password")
		c.do("ping")
		log := c.do("slowlog", "get", "-1")
		for _, entry := range log.items {
			for _, varying := range []int{0, 1, 2, 4} {
				entry.items[varying].text = ""
			}
		}
		logs = append(logs, log.String()+c.do("slowlog", "len").String())
	}
	if logs[0] != logs[1] || !strings.Contains(logs[0], "more arguments") {
		t.Errorf("Valkey has\n%s\nand Patchouli\n%s", logs[0], logs[1])
	}
}

// infoOf returns the fields by section and name.
func infoOf(c *wireConn, args ...string) map[string]string {
	fields, section := map[string]string{}, ""
	for line := range strings.Lines(c.do(append([]string{"info"}, args...)...).text) {
		if name, value, isField := strings.Cut(strings.TrimSpace(line), ":"); isField {
			fields[section+"/"+name] = value
		} else if title, isTitle := strings.CutPrefix(name, "# "); isTitle {
			section = title
		}
	}
	return fields
}

func TestValkeyInfo(t *testing.T) {
	valkey, ours := dialWire(t, startValkey(t)), dialWire(t, startLoneNode(t))
	for _, args := range splitScript("set a 1; get a; get b; mget a b c; hgetall h; lpush a x; multi; incr a; exec; ping") {
		valkey.do(args...)
		ours.do(args...)
	}
	own := []string{"Server/redis_mode", "Server/os", "Server/server_name", "Clients/large_buffers_bytes", "Clients/large_buffers_limit", "Keyspace/db0"}
	numbers := regexp.MustCompile(`\d+[BKMG]?`)
	for _, args := range [][]string{{"all"}, nil} {
		want, got := infoOf(valkey, args...), infoOf(ours, args...)
		for name, value := range got {
			theirs, known := want[name]
			if !slices.Contains(own, name) && (!known || !strings.HasSuffix(name, "_human") && numbers.ReplaceAllString(value, "0") != numbers.ReplaceAllString(theirs, "0")) {
				t.Errorf("INFO %v has %s:%s, and Valkey %q", args, name, value, theirs)
			}
		}
		for _, name := range []string{"Stats/keyspace_hits", "Stats/keyspace_misses", "Stats/total_error_replies", "Stats/expired_keys", "Clients/blocked_clients"} {
			if got[name] != want[name] {
				t.Errorf("%s is %q, and in Valkey %q", name, got[name], want[name])
			}
		}
	}
	times := regexp.MustCompile(`usec\w*=[\d.]+`)
	want, got := infoOf(valkey, "commandstats"), infoOf(ours, "commandstats")
	for name := range strings.FieldsSeq("set get mget lpush multi incr exec") {
		if name = "Commandstats/cmdstat_" + name; times.ReplaceAllString(got[name], "") != times.ReplaceAllString(want[name], "") {
			t.Errorf("%s is %q, and in Valkey %q", name, got[name], want[name])
		}
	}
}
