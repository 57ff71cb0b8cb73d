package workload_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/reply"
	"github.com/patchouli/patchouli/internal/request"
	"github.com/patchouli/patchouli/internal/slots"
	"github.com/patchouli/patchouli/internal/workload"
	"github.com/patchouli/patchouli/linearizability"
	"github.com/patchouli/patchouli/sm"
)

const (
	falseCrossSlot      bug = "false CROSSSLOT"
	crossSlotButApplied bug = "CROSSSLOT but applied"
	scanSkipsMove       bug = "a later page of SCAN skips a moving slot"
	keysSkipsMove       bug = "KEYS skips a moving slot"
	emptyDraw           bug = "RANDOMKEY finds nothing in a moving slot"
	countedTwice        bug = "DBSIZE counts a moving slot twice"
	fallenVersion       bug = "a move lowers versions"
	lostTTL             bug = "a move loses TTLs"
)

const (
	shards   = 3
	moveTime = 200 * time.Millisecond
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

// slotsOf returns the slots that a request names, and whether it needs all others
// at the same instant.
func slotsOf(r request.Request) (named []int, all bool) {
	commands := slices.Clone(r.Commands)
	for _, condition := range r.Conditions {
		commands = append(commands, condition.Command)
	}
	for _, command := range commands {
		known, _ := sm.Lookup(command.Args[0])
		keys := known.Keys(command.Args)
		all = all || len(keys) == 0 && (known.Write || r.Transaction)
		for _, i := range keys {
			named = append(named, sm.Slot(command.Args[i]))
		}
	}
	slices.Sort(named)
	return slices.Compact(named), all
}

func (c *cluster) spansShards(r request.Request) bool {
	owner := func(slot int) int { return (slot*shards/slots.Count + c.moves[slot]) % shards }
	named, all := slotsOf(r)
	return all || slices.ContainsFunc(named, func(slot int) bool { return owner(slot) != owner(named[0]) })
}

// distort gives a right answer the flaw that a faulty move would.
func (c *cluster) distort(r request.Request, answer []byte) []byte {
	command, v := r.Commands[0], c.decode(answer)
	switch name := string(command.Args[0]); {
	case r.Transaction:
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
		falseCrossSlot, crossSlotButApplied, scanSkipsMove, keysSkipsMove, countedTwice, fallenVersion, lostTTL,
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

func TestCrossSlotIsExcusedOnlyIfSlotsAreSpanned(t *testing.T) {
	excused := map[bool]int{}
	for seed := range uint64(20) {
		w := workload.New(rand.New(rand.NewPCG(seed, 1)), sharded)
		for range 500 {
			requests := w.Next(0, time.Time{})
			for i, r := range requests {
				requests[i].Reply = reply.AppendError(nil, "CROSSSLOT refused")
				if len(requests) == 1 && len(r.Conditions) == 0 && string(r.Commands[0].Args[0]) == "KEYVERSION" {
					requests[i].Reply = reply.AppendInt(nil, 1) // so that conditions follow
				}
			}
			w.Record(0, requests, workload.Moment{}, workload.Moment{})
			for i, op := range w.History()[len(w.History())-len(requests):] {
				named, all := slotsOf(requests[i])
				want := (all || len(named) > 1) && op.Reply.Kind == linearizability.Error
				if excused[want]++; want != (op.Outcome == linearizability.NotApplied) {
					t.Fatalf("%v has outcome %d", op.Request, op.Outcome)
				}
			}
		}
	}
	if percent := 100 * excused[true] / excused[false]; percent < 2 || percent > 15 {
		t.Errorf("%d requests span slots, and %d do not", excused[true], excused[false])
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
