package history

import (
	"slices"
	"strconv"
	"time"
)

// A Resolution is the length of a point, and how many are kept.
type Resolution struct {
	Name   string
	Step   time.Duration
	Points int
}

// Recent is kept in memory, and the others in the store.
var (
	Recent = Resolution{"recent", Interval, 300}
	Minute = Resolution{"minute", time.Minute, 12 * 60}
	Hour   = Resolution{"hour", time.Hour, 31 * 24}
	Day    = Resolution{"day", 24 * time.Hour, 366}
)

// stored has Minute first.
var stored = [...]Resolution{Minute, Hour, Day}

// ResolutionNamed finds one by its Name.
func ResolutionNamed(name string) (_ Resolution, ok bool) {
	all := append(stored[:], Recent)
	if i := slices.IndexFunc(all, func(r Resolution) bool { return r.Name == name }); i >= 0 {
		return all[i], true
	}
	return Resolution{}, false
}

func (r Resolution) seconds() int64 { return int64(r.Step / time.Second) }

// life is for how many seconds a point is kept.
func (r Resolution) life() int64 { return r.seconds() * int64(r.Points) }

func (r Resolution) start(at int64) int64 { return at - at%r.seconds() }

// place returns the field of the ring that holds an instant's point.
func (r Resolution) place(at int64) string {
	return strconv.FormatInt(at/r.seconds()%int64(r.Points), 10)
}

// shows reports whether a point is among the last Points. A ring may still hold older ones,
// where nothing was measured a turn later.
func (r Resolution) shows(start int64, now time.Time) bool {
	return start <= now.Unix() && start > r.start(now.Unix())-r.life()
}
