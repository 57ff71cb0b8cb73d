// Package tuning names the core's intervals and bounds. A real node uses
// Default; the simulator shrinks them so that every one of them is reached.
package tuning

import "time"

// Tuning holds the intervals and bounds. Sizes are in bytes. A bound on a batch,
// entry or chunk never splits an item: it ends with the one that crosses it.
type Tuning struct {
	Tick           time.Duration
	HeartbeatTicks int
	// ElectionTicks is the least silence after which a follower campaigns; the
	// most is twice that.
	ElectionTicks int
	// ClockSkew is how far a deadline may be off while a majority of clocks agree.
	ClockSkew time.Duration

	// Window is how many entries a leader has in flight, and Batches how many batches a
	// router has for one group. What arrives meanwhile forms the next one. A router has
	// more, so that requests wait at the leader, where they are in time for the next entry.
	Window    int
	Batches   int
	BatchSize int
	EntrySize int
	// Appends is how many messages a leader has on their way to one follower.
	Appends int
	// QueueSize bounds the requests that wait at a router or a leader for one group.
	QueueSize int

	// SegmentSize is the size of a log file; zero leaves it to the log.
	SegmentSize int64
	// SnapshotAfter is the least growth of a group's log between two snapshots.
	SnapshotAfter int64
	// ChunkSize is that of a snapshot's pieces. Those of a move or a large
	// transaction are smaller, since a shard applies each between its clients' writes.
	ChunkSize     int
	MoveChunkSize int
	// LogTail is how much applied log every replica keeps in memory. For a
	// follower that lags, a leader keeps up to CatchUp, or as much as its last
	// snapshot if that is more; beyond that a snapshot is the cheaper way. With a memory
	// budget, what is past a quarter of CatchUp moves to files.
	LogTail int64
	CatchUp int64

	// GapRows and GapBytes bound the rows that one cold read goes through. The defaults
	// make the gaps take about a hundredth of the bytes that they stand for.
	GapRows, GapBytes int
	// LeastCut is how much memory a replica's changes may take before they are written to a
	// file, however small its budget.
	LeastCut int64
}

// ResultSize bounds the replies to one batch. It decides which logged operations
// run, so it is part of the format and not a setting.
const ResultSize = 4 << 20

// Default returns the values that real nodes use.
func Default() Tuning {
	return Tuning{
		Tick:           50 * time.Millisecond,
		HeartbeatTicks: 2,
		ElectionTicks:  10,
		ClockSkew:      time.Second,
		Window:         1,
		Batches:        8,
		BatchSize:      1 << 20,
		EntrySize:      4 << 20,
		Appends:        256,
		QueueSize:      256 << 20,
		SnapshotAfter:  64 << 20,
		ChunkSize:      512 << 10,
		MoveChunkSize:  128 << 10,
		LogTail:        2 << 20,
		CatchUp:        64 << 20,
		GapRows:        128,
		GapBytes:       16 << 10,
		LeastCut:       1 << 20,
	}
}

// ElectionTimeout is ElectionTicks as a duration.
func (t Tuning) ElectionTimeout() time.Duration {
	return time.Duration(t.ElectionTicks) * t.Tick
}

// Lease is how long a transaction's locks outlast the last word of its coordinator.
// It is longer than an election.
func (t Tuning) Lease() time.Duration { return 3 * t.ElectionTimeout() }

// Renewal is how often a router asks again about the keys that blocking commands wait for.
// It bounds their delay when a replica's word is lost.
func (t Tuning) Renewal() time.Duration { return 2 * t.ElectionTimeout() }

// Patience is how long to wait for the answer to size bytes before sending them
// again. It assumes no more than 8 MiB/s of the network and the disk.
func (t Tuning) Patience(size int) time.Duration {
	return t.ElectionTimeout() + time.Duration(size)*time.Second/(8<<20)
}
