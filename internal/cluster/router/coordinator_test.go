package router

import (
	"fmt"
	"strings"
	"testing"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/base/tuning"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/data/sm"
)

// A store is a bench whose shards are played by state machines.
type store struct {
	*bench
	t        *testing.T
	machines map[wire.GroupID]*sm.Machine
}

func newStore(t *testing.T, limits tuning.Tuning) *store {
	s := &store{bench: newBench(limits), t: t, machines: map[wire.GroupID]*sm.Machine{}}
	for _, g := range twoShards().Shards() {
		s.machines[g.ID] = sm.NewShard(0, g.Slots[0])
	}
	t.Cleanup(s.Close)
	return s
}

// step has the shards answer what they were sent, and ends every pause.
func (s *store) step() {
	s.loop.drain()
	for group := wire.GroupID(1); group <= 2; group++ {
		batches := s.batches[group]
		delete(s.batches, group)
		for _, batch := range batches {
			result, m := wire.Result{BatchID: batch.BatchID}, s.machines[group]
			for op := range batch.Ops.All() {
				if s.logged[batch.BatchID] {
					result.Replies = codec.AppendBytes(result.Replies, m.Apply(nil, op, 1))
				} else {
					result.Replies = codec.AppendBytes(result.Replies, m.Read(nil, op, 0, 1))
				}
			}
			s.Receive(wire.Header{Kind: wire.Outcome, From: 2, To: 1, Group: group}, result.Append(nil))
		}
	}
	s.loop.queue, s.loop.timers = append(s.loop.queue, s.loop.timers...), nil
}

func (s *store) steps(n int) {
	for range n {
		s.step()
	}
}

// finish returns the integer or the text of each reply.
func (s *store) finish(requests []request.Request, ended *bool) string {
	s.t.Helper()
	for steps := 0; !*ended; steps++ {
		if s.step(); steps > 10_000 {
			s.t.Fatalf("%.100q does not end", requests[0].Commands)
		}
	}
	var all []string
	for _, r := range requests {
		switch v, _ := reply.Decode(r.Reply); v.Kind {
		case reply.Int:
			all = append(all, fmt.Sprint(v.Int))
		case reply.Array:
			all = append(all, fmt.Sprint(len(v.Items[len(v.Items)-1].Items), " items"))
		default:
			all = append(all, string(v.Bytes))
		}
	}
	return strings.Join(all, ", ")
}

func (s *store) expect(want string, commands ...string) {
	s.t.Helper()
	if got := s.finish(s.call(commands...)); got != want {
		s.t.Fatalf("%.100q gave %.200s, want %s", commands, got, want)
	}
}

// lock returns what unlocks the key.
func (s *store) lock(key string) (unlock func()) {
	send := func(r request.Request) {
		r.Hold = 1
		s.Start(NewCall([]request.Request{r}, func() {}))
		s.steps(10)
	}
	rehearsal := command("EXISTS " + key)
	rehearsal.Rehearse = true
	send(rehearsal)
	return func() { send(command("EXISTS " + key)) }
}

func TestAPipelineStaysInOrderForEachElementOfASpreadKey(t *testing.T) {
	// Each member is tried, since only those in the other shard's bucket could overtake.
	for member := range strings.FieldsSeq("p q r s t u") {
		s := newStore(t, tuning.Default())
		spread := func() { s.expect("OK, 0", "SPREAD {a}live SET 2", "SCARD {a}live") }
		spread()
		s.expect("0 items, 1", "SSCAN {a}live 0", "SADD {a}live "+member)
		s.expect("1, 1", "SINTERCARD 1 {a}live", "SREM {a}live "+member)
		s.expect("1, 1, 1", "SADD {a}new "+member, "SMOVE {a}new {a}live "+member, "SREM {a}live "+member)
		s.expect("1, 1, 1", "DEL {a}new {a}live", "SADD {a}live "+member, "DEL {a}live")

		// The router goes on believing that the key is spread.
		spread()
		s.expect("OK", "FLUSHALL")
		s.expect("1, 1", "SADD {a}live "+member, "DEL {a}new {a}live")
	}
}

func TestALockDoesNotBringTheLimitsOfSeveralShardsUponOne(t *testing.T) {
	s := newStore(t, tuning.Default())
	unlock := s.lock("a")
	var keys strings.Builder
	for i := range request.MaxLockedKeys {
		fmt.Fprint(&keys, " {a}", i)
	}
	requests, ended := s.call("DEL a" + keys.String())
	s.steps(4 * maxLockedOut)
	unlock()
	if got := s.finish(requests, ended); got != "0" {
		t.Fatal(got)
	}
}

func TestDataOfAnEarlierAttemptIsNotHeldAgainstTheNode(t *testing.T) {
	limits := tuning.Default()
	limits.QueueSize = 10_000
	s := newStore(t, limits)
	s.expect("OK", "SET b "+strings.Repeat("v", limits.QueueSize/4))
	unlock := s.lock("a")
	requests, ended := s.call("COPY b a")
	s.steps(100)
	s.expect("OK", "MSET c 1 d 1")
	unlock()
	if got := s.finish(requests, ended); got != "1" {
		t.Fatal(got)
	}
}

func TestACancelledTransactionLeavesNoLock(t *testing.T) {
	for steps, answered := 0, false; !answered; steps++ {
		s := newStore(t, tuning.Default())
		requests := []request.Request{command("MSET a 1 b 2")}
		call := NewCall(requests, func() {})
		s.Start(call)
		s.steps(steps / 2)
		if steps%2 == 1 {
			s.loop.drain()
		}
		answered = requests[0].Reply != nil
		s.Cancel(call, "cancelled")
		s.steps(10)

		got, told := s.finish(s.call("DEL a b")), string(requests[0].Reply)
		if got == "1" || got == "2" && strings.Contains(told, request.Unavailable) || got == "0" && answered {
			t.Fatalf("after %q, %s keys exist", told, got)
		}
	}
}

func TestALargeEditIsGivenTimeToTravel(t *testing.T) {
	limits := tuning.Default()
	s := newStore(t, limits)
	requests, ended := s.call("MSET a 1 b " + strings.Repeat("v", 16<<20))
	s.finish(requests, ended)
	s.loop.now += limits.Lease() + limits.Tick
	s.loop.drain()
	s.steps(10)
	for group, m := range s.machines {
		if traces := m.Participant().Traces(); len(traces) > 0 {
			t.Errorf("shard %d is left with %v", group, traces)
		}
	}
}

func TestALongPipelineOfTransactionsIsAnsweredInPasses(t *testing.T) {
	limits := tuning.Default()
	s := newStore(t, limits)
	requests, ended := s.call("MSET a 1 b 1", "MSET a 2 b 2")
	s.loop.now += 2 * limits.Tick
	for !*ended {
		s.step()
	}
	if wantReply(t, requests[0], "OK"); requests[1].Reply != nil {
		t.Fatal("the second has shared the first one's timeout")
	}
}

func TestWhatFollowsATransactionThatIsRefusedAtOnceRunsOnce(t *testing.T) {
	rehearsal := command("EXISTS a")
	rehearsal.Hold, rehearsal.Rehearse = 1, true
	invalid := request.Request{Transaction: true, Commands: append(command("MSET a 1 b 5").Commands, command("SETQUOTA 0").Commands...)}

	for refusal, first := range map[string]request.Request{request.Unavailable: rehearsal, "ERR": invalid} {
		t.Run(refusal, func(t *testing.T) {
			limits := tuning.Default()
			limits.QueueSize = 500
			s := newStore(t, limits)
			s.call("SET a " + strings.Repeat("v", limits.QueueSize)) // fills that shard's queue
			requests, ended := []request.Request{first, command("INCR b")}, false
			s.Start(NewCall(requests, func() { ended = true }))
			s.finish(requests, &ended)
			wantReply(t, requests[0], refusal)
			s.expect("1", "GET b")
		})
	}
}
