package router

import (
	"testing"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/base/tuning"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// A silence is a router on node 1, to which nobody answers. Shard 1 has voters on three nodes.
type silence struct {
	*bench
	asked wire.NodeID // for the latest stale read
}

func newSilence(nodes ...wire.NodeID) *silence {
	s := &silence{bench: &bench{loop: &stillLoop{}}}
	m := twoShards()
	m.Groups[1].Voters = nil
	for _, node := range nodes {
		m.Groups[1].Voters = append(m.Groups[1].Voters, wire.NewReplicaID(node, 1))
	}
	note := func(frame []byte) {
		if h, _ := wire.Split(frame); h.Kind == wire.StaleQuery {
			s.asked = h.To
		}
	}
	s.Router = New(Config{Loop: s.loop, Tuning: tuning.Default(), OnReady: func(bool) {}})
	s.Connect(&wire.Peers{
		Self: 1, All: []wire.Peer{{ID: 2, Addr: "2"}, {ID: 3, Addr: "3"}, {ID: 4, Addr: "4"}},
		Local: note, Remote: func(_ string, frame []byte) { note(frame) },
	}, 1, m)
	return s
}

// readStale starts a stale read of shard 1, and checks where it goes.
func (s *silence) readStale(t *testing.T, want wire.NodeID) *Call {
	t.Helper()
	r := command("GET b")
	r.Stale, s.asked = true, 0
	call := NewCall([]request.Request{r}, func() {})
	s.Start(call)
	if s.loop.drain(); s.asked != want {
		t.Fatalf("a stale read went to node %d, want %d", s.asked, want)
	}
	return call
}

func (s *silence) losePatience() {
	s.loop.drain()
	s.loop.now += 2 * s.Tuning.ElectionTimeout()
	s.tick()
}

func TestASilentLeaderDoesNotDrawStaleReadsFromTheLocalReplica(t *testing.T) {
	s := newSilence(2, 1, 3)
	s.SetStanding(1, wire.Standing{Leader: 2, Term: 2, Voter: true, Current: true})
	s.call("GET b")
	s.losePatience()
	s.readStale(t, 1)

	s.losePatience() // now the replica itself is slow
	s.readStale(t, 2)
}

func TestWithoutALeaderStaleReadsPassOverASilentVoter(t *testing.T) {
	s := newSilence(2, 3, 4)
	first, second := s.readStale(t, 2), s.readStale(t, 2)
	s.Cancel(first, "the caller has left")
	s.Cancel(second, "the caller has left")
	s.readStale(t, 3)
	s.losePatience()
	s.readStale(t, 4)
}
