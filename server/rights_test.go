package server_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"github.com/redis/go-redis/v9"
	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/client/remote"
	"github.com/patchouli/patchouli/internal/data/sm"
	"github.com/patchouli/patchouli/internal/pb"
	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/server"
)

// What a caller may do in the namespace "theirs". Each level includes those before it.
type level int

const (
	stranger  level = iota
	neighbour       // may write only to "mine"
	reader
	writer
	administrator
)

const (
	noAuth code = "NOAUTH"
	noPerm code = "NOPERM"
)

type person struct {
	name, token string
	level
}

// checkVerdict holds an error to a person's level. Whatever else goes wrong is no matter here.
func (p person) checkVerdict(t *testing.T, what string, needed level, err error) {
	t.Helper()
	var got, want code
	for _, denial := range []code{noAuth, noPerm} {
		if errors.Is(codeOf(err), denial) || err != nil && strings.HasPrefix(err.Error(), string(denial)) {
			got = denial
		}
	}
	if p.level < needed {
		want = map[bool]code{true: noAuth, false: noPerm}[p.level == stranger]
	}
	if got != want {
		t.Errorf("%s, as %s: got %v, want the denial %q", what, p.name, err, want)
	}
}

func (p person) web(t *testing.T, s *server.Server) web {
	if p.token == "" {
		return newWeb(t, s, true)
	}
	return newWeb(t, s, true, "Authorization: Bearer "+p.token)
}

func (p person) redis(t *testing.T, s *server.Server) *redis.Conn {
	conn := dial(t, s).Conn()
	t.Cleanup(func() { conn.Close() })
	if p.token != "" {
		ends(t, conn.Auth(t.Context(), p.token).Err(), nil)
	}
	return conn
}

func (p person) admin(t *testing.T, s *server.Server) pb.AdminClient {
	w := p.web(t, s)
	return pb.NewAdminClient(w, w.base)
}

func (p person) create(t *testing.T, s *server.Server, name string, l level, rights *pb.Rights) person {
	t.Helper()
	made, err := p.admin(t, s).PutUser(t.Context(), &pb.PutUserRequest{Name: name, Rights: rights, Token: new(true)})
	ends(t, err, nil)
	return person{name, made.Token, l}
}

// guarded returns a server with a person of each kind.
func guarded(t *testing.T) (*node.Node, *server.Server, []person) {
	t.Parallel()
	n := startConfigured(t, node.Config{Shards: 2})
	s := start(t, n, server.Config{RESP: "0", HTTP: "0"})
	nobody, mine := person{name: "nobody"}, []string{"mine"}
	root := nobody.create(t, s, "root", administrator, &pb.Rights{Admin: true})
	return n, s, []person{
		nobody,
		root.create(t, s, "neighbour", neighbour, &pb.Rights{Write: mine, Read: []string{"their", "theirs2", "0"}}),
		root.create(t, s, "reader", reader, &pb.Rights{Write: mine, Read: []string{"theirs"}}),
		root.create(t, s, "auditor", reader, &pb.Rights{Write: mine, Read: []string{"*"}}),
		root.create(t, s, "writer", writer, &pb.Rights{Write: []string{"*"}}),
		root,
	}
}

func asAny(args []string) (items []any) {
	for _, arg := range args {
		items = append(items, arg)
	}
	return items
}

type probe struct {
	namespace string
	args      []string
	needed    level
}

func probes() []probe {
	all := []probe{
		{"mine", strings.Fields("COPY k k DB theirs"), writer},
		{"mine", strings.Fields("COPY k k db mine REPLACE DB theirs"), writer},
		{"mine", strings.Fields("MOVE k theirs"), writer},
		{"theirs", strings.Fields("COPY k k DB mine"), reader},
		{"theirs", strings.Fields("MOVE k mine"), writer},
	}
	for _, c := range sm.Commands() {
		p := probe{"theirs", append([]string{c.Name}, slices.Repeat([]string{"0"}, max(c.Arity, -c.Arity)-1)...), reader}
		if strings.Contains(c.Syntax, "timeout") { // zero would be for ever
			p.args = append([]string{c.Name}, slices.Repeat([]string{"0.001"}, len(p.args)-1)...)
		}
		if slices.Contains([]string{"flushall", "namespaces", "quota", "setquota"}, c.Name) {
			p.needed = administrator
		} else if c.Write && c.Group != "scripting" { // each call of a script is checked instead
			p.needed = writer
		}
		all = append(all, p)
	}
	return all
}

func TestEveryCommandOnEveryDoorChecksRights(t *testing.T) {
	_, s, people := guarded(t)
	ctx := t.Context()
	for _, p := range people {
		resp, w := p.redis(t, s), p.web(t, s)
		conn, err := remote.Dial(ctx, remote.Config{Addrs: []string{s.HTTPAddr()}, Token: p.token})
		if p.level == stranger {
			ends(t, err, client.ErrDenied)
		} else {
			ends(t, err, nil)
			defer conn.Close()
		}
		for _, q := range probes() {
			check := func(door string, err error) { p.checkVerdict(t, fmt.Sprint(door, q), q.needed, err) }
			rpc := rpcDoor{ctx, q.namespace, w, connect.WithGRPC()}
			check("gRPC", errorOf(rpc.text(q.args[0], q.args[1:]...)))
			check("plain", errorOf(plainDoor{rpc}.text(q.args[0], q.args[1:]...)))
			resp.Do(ctx, "SELECT", q.namespace)
			check("RESP", resp.Do(ctx, asAny(q.args)...).Err())
			if p.level == stranger {
				continue
			}
			// The namespace changes only once the transaction has begun.
			resp.Do(ctx, "SELECT", "mine")
			resp.Do(ctx, "MULTI")
			resp.Do(ctx, "SELECT", q.namespace)
			check("MULTI", resp.Do(ctx, asAny(q.args)...).Err())
			if err := resp.Do(ctx, "EXEC").Err(); p.level < q.needed && !redis.HasErrorPrefix(err, "EXECABORT") {
				t.Errorf("EXEC of %v, as %s: %v", q, p.name, err)
			}
			c := conn.Client().Namespace(q.namespace)
			check("remote", errorOf(c.Do(q.args[0], q.args[1:]...).Run(ctx)))
			check("batch", c.Batch(c.Namespace("mine").Key("k").Exists(), c.Do(q.args[0], q.args[1:]...)).Run(ctx))
		}
	}
}

func TestConditionsAndWatchesRevealNothing(t *testing.T) {
	n, s, people := guarded(t)
	ctx, p := t.Context(), people[neighbour]
	ends(t, n.Client().Namespace("theirs").Atom("k").Set([]byte("secret"), client.Never).Run(ctx), nil)
	c := dialRemote(t, remote.Config{Addrs: []string{s.HTTPAddr()}, Token: p.token})
	mine, theirs := c.Namespace("mine").Atom("k"), c.Namespace("theirs").Atom("k")
	ends(t, c.Batch(mine.Set(nil, client.Never)).If(theirs.IfValue([]byte("secret"))).Run(ctx), client.ErrDenied)
	ends(t, c.Txn(ctx, func(tx *client.Client) error {
		_, _ = tx.Namespace("theirs").Atom("k").Get().Run(ctx)
		return tx.Namespace("mine").Atom("k").Set(nil, client.Never).Run(ctx)
	}), client.ErrDenied)
	ends(t, errorOf(mine.Get().Run(ctx)), client.ErrNotFound)

	resp, other := p.redis(t, s), people[len(people)-1].redis(t, s)
	ends(t, errors.Join(resp.Do(ctx, "SELECT", "theirs").Err(), other.Do(ctx, "SELECT", "elsewhere").Err()), nil)
	p.checkVerdict(t, "WATCH", reader, resp.Do(ctx, "WATCH", "k").Err())
	p.checkVerdict(t, "CONFIG SET", administrator, resp.ConfigSet(ctx, "maxmemory", "1").Err())
	if told := resp.Info(ctx).Val() + resp.ClientList(ctx).Val(); strings.Contains(told, "dbtheirs") || strings.Contains(told, "elsewhere") || !strings.Contains(told, "user=neighbour") {
		t.Errorf("INFO and CLIENT LIST say %s", told)
	}
}

func TestUsersDoNotShareIdempotencyKeys(t *testing.T) {
	_, s, people := guarded(t)
	for i, p := range people[1:] {
		yields(rpcDoor{t.Context(), "mine", p.web(t, s), connect.WithGRPC()}.increment("n", "same"))(t, int64(i+1))
	}
}

func TestEveryRouteChecksRights(t *testing.T) {
	_, s, people := guarded(t)
	type call struct {
		method, path, body string
		needed             level
	}
	var calls []call

	var spec struct {
		Paths map[string]map[string]yaml.Node
	}
	text, err := os.ReadFile("../internal/door/api/openapi.yaml")
	ends(t, errors.Join(err, yaml.Unmarshal(text, &spec)), nil)
	for pattern, methods := range spec.Paths {
		for method := range methods {
			c := call{strings.ToUpper(method), strings.NewReplacer("{namespace}", "theirs", "{position}", "0", "{", "", "}", "").Replace(pattern), `["DEL","k"]`, writer}
			switch {
			case method == "parameters" || pattern == "/readyz" || pattern == "/livez":
				continue
			case !strings.Contains(pattern, "{namespace}"):
				c.needed = administrator
			case c.method == http.MethodGet:
				c.needed, c.body = reader, ""
			case c.method == http.MethodPatch:
				c.path += "?ttl=1h"
			case c.method == http.MethodPut:
				c.body = "1"
			case c.method == http.MethodPost && strings.HasSuffix(pattern, "lists/{key}"):
				c.path += "?pop=front&wait=1ms"
			case c.method == http.MethodPost && strings.HasSuffix(pattern, "sorted-sets/{key}"):
				c.path += "?pop=lowest"
			case c.method == http.MethodPost && !strings.HasSuffix(pattern, "commands"):
				c.path += "?increment=1"
			}
			calls = append(calls, c)
		}
	}

	protoregistry.GlobalFiles.RangeFilesByPackage("patchouli.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			for j := range service.Methods().Len() {
				method := service.Methods().Get(j)
				c := call{http.MethodPost, fmt.Sprintf("/%s/%s", service.FullName(), method.Name()), "{}", administrator}
				switch {
				case method.Name() == "Publish":
					c.body, c.needed = `{"messages":[{"namespace":"theirs"}]}`, writer
				case service.Name() == "Gateway", method.Name() == "Subscribe", method.Name() == "GetKeyspaceEvents":
					c.needed = neighbour
				case method.Name() == "GetSlowLog", method.Name() == "ListReadableNamespaces", method.Name() == "GetCaller":
					c.needed = neighbour
				case service.Name() == "Keys":
					c.body, c.needed = `{"namespace":"theirs"}`, reader
				case service.Name() == "Store" && method.Name() != "ListNamespaces":
					c.body, c.needed = storeProbe(method)
				}
				calls = append(calls, c)
			}
		}
		return true
	})
	if len(calls) < 60 {
		t.Fatalf("found only %d routes", len(calls))
	}
	for _, p := range people {
		w := p.web(t, s).with("Content-Type: application/json")
		for _, c := range calls {
			_, _, err := w.send(t.Context(), c.method, c.path, c.body)
			p.checkVerdict(t, c.method+" "+c.path, c.needed, err)
		}
	}
}

func storeProbe(method protoreflect.MethodDescriptor) (body string, needed level) {
	name, fields := string(method.Name()), method.Input().Fields()
	body, needed = `{"namespace":"theirs"`, writer
	if slices.ContainsFunc([]string{"Get", "Has", "Describe", "Scan"}, func(verb string) bool { return strings.HasPrefix(name, verb) }) {
		needed = reader
	}
	for field, value := range map[protoreflect.Name]string{"names": `[""]`, "members": `[""]`, "fields": `[{}]`, "values": `[""]`, "ranks": `{}`, "command": `"FLUSHDB"`} {
		if f := fields.ByName(field); f != nil {
			if f.IsList() && f.Message() != nil {
				value = `[{}]`
			}
			body += fmt.Sprintf(",%q:%s", field, value)
		}
	}
	if name == "Transact" {
		return `{"operations":[{"setAtom":{"namespace":"mine"}},{"setAtom":{"namespace":"theirs"}}]}`, writer
	}
	return body + "}", needed
}

func TestAStrangerCanOnlyLogIn(t *testing.T) {
	_, s, people := guarded(t)
	nobody, root := people[stranger], people[len(people)-1]
	names, err := root.redis(t, s).CommandList(t.Context(), nil).Result()
	ends(t, err, nil)
	conn := nobody.redis(t, s)
	for _, name := range names {
		if slices.Contains([]string{"auth", "quit", "reset"}, name) {
			continue
		}
		args := strings.Split(name, "|")
		for range 4 {
			if err := conn.Do(t.Context(), asAny(args)...).Err(); err == nil || errors.Is(err, redis.Nil) {
				t.Errorf("a stranger has run %q", args)
			}
			args = append(args, "3")
		}
	}
}
