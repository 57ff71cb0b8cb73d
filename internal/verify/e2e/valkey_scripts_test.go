package e2e_test

import (
	"crypto/sha1" //nolint:gosec // the protocol names scripts by it
	_ "embed"
	"fmt"
	"strings"
	"testing"
)

//go:embed testdata/scripts.lua
var scriptCases string

// A scriptPair sends the same to Valkey and to Patchouli.
type scriptPair struct {
	t            *testing.T
	valkey, ours *wireConn
}

func (p scriptPair) same(args ...string) {
	p.t.Helper()
	if want, got := p.valkey.do(args...).String(), p.ours.do(args...).String(); got != want {
		p.t.Errorf("%q\n got %.1500s\nwant %.1500s", args, got, want)
	}
}

func (p scriptPair) bothFail(args ...string) {
	p.t.Helper()
	if want, got := p.valkey.do(args...), p.ours.do(args...); !got.isError() || !want.isError() {
		p.t.Errorf("%q\n got %v\nwant %v", args, got, want)
	}
}

func TestValkeyScripts(t *testing.T) {
	t.Parallel()
	for protocol, shards := range map[string]int{"2": 1, "3": 4} {
		t.Run("RESP"+protocol, func(t *testing.T) {
			t.Parallel()
			p := scriptPair{t, dialWire(t, startValkey(t)), dialWire(t, startShardedNode(t, shards))}
			p.valkey.do("hello", protocol)
			p.ours.do("hello", protocol)
			p.compareScripts()
			p.compareCommands()
		})
	}
}

func (p scriptPair) compareScripts() {
	for line := range strings.Lines(scriptCases) {
		if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "--") {
			continue
		}
		compare := p.same
		if strings.HasPrefix(line, "~") {
			compare, line = p.bothFail, line[1:]
		}
		compare("eval", strings.ReplaceAll(line, "¶", "\n"), "2", "a", "b", "x", "10")
		if strings.Contains(line, "call(") {
			p.same("mget", "a", "b", "c", "undeclared")
			p.same("dbsize")
			p.same("flushall")
		}
	}
}

func (p scriptPair) compareCommands() {
	const incr, get, raise = "return redis.call('incr', KEYS[1])", "return redis.call('get', KEYS[1])", "error('x')"
	sha := func(script string) string { return fmt.Sprintf("%x", sha1.Sum([]byte(script))) } //nolint:gosec // as above
	for _, args := range [][]string{
		{"script", "flush"}, {"evalsha", sha(incr), "1", "a"}, {"script", "exists", sha(incr), "x"},
		{"script", "load", incr}, {"script", "load", incr}, {"script", "show", sha(incr)}, {"script", "show", sha("none")},
		{"evalsha", strings.ToUpper(sha(incr)), "1", "a"}, {"evalsha_ro", sha(incr), "1", "a"},
		{"eval_ro", get, "1", "a"}, {"evalsha", sha(get), "1", "a"}, {"script", "exists", sha(incr), sha(get), sha(raise)},
		{"script", "load", raise}, {"evalsha", sha(raise), "0"}, {"script", "load", ""}, {"evalsha", sha(""), "0"}, {"eval", "", "0"},
		{"eval_ro", "#!lua\nreturn 1", "0"}, {"eval_ro", "#!lua flags=no-writes\nreturn 1", "0"},
		{"eval", get}, {"eval", get, "-1"}, {"eval", get, "1"}, {"eval", get, "x"}, {"evalsha", "x", "0"},
		{"script"}, {"script", "x"}, {"script", "load"}, {"script", "exists"}, {"script", "flush", "x"}, {"script", "kill"},
		{"script", "flush", "async"}, {"script", "exists", sha(incr), sha(get)}, {"evalsha", sha(incr), "1", "a"},

		{"multi"}, {"set", "a", "5"}, {"eval", incr, "1", "a"}, {"eval", "redis.call('incr', 'b') error('x')", "0"},
		{"script", "load", get}, {"evalsha", sha(get), "1", "b"}, {"evalsha", sha("none"), "0"}, {"select", "1"}, {"eval", incr, "1", "a"},
		{"select", "0"}, {"mget", "a", "b"}, {"exec"},
		{"watch", "a"}, {"eval", incr, "1", "a"}, {"multi"}, {"eval", incr, "1", "b"}, {"exec"}, {"mget", "a", "b"},
		{"command", "getkeys", "eval", get, "2", "a", "b", "c"},
	} {
		p.same(args...)
	}
}
