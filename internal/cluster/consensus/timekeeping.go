package consensus

import "time"

// timePatience is how long a replica that has a leader waits for its node to learn
// the time. The clocks normally agree long before there is a leader.
const timePatience = 3 * time.Second

// timekeeping finds the time for a replica's stamps and reads.
type timekeeping struct {
	// epoch added to the monotonic clock carries the group's time on between stamps.
	epoch       time.Duration
	leaderSince time.Duration
	// gaveUp says that the replica no longer waits for the node to learn the time.
	gaveUp bool
}

// now returns the time to stamp an entry or run a read with, in Unix milliseconds.
// It is never before the group's time, and is not known just after a boot.
func (r *replica) now() (unixMilli int64, ok bool) {
	if !r.host.agreed.Known && !r.gaveUp {
		if r.leader == 0 || r.Loop.Now()-r.leaderSince < timePatience {
			return 0, false
		}
		r.gaveUp = true
		r.log.Warn("no agreed time; going on from the log's last stamp")
	}
	offset := r.host.agreed.Offset
	if r.onItsOwnTime() {
		offset = r.epoch
	}
	return max(r.state.time, (r.Loop.Now() + offset).Milliseconds()), true
}

// onItsOwnTime reports whether agreed time is of no use: there is none, or most
// clocks have gone back since they stamped the log, where the group cannot follow
// them. Deadlines must still come, so it then carries on from its last stamp.
func (r *replica) onItsOwnTime() bool {
	agreed := r.host.agreed
	if !agreed.Known {
		return r.gaveUp
	}
	return r.state.time > (r.Loop.Now() + agreed.Offset + r.Tuning.ClockSkew).Milliseconds()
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

// A viewKeeper is a machine that keeps past states for a while, outside what is replicated.
type viewKeeper interface {
	DropViews(unixMilli int64)
}

// tickViews ends a follower's views by its own clock. A leader that lacks them logs no entry
// for their end, and an idle group may never have another.
func (r *replica) tickViews() {
	if keeper, ok := r.state.machine.(viewKeeper); ok && !r.leading() && !r.midEntry {
		keeper.DropViews((r.Loop.Now() + r.epoch).Milliseconds())
	}
}
