package e2e_test

import (
	"io"
	"slices"
	"strings"
	"testing"
)

// Each line runs on a new connection. An underscore stands for a space, and two
// quotes for an empty argument.
const connectionScripts = `
hello; hello 3; get a; hello; hello 2; get a
hello 4; hello 1; hello x; hello 03; hello 3 foo; hello 3 auth x; hello 3 setname; get a
hello 3 auth default x setname one; client getname; hello 2 auth other x setname two; client getname; get a
hello 3 setname a_b; get a; hello 3 auth other x foo
auth; auth x; auth default x; auth DEFAULT x; auth other x; auth a b c
ping; ping ''; PiNg a; ping a b; echo; echo ''; echo a b; time x
select; select 1; set a 1; select 0; get a; select 1 2; select 1; get a
unknown; unknown a b; '' x
readonly; set a 1; get a; readwrite; readonly x; readwrite x
hello 3; select 1; set a 1; client setname x; watch a; multi; reset; get a; client getname; exec; reset x
quit
multi; quit x
exec; discard; exec x; discard x; unwatch; unwatch x; watch; multi x
multi; exec; multi; discard; multi; exec x; exec; multi; discard x; exec
watch a; set a 2; exec; multi; exec
watch a; set a 2; discard; multi; exec
watch a; set a 2; exec x; multi; exec
watch a; set a 2; watch a; multi; get; exec; multi; exec
watch a; set a 2; multi; unwatch; select 1; hello 3; client setname x; exec; get a; client getname
multi; get a; hello 3; get a; hgetall h; client setname x; client getname; auth x; readonly; cluster slots; exec; get a
multi; config set maxmemory 1gb; config get maxmemory; info nothing; config set maxmemory 0; exec
multi; client reply on; exec; multi; client nothing; exec; multi; client setname; exec; multi; client setname a_b; exec
cluster; cluster slots; cluster info; cluster nodes; cluster shards; cluster myid; cluster nothing; cluster slots x; cluster keyslot {a}b; asking
role; wait 0 0; wait -1 1; wait x 0; wait 0 x; wait 0 -1; wait 0 9223372036854775807; multi; wait 1 0; exec
waitaof 2 0 0; waitaof x 0 0; waitaof 0 -1 0; waitaof 0 x 0; waitaof 0 0 -1; config set maxmemory-policy noeviction
client; client nothing; client id x; client getname; client setname a_b; client setname x; client getname; client setname ''; client getname
client setinfo lib-name x; client setinfo LIB-VER 1; client setinfo Lib-Ver a_b; client setinfo other x; client setinfo lib-name
client list id 0; client list id x; client list id 99999999; client list type other; client list type pubsub; client list other; client info x
client no-evict on; client no-evict x; client no-touch OFF; client no-touch; client capa redirect; client tracking off; client reply on
config; config nothing; config get; config set; config set a; config set a b; config get nothing
config get save; config get SAVE; config get sav? save; config get maxmemory-policy; config get proto-max-bulk-len; config get timeout; config get cluster-enabled
config set maxmemory 3gb; config get maxmemory; config set MAXMEMORY 3G; config get maxmemor[xy]; config set maxmemory 900000kb; config get maxmemory; config set maxmemory 0b
config set maxmemory x; config set maxmemory -1; config set maxmemory 1.5mb; config set maxmemory 1bk; config set maxmemory 1 a; config set maxmemory 0 maxmemory 0
set o v; object refcount o; object encoding none; object freq none; object idletime none; object; object nothing o; object encoding; object help x
memory usage none; memory usage none samples 0; memory usage o samples -1; memory usage o samples x; memory usage o x; memory usage; memory nothing
client unblock 99999999; client unblock 99999999 error; client unblock x; client unblock 1 other
command getkeys blmpop 0 2 a b left; command getkeys zunionstore a 2 b c; command getkeys sort a by b store c; command getkeys eval x 1 a b
command nothing; command count x; command info nothing; command docs nothing; command list x; command list filterby x y; command list filterby pattern CLI*ID
command getkeys; command getkeys nothing; command getkeys get; command getkeys ping; command getkeys client id; command getkeys watch a b
command getkeys mset a 1 b 2; command getkeys copy a b db 1; command getkeys sintercard 2 a b limit 1; command getkeys sintercard 5 a
slowlog; slowlog nothing; slowlog get 0; slowlog get -2; slowlog get x; slowlog get 1 2; slowlog len x; slowlog reset x
config set slowlog-log-slower-than -1 slowlog-max-len 7; slowlog reset; slowlog len; slowlog get; config get slowlog-max-len; config get slowlog-log-*
config set slowlog-log-slower-than -2; config set slowlog-log-slower-than x; config set slowlog-max-len 1.5
info nothing; info cluster; hello 3; info CLUSTER; config get save; command docs nothing; command info nothing
`

// These describe the server itself, so only the type of their replies is alike.
const selfDescriptions = "time; info; waitaof 0 0 0; client id; client info; client list; client help; config help; slowlog help; command; command help; command count; command list"

var onlyInClusterMode = []string{"asking", "cluster", "cluster SLOTS", "cluster SHARDS", "cluster NODES", "cluster INFO", "cluster MYID", "cluster HELP"}

func splitScript(line string) (commands [][]string) {
	for command := range strings.SplitSeq(line, ";") {
		var args []string
		for arg := range strings.FieldsSeq(command) {
			args = append(args, strings.NewReplacer("_", " ", "''", "").Replace(arg))
		}
		commands = append(commands, args)
	}
	return commands
}

func TestValkeyConnectionCommands(t *testing.T) {
	valkey, ours := startValkey(t), startLoneNode(t)
	run := &diffRun{t: t, succeeded: map[string]bool{}}
	for line := range strings.Lines(strings.TrimSpace(connectionScripts)) {
		run.dial("A", valkey, ours).pipeline(splitScript(line)...)
	}
	c := run.dial("B", valkey, ours)
	for _, version := range []string{"2", "3"} {
		c.do("hello", version)
		for _, args := range splitScript(selfDescriptions) {
			if want, got := c.exchange(args); want[0].kind != got[0].kind {
				run.differ(args, want[0], got[0])
			}
		}
	}
	_, names, docs := sharedCommands(t, valkey, ours)
	for _, name := range names {
		parent, _, _ := strings.Cut(name, "|")
		if group := docs.field(parent).field("group").text; group == "pubsub" || group == "scripting" {
			continue // see TestValkeyPubSub and TestValkeyScripts
		}
		if parent, sub, isSub := strings.Cut(name, "|"); isSub {
			name = parent + " " + strings.ToUpper(sub)
		}
		if !run.succeeded[name] && !slices.Contains(onlyInClusterMode, name) {
			t.Errorf("no %s was compared that succeeded", name)
		}
	}
}

func TestValkeyCommandTables(t *testing.T) {
	valkey, ours := startValkey(t), startLoneNode(t)
	data, others, docs := sharedCommands(t, valkey, ours)
	reference, subject := dialWire(t, valkey), dialWire(t, ours)
	for _, name := range slices.Concat(data, others) {
		if name == "object" || name == "memory" {
			continue // Valkey places their keys only in their subcommands
		}
		summary := func(c *wireConn) []string {
			info := c.do("command", "info", name).items[0].items
			flags := slices.DeleteFunc(info[2].texts(), func(flag string) bool {
				return !slices.Contains([]string{"write", "readonly", "movablekeys", "no_multi"}, flag)
			})
			return append(flags, info[0].text, info[1].text, info[3].text, info[4].text, info[5].text)
		}
		if want, got := summary(reference), summary(subject); !slices.Equal(want, got) {
			t.Errorf("flags, name, arity and key positions: Valkey has %q, Patchouli %q", want, got)
		}
	}
	for pair := range slices.Chunk(docs.items, 2) {
		if name, group := pair[0].text, pair[1].field("group").text; diffKeys[group] != nil && group != "string" && !slices.Contains(data, name) {
			t.Errorf("%s is missing", name)
		}
	}
}

func TestValkeyRawInput(t *testing.T) {
	valkey, ours := startValkey(t), startLoneNode(t)
	for _, input := range []string{
		"ping\nping\r\n\r\n \t \nping\n*0\r\n*-1\r\n",
		"echo\ta\n  echo  \va\vb \n",
		`echo "a b"` + "\n" + `echo a"b c"d` + "\n" + `echo ""` + "\n" + `echo "a"'b'` + "\n",
		`echo "\x41\xZZ\x4\q\n\r\t\b\a\"\\"` + "\n" + `echo 'a\'b\n"'` + "\n" + `echo \x41\"" "` + "\n",
		`unknown "a\r\n+OK"` + "\n" + `client "a\r\n+OK"` + "\n" + `hello 3 "a\nb"` + "\n",
		"echo \"a\n", "echo 'a\n", "echo \"a\\\n",
		"ping\n*x\r\n", "*01\r\n", "*2147483648\r\n", "*1\r\n:1\r\n", "*1\r\n$-1\r\n", "*1\r\n$+4\r\n", "*1\r\n$536870913\r\n",
		"*1\r\n$4\r\npingxx",
		"POST / HTTP/1.1\r\n\r\n", "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n",
	} {
		all := func(c *wireConn) string {
			c.sendRaw([]byte(input + "quit\r\n"))
			out, err := io.ReadAll(c.in)
			if err != nil {
				t.Errorf("%q: %v", input, err)
			}
			return string(out)
		}
		if want, got := all(dialWire(t, valkey)), all(dialWire(t, ours)); want != got {
			t.Errorf("%q\nValkey:    %q\nPatchouli: %q", input, want, got)
		}
	}
}
