package sm

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// A trial sends the same requests to a cluster and to a machine that never moves.
type trial struct {
	*cluster
	t        *rapid.T
	whole    *Machine
	versions map[string]int64
	node     *testNode
	// spreads is set if collections are spread in the cluster, though not in whole.
	spreads bool
	// namespaces are all that have had a key. MOVE and COPY may take a spread one to any.
	namespaces []string
}

// comparableCommands are the commands whose replies and effects do not depend on sharding.
var comparableCommands = slices.DeleteFunc(Commands(), func(c Command) bool {
	return slices.Contains([]string{"keyversion", "randomkey", "scan", "setquota", "spread", "buckets"}, c.Name)
})

// route follows hints from any shard, and lets the move go on while it waits.
func (x *trial) route(slot int, run []byte) outcome {
	id := x.anyShard()
	for tries := 0; ; tries++ {
		now := x.whole.Time()
		o := decodeOutcomes(x.t, x.log(id, func(m *Machine) []byte {
			m.store.SetTime(now)
			return m.Apply(nil, run, 1)
		}))[0]
		switch {
		case o.verdict == request.Answered || o.verdict == request.Scattered || o.verdict == request.Spread:
			return o
		case tries > 100_000:
			x.t.Fatalf("slot %d is put off for ever: %v", slot, o)
		case o.verdict != request.Moved:
			x.step()
		case !o.around.Has(slot) || len(x.shards[id].head.store.Served().Within(o.around)) > 0:
			x.t.Fatalf("shard %d said %v about slot %d", id, o, slot)
		case o.to == 0:
			id = x.anyShard()
		default:
			id = uint32(o.to)
		}
	}
}

// alone tries to do without a coordinator.
func (x *trial) alone(r request.Request, slot int, run []byte) outcome {
	o := x.route(slot, run)
	if buckets := int(o.to); o.verdict == request.Spread {
		if slot, ok := BucketSlot(r.Commands[0], buckets); ok {
			return x.route(slot, AppendToBucket(nil, run, buckets))
		}
	}
	return o
}

// coordinate kills some coordinators on the way. Its reply has no kind if one had
// committed by then, and is unfit if whole could not be expected to give the same.
func (x *trial) coordinate(r request.Request) reply.Value {
	for _, c := range append(r.Commands, conditionsOf(r)...) {
		if slices.Contains([]string{"spop", "srandmember", "hrandfield", "zrandmember", "quota", "nsquota", "evictions"}, strings.ToLower(string(c.Args[0]))) {
			return unfit
		}
	}
	if script, ok := asScript(r); ok && x.oneIn(2) {
		r = script
	}
	if x.node.now = x.whole.Time(); x.oneIn(4) {
		victim := x.newNode(x.Uint64())
		victim.now, victim.life = x.node.now, x.IntN(12)
		c, _ := victim.execute(r)
		_ = c.Finish()
		if x.node.sweep(); victim.decided {
			return reply.Value{}
		}
	}
	return x.node.coordinate(r)
}

var unfit = reply.Value{Token: reply.Token{Kind: reply.Verbatim}}

func conditionsOf(r request.Request) (commands []request.Command) {
	for _, c := range r.Conditions {
		commands = append(commands, c.Command)
	}
	return commands
}

// respread spreads collections at random, or with gather none. It always gathers an
// empty one, which exists only if spread.
func (x *trial) respread(gather bool) {
	x.node.now = x.whole.Time()
	for pair := range slices.Chunk(ask(x.t, x.whole, "0", "namespaces").Items, 2) {
		if name := string(pair[0].Bytes); !slices.Contains(x.namespaces, name) {
			x.namespaces = append(x.namespaces, name)
		}
	}
	for _, namespace := range x.namespaces {
		for _, key := range append(slices.Clone(someKeys), oddWords...) {
			ask := func(words ...string) request.Request {
				return request.Request{Commands: []request.Command{commandIn(namespace, words...)}}
			}
			k := keyspace.NewKey([]byte(namespace), []byte(key))
			was, _ := x.shards[x.ownerOf(k.Slot())].head.store.Bucket(k, 0)
			kind := decodeOutcomes(x.t, x.whole.Apply(nil, encodeRun(x.t, ask("type", key)), 1))[0].String()
			switch {
			case was > 0 && (gather || kind == "none"):
				x.node.coordinate(ask("spread", key, "set", "0"))
				x.node.coordinate(ask("spread", key, "hash", "0"))
			case !gather && (kind == "set" || kind == "hash") && (was == 0 || x.oneIn(20)):
				x.node.coordinate(ask("spread", key, kind, strconv.Itoa(1+x.IntN(5))))
			}
		}
	}
}

// ownerOf waits out a freeze.
func (x *trial) ownerOf(slot int) uint32 {
	for {
		if id := x.node.Owner(slot); x.shards[id].head.Source().Serving().Has(slot) {
			return id
		}
		x.step()
		x.order.Paused = false
	}
}

func (x *trial) send(r request.Request) reply.Value {
	run, route, err := Encode(nil, &r)
	if err != nil {
		x.t.Fatalf("%v", err)
	}
	if !route.Survey {
		if o := x.alone(r, route.Slot, run); o.verdict == request.Answered {
			return o.reply
		}
		return x.coordinate(r)
	}
	survey := NewSurvey(run, x.Uint64())
	for slot, visit, more := survey.Next(); more; slot, visit, more = survey.Next() {
		survey.Take(x.route(slot, visit).encoded)
		x.steps(30)
	}
	merged, err := reply.Decode(survey.Reply())
	if err != nil {
		x.t.Fatalf("%v", err)
	}
	return merged
}

func (x *trial) steps(most int) {
	for range x.IntN(most) {
		x.step()
	}
}

func (x *trial) compare(r request.Request) {
	// Within a transaction there is no chance to gather what it has emptied, and
	// buckets add to the size.
	if _, route, _ := Encode(nil, &r); x.spreads {
		x.respread(len(r.Commands) > 1 && !route.ReadOnly || route.Patient && x.mentionsQuota(r))
	}
	send := x.send
	if _, route, _ := Encode(nil, &r); !route.Patient && x.oneIn(4) { // even if one shard would do, as for any script
		send = x.coordinate
	}
	got := send(r)
	if got.Kind == unfit.Kind {
		return
	}
	if want := decodeOutcomes(x.t, x.whole.Apply(nil, encodeRun(x.t, r), 1))[0].String(); got.Kind != 0 && render(got) != want {
		x.t.Fatalf("%.300q gave %.300s, want %.300s", r.Commands, render(got), want)
	}
}

func (*trial) mentionsQuota(r request.Request) bool {
	return slices.ContainsFunc(append(conditionsOf(r), r.Commands...), func(c request.Command) bool { return lookup(c.Args[0]).concernsQuota })
}

func (x *trial) checkVersion() {
	key := someKeys[x.IntN(len(someKeys))]
	version := x.send(single("keyversion", key)).Int
	if version < x.versions[key] {
		x.t.Fatalf("the version of %q fell from %d to %d", key, x.versions[key], version)
	}
	x.versions[key] = version
}

func (x *trial) checkListings() {
	if x.spreads {
		x.respread(false)
	}
	var want, scanned []string
	for _, item := range do(x.t, x.whole, "keys", "*").reply.Items {
		want = append(want, string(item.Bytes))
	}
	for cursor, pages := "0", 0; pages == 0 || cursor != "0"; pages++ {
		page := x.send(single("scan", cursor, "count", "20"))
		cursor = string(page.Items[0].Bytes)
		for _, item := range page.Items[1].Items {
			scanned = append(scanned, string(item.Bytes))
		}
		x.steps(20)
	}
	if slices.Sort(scanned); !slices.Equal(scanned, want) {
		x.t.Fatalf("SCAN gave %q, want %q", scanned, want)
	}
	picked := x.send(single("randomkey"))
	if (picked.Kind == reply.Null) != (len(want) == 0) || len(want) > 0 && !slices.Contains(want, string(picked.Bytes)) {
		x.t.Fatalf("RANDOMKEY gave %s of %q", render(picked), want)
	}
	x.compare(single([][]string{{"keys", "*"}, {"dbsize"}, {"namespaces"}, {"quota"}, {"nsquota"}}[x.IntN(5)]...))
}

// drawMove favours moves of all that a shard has, so that some flushes need no coordinator.
func (x *trial) drawMove() {
	from, to := x.anyShard(), x.anyShard()
	served := x.shards[from].head.store.Served()
	if x.from != 0 || from == to || len(served) == 0 {
		return
	}
	r := served[x.IntN(len(served))]
	if cut := r.Start + x.IntN(r.Len()); x.oneIn(4) {
		r.Start = cut
	} else if x.oneIn(4) {
		r.End = cut + 1
	}
	x.startMove(from, to, r)
}

func (x *trial) act() {
	switch kind := x.IntN(24); {
	case kind < 3:
		x.compare(drawFill(x.t))
	case kind < 6:
		for range x.IntN(12) {
			key := []string{"k", "{a}"}[x.IntN(2)] + strconv.Itoa(x.IntN(30))
			x.compare(single("set", key, "v", "px", strconv.Itoa(1+x.IntN(5000))))
		}
	case kind == 6:
		x.compare(single([]string{"flushdb", "flushall"}[x.IntN(2)]))
	case kind == 7:
		x.whole.Advance(x.whole.Time() + x.Int64N(800))
	case kind < 11:
		now := x.whole.Time()
		x.log(x.anyShard(), func(m *Machine) []byte { m.Advance(now); return nil })
	case kind < 13:
		x.checkVersion()
	case kind == 13:
		x.checkListings()
	case kind == 14:
		x.compare(single("setquota", strconv.Itoa(1<<50+x.IntN(1000))))
	default:
		r := drawRequest(x.t, comparableCommands)
		// An absent key's version depends on how far expiry has got in its slot, and whole has no buckets.
		r.Conditions = slices.DeleteFunc(r.Conditions, func(c request.Condition) bool {
			return slices.Contains([]string{"KEYVERSION", "BUCKETS"}, string(c.Args[0]))
		})
		x.compare(r)
	}
}

// gather moves everything to one shard, after which nothing may be left elsewhere.
func (x *trial) gather() *Machine {
	x.respread(true)
	x.finishMove()
	to := x.anyShard()
	for from := uint32(1); from <= shardCount; from++ {
		for s := x.shards[from].head.store; from != to && len(s.Served()) > 0; {
			x.startMove(from, to, s.Served()[0])
			x.finishMove()
		}
	}
	x.close()
	for _, stray := range x.strays {
		stray()
	}
	for id, s := range x.shards {
		x.restart(id)
		s.head.Advance(x.whole.Time())
		drain(x.t, s.head)
		// One row has the scalars, and one the state of moves.
		if rows := snapshotRows(s.head); !s.head.Source().Idle() || id != to && (len(rows) > 2 || s.head.Size() != 0) {
			x.t.Fatalf("shard %d is not idle, or is left with %d rows", id, len(rows))
		}
	}
	return x.shards[to].head
}

func TestShardsMovesAndBucketsChangeNoReply(t *testing.T) {
	results := map[bool]int{}
	rapid.Check(t, func(t *rapid.T) {
		x := &trial{cluster: newCluster(t, rapid.Uint64().Draw(t, "seed")), t: t, whole: started(), versions: map[string]int64{}}
		defer x.close()
		x.faulty, x.results, x.node, x.spreads = !x.oneIn(4), results, x.newNode(1), x.oneIn(2)
		pace := []int{4, 20, 60}[x.IntN(3)]
		for range 120 {
			x.act()
			x.drawMove()
			x.steps(pace)
		}

		m := x.gather()
		drain(t, x.whole)
		got, want := takeCensus(t, m), takeCensus(t, x.whole)
		if diff := cmp.Diff(want.contents, got.contents); diff != "" || !m.Source().Serving().Covers(slots.All) {
			t.Fatalf("serving %v, with other data:\n%s", m.Source().Serving(), diff)
		}
		if rows := dataRows(m); rows != want.rows || m.Size() != want.size {
			t.Fatalf("%d rows of size %d hold what takes %d rows of size %d", rows, m.Size(), want.rows, want.size)
		}
	})
	t.Logf("%d moves went through, and %d were cancelled", results[true], results[false])
}
