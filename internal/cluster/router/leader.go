package router

import (
	"time"

	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// A link with no leader asks for one at every tick while requests wait, and
// otherwise ever less often, down to once in maxQuestionGap.
const maxQuestionGap = time.Second

// leadership is what a link knows of its group's leader: from the local replica, if
// there is one, and from the claims of others.
type leadership struct {
	leader wire.NodeID
	term   uint64
	local  wire.Standing

	asked, questionGap time.Duration
	// countsAsUnready says that the link is part of Router.unready.
	countsAsUnready bool
}

func (l *link) setGroup(g *layout.Group) {
	l.group = g
	if l.leader != 0 && g.ReplicaOn(l.leader) == 0 {
		l.doubtLeader()
	}
	l.review()
}

func (l *link) setStanding(s wire.Standing) {
	wasFromHere := l.local.Leader == l.leader
	l.local = s
	switch {
	case s.Leader != 0 && s.Term >= l.term:
		l.setLeader(s.Leader, s.Term)
	case s.Leader == 0 && wasFromHere:
		l.setLeader(0, l.term)
	}
	l.review()
}

func (l *link) hearClaim(from wire.NodeID, claim wire.Claim) {
	switch {
	case claim.Leading && claim.Term >= l.term:
		l.setLeader(from, claim.Term)
	case !claim.Leading && from == l.leader && (claim.Term == 0 || claim.Term >= l.term):
		l.setLeader(0, l.term)
	}
	l.review()
}

// doubtLeader forgets a leader that only its own claim vouches for. The local
// replica says so itself when it loses one.
func (l *link) doubtLeader() {
	if l.local.Leader != l.leader {
		l.setLeader(0, l.term)
		l.review()
	}
}

func (l *link) setLeader(leader wire.NodeID, term uint64) {
	if leader == l.leader && term == l.term {
		return
	}
	l.leader, l.term, l.questionGap = leader, term, 0
	if leader != 0 {
		for _, f := range l.flights {
			l.transmit(f)
		}
		l.flush.Pull()
	}
}

// review keeps the router's count of unready links, and its watch on this one.
func (l *link) review() {
	unready := !l.closed && len(l.group.Slots) > 0 && (l.leader == 0 || l.local.Voter && !l.local.Current)
	if unready != l.countsAsUnready {
		l.countsAsUnready = unready
		if unready {
			l.unready++
		} else {
			l.unready--
		}
	}
	if !l.closed && (len(l.flights) > 0 || l.leader == 0 && (unready || l.hasWork())) {
		l.watch(l)
	}
}

func (l *link) askForLeader() {
	now, gap := l.Loop.Now(), l.questionGap
	if l.hasWork() {
		gap = min(gap, l.Tuning.Tick)
	}
	if now-l.asked < gap {
		return
	}
	l.asked, l.questionGap = now, min(max(2*l.questionGap, l.Tuning.Tick), maxQuestionGap)
	for _, id := range l.group.Replicas() {
		l.peers.Tell(wire.LeaderQuestion, id.Node(), l.group.ID, nil)
	}
}
