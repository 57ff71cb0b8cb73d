package e2e_test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	defaultDiffSeeds = 4
	diffSteps        = 1000
)

// TestValkeyDifferential sends the same generated commands to Valkey and to
// Patchouli. PATCHOULI_VALKEY_SEEDS sets how many streams; each depends on its
// seed alone, so -run can select one.
func TestValkeyDifferential(t *testing.T) {
	t.Parallel()
	for name, layout := range map[string]diffLayout{"one shard": {shards: 1}, "four shards": {shards: 4}, "spread": {shards: 4, spread: true}} {
		t.Run(name, layout.test)
	}
}

// A diffLayout is how Patchouli keeps the data.
type diffLayout struct {
	shards int
	spread bool
}

func (l diffLayout) test(t *testing.T) {
	t.Parallel()
	valkey, ours := startValkey(t), startShardedNode(t, l.shards)
	seeds := defaultDiffSeeds
	if text := os.Getenv("PATCHOULI_VALKEY_SEEDS"); text != "" {
		var err error
		if seeds, err = strconv.Atoi(text); err != nil || seeds < 1 {
			t.Fatalf("PATCHOULI_VALKEY_SEEDS is %q, not a positive number", text)
		}
	}
	generator := newDiffGenerator(t, valkey, ours)
	succeeded, ran := map[string]bool{}, 0
	for seed := range seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			generator.Rand = rand.New(rand.NewPCG(uint64(seed), 0))
			run := &diffRun{t: t, succeeded: succeeded}
			if l.spread {
				run.spreader = &spreader{Rand: rand.New(rand.NewPCG(uint64(seed), 1)), docs: generator.docs}
			}
			s := diffStream{generator, run.dial("A", valkey, ours), run.dial("B", valkey, ours)}
			s.first.do("hello", strconv.Itoa(2+seed%2))
			s.second.do("hello", strconv.Itoa(3-seed%2))
			s.run()
			ran++
		})
	}
	if ran < defaultDiffSeeds || t.Failed() {
		return
	}
	for _, name := range slices.Compact(slices.Clone(generator.names)) {
		if !succeeded[name] {
			t.Errorf("no %s was compared that succeeded", name)
		}
		for _, keyword := range diffKeywords(generator.docs.field(name)) {
			if !succeeded[name+" "+keyword] {
				t.Errorf("no %s with %s was compared that succeeded", name, keyword)
			}
		}
	}
}

// sharedCommands returns the commands and subcommands that both servers list,
// apart by whether they work on the data, and Valkey's COMMAND DOCS.
func sharedCommands(t *testing.T, valkey, ours net.Addr) (data, others []string, docs wireValue) {
	reference := dialWire(t, valkey)
	docs = reference.do("command", "docs")
	theirs := reference.do("command", "list").texts()
	for _, name := range dialWire(t, ours).do("command", "list").texts() {
		switch group := docs.field(name).field("group").text; {
		case !slices.Contains(theirs, name):
		case name == "object" || strings.HasPrefix(name, "wait"): // which describe the server
			others = append(others, name)
		case diffKeys[group] != nil || group == "generic" || name == "dbsize" || strings.HasPrefix(name, "flush"):
			data = append(data, name)
		default:
			others = append(others, name)
		}
	}
	return data, others, docs
}

func newDiffGenerator(t *testing.T, valkey, ours net.Addr) *diffGenerator {
	g := new(diffGenerator)
	var names []string
	names, _, g.docs = sharedCommands(t, valkey, ours)
	for _, name := range slices.Sorted(slices.Values(names)) {
		keywords := diffKeywords(g.docs.field(name))
		g.keywords = append(g.keywords, keywords...)
		g.names = append(g.names, slices.Repeat([]string{name}, 1+len(keywords)/2)...)
	}
	slices.Sort(g.keywords)
	g.keywords = slices.Compact(g.keywords)
	return g
}

// A diffStream is what two clients do, in turns.
type diffStream struct {
	*diffGenerator
	first, second *diffConn
}

func (s *diffStream) run() {
	s.first.do("flushall")
	for step := 1; step <= diffSteps; step++ {
		switch n := s.IntN(100); {
		case n < 1:
			s.lapse()
		case n < 4:
			s.first.do("select", s.pick(diffNamespaces))
		case n < 25:
			s.transaction()
		case n < 45:
			args := s.command([]string{"scan", "hscan", "sscan", "randomkey", "hrandfield", "srandmember", "spop", "zscan", "zrandmember"})
			diffByChance[args[0]](s.first, args)
		case n < 50 && s.first.spreader == nil: // which cannot see into a script
			s.script()
		case n < 60:
			args := s.command(s.names)
			for specialCare(args) == nil || diffByChance[args[0]] != nil {
				args = s.command(s.names)
			}
			specialCare(args)(s.first, args)
		default:
			s.first.pipeline(s.commands(1 + s.IntN(20))...)
		}
		if s.oneIn(3) {
			s.first, s.second = s.second, s.first
		}
		if step%50 == 0 {
			s.first.compareState()
		}
	}
}

// commands returns n commands that leave nothing to chance.
func (s *diffStream) commands(n int) (commands [][]string) {
	for len(commands) < n {
		if s.oneIn(4) {
			commands = append(commands, s.filler())
		} else if args := s.command(s.names); specialCare(args) == nil {
			commands = append(commands, args)
		}
	}
	return commands
}

// callEach runs the commands in ARGV, each after its length. A null would end the list of replies.
const callEach = `
	server.setresp(tonumber(ARGV[1]))
	local replies, at = {}, 2
	while at <= #ARGV do
		local length = tonumber(ARGV[at])
		local reply = server.pcall(unpack(ARGV, at + 1, at + length))
		replies[#replies + 1], at = reply == nil and 'null' or reply, at + length + 1
	end
	return replies`

// script runs commands in a script that declares none of their keys.
func (s *diffStream) script() {
	commands := slices.DeleteFunc(s.commands(1+s.IntN(6)), func(args []string) bool {
		return slices.Contains([]string{"keys", "hkeys", "hvals", "hgetall", "smembers", "sinter", "sunion", "sdiff"}, args[0])
	})
	call := []string{"eval", callEach, "0", strconv.Itoa(2 + s.IntN(2))}
	for _, args := range commands {
		call = append(append(call, strconv.Itoa(len(args))), args...)
	}
	valkey, ours := s.first.exchange(call)
	if len(valkey[0].items) != len(commands) || len(ours[0].items) != len(commands) {
		s.first.differ(call[2:], valkey[0], ours[0])
	}
	for i, args := range commands {
		s.first.compare(args, valkey[0].items[i], ours[0].items[i])
	}
}

// lapse lets a key or a field really expire.
func (s *diffStream) lapse() {
	c, key, field := s.first, s.pick(diffAllKeys), s.pick(diffElements)
	if s.oneIn(2) {
		c.do("pexpire", key, "1")
		pollWire(c.t, "a key expires", func() bool {
			return c.valkey.do("exists", key).text == "0" && c.ours.do("exists", key).text == "0"
		})
		if c.spreader != nil {
			pollWire(c.t, "a spread key is no longer listed", func() bool { return !slices.Contains(c.ours.do("keys", "*").texts(), key) })
		}
		return
	}
	key = s.pick(diffKeys["hash"])
	if c.spreader != nil {
		// The field may go at any moment from here, so the spreader cannot follow it.
		c.do("hsetnx", key, field, "v")
		spreader := c.spreader
		c.spreader = nil
		defer func() {
			if c.spreader = spreader; c.valkey.do("exists", key).text == "0" {
				c.tellOurs(spreader.deleteEmptied(key, "hash"))
			}
		}()
	}
	c.do("hsetex", key, "px", "1", "fields", "1", field, "v")
	pollWire(c.t, "a field expires", func() bool {
		// Valkey counts a field until it has swept it away.
		return c.valkey.do("hexists", key, field).text != "1" && c.ours.do("hexists", key, field).text != "1" &&
			(c.valkey.do("type", key).text != "hash" || c.valkey.do("hlen", key).text == strconv.Itoa(len(c.valkey.do("hkeys", key).items))) &&
			c.valkey.do("hlen", key).text != "0" == (c.valkey.do("exists", key).text == "1")
	})
}

// transaction runs MULTI on the first connection, while the second gets in its way.
func (s *diffStream) transaction() {
	c := s.first
	namespace, absent := s.pick(diffNamespaces), false
	c.do("select", namespace)
	s.second.do("select", namespace)
	watched := []string{s.pick(diffAllKeys), s.pick(diffAllKeys), s.pick(diffAllKeys)}[:s.IntN(4)]
	for _, key := range watched {
		absent = absent || c.do("exists", key).text == "0"
	}
	// A deletion across shards is answered before it is carried out, and would trip the
	// watch on an absent key of its slot. A listing waits for it.
	c.do("dbsize")
	c.do(append([]string{"watch"}, watched...)...)
	c.watching = len(watched) > 0

	meddling := s.commands(s.IntN(4))
	early := s.IntN(len(meddling) + 1)
	[]*diffConn{c, s.second}[s.IntN(2)].pipeline(meddling[:early]...)
	if s.oneIn(10) {
		c.do("unwatch")
	}
	body := append([][]string{{"multi"}}, s.commands(s.IntN(5))...)
	for s.oneIn(3) {
		extras := [][]string{{"select", s.pick(diffNamespaces)}, {"ping"}, {"echo", s.pick(diffValues)}, {"unwatch"}, {"ping", "a", "b"}}
		if s.oneIn(5) {
			extras = [][]string{{"multi"}, {"watch", "a"}, {"unknown", s.pick(diffValues)}, {"echo"}}
		}
		body = slices.Insert(body, 1+s.IntN(len(body)), extras[s.IntN(len(extras))])
	}
	c.sent = nil
	if c.spreader == nil { // which needs to see a transaction whole
		c.pipeline(body...)
		body = nil
	}
	s.second.pipeline(meddling[early:]...)
	c.watching = false
	if s.oneIn(10) {
		c.pipeline(append(body, []string{"discard"})...)
		return
	}

	body = append(body, []string{"exec"})
	valkey, ours := c.exchange(body...)
	// The documented difference: the watch on an absent key also trips when
	// another key of its slot goes. Here that is its name in another namespace.
	if exec := len(body) - 1; absent && ours[exec].null && !valkey[exec].null && slices.ContainsFunc(meddling, func(args []string) bool {
		return args[0] == "copy" || strings.HasPrefix(args[0], "flush")
	}) {
		again := c.tellOurs(c.sent)
		ours[exec] = again[len(again)-1]
	}
	for i, args := range body {
		c.compare(args, valkey[i], ours[i])
	}
}

// TestValkeyMemberDeadlines holds the commands for members' deadlines, which
// Valkey lacks, to what its commands for fields' deadlines do.
func TestValkeyMemberDeadlines(t *testing.T) {
	valkey, ours := startValkey(t), startLoneNode(t)
	g := newDiffGenerator(t, valkey, ours)
	g.Rand = rand.New(rand.NewPCG(0, 0))
	run := &diffRun{t: t}
	dicts, sets := dialWire(t, valkey), dialWire(t, ours)
	family := []string{"hexpire", "hpexpire", "hexpireat", "hpexpireat", "httl", "hpttl", "hexpiretime", "hpexpiretime", "hpersist"}
	asSet := strings.NewReplacer("fields", "members", "FIELDS", "MEMBERS", "'h", "'s")
	for range diffSteps {
		key, field := g.pick(diffKeys["hash"]), g.pick(diffElements)
		dicts.do("hsetnx", key, field, "v")
		sets.do("sadd", key, asSet.Replace(field))

		args := g.command(family)
		translated := []string{"s" + args[0][1:]}
		for _, arg := range args[1:] {
			translated = append(translated, asSet.Replace(arg))
		}
		want, got := dicts.do(args...), sets.do(translated...)
		want.text = asSet.Replace(want.text)
		if run.history = append(run.history, fmt.Sprintf("%q", translated)); !sameReply(args[0], want, got) {
			run.differ(translated, want, got)
		}
	}
}
