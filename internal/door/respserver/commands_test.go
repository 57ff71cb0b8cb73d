package respserver

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/sm"
)

// What Valkey answers alike is checked against it, in package e2e.

// counting is mirror with a quota and namespaces.
func counting(ctx context.Context, requests []request.Request) {
	counts := func(a string, m int64, b string, n int64) []byte {
		out := reply.AppendHeader(nil, reply.Map, 2)
		return reply.AppendInt(reply.AppendBulk(reply.AppendInt(reply.AppendBulk(out, a), m), b), n)
	}
	for i := range requests {
		if r := &requests[i]; r.Reply == nil && len(r.Commands) > 0 {
			switch string(r.Commands[0].Args[0]) {
			case "QUOTA":
				r.Reply = counts("used", 5, "limit", 700)
			case "NAMESPACES":
				r.Reply = counts("0", 3, "a:b\r\n", 4)
			}
		}
	}
	mirror(ctx, requests)
}

func TestGoRedisOnDefaultOptions(t *testing.T) {
	ctx := t.Context()
	client := open(t, counting).goRedis(redis.Options{DB: 3, ClientName: "tester"})
	if got, err := client.Get(ctx, "k").Result(); got != "3:get k" {
		t.Errorf("GET: %q, %v", got, err)
	}
	info, err := client.ClientInfo(ctx).Result()
	if err != nil || info.Name != "tester" || info.DB != 3 || info.Resp != 3 || !strings.HasPrefix(info.LibName, "go-redis") {
		t.Errorf("CLIENT INFO: %+v, %v", info, err)
	}
	described, err := client.Command(ctx).Result()
	if err != nil || described["watch"] == nil || !described["get"].ReadOnly || described["mset"].StepCount != 2 {
		t.Errorf("COMMAND: %d commands, %v", len(described), err)
	}
	if sections, err := client.InfoMap(ctx).Result(); sections["Memory"]["used_memory"] != "5" {
		t.Errorf("INFO: %v, %v", sections, err)
	}
}

func TestTablesDoNotOverlap(t *testing.T) {
	for _, c := range commands {
		if _, found := sm.Lookup([]byte(c.name)); found {
			t.Errorf("%s hides a data command", c.name)
		}
		if lookup([]byte(strings.ToUpper(c.name))) == nil {
			t.Errorf("%s cannot be looked up", c.name)
		}
	}
}

func TestNoArgumentsBreakACommand(t *testing.T) {
	d := open(t, counting)
	p := d.dial()
	words := []string{"", "3", "auth", "setname", "id", "maxmemory", "get", "[\r\n"}
	var pipeline strings.Builder
	resets := 0
	var extend func(args []string, more int)
	extend = func(args []string, more int) {
		pipeline.WriteString(encode(args...) + "RESET\n")
		if resets++; more > 0 {
			for _, word := range words {
				extend(append(slices.Clip(args), word), more-1)
			}
		}
	}
	for _, c := range commands {
		if c.name != "quit" && c.name != "reset" { // which follows each
			extend([]string{c.name}, 3)
		}
		for _, sub := range c.subcommands {
			extend(strings.Split(sub.name, "|"), 3)
		}
	}
	p.send(pipeline.String())
	for resets > 0 { // a subscription has a reply for each name
		if p.receive() == "+RESET" {
			resets--
		}
	}
	p.check("PING", "+PONG")
}

func TestInfo(t *testing.T) {
	p := open(t, counting).dial()
	p.check("INFO KEYSPACE memory", "# Memory\r\nused_memory:5\r\nused_memory_human:5B\r\nmaxmemory:700\r\nmaxmemory_human:700B\r\nmaxmemory_policy:noeviction\r\n"+
		"allocator_allocated:8\r\nallocator_resident:9\r\n\r\n# Keyspace\r\ndb0:keys=3\r\ndba%3Ab%0D%0A:keys=4\r\n")
}

func TestInfoWithoutAQuorumWaitsOnce(t *testing.T) {
	calls := make(chan struct{}, len(infoSections))
	p := open(t, uncertain(calls), func(s *setup) { s.RequestTimeout = 1 }).dial()
	p.check("INFO")
	if got := p.receive(); !strings.Contains(got, "loading:0") || strings.Contains(got, "# Memory") || strings.Contains(got, "# Keyspace") || len(calls) != 1 {
		t.Errorf("after %d calls:\n%s", len(calls), got)
	}
	p.check("CONFIG GET save;CONFIG GET *", "*2 save ", "-UNCERTAIN no quorum")
}

func TestConfig(t *testing.T) {
	p := open(t, counting).dial()
	p.check("CONFIG GET MAXMEM* append?nly nothing", "*6 appendonly yes maxmemory 700 maxmemory-policy noeviction")
	p.check("CONFIG SET maxmemory 2K;CONFIG SET maxmemory 3gb", "+0:SETQUOTA 2000", "+0:SETQUOTA 3221225472")
	p.check("CONFIG SET maxmemory 9000000000gb", "-ERR CONFIG SET failed (possibly related to argument 'maxmemory') - argument must be a memory value")
	p.check("CONFIG SET maxmemory 1 appendonly no", "-ERR CONFIG SET failed (possibly related to argument 'appendonly') - can't set immutable config")
}

func TestClientList(t *testing.T) {
	d := open(t, mirror)
	first, second := d.dial(), d.dial()
	first.check(`CLIENT SETNAME one;SELECT "a b\n";READONLY`, "+OK", "+OK", "+OK")
	second.check("CLIENT SETNAME "+filler(maxLabelSize+1), "-ERR Client names cannot be longer than 1024 bytes")
	second.check("CLIENT LIST;CLIENT LIST ID 2 9")
	const (
		one = `id=1 addr=\S+ laddr=\S+ name=one age=\d+ idle=\d+ flags=r db=a\+b%0A user=default resp=2 lib-name= lib-ver=\n`
		two = `id=2 .* name= .* flags=N db=0 .*\n`
	)
	for _, want := range []string{one + two, two} {
		if got := second.receive(); !regexp.MustCompile("^" + want + "$").MatchString(got) {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}

func TestUnsupportedClientModesAreRefused(t *testing.T) {
	open(t, mirror).dial().check("CLIENT TRACKING on;CLIENT REPLY off;CLIENT KILL x",
		"-ERR CLIENT TRACKING is not supported...", "-ERR CLIENT REPLY supports only ON", "-ERR CLIENT KILL is not supported: connections cannot be closed or paused from another")
}

func TestCommandDocs(t *testing.T) {
	open(t, mirror).dial().check("COMMAND DOCS nothing WATCH",
		"*2 watch *6 summary Makes the next EXEC depend on these keys not changing. group transactions "+
			"arguments *2 *4 name key type string *6 name key ... type string flags *1 +optional")
}
