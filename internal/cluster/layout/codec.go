package layout

import (
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// format is the first byte of an encoded Map, Report or Join.
const format = 2

// Append encodes the map.
func (m *Map) Append(dst []byte) []byte {
	dst = codec.AppendUvarints(append(dst, format), m.Cluster, m.Version, uint64(m.Level))
	dst = codec.AppendBytes(dst, m.Machine)
	dst = codec.AppendList(dst, m.Founders, func(name string, dst []byte) []byte { return codec.AppendBytes(dst, name) })
	dst = binary.AppendVarint(m.Lineage.append(dst), m.FoundingQuota)
	dst = m.Quota.Append(dst)
	dst = codec.AppendUvarints(dst, uint64(m.Settings.Replicas), uint64(m.Settings.MoveRate), uint64(m.Settings.ReplaceAfter))
	dst = codec.AppendUvarints(dst, uint64(m.Settings.SplitSize), uint64(m.Settings.SplitMaxShards), uint64(m.Settings.SplitPause))
	dst = codec.AppendBytes(dst, m.Settings.SplitPool)
	dst = codec.AppendBytes(codec.AppendBytes(dst, m.Settings.PreferredZone), m.Settings.StandbyZone)
	dst = codec.AppendList(dst, m.Nodes, Node.append)
	dst = codec.AppendList(dst, m.Groups, Group.append)
	return codec.AppendList(codec.AppendList(dst, m.Moves, Move.append), m.Registry, Document.Append)
}

// DecodeMap decodes a map, which shares no memory with b. Its lists are in order, the
// controller is first, every group has a voter, and every ID in it can be looked up.
func DecodeMap(b []byte) (*Map, error) {
	m, err := decode("map", b, func(in *codec.Reader) *Map {
		return &Map{
			Cluster: in.Uvarint(), Version: in.Uvarint(), Level: ReadID[Level](in), Machine: in.Text(),
			Founders:      codec.ReadList(in, (*codec.Reader).Text),
			Lineage:       readLineage(in),
			FoundingQuota: in.Varint(), Quota: ReadQuota(in),
			Settings: Settings{
				Replicas: int(read32(in)), MoveRate: int64(in.Uvarint()), ReplaceAfter: time.Duration(in.Uvarint()),
				SplitSize: int64(in.Uvarint()), SplitMaxShards: int(in.Uvarint()), SplitPause: time.Duration(in.Uvarint()), SplitPool: in.Text(),
				PreferredZone: in.Text(), StandbyZone: in.Text(),
			},
			Nodes: codec.ReadList(in, readNode), Groups: codec.ReadList(in, readGroup), Moves: codec.ReadList(in, readMove),
			Registry: codec.ReadList(in, ReadDocument),
		}
	})
	if err != nil {
		return nil, err
	}
	if !m.ordered() || !m.closed() {
		return nil, fmt.Errorf("map: %w", codec.ErrMalformed)
	}
	return m, nil
}

func (m *Map) ordered() bool {
	var lastNode wire.NodeID
	for _, n := range m.Nodes {
		if n.ID <= lastNode {
			return false
		}
		lastNode = n.ID
	}
	if len(m.Groups) == 0 || m.Groups[0].ID != Controller {
		return false
	}
	for i, g := range m.Shards() {
		if g.ID <= m.Groups[i].ID {
			return false
		}
	}
	return true
}

// closed reports whether the map holds all that it names. A group's founders are
// history, and their nodes may be gone.
func (m *Map) closed() bool {
	for _, g := range m.Groups {
		if len(g.Voters) == 0 || g.Lead != 0 && m.Node(g.Lead) == nil {
			return false
		}
		for _, list := range [...][]wire.ReplicaID{g.Voters, g.Copies, g.Leaving} {
			for _, id := range list {
				if m.Node(id.Node()) == nil {
					return false
				}
			}
		}
	}
	for _, move := range m.Moves {
		if move.From == Controller || move.To == Controller || m.Group(move.From) == nil || m.Group(move.To) == nil {
			return false
		}
	}
	return true
}

// Append encodes the quota.
func (q Quota) Append(dst []byte) []byte {
	return binary.AppendVarint(binary.AppendUvarint(dst, q.Serial), q.Bytes)
}

// ReadQuota decodes a quota.
func ReadQuota(in *codec.Reader) Quota { return Quota{in.Uvarint(), in.Varint()} }

func (n Node) append(dst []byte) []byte {
	dst = codec.AppendUvarints(dst, uint64(n.ID), n.Store, n.Boot)
	dst = codec.AppendBytes(codec.AppendBytes(codec.AppendBytes(dst, n.Name), n.Zone), n.Addr)
	dst = codec.AppendUvarints(codec.AppendBytes(dst, n.Pool), uint64(n.Capacity), uint64(n.Level))
	return append(codec.AppendBool(dst, n.Router), byte(n.State))
}

func readNode(in *codec.Reader) Node {
	n := Node{
		ID: ReadID[wire.NodeID](in), Store: in.Uvarint(), Boot: in.Uvarint(),
		Name: in.Text(), Zone: in.Text(), Addr: in.Text(), Pool: in.Text(), Capacity: int64(in.Uvarint()),
		Level: ReadID[Level](in), Router: in.Bool(), State: NodeState(in.Byte()),
	}
	if n.State > Superseded {
		in.Fail()
	}
	return n
}

func (g Group) append(dst []byte) []byte {
	dst = codec.AppendUvarints(dst, uint64(g.ID), g.Epoch, g.Settled, uint64(g.Lead))
	dst = g.FoundingSlots.Append(g.Slots.Append(dst))
	for _, list := range [...][]wire.ReplicaID{g.Founders, g.Voters, g.Copies, g.Leaving} {
		dst = codec.AppendList(dst, list, appendReplica)
	}
	return codec.AppendBytes(codec.AppendBool(dst, g.Retiring), g.Pool)
}

func readGroup(in *codec.Reader) Group {
	return Group{
		ID: ReadID[wire.GroupID](in), Epoch: in.Uvarint(), Settled: in.Uvarint(), Lead: ReadID[wire.NodeID](in),
		Slots: slots.ReadSet(in), FoundingSlots: slots.ReadRange(in),
		Founders: codec.ReadList(in, readReplica), Voters: codec.ReadList(in, readReplica), Copies: codec.ReadList(in, readReplica),
		Leaving:  codec.ReadList(in, readReplica),
		Retiring: in.Bool(), Pool: in.Text(),
	}
}

// appendReplica writes the two halves of an ID apart, since both are small.
func appendReplica(id wire.ReplicaID, dst []byte) []byte {
	return codec.AppendUvarints(dst, uint64(id.Node()), uint64(id>>32))
}

func readReplica(in *codec.Reader) wire.ReplicaID {
	return wire.NewReplicaID(ReadID[wire.NodeID](in), read32(in))
}

func (m Move) append(dst []byte) []byte {
	dst = m.Slots.Append(codec.AppendUvarints(dst, m.ID, uint64(m.From), uint64(m.To)))
	return codec.AppendBool(codec.AppendBool(dst, m.Paused), m.Cancelled)
}

func readMove(in *codec.Reader) Move {
	return Move{
		ID: in.Uvarint(), From: ReadID[wire.GroupID](in), To: ReadID[wire.GroupID](in),
		Slots: slots.ReadRange(in), Paused: in.Bool(), Cancelled: in.Bool(),
	}
}

// Append encodes the report.
func (r Report) Append(dst []byte) []byte {
	dst = codec.AppendUvarints(append(dst, format), uint64(r.Node), r.Boot, r.Serial, r.MapVersion)
	dst = codec.AppendBytes(codec.AppendBytes(dst, r.Addr), r.Zone)
	dst = codec.AppendUvarints(codec.AppendBytes(dst, r.Pool), uint64(r.Capacity), uint64(r.Level))
	return codec.AppendList(dst, r.Led, GroupReport.Append)
}

// DecodeReport decodes a report, which shares no memory with b.
func DecodeReport(b []byte) (Report, error) {
	return decode("report", b, func(in *codec.Reader) Report {
		return Report{
			Node: ReadID[wire.NodeID](in), Boot: in.Uvarint(), Serial: in.Uvarint(), MapVersion: in.Uvarint(),
			Addr: in.Text(), Zone: in.Text(), Pool: in.Text(), Capacity: int64(in.Uvarint()),
			Level: ReadID[Level](in), Led: codec.ReadList(in, ReadGroupReport),
		}
	})
}

// Append encodes one group's part of a report.
func (r GroupReport) Append(dst []byte) []byte {
	dst = codec.AppendUvarints(dst, uint64(r.Group), r.Term, r.Settled, uint64(r.Bytes), r.Finished)
	dst = r.Quota.Append(codec.AppendBool(dst, r.Moved))
	dst = codec.AppendUvarints(dst, r.Moving.Move, uint64(r.Moving.Copied), uint64(r.Moving.Total))
	dst = r.Half.append(dst)
	return codec.AppendList(dst, r.Lag, func(lag Lag, dst []byte) []byte {
		return codec.AppendBool(codec.AppendBool(binary.AppendUvarint(appendReplica(lag.Replica, dst), lag.Entries), lag.Learner), lag.Current)
	})
}

// ReadGroupReport decodes one group's part of a report.
func ReadGroupReport(in *codec.Reader) GroupReport {
	return GroupReport{
		Group: ReadID[wire.GroupID](in), Term: in.Uvarint(), Settled: in.Uvarint(), Bytes: int64(in.Uvarint()),
		Finished: in.Uvarint(), Moved: in.Bool(), Quota: ReadQuota(in),
		Moving: Progress{in.Uvarint(), int64(in.Uvarint()), int64(in.Uvarint())},
		Half:   readHalf(in),
		Lag:    codec.ReadList(in, func(in *codec.Reader) Lag { return Lag{readReplica(in), in.Uvarint(), in.Bool(), in.Bool()} }),
	}
}

// Append encodes the request.
func (j Join) Append(dst []byte) []byte {
	dst = codec.AppendBytes(codec.AppendBytes(codec.AppendBytes(append(dst, format), j.Name), j.Zone), j.Addr)
	dst = codec.AppendUvarints(codec.AppendBytes(dst, j.Pool), uint64(j.Capacity), uint64(j.Level))
	return codec.AppendBool(codec.AppendUvarints(dst, j.Store, j.Boot), j.Router)
}

// DecodeJoin decodes a request, which shares no memory with b.
func DecodeJoin(b []byte) (Join, error) {
	return decode("request to join", b, func(in *codec.Reader) Join {
		return Join{
			Name: in.Text(), Zone: in.Text(), Addr: in.Text(), Pool: in.Text(), Capacity: int64(in.Uvarint()),
			Level: ReadID[Level](in), Store: in.Uvarint(), Boot: in.Uvarint(), Router: in.Bool(),
		}
	})
}

func decode[T any](what string, b []byte, read func(*codec.Reader) T) (T, error) {
	var none T
	in := codec.NewReader(b)
	if got := in.Byte(); got != format && len(b) > 0 {
		return none, fmt.Errorf("%s: format %d, and this version knows only %d", what, got, format)
	}
	value := read(&in)
	if err := in.Finish(); err != nil {
		return none, fmt.Errorf("%s: %w", what, err)
	}
	return value, nil
}

// ReadID decodes the ID of a node or a group, or a level, from an unsigned varint.
func ReadID[T ~uint32](in *codec.Reader) T {
	n := in.Uvarint()
	if n > math.MaxUint32 {
		in.Fail()
	}
	return T(n)
}

func read32(in *codec.Reader) uint32 { return ReadID[uint32](in) }
