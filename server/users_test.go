package server_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/redis/go-redis/v9"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/client/remote"
	"github.com/patchouli/patchouli/internal/pb"
	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/server"
)

const password = "correct horse"

func TestASecretThatChangesEndsItsSessions(t *testing.T) {
	_, s, people := guarded(t)
	ctx, p, root := t.Context(), people[reader], people[len(people)-1]
	resp, c := p.redis(t, s), dialRemote(t, remote.Config{Addrs: []string{s.HTTPAddr()}, Token: p.token}).Namespace("theirs")
	ends(t, errorOf(c.Len().Run(ctx)), nil)

	ends(t, errorOf(root.admin(t, s).PutUser(ctx, &pb.PutUserRequest{Name: p.name, Rights: &pb.Rights{}})), nil)
	ends(t, errorOf(c.Len().Run(ctx)), client.ErrDenied)
	ends(t, resp.Ping(ctx).Err(), nil)

	root.create(t, s, p.name, administrator, &pb.Rights{Admin: true})
	ends(t, errorOf(c.Len().Run(ctx)), client.ErrDenied)
	person{}.checkVerdict(t, "PING", neighbour, resp.Ping(ctx).Err())
}

func TestAClusterKeepsAnAdministrator(t *testing.T) {
	t.Parallel()
	s := start(t, startNode(t), server.Config{HTTP: "0"})
	refused := func(err error, want string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	put := func(p person, r *pb.PutUserRequest) error { return errorOf(p.admin(t, s).PutUser(t.Context(), r)) }
	refused(put(person{}, &pb.PutUserRequest{Name: "app", Token: new(true)}), "needs an administrator")
	root := person{}.create(t, s, "root", administrator, &pb.Rights{Admin: true})
	refused(put(root, &pb.PutUserRequest{Name: "root", Rights: &pb.Rights{}}), "needs an administrator")
	refused(errorOf(root.admin(t, s).DeleteUser(t.Context(), &pb.DeleteUserRequest{Name: "root"})), "needs an administrator")
	refused(put(root, &pb.PutUserRequest{Name: "root", Token: new(false)}), "neither a password nor a token")
	refused(put(root, &pb.PutUserRequest{Name: "app", Password: new("short")}), "invalid_argument")
	refused(put(root, &pb.PutUserRequest{Name: "a b", Token: new(true)}), "invalid_argument")
	refused(put(root, &pb.PutUserRequest{Name: "app", Token: new(true), Rights: &pb.Rights{Read: []string{""}}}), "invalid_argument")
}

func TestPasswordsOverTLSReachNoLogOrFile(t *testing.T) {
	t.Parallel()
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	trust := &tls.Config{RootCAs: lender.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
	dir := t.TempDir()
	log, err := os.Create(filepath.Join(dir, "log"))
	ends(t, err, nil)
	defer log.Close()
	logger := slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	n, err := node.Start(node.Config{Dir: filepath.Join(dir, "data"), Logger: logger})
	ends(t, err, nil)
	defer n.Close()
	s := start(t, n, server.Config{RESP: "0", HTTP: "0", TLS: &tls.Config{Certificates: lender.TLS.Certificates}, AdminPassword: password, Logger: logger})

	ctx := t.Context()
	ping := func(options redis.Options) error {
		options.Addr, options.MaxRetries = s.RESPAddr(), -1
		c := redis.NewClient(&options)
		defer c.Close()
		return c.Set(ctx, "large", make([]byte, 1<<20), 0).Err()
	}
	eventually(t, "the administrator exists", func() bool {
		return ping(redis.Options{Username: "admin", Password: password, TLSConfig: trust}) == nil
	})
	for _, options := range []redis.Options{
		{Username: "admin", Password: password + "!", TLSConfig: trust}, {Password: password, TLSConfig: trust}, {TLSConfig: trust},
		{Username: "admin", Password: password},
	} {
		if ping(options) == nil {
			t.Errorf("%+v was let in", options)
		}
	}
	cfg := remote.Config{Addrs: []string{s.HTTPAddr()}, User: "admin", Password: password, TLS: trust}
	yields(dialRemote(t, cfg).Len().Run(ctx))(t, 1)
	for _, test := range []struct {
		tls      *tls.Config
		password string
		want     error
	}{{trust, password + "!", client.ErrDenied}, {&tls.Config{}, password, client.ErrUnavailable}, {nil, password, client.ErrUnavailable}} {
		cfg.TLS, cfg.Password = test.tls, test.password
		ends(t, errorOf(remote.Dial(ctx, cfg)), test.want)
	}

	ends(t, errors.Join(s.Close(), n.Close()), nil)
	files, err := filepath.Glob(filepath.Join(dir, "data", "*"))
	ends(t, err, nil)
	for _, name := range append(files, log.Name()) {
		if content, _ := os.ReadFile(name); strings.Contains(string(content), password) {
			t.Errorf("%s has the password", name)
		}
	}
}

func TestALostAdministratorIsResetOnlyOnRequest(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	person{}.create(t, start(t, n, server.Config{HTTP: "0"}), "root", administrator, &pb.Rights{Admin: true})
	login := func(s *server.Server) (verdict error) {
		// On a busy machine, hashing the password can outlast a try.
		eventually(t, "the node answers", func() bool {
			conn, err := remote.Dial(t.Context(), remote.Config{Addrs: []string{s.HTTPAddr()}, User: "admin", Password: password})
			if verdict = err; err == nil {
				conn.Close()
			}
			return !errors.Is(err, client.ErrUnavailable)
		})
		return verdict
	}
	s := start(t, n, server.Config{HTTP: "0", AdminPassword: password})
	for range 3 { // each takes as long as the node would, to make the user
		ends(t, login(s), client.ErrDenied)
	}
	s = start(t, n, server.Config{HTTP: "0", AdminPassword: password, ResetAdmin: true})
	eventually(t, "the password works", func() bool { return login(s) == nil })
}

func TestADoorThatRequiresUsersIsShutWithoutAny(t *testing.T) {
	s := start(t, startNode(t), server.Config{RESP: "0", HTTP: "0", RequireAuth: true})
	expect(t, s, "GET /v1/0/keys", "401")
	expect(t, s, "GET /v1/status", "401")
	expect(t, s, `POST /patchouli.v1.Admin/PutUser {"name":"a","rights":{"admin":true},"token":true}`, "401")
	expect(t, s, "GET /readyz", "200")
	for text, want := range map[string]string{
		"AUTH default x\r\nGET a\r\nQUIT\r\n":                            "-WRONGPASS.*\n-NOAUTH.*\n\\+OK",
		"*2\r\n$3\r\nGET\r\n$9000000\r\n" + strings.Repeat("x", 200<<10): "-NOAUTH",
		"\x16\x03\x01\r\nQUIT\r\n":                                       "$",
	} {
		conn, err := net.Dial("tcp", s.RESPAddr())
		ends(t, err, nil)
		defer conn.Close()
		ends(t, errors.Join(conn.SetDeadline(time.Now().Add(time.Minute)), errorOf(io.WriteString(conn, text))), nil)
		if got, err := io.ReadAll(conn); err != nil || !regexp.MustCompile("^"+want).Match(got) {
			t.Errorf("%.40q gave %q, %v", text, got, err)
		}
	}
}

func TestADoorBeyondLoopbackNeedsUsersOrConsent(t *testing.T) {
	for _, cfg := range []server.Config{{RESP: "0.0.0.0:0"}, {HTTP: "[::]:0"}, {RESP: "0", HTTP: "192.0.2.1:7379"}} {
		ends(t, cfg.Check(), server.ErrExposed)
		required, consenting, founding := cfg, cfg, cfg
		required.RequireAuth, consenting.Insecure, founding.AdminPassword = true, true, password
		ends(t, errors.Join(required.Check(), consenting.Check(), founding.Check()), nil)
	}
}

func TestANamespaceHasItsOwnQuota(t *testing.T) {
	t.Parallel()
	s := start(t, startConfigured(t, node.Config{Shards: 2}), server.Config{HTTP: "0"})
	expect(t, s, `POST /patchouli.v1.Admin/SetQuota {"namespace":"small","bytes":4000}`, "200")
	d := rpcDoor{t.Context(), "small", newWeb(t, s, true), connect.WithGRPC()}
	value := strings.Repeat("x", 3000)
	eventually(t, "the quota is enforced", func() bool {
		_ = d.remove("a")
		return errors.Is(d.set("a", value, never), code("OOM"))
	})
	expect(t, s, "PUT /v1/small/atoms/a "+value, "507")
	expect(t, s, "PUT /v1/large/atoms/a "+value, "204")
	expect(t, s, `POST /v1/large/commands ["COPY","a","a","DB","small"]`, "507")
	expect(t, s, `POST /patchouli.v1.Admin/SetQuota {"namespace":"small"}`, "200")
	eventually(t, "the quota is lifted", func() bool { return d.set("a", value, never) == nil })
}

func TestAdministrationThroughTheSchema(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	awaitController(t, n)
	ctx, admin := t.Context(), person{}.admin(t, start(t, n, server.Config{HTTP: "0"}))
	ends(t, errorOf(admin.UpdateSettings(ctx, &pb.UpdateSettingsRequest{MoveRate: new(int64(0)), ClientRetries: new(int32(0))})), nil)
	got, err := admin.GetSettings(ctx, &pb.GetSettingsRequest{})
	s := got.GetSettings()
	yields(fmt.Sprint(s.GetMoveRate(), s.GetClientRetries(), s.GetClientConnections()), err)(t, "0 0 1")

	started, err := admin.StartPlan(ctx, &pb.StartPlanRequest{Change: &pb.Change{Kind: "add-shards", Count: 1}})
	ends(t, err, nil)
	ends(t, errorOf(n.Admin().Wait(ctx, started.Plan.Id)), nil)
	status, err := admin.GetStatus(ctx, &pb.GetStatusRequest{})
	ends(t, err, nil)
	if len(status.Shards) != 2 || status.Plans[0].State != "done" {
		t.Errorf("the status is %v", status)
	}
	_, err = admin.CancelPlan(ctx, &pb.CancelPlanRequest{Id: 99})
	yields(connect.CodeOf(err), nil)(t, connect.CodeFailedPrecondition)
}
