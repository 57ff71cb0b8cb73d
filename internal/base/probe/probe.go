// Package probe names the steps of the core's protocols, and its rare paths.
//
// The core reports each to its loop as it gets there. A real node counts a few for its
// metrics. The simulator counts all, to show what its runs have reached, and aims faults at them.
package probe

import "slices"

// A Probe is one place in the core.
type Probe struct {
	Area Area
	Name string
}

// An Area is a protocol.
type Area string

// The areas.
const (
	Log         Area = "log"
	Election    Area = "election"
	Snapshot    Area = "snapshot"
	Cold        Area = "cold"
	Members     Area = "members"
	Session     Area = "session"
	Clock       Area = "clock"
	Move        Area = "move"
	Transaction Area = "transaction"
	Dump        Area = "dump"
	PubSub      Area = "pubsub"
	Recovery    Area = "recovery"
	Pool        Area = "pool"
)

// The probes.
var (
	TornTail         = define(Log, "a torn tail was cut")
	SegmentBegun     = define(Log, "a segment was begun")
	SegmentRewritten = define(Log, "a segment was rewritten")
	SegmentDropped   = define(Log, "a segment was dropped")
	TailOverwritten  = define(Log, "a leader overwrote entries")
	DamageFound      = define(Log, "damaged files were set aside")

	Voted           = define(Election, "the term or the vote changed")
	Elected         = define(Election, "a leader was elected")
	LeaderSuspected = define(Election, "a leader hung up")
	OfficeOffered   = define(Election, "a leader handed over")
	HandedBack      = define(Election, "a leader handed back to the preferred zone")
	LeaderWoken     = define(Election, "a follower woke a resting leader")

	SnapshotBegun     = define(Snapshot, "begun")
	SnapshotSaved     = define(Snapshot, "saved")
	SnapshotOffered   = define(Snapshot, "a transfer began")
	ChunkStored       = define(Snapshot, "a chunk was stored")
	TransferDropped   = define(Snapshot, "a transfer was given up")
	SnapshotInstalled = define(Snapshot, "installed")

	Prefetched     = define(Cold, "an entry's rows were fetched ahead")
	ApplySuspended = define(Cold, "an entry waited for the disk halfway")
	ApplyUnwound   = define(Cold, "an entry was given up halfway")
	ChangesFull    = define(Cold, "applying waited for a file")
	AckWithheld    = define(Cold, "a follower held its leader back")
	TailSpooled    = define(Cold, "a leader moved entries to a file for a follower")
	SpoolSent      = define(Cold, "it sent them from there")
	ReadPutOff     = define(Cold, "a read waited for the disk")
	ReadForked     = define(Cold, "a read ran in a job")
	MergeBegun     = define(Cold, "a merge began")
	MergeSaved     = define(Cold, "a merge ended")

	Founded        = define(Members, "a cluster was founded")
	Joined         = define(Members, "a node adopted its first map")
	MembersChanged = define(Members, "a group's members changed")
	SwapBegun      = define(Members, "a vote began to change hands")
	LevelRaised    = define(Members, "an upgrade raised the level")
	ReplicaDeleted = define(Members, "a replica was deleted")

	RetryAnswered = define(Session, "a retry was answered from a session")
	BatchRefused  = define(Session, "a forgotten batch was refused")
	WaiterWoken   = define(Session, "a blocking command was woken")
	PassedOn      = define(Session, "a frame went round a missing link")

	ClockAlarm     = define(Clock, "no majority agreed")
	ClockAlarmOver = define(Clock, "a majority agreed again")

	MovePrepare  = define(Move, "prepare")
	MoveBegin    = define(Move, "begin")
	MoveChunk    = define(Move, "chunk")
	MoveFreeze   = define(Move, "freeze")
	MoveActivate = define(Move, "activate")
	MoveRelease  = define(Move, "release")
	MoveAbort    = define(Move, "abort")
	MoveThaw     = define(Move, "thaw")
	MoveCancel   = define(Move, "cancel")
	Redirected   = define(Move, "a request followed its slot")

	TxnOpen            = define(Transaction, "open")
	TxnRenew           = define(Transaction, "renew")
	TxnLock            = define(Transaction, "lock")
	TxnPeek            = define(Transaction, "peek")
	TxnWiden           = define(Transaction, "widen")
	TxnStage           = define(Transaction, "stage")
	TxnDecide          = define(Transaction, "decide")
	TxnWithdraw        = define(Transaction, "withdraw")
	TxnUnwiden         = define(Transaction, "unwiden")
	TxnApply           = define(Transaction, "apply")
	TxnForget          = define(Transaction, "forget")
	TxnResolve         = define(Transaction, "resolve")
	TxnSwap            = define(Transaction, "swap")
	ScriptsShareCommit = define(Transaction, "scripts shared one")
	LockBroken         = define(Transaction, "a lock was broken")
	CommitFinished     = define(Transaction, "another node finished a commit")
	DumpPage           = define(Transaction, "a page of a dump")
	DumpRepin          = define(Transaction, "a dump's views were renewed or released")

	DumpWaits = define(Dump, "one had some shards, and waited for others")

	BroadcastDropped = define(PubSub, "what waited for a node was dropped")
	EventsMissed     = define(PubSub, "a hole showed in a shard's events")
	EventsRepeated   = define(PubSub, "a new leader made up for the last one's events")

	Halted         = define(Recovery, "a decree was recorded")
	DecreeReplaced = define(Recovery, "a later decree took another's place")
	Drafted        = define(Recovery, "all had pledged")
	Mended         = define(Recovery, "a node mended its copies")
	Chartered      = define(Recovery, "a node began to rebuild")
	Rebuilt        = define(Recovery, "a node saved the new map")
	Fenced         = define(Recovery, "an old member heard of it")
)

var all []*Probe

func define(area Area, name string) *Probe {
	p := &Probe{area, name}
	all = append(all, p)
	return p
}

// All returns every probe, by area.
func All() []*Probe { return slices.Clone(all) }

func (p *Probe) String() string { return string(p.Area) + ": " + p.Name }
