package consensus

import (
	"fmt"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/storage/wal"
)

// applying compares this replica's states with those that leaders had.
type applying struct {
	// recent is a ring by index. An entry's check trails it by the leader's window.
	recent     [16]checkpoint
	divergedAt uint64
}

// applyAll carries out a MsgStorageApply.
func (r *replica) applyAll(m *pb.Message) {
	if r.isTiered() {
		r.backlog = append(r.backlog, m.GetEntries()...)
		return
	}
	for _, e := range m.GetEntries() {
		must(r.apply(e))
		r.noteApplied(e)
	}
	r.deliver(m.GetResponses()...)
}

func (r *replica) noteApplied(e *pb.Entry) {
	r.logged += footprint(e)
	r.tailBytes += footprint(e)
	r.noteState()
}

func (r *replica) apply(logged *pb.Entry) error {
	if logged.GetIndex() != r.state.applied.Index+1 {
		return fmt.Errorf("entry %d follows entry %d", logged.GetIndex(), r.state.applied.Index)
	}
	r.state.applied = wal.Position{Index: logged.GetIndex(), Term: logged.GetTerm()}
	var err error
	switch data := logged.GetData(); {
	case logged.GetType() == pb.EntryConfChange:
		err = r.applyChange(data)
	case logged.GetType() == pb.EntryConfChangeV2:
		err = r.applySwap(data)
	case logged.GetType() != pb.EntryNormal:
		err = fmt.Errorf("this release logs no %v", logged.GetType())
	case len(data) == 0: // Raft's own, from a new leader
	case data[0] == targetEntry:
		err = r.state.members.applyTarget(data)
	case data[0] == settledEntry:
		err = r.state.members.applySettled(data)
	default:
		err = r.applyStamped(data)
	}
	if err != nil {
		return fmt.Errorf("entry %d: %w", logged.GetIndex(), err)
	}
	return nil
}

func (r *replica) applyStamped(data []byte) error {
	e, err := decodeEntry(data)
	if err != nil {
		return err
	}
	r.compare(e.check)
	r.state.apply(e, r.report, r.Loop.Reach)
	for _, b := range e.batches {
		delete(r.accepted, b.BatchID)
	}
	return nil
}

// report sends a result to its router. The leader is first to know it; the
// router's own replica knows it too, even if the leader is gone.
func (r *replica) report(result wire.Result) {
	if r.leading() || result.Node == r.Peers.Self {
		r.sendResult(result)
	}
}

func (r *replica) sendResult(result wire.Result) {
	r.Peers.Send(result.Node, result.Append(r.newFrame(wire.Outcome, result.Node, result.Size())))
}

// noteState runs after each change of the state.
func (r *replica) noteState() {
	r.noteTime()
	c := r.state.checkpoint()
	r.recent[c.index%uint64(len(r.recent))] = c
	if r.OnState != nil && c.index > 0 {
		r.OnState(r.Group, c.index, c.hash, r.state.machine)
	}
}

// lastCheckpoint is that of the last whole entry.
func (r *replica) lastCheckpoint() checkpoint {
	return r.recent[r.state.applied.Index%uint64(len(r.recent))]
}

func (r *replica) compare(leaders checkpoint) {
	own := r.recent[leaders.index%uint64(len(r.recent))]
	if own.index == leaders.index && own.hash != leaders.hash && r.divergedAt == 0 {
		r.divergedAt = own.index
		r.log.Error("this replica's state differs from the leader's", "index", own.index)
	}
}
