package importer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/patchouli/patchouli/client/remote"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/caller/attach"
	"github.com/patchouli/patchouli/internal/verify/valkeytest"
	doors "github.com/patchouli/patchouli/server"
)

func TestFollowingEndsEqualThroughCutsOnBothSides(t *testing.T) {
	t.Parallel()
	toTarget := newLink(t, "")
	source, target := valkeytest.Start(t), startPatchouli(t, doors.Config{AdvertiseHTTP: toTarget.addr})
	toSource := newLink(t, source.Addr)
	toTarget.mu.Lock()
	toTarget.to = target.http
	toTarget.mu.Unlock()
	// Or the client would hide the cut for 20 s, by its own retries.
	patch, err := http.NewRequestWithContext(t.Context(), http.MethodPatch, "http://"+target.http+"/v1/settings", strings.NewReader(`{"client_timeout_ns":1000000000,"client_retries":1}`))
	must(t, err)
	patch.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(patch)
	must(t, err)
	if response.Body.Close(); response.StatusCode != http.StatusNoContent {
		t.Fatal(response.Status)
	}
	eventually(t, "the node tells its clients of the settings", func() bool {
		m, err := target.backend.Map(t.Context())
		must(t, err)
		return m.Document("clients").Revision > 0
	})
	conn, err := remote.Dial(t.Context(), remote.Config{Addrs: []string{toTarget.addr}})
	must(t, err)
	t.Cleanup(func() { conn.Close() })

	c := valkeytest.Dial(t, source.Addr, "0")
	valkeytest.Fill(t, c, 300, 2000)
	do(t, c, "SET unheard v")
	stop := valkeytest.Churn(t, c, 300)
	r := open(t, conn.Client(), from(toSource.addr)).follow()

	toSource.setDown(true)
	eventually(t, "the source is missed", func() bool { return r.noticed("Waiting for the source") })
	do(t, c, "DEL unheard")
	toSource.setDown(false)
	r.awaitCurrent()

	toTarget.setDown(true)
	eventually(t, "the target is missed", func() bool { return r.noticed("Waiting for the target") })
	toTarget.setDown(false)
	r.awaitCurrent()

	stop()
	r.finish()
	valkeytest.RequireEqual(t, contents(t, source.Addr, "0"), contents(t, target.resp, "0"))
	if r.verified(); r.catchUps.Load() != 2 {
		t.Errorf("it caught up %d times, want once at first and once after losing the source", r.catchUps.Load())
	}
}

func TestEachKindOfChangeIsFollowed(t *testing.T) {
	t.Parallel()
	source, target := valkeytest.Start(t), startPatchouli(t, doors.Config{})
	c := valkeytest.Dial(t, source.Addr, "0")
	r := open(t, target.Client, from(source.Addr)).follow()
	for _, change := range []string{
		"MSET a 1 b 2 c 3", "RENAME a d", "MOVE b 5", "HSET h f v g w", "HEXPIRE h 1000 FIELDS 1 f", "SWAPDB 0 5", "FLUSHDB", "SET e 1", "FLUSHALL",
	} {
		t.Log(change)
		do(t, c, change)
		r.awaitCurrent()
		for _, db := range []string{"0", "5"} {
			valkeytest.RequireEqual(t, contents(t, source.Addr, db), contents(t, target.resp, db))
		}
	}

	do(t, c, "MSET x 1 y 1")
	r.awaitCurrent()
	do(t, c, "DEL x y", "XADD x * f v", "XADD y * f v")
	r.awaitCurrent()
	do(t, c, "DEL y")
	r.finish()
	requireLines(t, r.Report().Omitted, `"x" of database "0": Patchouli lacks its type, stream`)
	if valkeytest.RequireEqual(t, nil, contents(t, target.resp, "0")); !r.noticed(`Not carried: "x"`) {
		t.Error("the stream was not announced")
	}
}

func TestFollowingLeavesOtherKeysAlone(t *testing.T) {
	t.Parallel()
	source, target := valkeytest.Start(t), startPatchouli(t, doors.Config{})
	for _, db := range []string{"0", "1"} {
		do(t, valkeytest.Dial(t, target.resp, db), "MSET other ours app:tmp ours")
	}
	do(t, valkeytest.Dial(t, target.resp, "1"), "SET app:1 ours")
	options := from(source.Addr)
	options.Include, options.Exclude = []string{"app:", "app:1"}, []string{"app:tmp"}
	want, occupied := contents(t, target.resp, "0"), contents(t, target.resp, "1")
	r := open(t, target.Client, options).follow()
	do(t, valkeytest.Dial(t, source.Addr, "0"), "MSET other theirs app:tmp theirs app:1 theirs")
	r.awaitCurrent()
	want["app:1"] = contents(t, source.Addr, "0")["app:1"]
	valkeytest.RequireEqual(t, want, contents(t, target.resp, "0"))

	do(t, valkeytest.Dial(t, source.Addr, "1"), "SET app:1 theirs")
	if err := <-r.followed; !errors.Is(err, ErrOccupied) {
		t.Errorf("got %v", err)
	}
	valkeytest.RequireEqual(t, occupied, contents(t, target.resp, "1"))
}

func TestASourceThatRestartsIsFollowedUnlessItLostItsData(t *testing.T) {
	t.Parallel()
	source, target := valkeytest.Start(t), startPatchouli(t, doors.Config{})
	c := valkeytest.Dial(t, source.Addr, "0")
	do(t, c, "MSET a 1 b 2")
	source.Save()
	do(t, c, "SET unsaved 3")
	r := open(t, target.Client, from(source.Addr)).follow()
	source.Restart()
	r.awaitCurrent()
	valkeytest.RequireEqual(t, contents(t, source.Addr, "0"), contents(t, target.resp, "0"))

	valkeytest.Fill(t, c, 20, 1)
	r.awaitCurrent()
	want := contents(t, source.Addr, "0")
	source.Restart()
	if err := <-r.followed; !errors.Is(err, ErrSourceLost) {
		t.Errorf("got %v", err)
	}
	valkeytest.RequireEqual(t, want, contents(t, target.resp, "0"))
}

func TestACutOverBeforeTheFirstCopyIsAFailure(t *testing.T) {
	t.Parallel()
	source, target := valkeytest.Start(t), startPatchouli(t, doors.Config{})
	valkeytest.Fill(t, valkeytest.Dial(t, source.Addr, "0"), 500, 1)
	options := from(source.Addr)
	options.KeyRate = 1
	r := open(t, target.Client, options)
	r.startFollowing()
	if r.cutOver(); !errors.Is(<-r.followed, ErrStoppedEarly) {
		t.Error("it did not say that it stopped early")
	}
}

func TestASourceThatRefusesTrackingIsPolled(t *testing.T) {
	t.Parallel()
	source, target := valkeytest.Start(t), startPatchouli(t, doors.Config{})
	c := valkeytest.Dial(t, source.Addr, "0")
	do(t, c, "ACL SETUSER reader on >secret ~* +@read +info +select -memory")
	valkeytest.Fill(t, c, 100, 10)
	stop := valkeytest.Churn(t, c, 100)
	r := open(t, target.Client, Options{Server: Server{Addr: source.Addr, User: "reader", Password: "secret"}}).follow()
	stop()
	r.finish()
	valkeytest.RequireEqual(t, contents(t, source.Addr, "0"), contents(t, target.resp, "0"))
	if !r.noticed("repeated passes") || !r.noticed("would not list them") {
		t.Error("a refusal went unmentioned")
	}
}

func TestAnotherPatchouliIsFollowed(t *testing.T) {
	t.Parallel()
	source, target := startPatchouli(t, doors.Config{}), startPatchouli(t, doors.Config{})
	const namespace = "my app"
	c := valkeytest.Dial(t, source.resp, namespace)
	valkeytest.Fill(t, c, 50, 1500)
	do(t, c, "SPREAD empty HASH 2", "SPREAD spread SET 4", "SADD spread a b c", "SADD online ann bob", "SET gone v",
		fmt.Sprint("SPEXPIREAT online ", valkeytest.FarOff, " MEMBERS 1 ann"), "SEXPIRE spread 1000 MEMBERS 1 a")
	r := open(t, target.Client, from(source.resp)).follow()
	do(t, c, "DEL gone", "SPERSIST spread MEMBERS 1 a", "SREM spread b", "LPOP k3:3")
	r.finish()
	r.verified()
	copied := valkeytest.Dial(t, target.resp, namespace)
	got := fmt.Sprint(copied.Do(t.Context(), "SPEXPIRETIME", "online", "MEMBERS", 2, "ann", "bob").Val(), copied.Do(t.Context(), "STTL", "spread", "MEMBERS", 2, "a", "b").Val(),
		copied.Do(t.Context(), "BUCKETS", "spread").Val(), copied.Do(t.Context(), "BUCKETS", "empty").Val())
	if want := fmt.Sprint([]int{valkeytest.FarOff, -1}, []int{-1, -2}, 4, 2); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	do(t, c, "DEL empty")
	do(t, copied, "DEL empty")
	valkeytest.RequireEqual(t, valkeytest.Read(t, c), valkeytest.Read(t, copied))
}

const documentedRights = "~* +@read +info +select +function|list +cluster|slots +cluster|nodes +asking " +
	"&__redis__:invalidate +subscribe +ping +client|id +client|tracking"

func TestAClusterIsFollowedThroughAMoveAndAFailover(t *testing.T) {
	t.Parallel()
	servers, all := valkeytest.StartCluster(t, 3)
	target, ctx := startPatchouli(t, doors.Config{}), t.Context()
	var nodes []*redis.Client
	for i, s := range append(servers, valkeytest.StartMember(t, servers...)) {
		nodes = append(nodes, valkeytest.Dial(t, s.Addr, "0"))
		do(t, nodes[i], "ACL SETUSER importer on >secret "+documentedRights)
	}
	nodes, replica := nodes[:3], nodes[3]
	eventually(t, "the replica knows its primary", func() bool { return replica.ClusterReplicate(ctx, nodes[1].ClusterMyID(ctx).Val()).Err() == nil })
	valkeytest.Fill(t, all, 300, 1500)
	do(t, nodes[0], "MSET {b}1 v {b}2 v")
	stop := valkeytest.Churn(t, all, 300)
	r := open(t, target.Client, Options{Server: Server{Addr: servers[1].Addr, User: "importer", Password: "secret"}}).follow()
	stop()

	slot := nodes[0].ClusterKeySlot(ctx, "b").Val()
	giver, taker := nodes[0].ClusterMyID(ctx).Val(), nodes[2].ClusterMyID(ctx).Val()
	host, port, _ := net.SplitHostPort(servers[2].Addr)
	do(t, nodes[2], fmt.Sprint("CLUSTER SETSLOT ", slot, " IMPORTING ", giver))
	do(t, nodes[0], fmt.Sprint("CLUSTER SETSLOT ", slot, " MIGRATING ", taker))
	for _, name := range nodes[0].ClusterGetKeysInSlot(ctx, int(slot), 100).Val() {
		must(t, nodes[0].Migrate(ctx, host, port, name, 0, time.Minute).Err())
	}
	eventually(t, "the move is noticed", func() bool { return r.noticed("handing over a slot") })
	for _, n := range slices.Backward(nodes) {
		do(t, n, fmt.Sprint("CLUSTER SETSLOT ", slot, " NODE ", taker))
	}
	r.awaitCurrent()
	do(t, nodes[2], "SET {b}1 moved")

	eventually(t, "the replica has the keys", func() bool { return replica.DBSize(ctx).Val() == nodes[1].DBSize(ctx).Val() })
	servers[1].Kill()
	do(t, replica, "CLUSTER FAILOVER TAKEOVER")
	nodes[1] = replica
	eventually(t, "the replica takes writes", func() bool { return replica.Set(ctx, "{c}", "after", 0).Err() == nil })
	r.finish()
	if r.verified(); r.noticed("repeated passes") || r.noticed("would not") {
		t.Error("the documented rights are not enough")
	}
	valkeytest.RequireEqual(t, valkeytest.Read(t, nodes...), contents(t, target.resp, "0"))
}

// A shakyStore is unavailable for a number of requests.
type shakyStore struct {
	request.Backend
	refusals atomic.Int32
}

func (s *shakyStore) Execute(ctx context.Context, requests []request.Request) {
	if s.refusals.Add(-1) < 0 {
		s.Backend.Execute(ctx, requests)
		return
	}
	for i := range requests {
		requests[i].Reply = reply.AppendError(nil, request.FailureText(false, "the target is down"))
	}
}

func TestAnOutageDoesNotCountAsTheCostOfALargeKey(t *testing.T) {
	t.Parallel()
	source, store := valkeytest.Start(t), &shakyStore{Backend: startPatchouli(t, doors.Config{}).backend}
	c := valkeytest.Dial(t, source.Addr, "0")
	do(t, c, "SET small v")
	r := open(t, attach.Client(store), from(source.Addr))
	f := &follower{Import: r.Import, server: r.source.(*server)}
	seen, err := f.survey(t.Context(), Copying)
	must(t, err)
	tracker, err := f.server.track(t.Context())
	must(t, err)
	defer tracker.close()
	s := &stretch{follower: f, tracker: tracker, epoch: seen.epoch, resting: map[string]*rest{}}

	do(t, c, "RPUSH large "+strings.Repeat("x", 2*largeSize))
	store.refusals.Store(4)
	_, err = s.catchUp(t.Context(), false)
	must(t, err)
	if rest := s.resting["large"]; !r.noticed("Waiting for the target") || rest == nil || time.Until(rest.until) > 0 {
		t.Errorf("the key's rest is %+v", rest)
	}
}

func TestALargeKeyRestsAndHoldsBackTheClock(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	s := &stretch{resting: map[string]*rest{"large": {until: at(10), currentAt: at(1)}, "other": {until: at(20), currentAt: at(1)}}}
	for _, c := range []struct {
		changed      []string
		now          int64
		last         bool
		want         []string
		wantUpToDate int64
	}{
		{[]string{"small"}, 2, false, []string{"small"}, 2},
		{[]string{"small", "large"}, 3, false, []string{"small"}, 2},
		{nil, 4, false, nil, 2},
		{[]string{"other"}, 11, false, []string{"large"}, 4},
		{nil, 12, true, []string{"other"}, 12},
	} {
		if got, current := s.due(c.changed, at(c.now), c.last); !slices.Equal(got, c.want) || !current.Equal(at(c.wantUpToDate)) {
			t.Errorf("at %d: got %q, current at %d", c.now, got, current.Unix())
		}
	}
}
