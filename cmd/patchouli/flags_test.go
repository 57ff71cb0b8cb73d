package main

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/server"
)

func parse(args ...string) (*commandLine, error) {
	cli := new(commandLine)
	_, err := newParser(cli).Parse(args)
	return cli, err
}

func startInstance(config node.Config, resp, http address) (*instance, error) {
	return instanceConfig{config, server.Config{RESP: resp.String(), HTTP: http.String()}}.start()
}

func TestBadFlags(t *testing.T) {
	const serve = "serve|--name|a|--data|d|"
	for line, want := range map[string]string{
		"serve|--data|d":         "--name is required",
		"serve|--name=|--data|d": "--name is empty",
		"serve|--name|a|--data=": "--data: the path is empty",

		serve + "--cluster=":                 "an entry is empty",
		serve + "--cluster|a=h:1,":           "an entry is empty",
		serve + "--cluster|a=h:1,,b=h:2":     "an entry is empty",
		serve + "--cluster|a=h:1, b=h:2":     `" b=h:2" has a space`,
		serve + "--cluster|a=h:1,|b=h:2":     "an entry is empty",
		serve + "--cluster|a=h:1|b=h:2":      "unexpected argument b=h:2",
		serve + "--cluster|h:1,h:2":          `"h:1" is not NAME=HOST:PORT`,
		serve + "--cluster|=h:1":             "is not NAME=HOST:PORT",
		serve + "--cluster|a=h":              `node "a": "h" is not HOST:PORT`,
		serve + "--cluster|a=http://h:1":     "is not HOST:PORT",
		serve + "--cluster|a=h:70000":        "not a number from 0 to 65535",
		serve + "--cluster|a=h:0":            `node "a" has port 0`,
		serve + "--cluster|a=h:1,a=h:2":      `"a" appears twice`,
		serve + "--cluster|a=h:1,b=h:01":     "same address",
		serve + "--cluster|b=h:1,c=h:2":      `does not list this node, whose --name is "a"`,
		serve + "--cluster|a=1,b=2|--peer|0": "--peer has port 0",
		serve + "--resp|localhost":           `--resp: "localhost" is not HOST:PORT`,
		serve + "--http| h:1":                "--http",
		serve + "--peer=":                    "--peer",
		serve + "--shards=-1":                "--shards",
		serve + "--quota|lots":               "not a positive size",
		serve + "--quota|0":                  "not a positive size",
		serve + "--quota|9EiB":               "not a positive size",
		serve + "--log-level|loud":           "--log-level",

		serve + "--join|h:1":                 "--join needs --peer",
		serve + "--join|h:0|--peer|1":        "cannot have port 0",
		serve + "--advertise|h:0|--peer|1":   "cannot have port 0",
		serve + "--advertise|h:1":            "--advertise needs --peer",
		serve + "--join|1|--peer|:1":         "this node's own address",
		serve + "--join|h:1|--cluster|b=h:2": "--join needs --peer",
		serve + "--shutdown-delay=-1s":       "--shutdown-delay",
		serve + "--idle":                     "--idle needs --peer",
		serve + "--idle|--router":            "neither --cluster nor --router",
		serve + "--router":                   "--router needs --join",

		serve + "--peer|0.0.0.0:1":                 "give --advertise too",
		serve + "--cluster|a=h:1|--cluster|b=h:2":  "--cluster is given twice",
		serve + "--reset-admin":                    "needs --admin-password-file",
		serve + "--tls-cert|c":                     "give both",
		serve + "--peer-cert|c|--peer-key|k":       "give all three",
		serve + "--peer-ca|c|--peer-secret-file|s": "not both kinds",
		serve + "--resp-cluster":                   "needs --resp",
		serve + "--advertise-resp|h:1|--resp|1":    "needs --resp-cluster",
		serve + "--advertise-http|h:1":             "needs --http",
		serve + "--advertise-http|h:0|--http|1":    "nobody can dial",
		serve + "--request-timeout|0s":             "must be positive",
		serve + "--max-connections|0":              "not a whole number from 1",
		serve + "--quota|1,5GiB":                   "not a positive size",
		serve + "--dump-dir=~/dumps":               "only a shell expands",

		"shard|add":                             "missing flags: --addr",
		"shard|remove|--addr|1":                 `expected "<id>"`,
		"slots|move|7|--addr|1":                 "missing flags: --to",
		"slots|move|9-7|--to|1|--addr|1":        "nor a range",
		"slots|move|7-|--to|1|--addr|1":         "nor a range",
		"slots|move|0-16384|--to|1|--addr|1":    "from 0 to 16383",
		"plan|show|last|--addr|1":               "last",
		"settings|--addr|1|--move-rate|fast":    "neither 0 nor a size",
		"settings|--addr|1|--move-rate|0.5":     "neither 0 nor a size",
		"settings|--addr|1|--move-rate|1,5MiB":  "neither 0 nor a size",
		"settings|--addr|1|--replace-after|10":  "--replace-after",
		"settings|--addr|1|--replace-after=-1s": "must not be negative",

		"dev|--nodes|0":               "from 1 to 64",
		"dev|--idle|62":               "from 0 to 61",
		"dev|--nodes|65":              "from 1 to 64",
		"dev|--data=":                 "--data: the path is empty",
		"dev|--resp|65534":            "the last port is 65535",
		"dev|--resp|7000|--http|7002": "overlap",

		"bench":                          "missing flags: --resp",
		"bench|--resp|1,h":               `"h" is not HOST:PORT`,
		"bench|del|--resp|1":             "must be one of",
		"bench|--resp|1|--clients|0":     "--clients must be from 1 to 10000",
		"bench|--resp|1|--pipeline|1025": "--pipeline must be from 1 to 1024",
		"bench|--resp|1|--value-size=-1": "--value-size must be from 0",
		"bench|--resp|1|--for|11m":       "--for must be from 1ms to 10m",

		"status":                         "missing flags: --addr",
		"status|--addr|h":                "is not HOST:PORT",
		"status|--addr|redis://h:1":      "http or https",
		"status|--addr|h:1|--timeout|0s": "must be positive",
	} {
		if _, err := parse(strings.Split(line, "|")...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", line, err, want)
		}
	}
}

func TestServeFlags(t *testing.T) {
	cli, err := parse("serve", "--name", "b", "--data", "d", "--cluster", "a=[::1]:1,b=host:2", "--resp", ":3", "--http", "4",
		"--shards", "010", "--quota", "1.5GiB", "--log-level", "debug")
	if err != nil {
		t.Fatal(err)
	}
	want := serveFlags{
		Name: "b", Data: "d", RESP: address{"127.0.0.1", 3}, HTTP: address{"127.0.0.1", 4},
		Cluster:        founders{{Name: "a", Addr: "[::1]:1"}, {Name: "b", Addr: "host:2"}},
		RequestTimeout: 4 * time.Second, MaxConnections: 16384,
		Node: nodeFlags{Shards: 10, Replicas: 3, Quota: 3 << 29, LogLevel: slog.LevelDebug},
	}
	if diff := cmp.Diff(want, cli.Serve.Flags, cmp.AllowUnexported(address{}), cmpopts.IgnoreUnexported(serveFlags{})); diff != "" {
		t.Error(diff)
	}
}

func TestDevDefaults(t *testing.T) {
	cli, err := parse("dev")
	if err != nil {
		t.Fatal(err)
	}
	if d := cli.Dev; d.Nodes != 3 || d.RESP.plus(0).String() != "127.0.0.1:6379" || d.HTTP.plus(2).String() != "127.0.0.1:7381" {
		t.Errorf("got %+v", d)
	}
}

func TestDevNames(t *testing.T) {
	for i, want := range map[int]string{0: "a", 25: "z", 26: "aa", 27: "ab", 52: "ba"} {
		if got := devName(i); got != want {
			t.Errorf("node %d is %q, want %q", i, got, want)
		}
	}
}
