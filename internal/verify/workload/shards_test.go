package workload_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/sm"
	"github.com/patchouli/patchouli/internal/verify/workload"
	"github.com/patchouli/patchouli/linearizability"
)

const (
	crossSlot        bug = "CROSSSLOT"
	readPassesWrite  bug = "a read passes an unfinished write"
	appliedRehearsal bug = "a rehearsal is applied"
	scanSkipsMove    bug = "a later page of SCAN skips a moving slot"
	keysSkipsMove    bug = "KEYS skips a moving slot"
	emptyDraw        bug = "RANDOMKEY finds nothing in a moving slot"
	countedTwice     bug = "DBSIZE counts a moving slot twice"
	fallenVersion    bug = "a move lowers versions"
	lostTTL          bug = "a move loses TTLs"
)

const (
	commitTime = 100 * time.Millisecond
	moveTime   = 200 * time.Millisecond
)

func single(namespace string, args ...string) request.Request {
	c := request.Command{Namespace: namespace}
	for _, arg := range args {
		c.Args = append(c.Args, []byte(arg))
	}
	return request.Request{Commands: []request.Command{c}}
}

// move keeps one slot that is in use on its way to the next shard.
func (c *cluster) move() {
	keys := c.workload.Keys()
	if c.moving = -1; c.unsent <= 0 {
		return
	}
	if len(keys) == 0 {
		c.at(c.now.Add(moveTime), c.move)
		return
	}
	key := keys[c.rng.IntN(len(keys))]
	c.moving = sm.Slot([]byte(key))
	c.at(c.now.Add(moveTime), func() {
		c.moves[c.moving]++
		if c.bug == lostTTL {
			c.execute(c.machine, single(request.DefaultNamespace, "PERSIST", key))
		}
		c.move()
	})
}

// keysOf returns the keys that a request's commands name, each once.
func keysOf(r request.Request) (keys []string) {
	for _, command := range r.Commands {
		known, _ := sm.Lookup(command.Args[0])
		for _, i := range known.Keys(command.Args) {
			keys = append(keys, string(command.Args[i]))
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func slotsOf(r request.Request) (named []int) {
	for _, key := range keysOf(r) {
		named = append(named, sm.Slot([]byte(key)))
	}
	slices.Sort(named)
	return slices.Compact(named)
}

// serveUnevenly lets reads of one slot pass a write to several until that write is
// answered. Each key by itself stays linearizable.
func (c *cluster) serveUnevenly(r request.Request) []byte {
	named := slotsOf(r)
	if len(named) == 1 && c.unfinished[named[0]] != nil && len(r.Conditions) == 0 && !writes(r) {
		return c.execute(c.unfinished[named[0]], r)
	}
	for _, slot := range named {
		delete(c.unfinished, slot)
	}
	if len(named) > 1 && writes(r) {
		c.unfinished[named[0]] = c.fork()
		c.at(c.now.Add(commitTime), func() { delete(c.unfinished, named[0]) })
	}
	return c.execute(c.machine, r)
}

func writes(r request.Request) bool {
	return slices.ContainsFunc(r.Commands, func(c request.Command) bool {
		known, _ := sm.Lookup(c.Args[0])
		return known.Write
	})
}

// distort gives a right answer the flaw that a faulty move would.
func (c *cluster) distort(r request.Request, answer []byte) []byte {
	if r.Transaction {
		return answer
	}
	command, v := r.Commands[0], c.decode(answer)
	switch name := string(command.Args[0]); {
	case c.bug == scanSkipsMove && name == "SCAN" && string(command.Args[1]) != "0":
		page := reply.AppendBulk(reply.AppendHeader(nil, reply.Array, 2), v.Items[0].Bytes)
		return appendKeys(page, c.staying(v.Items[1].Items))
	case c.bug == keysSkipsMove && name == "KEYS":
		return appendKeys(nil, c.staying(v.Items))
	case c.bug == emptyDraw && name == "RANDOMKEY" && sm.Slot(v.Bytes) == c.moving:
		return reply.AppendNull(nil)
	case c.bug == countedTwice && name == "DBSIZE":
		keys := c.decode(c.execute(c.machine, single(command.Namespace, "KEYS", "*"))).Items
		return reply.AppendInt(nil, v.Int+int64(len(keys)-len(c.staying(keys))))
	case c.bug == fallenVersion && name == "KEYVERSION":
		return reply.AppendInt(nil, v.Int-int64(c.moves[sm.Slot(command.Args[1])]))
	}
	return answer
}

func (c *cluster) decode(answer []byte) reply.Value {
	v, err := reply.Decode(answer)
	if err != nil {
		c.t.Fatal(err)
	}
	return v
}

func (c *cluster) staying(keys []reply.Value) []reply.Value {
	return slices.DeleteFunc(slices.Clone(keys), func(key reply.Value) bool { return sm.Slot(key.Bytes) == c.moving })
}

func appendKeys(dst []byte, keys []reply.Value) []byte {
	dst = reply.AppendHeader(dst, reply.Array, len(keys))
	for _, key := range keys {
		dst = reply.AppendBulk(dst, key.Bytes)
	}
	return dst
}

func TestBugsOfShardsAreExposedOften(t *testing.T) {
	for _, b := range []bug{
		crossSlot, readPassesWrite, appliedRehearsal, scanSkipsMove, keysSkipsMove, countedTwice, fallenVersion, lostTTL,
		emptyDraw, reorderedPipeline,
	} {
		exposed, tried := 0, *seeds/2
		for seed := range tried {
			err := linearizability.Check(simulate(t, seed, 6, 1000, sharded, b), withSkew)
			if errors.Is(err, linearizability.ErrNotLinearizable) {
				exposed++
			}
		}
		t.Logf("%s: %d of %d seeds show it", b, exposed, tried)
		if exposed < int(tried/5) {
			t.Fail()
		}
	}
}

func TestManyRequestsSpanSlotsAndSomeShareOne(t *testing.T) {
	spanning, tagged, all := 0, 0, 0
	for seed := range uint64(20) {
		w := workload.New(rand.New(rand.NewPCG(seed, 1)), sharded)
		for range 500 {
			for _, r := range w.Next(0, time.Time{}) {
				all++
				switch keys := keysOf(r); {
				case len(slotsOf(r)) > 1:
					spanning++
				case len(keys) > 1:
					tagged++
				}
			}
		}
	}
	if spanning < all/8 || tagged < spanning/8 || tagged > spanning/2 {
		t.Errorf("of %d requests %d span slots, and %d have several keys in one", all, spanning, tagged)
	}
}

func TestHeldSeriesEndInEveryWay(t *testing.T) {
	endings := map[string]int{}
	c := newCluster(t, 1, sharded, noBug)
	var open uint64
	for range 20_000 {
		if holds := c.workload.Holds(0); holds != (open != 0) {
			t.Fatalf("Holds is %v with the hold %d", holds, open)
		}
		requests := c.workload.Next(0, c.now)
		for i, r := range requests {
			requests[i].Reply = c.serve(r)
		}
		c.workload.Record(0, requests, c.moment(), c.moment())
		c.now = c.now.Add(10 * time.Millisecond)

		r := requests[0]
		if open != 0 && r.Hold != open {
			endings["abandoned"]++
		}
		switch open = r.Hold; {
		case r.Hold == 0 || r.Rehearse:
		case len(r.Commands) == 0:
			endings["released"]++
			open = 0
		case c.decode(r.Reply).Kind == reply.NullArray:
			endings["stopped by a condition"]++
		default:
			endings["committed"]++
			open = 0
		}
	}
	if len(endings) < 4 || endings["committed"] < 2*endings["abandoned"] {
		t.Errorf("endings: %v", endings)
	}
}

func TestLiveFamiliesHaveSlotsOfTheirOwnAllOverTheRange(t *testing.T) {
	w := workload.New(rand.New(rand.NewPCG(1, 1)), sharded)
	families := map[int]string{}
	for range 20_000 {
		requests := w.Next(0, time.Time{})
		for i := range requests {
			requests[i].Reply = reply.AppendOK(nil)
		}
		w.Record(0, requests, workload.Moment{}, workload.Moment{})
		keys := w.Keys()
		if len(keys) > 100 {
			t.Fatalf("%d keys are live", len(keys))
		}
		for _, key := range keys {
			slot := sm.Slot([]byte(key))
			family, _, _ := strings.Cut(key, ":")
			if other, used := families[slot]; used && other != family {
				t.Fatalf("%s and %s share slot %d", family, other, slot)
			}
			families[slot] = family
		}
	}
	var parts [32]int
	for slot := range families {
		parts[slot*len(parts)/slots.Count]++
	}
	if slices.Min(parts[:]) < len(families)/len(parts)/3 {
		t.Errorf("slots in use, by part of the range: %v", parts)
	}
}
