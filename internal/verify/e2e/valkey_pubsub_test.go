package e2e_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/data/sm"
)

// Each line runs on two new connections, once in each protocol. A command is the listener's,
// unless it begins with @. Where Valkey's order is arbitrary, there is only one name.
const pubsubScripts = `
subscribe a b a; @publish a x; @publish b ''; @publish c x; unsubscribe a c; @publish a y; @publish b y; unsubscribe; unsubscribe; get a
psubscribe a*; subscribe ab; @publish ab x; @publish a y; @publish b z; punsubscribe; punsubscribe; punsubscribe x; @publish ab x
psubscribe [ab]? h\*; @publish ax 1; @publish cx 2; @publish h* 3; @publish hh 4; subscribe ''; @publish '' 5
ssubscribe a b; subscribe a; psubscribe *; @spublish a x; @publish a y; sunsubscribe b; @spublish b z; sunsubscribe; sunsubscribe
subscribe a; ping; ping x; ping a b; get a; get; nothing; select 1; publish b x; client id x; client getname; pubsub numpat; exec; discard
ssubscribe a; get a; reset; get a; @spublish a x
subscribe a; psubscribe b; reset; @publish a x; @pubsub numpat; ping
subscribe a; publish a own; ping; set k v; get k
subscribe; psubscribe; ssubscribe; publish a; spublish a b c; pubsub; pubsub nothing; pubsub numpat x; pubsub channels a b; pubsub shardchannels a b
subscribe a; psubscribe p* q*; ssubscribe s; @pubsub channels; @pubsub channels b*; @pubsub channels [ab]; @pubsub numpat; @pubsub shardchannels; @pubsub shardchannels a
subscribe a; ssubscribe s; @pubsub numsub; @pubsub numsub a s a; @pubsub shardnumsub; @pubsub shardnumsub a s
subscribe a; @select 1; @publish a across; @multi; @set k v; @publish a 1; @get k; @publish a 2; @exec
subscribe a; @multi; @publish a x; @discard; @multi; @publish a y; @get; @exec; @watch k; @set k w; @multi; @publish a z; @exec
multi; subscribe a; exec; @publish a x; unsubscribe; multi; unsubscribe; exec
config get notify-keyspace-events; config set notify-keyspace-events Q; config set notify-keyspace-events EKxg$n; config get notify-*
config set notify-keyspace-events KEg$lshzxetd; config get notify-*; config set notify-keyspace-events ''; config get notify-*
`

// playScript returns the bytes that each command of a script brings to each connection.
func playScript(t *testing.T, addr net.Addr, version, script string) (steps []string) {
	listener, other := dialWire(t, addr), dialWire(t, addr)
	// In a transaction PING answers QUEUED, so a command's reply is read by its form.
	inMulti := map[*wireConn]bool{}
	drain := func(c *wireConn) []byte {
		var got []byte
		for c.send([]string{"ping", "END"}); !bytes.HasSuffix(got, []byte("END\r\n")); {
			line, err := c.in.ReadBytes('\n')
			if err != nil {
				t.Fatalf("%s: after %q: %v", script, got, err)
			}
			got = append(got, line...)
		}
		return got
	}
	listener.do("hello", version)
	other.do("hello", version)
	for _, args := range splitScript(script) {
		c := listener
		if name, isOthers := strings.CutPrefix(args[0], "@"); isOthers {
			c, args[0] = other, name
		}
		c.send(args)
		inMulti[c] = args[0] == "multi" || inMulti[c] && args[0] != "exec" && args[0] != "discard"
		if inMulti[c] {
			steps = append(steps, fmt.Sprint(args, c.receive()))
		} else {
			steps = append(steps, fmt.Sprintf("%s %q", args, drain(c)))
		}
		if c != listener {
			steps = append(steps, fmt.Sprintf("%s brings %q", args, drain(listener)))
		}
	}
	listener.send([]string{"reset"})
	drain(listener)
	return steps
}

func TestValkeyPubSub(t *testing.T) {
	t.Parallel()
	valkey, ours := startValkey(t), startLoneNode(t)
	for script := range strings.Lines(strings.TrimSpace(pubsubScripts)) {
		for _, version := range []string{"2", "3"} {
			want, got := playScript(t, valkey, version, script), playScript(t, ours, version, script)
			for i := range want {
				if want[i] != got[i] {
					t.Errorf("RESP%s: %s\nValkey:    %s\nPatchouli: %s", version, script, want[i], got[i])
				}
			}
		}
	}
}

// An eventWatch hears both servers' keyspace events.
type eventWatch struct {
	*diffConn
	fromValkey, fromOurs *wireConn
}

// eventsByKey groups them, since only those of one key have an order across shards.
func eventsByKey(messages []wireValue) map[string][]string {
	byKey := map[string][]string{}
	for _, m := range messages {
		channel, payload := m.items[2].text, m.items[3].text
		space, name, _ := strings.Cut(channel, "__:")
		key, event := name, payload
		if strings.HasPrefix(space, "__keyevent") {
			key, event = payload, name
		}
		kind, namespace, _ := strings.Cut(space, "@")
		byKey[namespace+" "+key] = append(byKey[namespace+" "+key], kind+" "+event)
	}
	return byKey
}

func heardSoFar(c *wireConn) (messages []wireValue) {
	for m := c.do("ping"); m.items[0].text != "pong"; m = c.receive() {
		messages = append(messages, m)
	}
	return messages
}

// check compares the events since the last call. Ours may come a little after the replies.
func (w eventWatch) check() (events int) {
	w.t.Helper()
	want, got := heardSoFar(w.fromValkey), heardSoFar(w.fromOurs)
	for end := time.Now().Add(wirePatience / 10); len(got) < len(want) && time.Now().Before(end); {
		got = append(got, heardSoFar(w.fromOurs)...)
	}
	if want, got := eventsByKey(want), eventsByKey(got); !maps.EqualFunc(want, got, slices.Equal) {
		w.t.Fatalf("the events differ\nValkey:    %q\nPatchouli: %q\nThe last commands:\n%s", want, got, strings.Join(w.history[max(0, len(w.history)-12):], "\n"))
	}
	return len(want)
}

// withFieldsToExpire gives an HSETEX whose deadline may be past a field to delete. One that
// changes nothing has events only in Valkey.
func withFieldsToExpire(commands [][]string) (all [][]string) {
	for _, args := range commands {
		if args[0] == "hsetex" && len(args) > 5 && (hasWord(args, "exat") || hasWord(args, "pxat") || hasWord(args, "0")) {
			all = append(all, []string{"hset", args[1], args[len(args)-2], "v"})
		}
		all = append(all, args)
	}
	return all
}

// mayFailOnOverflow spots a command that can grow its atom with no event from Valkey.
func mayFailOnOverflow(args []string) bool {
	return args[0] == "bitfield" && slices.ContainsFunc(args, func(arg string) bool { return strings.EqualFold(arg, "fail") })
}

func TestValkeyKeyspaceEvents(t *testing.T) {
	t.Parallel()
	for _, shards := range []int{1, 4} {
		t.Run(fmt.Sprint(shards, " shards"), func(t *testing.T) {
			t.Parallel()
			valkey, ours := startValkey(t), startShardedNode(t, shards)
			generator := newDiffGenerator(t, valkey, ours)
			generator.names = slices.DeleteFunc(generator.names, func(name string) bool {
				command, _ := sm.Lookup([]byte(name))
				return !command.Write || strings.Contains(command.Syntax, "timeout") // those that wait share their handlers
			})
			generator.Rand = rand.New(rand.NewPCG(uint64(shards), 0))
			run := &diffRun{t: t, succeeded: map[string]bool{}}
			w := eventWatch{run.dial("A", valkey, ours), dialWire(t, valkey), dialWire(t, ours)}
			w.fromValkey.do("psubscribe", "*")
			w.fromOurs.do("psubscribe", "*")
			s := diffStream{diffGenerator: generator, first: w.diffConn}
			for _, round := range []struct {
				flags string
				steps int
			}{{"KEAn", 600}, {"Eg", 100}, {"Kxh", 100}, {"E$sln", 100}, {"Ez", 100}} {
				w.do("config", "set", "notify-keyspace-events", round.flags)
				events := 0
				for range round.steps {
					switch commands := withFieldsToExpire(slices.DeleteFunc(s.commands(1+s.IntN(4)), mayFailOnOverflow)); {
					case s.oneIn(50):
						s.lapse()
					case s.oneIn(30):
						w.do("select", s.pick(diffNamespaces))
					case s.oneIn(4):
						w.exchange(slices.Concat([][]string{{"multi"}}, commands, [][]string{{"exec"}})...)
					default:
						w.exchange(commands...)
					}
					events += w.check()
				}
				if events == 0 {
					t.Errorf("there were no events with %s", round.flags)
				}
			}
		})
	}
}
