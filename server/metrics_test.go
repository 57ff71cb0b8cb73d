package server_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/redis/go-redis/v9"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/client/remote"
	"github.com/patchouli/patchouli/internal/pb"
	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/server"
	"github.com/patchouli/patchouli/shardctl"
)

// samples are by name and labels, without the prefix and the quotes.
type samples map[string]float64

// scrape returns the sums over some servers.
func scrape(t *testing.T, servers ...*server.Server) samples {
	t.Helper()
	sums := samples{}
	for _, s := range servers {
		for line := range strings.Lines(string(expect(t, s, "GET /metrics", "200"))) {
			if line, ours := strings.CutPrefix(strings.TrimSpace(line), "patchouli_"); ours {
				space := strings.LastIndex(line, " ")
				value, err := strconv.ParseFloat(line[space+1:], 64)
				ends(t, err, nil)
				sums[strings.ReplaceAll(line[:space], `"`, "")] += value
			}
		}
	}
	return sums
}

func (s samples) differences(want samples) (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(want)) {
		if got, ok := s[name]; !ok || got != want[name] {
			lines = append(lines, fmt.Sprintf("%s is %v (present: %v), want %v", name, got, ok, want[name]))
		}
	}
	return lines
}

func (s samples) positive(t *testing.T, names ...string) {
	t.Helper()
	for _, name := range names {
		if s[name] <= 0 {
			t.Errorf("%s is %v", name, s[name])
		}
	}
}

// awaitSamples allows for what is counted a moment after its caller has the reply.
func awaitSamples(t *testing.T, want samples, servers ...*server.Server) samples {
	t.Helper()
	for end := time.Now().Add(30 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		got := scrape(t, servers...)
		if wrong := got.differences(want); len(wrong) == 0 {
			return got
		} else if time.Now().After(end) {
			t.Fatal(strings.Join(wrong, "\n"))
		}
	}
}

func (p person) metrics(t *testing.T, s *server.Server) pb.MetricsClient {
	w := p.web(t, s)
	return pb.NewMetricsClient(w, w.base)
}

func TestEachDoorCountsItsCommands(t *testing.T) {
	t.Parallel()
	ctx, n := t.Context(), startNode(t)
	s := start(t, n, server.Config{RESP: "0", HTTP: "0", MaxConnections: 50})
	ends(t, n.WaitReady(ctx), nil)

	resp := person{}.redis(t, s)
	ends(t, resp.Set(ctx, "k", "v", 0).Err(), nil)
	before := scrape(t, s)
	_, _ = resp.Pipelined(ctx, func(p redis.Pipeliner) error {
		for _, line := range []string{
			"GET k", "get k", "GET none", "LPUSH k v", "GET", "PING", "PUBLISH c m", "nothing", "BLPOP l 0.01", "INFO keyspace",
			"MULTI", "MGET k none", "ECHO x", "EXEC", "WATCH k", "SET k w", "MULTI", "SET k x", "EXEC", "MULTI", "EXEC",
		} {
			p.Do(ctx, asAny(strings.Fields(line))...)
		}
		return nil
	})
	w := newWeb(t, s, true)
	grpc := rpcDoor{ctx: ctx, ns: "0", web: w, encoding: connect.WithGRPC()}
	ends(t, grpc.set("k", "v", time.Hour), nil)
	ends(t, plainDoor{grpc}.set("k", "v", time.Hour), nil)
	ends(t, n.Client().Atom("k").Set(nil, client.Never).Run(ctx), nil)
	conn, err := remote.Dial(ctx, remote.Config{Addrs: []string{s.HTTPAddr()}, NoReports: true})
	ends(t, err, nil)
	defer conn.Close()
	ends(t, conn.Client().Atom("k").Set(nil, client.Never).Run(ctx), nil)

	want := samples{
		"command_errors_total{command=get,door=resp}": 1, "command_errors_total{command=lpush,door=resp}": 1,
		"hits_total": 3, "misses_total": 2, "transactions_aborted_total": 1,
		"command_duration_seconds_count{door=resp,kind=read}": 5, "command_duration_seconds_bucket{door=resp,kind=blocking,le=0.005}": 0,
		"connections{port=resp}": 1, "connections_accepted_total{port=resp}": 1, "max_connections{port=http}": 50,
		"keys": 1, "namespace_keys{namespace=0}": 1, "ready": 1, "responsive": 1, "nodes": 1, "replica_leading{shard=1}": 1,
	}
	for name, calls := range map[string]float64{"set": 2, "get": 4, "mget": 1, "ping": 1, "echo": 1, "publish": 1, "blpop": 1, "info": 1, "watch": 1, "multi": 3, "exec": 3} {
		want["commands_total{command="+name+",door=resp}"] = calls
	}
	for _, door := range []string{"grpc", "http", "embedded", "remote"} {
		want["commands_total{command=set,door="+door+"}"] = 1
	}
	got := awaitSamples(t, want, s)
	got.positive(t, "commands_total{command=unknown,door=resp}", "errors_total{cause=other,door=resp}", "data_bytes", "heap_bytes", "elections_total",
		"connections{port=http}", "host_cpus", "host_memory_bytes", "host_disk_free_bytes")
	for _, name := range []string{"received_bytes_total{port=resp}", "sent_bytes_total{port=resp}", "received_bytes_total{port=http}", "sent_bytes_total{port=http}", "sync_duration_seconds_count"} {
		if got[name] <= before[name] {
			t.Errorf("%s has stayed at %v", name, got[name])
		}
	}
	for name := range got { // what INFO and WATCH have asked on their own behalf
		if strings.Contains(name, "command=namespaces") || strings.Contains(name, "command=keyversion,door=resp") {
			t.Errorf("there is a %s", name)
		}
	}

	info := resp.InfoMap(ctx, "all").Val()
	if stats := info["Stats"]; stats["keyspace_hits"] != "3" || stats["keyspace_misses"] != "2" ||
		!strings.HasPrefix(info["Commandstats"]["cmdstat_set"], "calls=6,") || !strings.HasSuffix(info["Commandstats"]["cmdstat_lpush"], "failed_calls=1") ||
		info["Latencystats"]["latency_percentiles_usec_get"] == "" || info["CPU"] == nil || info["Memory"]["used_memory_rss"] == "" {
		t.Errorf("INFO says %v", info)
	}
	eventually(t, "INFO shows a pace", func() bool { return resp.InfoMap(ctx, "stats").Item("Stats", "instantaneous_ops_per_sec") != "0" })
}

func TestTheNodesCountEachEventOnce(t *testing.T) {
	t.Parallel()
	const keys, expiring, cached = 40, 25, 200
	ctx, members := t.Context(), startForClusterClients(t)
	var doors []*server.Server
	for _, name := range []string{"a", "b", "c"} {
		doors = append(doors, start(t, members[name].node, server.Config{HTTP: "0"}))
	}
	a, resp := members["a"].node, dial(t, members["b"].server)
	ends(t, a.Admin().SetNamespaceQuota(ctx, "cache", node.NamespaceQuota{Bytes: 8 << 10, Eviction: node.EvictRandom}), nil)
	for i := range keys {
		eventually(t, "a key is set", func() bool { return resp.Set(ctx, fmt.Sprint(i), i, 0).Err() == nil })
	}
	for i := range expiring {
		ends(t, resp.PExpire(ctx, fmt.Sprint(i), 20*time.Millisecond).Err(), nil)
	}
	cache := a.Client().Namespace("cache")
	for i := range cached {
		eventually(t, "a key gets room", func() bool { return cache.Atom(fmt.Sprint(i)).Set(make([]byte, 100), client.Never).Run(ctx) == nil })
	}
	awaitController(t, a)
	plan, err := a.Admin().Start(ctx, shardctl.Change{Kind: shardctl.MoveSlots, First: 0, Last: 2047, Shard: 2})
	ends(t, err, nil)
	ends(t, errorOf(a.Admin().Wait(ctx, plan.ID)), nil)

	awaitSamples(t, samples{
		"expired_keys_total": expiring, "namespace_keys{namespace=0}": keys - expiring, "moves_done_total": 2, "moves_running": 0, "moves_cancelled_total": 0,
		"replica_leading{shard=0}": 1, "replica_leading{shard=4}": 1, "shard_lag_entries{shard=1}": 0, "unreachable_nodes": 0, "leaderless_shards": 0,
	}, doors...).positive(t, "evicted_keys_total", "received_bytes_total{port=peer}", "sent_bytes_total{port=peer}", "namespace_quota_bytes{namespace=cache}")
	eventually(t, "each cached key is there or evicted", func() bool {
		got := scrape(t, doors...)
		return got["namespace_keys{namespace=cache}"]+got["evicted_keys_total"] == cached
	})

	// A script whose key is changed under it has to run again.
	var writers sync.WaitGroup
	eventually(t, "scripts conflict", func() bool {
		for _, m := range members {
			writers.Go(func() {
				client := redis.NewClient(&redis.Options{Addr: m.server.RESPAddr()})
				defer client.Close()
				client.Eval(ctx, "return redis.call('INCR', KEYS[1])", []string{"{x}n"})
			})
		}
		writers.Wait()
		return scrape(t, doors...)["transaction_conflicts_total"] > 0
	})
	scrape(t, doors...).positive(t, "transactions_coordinated_total")

	// Node c answers through a, with no server at all.
	metrics := person{}.metrics(t, doors[0])
	ends(t, errors.Join(doors[2].Close(), members["c"].server.Close()), nil)
	all, err := metrics.GetFigures(ctx, &pb.GetFiguresRequest{})
	ends(t, err, nil)
	if len(all.Nodes) != 3 || all.Nodes[2].Node != "c" || all.Nodes[0].ExpiredKeys+all.Nodes[1].ExpiredKeys+all.Nodes[2].ExpiredKeys != expiring {
		t.Errorf("the figures are %v", all)
	}
	if _, err := metrics.GetFigures(ctx, &pb.GetFiguresRequest{Node: "z"}); connect.CodeOf(err) != connect.CodeNotFound {
		t.Errorf("a node that is none gives %v", err)
	}

	ends(t, members["c"].node.Close(), nil)
	eventually(t, "a dead replica lags", func() bool {
		resp.Set(ctx, "{b}late", 1, 0) // in slot 3300, of shard 1
		return scrape(t, doors[:2]...)["shard_lag_entries{shard=1}"] > 0
	})
	ends(t, members["b"].node.Close(), nil)
	awaitSamples(t, samples{"ready": 0, "responsive": 1, "nodes": 3, "unreachable_nodes": 2, "leaderless_shards": 4, "keys": 0}, doors[0])
	all, err = metrics.GetFigures(ctx, &pb.GetFiguresRequest{})
	if err != nil || len(all.Nodes) != 1 || len(all.Silent) != 2 {
		t.Errorf("without a quorum the figures are %v: %v", all, err)
	}
}

func TestSnapshotsAreCountedAndAReplayedLogIsNot(t *testing.T) {
	t.Parallel()
	ctx, quiet := t.Context(), slog.New(slog.DiscardHandler)
	open := func(cfg node.Config) (*node.Node, *server.Server) {
		n, err := node.Start(cfg)
		ends(t, err, nil)
		t.Cleanup(func() { n.Close() })
		ends(t, n.WaitReady(ctx), nil)
		return n, start(t, n, server.Config{RESP: "0", HTTP: "0", RequestTimeout: time.Minute})
	}
	cfg := node.Config{Name: "a", Dir: t.TempDir(), Listen: ":0", Shards: 1, Logger: quiet}
	n, s := open(cfg)
	ends(t, dial(t, s).Set(ctx, "k", "v", time.Millisecond).Err(), nil)
	awaitSamples(t, samples{"expired_keys_total": 1}, s)
	ends(t, errors.Join(s.Close(), n.Close()), nil)

	n, s = open(cfg)
	awaitSamples(t, samples{"replica_leading{shard=1}": 1, "expired_keys_total": 0, "snapshots_written_total": 0}, s)
	status, err := n.Status(ctx)
	ends(t, err, nil)
	_, joined := open(node.Config{Name: "b", Dir: t.TempDir(), Listen: ":0", Join: status.Nodes[0].Addr, Logger: quiet})
	eventually(t, "the new node has its replicas", func() bool { return scrape(t, joined)["snapshots_installed_total"] >= 2 })
	for range 3 { // more than a log may hold
		ends(t, n.Client().Atom("k").Set(make([]byte, 22<<20), client.Never).Run(ctx), nil)
	}
	eventually(t, "a snapshot is written", func() bool { return scrape(t, s)["snapshots_written_total"] > 0 })
}

func TestAnIdleNodeHasMetrics(t *testing.T) {
	t.Parallel()
	got := scrape(t, start(t, startIdle(t, "a", nil), server.Config{HTTP: "0"}))
	if wrong := got.differences(samples{"node_info{node=a}": 1, "ready": 0, "responsive": 1}); len(wrong) > 0 {
		t.Error(wrong)
	}
	got.positive(t, "host_memory_available_bytes")
}

func TestAMonitorSeesFiguresAndNothingElse(t *testing.T) {
	_, s, people := guarded(t)
	ctx, root := t.Context(), people[len(people)-1]
	watcher := root.create(t, s, "watcher", neighbour, &pb.Rights{Monitor: true})
	w := watcher.web(t, s).with("Content-Type: application/json")
	for line, want := range map[string]error{
		"GET /metrics": nil, "GET /v1/status": nil, "POST " + pb.AdminGetStatusProcedure: nil, "POST " + pb.MetricsGetFiguresProcedure: nil,
		"POST " + pb.MetricsListClientsProcedure: nil, "POST " + pb.MonitorListAlertsProcedure: nil, "POST " + pb.MonitorGetSummaryProcedure: nil,
		"GET /debug/pprof/heap": noPerm, "GET /v1/0/keys/k": noPerm, "POST " + pb.AdminListUsersProcedure: noPerm,
		"POST " + pb.MetricsResetSlowLogProcedure: noPerm, "POST " + pb.MonitorSetWebhookProcedure: noPerm,
	} {
		method, path, _ := strings.Cut(line, " ")
		if _, _, err := w.send(ctx, method, path, map[string]string{"POST": "{}"}[method]); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", line, err, want)
		}
	}
	for _, p := range people {
		for _, path := range []string{"/metrics", "/debug/pprof/", "/debug/pprof/goroutine"} {
			_, _, err := p.web(t, s).send(ctx, http.MethodGet, path, "")
			p.checkVerdict(t, path, administrator, err)
		}
	}
	yields(strings.Contains(watcher.redis(t, s).Info(ctx, "all").Val(), "cmdstat_auth"), nil)(t, true)
	yields(strings.Contains(people[1].redis(t, s).Info(ctx, "all").Val(), "cmdstat_"), nil)(t, false)
}

func TestTheSlowLogKeepsSecretsAndNamespacesApart(t *testing.T) {
	_, s, people := guarded(t)
	ctx, next, root := t.Context(), people[1], people[len(people)-1]
	admin, limited := root.redis(t, s), next.redis(t, s)
	next.checkVerdict(t, "CONFIG SET", administrator, limited.ConfigSet(ctx, "slowlog-log-slower-than", "0").Err())
	next.checkVerdict(t, "SLOWLOG RESET", administrator, limited.Do(ctx, "SLOWLOG", "RESET").Err())
	ends(t, admin.ConfigSet(ctx, "slowlog-log-slower-than", "0").Err(), nil)
	for _, line := range []string{
		"AUTH root " + root.token, "AUTH hunter2", "HELLO 3 AUTH root hunter2", "HELLO hunter2", "CONFIG SET requirepass hunter2", "AUHT hunter2",
		"ACL SETUSER x >hunter2", "MULTI", "AUTH hunter2", "EXEC", "SELECT theirs", "SET hidden 1", "SELECT mine", "MOVE hidden theirs", "SET shown 1",
	} {
		admin.Do(ctx, asAny(strings.Fields(line))...)
	}
	_, _, err := root.web(t, s).send(ctx, http.MethodPut, "/v1/mine/atoms/web", "1")
	ends(t, err, nil)

	for p, wantsHidden := range map[person]bool{root: true, next: false} {
		overRESP, err := p.redis(t, s).SlowLogGet(ctx, -1).Result()
		ends(t, err, nil)
		overRPC, err := p.metrics(t, s).GetSlowLog(ctx, &pb.GetSlowLogRequest{})
		ends(t, err, nil)
		for _, text := range []string{fmt.Sprint(overRESP), overRPC.String()} {
			if has := func(part string) bool { return strings.Contains(text, part) }; has("hunter2") || has("patchouli_") || !has("shown") || !has("web") || has("hidden") != wantsHidden || has("theirs") != wantsHidden {
				t.Errorf("%s sees %s", p.name, text)
			}
		}
		i := slices.IndexFunc(overRPC.Entries, func(e *pb.SlowEntry) bool { return e.Door == "http" })
		if e := overRPC.Entries[max(i, 0)]; e.User != "root" || string(e.Namespace) != "mine" || e.DurationNs <= 0 || !bytes.Equal(e.Args[1], []byte("web")) {
			t.Errorf("the entry of the plain route is %v", e)
		}
	}

	metrics := root.metrics(t, s)
	if _, err := metrics.UpdateSlowLog(ctx, &pb.UpdateSlowLogRequest{MaxEntries: new(int32(1025))}); connect.CodeOf(err) != connect.CodeInvalidArgument {
		t.Errorf("too many entries give %v", err)
	}
	ends(t, errorOf(metrics.UpdateSlowLog(ctx, &pb.UpdateSlowLogRequest{MaxEntries: new(int32(2)), SlowerThanUs: new(int64(-1))})), nil)
	yields(admin.ConfigGet(ctx, "slowlog-max-len").Val()["slowlog-max-len"], nil)(t, "2")
	yields(admin.Do(ctx, "SLOWLOG", "LEN").Int())(t, 2)
	ends(t, errorOf(metrics.ResetSlowLog(ctx, &pb.ResetSlowLogRequest{})), nil)
	yields(admin.Do(ctx, "SLOWLOG", "LEN").Int())(t, 0)
}

func TestARemoteClientReportsItsLatencies(t *testing.T) {
	t.Parallel()
	ctx, n := t.Context(), startNode(t)
	s := start(t, n, server.Config{HTTP: "0"})
	ends(t, n.WaitReady(ctx), nil)
	if _, err := remote.Dial(ctx, remote.Config{Addrs: []string{s.HTTPAddr()}, Name: "a\nb"}); err == nil {
		t.Error("a name with a line break is taken")
	}
	for _, cfg := range []remote.Config{{Name: "quiet", NoReports: true}, {Name: "shop"}} {
		cfg.Addrs = []string{s.HTTPAddr()}
		conn, err := remote.Dial(ctx, cfg)
		ends(t, err, nil)
		defer conn.Close()
		ends(t, conn.Client().Atom("k").Set(nil, client.Never).Run(ctx), nil)
	}
	var listed *pb.ListClientsResponse
	metrics := person{}.metrics(t, s)
	eventually(t, "a call is reported", func() bool {
		listed, _ = metrics.ListClients(ctx, &pb.ListClientsRequest{})
		return slices.ContainsFunc(listed.GetClients(), func(c *pb.ReportingClient) bool { return c.Report.Calls > 0 })
	})
	if r := listed.Clients[0].Report; len(listed.Clients) != 1 || r.Name != "shop" || r.Calls != 1 || r.Errors != 0 || r.P50Ns <= 0 || r.P999Ns < r.P50Ns {
		t.Errorf("the clients are %v", listed)
	}
	scrape(t, s).positive(t, "client_latency_seconds{client=shop,percentile=99.9,user=}", "client_calls_per_second{client=shop,user=}")
}

func TestProfilesRefuseBadRequests(t *testing.T) {
	t.Parallel()
	s := start(t, startNode(t), server.Config{HTTP: "0"})
	for path, want := range map[string]string{
		"": "200 profile?seconds=30", "heap": "200 \x1f\x8b", "goroutine?debug=1": "200 goroutine profile", "cmdline": "404", "heap?debug=x": "400",
		"heap?seconds=1": "400", "profile?seconds=601": "400", "trace?seconds=NaN": "400",
	} {
		expect(t, s, "GET /debug/pprof/"+path, want)
	}
}
