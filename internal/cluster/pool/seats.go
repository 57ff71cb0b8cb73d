package pool

import (
	"slices"

	"github.com/patchouli/patchouli/internal/cluster/founding"
)

// A standing is what has been seen of a seat. It only ever rises, and each is true for
// good, so cards may come late and in any order.
type standing byte

const (
	unheard standing = iota
	taken
	sealed
	member
	// left says that the machine took the seat and gave it up, and forfeited that it
	// went elsewhere and never took it.
	left
	forfeited
)

type seat struct {
	founding.Seat
	standing standing
}

type seats []seat

func seatsOf(e *founding.Enlistment) seats {
	all := make(seats, len(e.Seats))
	for i, s := range e.Seats {
		all[i].Seat = s
	}
	return all
}

func (all seats) witness(c Card) {
	for i := range all {
		s := &all[i]
		s.standing = max(s.standing, s.shownBy(c))
	}
}

func (s seat) shownBy(c Card) standing {
	switch {
	case c.Store == s.To:
		return [...]standing{Free: left, Enlisted: taken, Sealed: sealed, Member: member}[c.Stage]
	case c.Former == s.To:
		return left
	case c.Former == s.From:
		return forfeited
	default:
		return unheard
	}
}

// names returns those of the seats that have one of the standings.
func (all seats) names(among ...standing) (names []string) {
	for _, s := range all {
		if slices.Contains(among, s.standing) {
			names = append(names, s.Name)
		}
	}
	return names
}

func (all seats) any(among ...standing) bool { return len(all.names(among...)) > 0 }
