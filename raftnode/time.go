package raftnode

import (
	"time"

	"github.com/patchouli/patchouli/internal/clock"
)

// now returns the time to stamp an entry or run a read with, in Unix milliseconds.
// It is never before the group's time, and is not known just after a boot.
func (r *replica) now() (unixMilli int64, ok bool) {
	if r.host.agreed.State == clock.Pending {
		return 0, false
	}
	offset := r.host.agreed.Offset
	if r.onItsOwnTime() {
		offset = r.epoch
	}
	return max(r.state.time, (r.Loop.Now() + offset).Milliseconds()), true
}

// onItsOwnTime reports whether agreed time is of no use. Deadlines must still
// come, so the group then carries on from its last stamp.
func (r *replica) onItsOwnTime() bool {
	return r.host.agreed.State == clock.Unknown || r.aheadOfClocks()
}

// aheadOfClocks reports whether most clocks have gone back since they stamped the
// log. The group's time cannot follow them, or what has expired would return.
func (r *replica) aheadOfClocks() bool {
	agreed := r.host.agreed
	return agreed.State == clock.Known && r.state.time > (r.Loop.Now()+agreed.Offset+r.Tuning.ClockSkew).Milliseconds()
}

// noteTime ties the group's time to the monotonic clock.
func (r *replica) noteTime() {
	epoch := time.Duration(r.state.time)*time.Millisecond - r.Loop.Now()
	if r.onItsOwnTime() {
		// Or every entry would lose the time that it took to commit.
		epoch = max(epoch, r.epoch)
	}
	r.epoch = epoch
}
