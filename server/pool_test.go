package server_test

import (
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"github.com/redis/go-redis/v9"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/pb"
	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/server"
)

// startIdle adds a node to the pool of the one given, if any.
func startIdle(t *testing.T, name string, other *node.Node) *node.Node {
	t.Helper()
	cfg := node.Config{Dir: t.TempDir(), Name: name, Idle: true, Listen: ":0", Logger: slog.New(slog.DiscardHandler)}
	if other != nil {
		machines, err := other.Admin().Pool(t.Context())
		ends(t, err, nil)
		cfg.Join = machines[0].Addr
	}
	n, err := node.Start(cfg)
	ends(t, err, nil)
	t.Cleanup(func() { ends(t, n.Close(), nil) })
	return n
}

// A login sends requests as the administrator with that password, or as nobody if it is empty.
type login string

func (l login) Do(r *http.Request) (*http.Response, error) {
	if r.Close = true; l != "" {
		r.SetBasicAuth("admin", string(l))
	}
	return http.DefaultClient.Do(r)
}

func (l login) pool(s *server.Server) pb.PoolClient {
	return pb.NewPoolClient(l, "http://"+s.HTTPAddr())
}

func TestAnIdleNodeSaysSoAtOnce(t *testing.T) {
	t.Parallel()
	ctx, n := t.Context(), startIdle(t, "a", nil)
	// Whatever waited for a quorum would outlast the test.
	s := start(t, n, server.Config{RESP: "0", HTTP: "0", RequestTimeout: 1 << 50})
	saysIdle := func(err error) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), "idle") {
			t.Errorf("got %v", err)
		}
	}
	resp, admin := dial(t, s), pb.NewAdminClient(login(""), "http://"+s.HTTPAddr())
	ends(t, resp.Ping(ctx).Err(), nil)
	saysIdle(resp.Get(ctx, "k").Err())
	saysIdle(resp.Publish(ctx, "news", "m").Err())
	saysIdle(errorOf(admin.ListPlans(ctx, &pb.ListPlansRequest{})))
	saysIdle(errorOf(admin.GetSettings(ctx, &pb.GetSettingsRequest{})))
	saysIdle(errorOf(login("").pool(s).ProposeDeployment(ctx, &pb.ProposeDeploymentRequest{Kind: "grow"})))
	ends(t, errorOf(n.Client().Len().Run(ctx)), client.ErrNotApplied)
	if code, _ := get(t, s, "/readyz"); code != http.StatusServiceUnavailable {
		t.Errorf("/readyz says %d", code)
	}
	if _, body := get(t, s, "/v1/status"); !strings.Contains(string(body), "waits in the pool") {
		t.Errorf("the status is %s", body)
	}
}

func TestThePasswordOfAnIdleNodeCarriesIntoItsCluster(t *testing.T) {
	t.Parallel()
	ctx, spare := t.Context(), startIdle(t, "spare", nil)
	chosen := startIdle(t, "chosen", spare)
	desk, door := start(t, spare, server.Config{HTTP: "0", AdminPassword: password}), start(t, chosen, server.Config{RESP: "0", HTTP: "0", RequireAuth: true})
	deploy := &pb.DeployRequest{Deployment: &pb.Deployment{Machines: []string{"chosen"}}}
	for _, stranger := range []pb.PoolClient{login("").pool(desk), login("wrong horse").pool(desk), login("").pool(door), login(password).pool(door)} {
		for _, err := range []error{errorOf(stranger.ListPool(ctx, &pb.ListPoolRequest{})), errorOf(stranger.Deploy(ctx, deploy))} {
			if connect.CodeOf(err) != connect.CodeUnauthenticated {
				t.Errorf("got %v", err)
			}
		}
	}
	eventually(t, "both are listed", func() bool {
		list, err := login(password).pool(desk).ListPool(ctx, &pb.ListPoolRequest{})
		return err == nil && list.Idle && len(list.Machines) == 2
	})
	ends(t, errorOf(login(password).pool(desk).Deploy(ctx, deploy)), nil)

	// The chosen node's own flags have no password.
	resp := redis.NewClient(&redis.Options{Addr: door.RESPAddr(), Username: "admin", Password: password})
	defer resp.Close()
	ends(t, chosen.WaitReady(ctx), nil)
	eventually(t, "the administrator writes", func() bool { return resp.Set(ctx, "k", "v", 0).Err() == nil })
	if err := dial(t, door).Get(ctx, "k").Err(); err == nil || !strings.HasPrefix(err.Error(), "NOAUTH") {
		t.Errorf("nobody got %v", err)
	}

	proposed, err := login(password).pool(door).ProposeDeployment(ctx, &pb.ProposeDeploymentRequest{Shards: new(int32(1))})
	ends(t, err, nil)
	grown, err := login(password).pool(door).Deploy(ctx, &pb.DeployRequest{Deployment: proposed.Deployment})
	if err != nil || grown.Nodes[0] != "spare" || grown.GetPlan().GetChange().GetKind() != "add-shards" || spare.Idle() {
		t.Fatalf("got %v, %v", grown, err)
	}
	if plan, err := spare.Admin().Wait(ctx, grown.Plan.Id); err != nil || plan.Skipped > 0 {
		t.Errorf("the plan ended as %v, %v", plan, err)
	}
}
