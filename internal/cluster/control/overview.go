package control

import (
	"fmt"
	"time"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/shardctl"
)

// An Overview is what one replica of the controller knew of the cluster at one moment.
type Overview struct {
	Map *layout.Map
	// Plans are the last few, oldest first. Only the last may be unfinished.
	Plans []shardctl.Plan
	// Splits is the record of automatic splits, oldest first.
	Splits []shardctl.Split
	// Nodes and Groups have an entry for each one in the Map.
	Nodes  map[wire.NodeID]NodeHealth
	Groups map[wire.GroupID]GroupHealth

	shape     uint64
	lastGroup wire.GroupID
}

// NodeHealth says whether a node is reporting.
type NodeHealth struct {
	Live bool
	// Silence is the time since its last report, or since the controller's leader took
	// office if that is less.
	Silence time.Duration
	// MapVersion is the last that it has reported.
	MapVersion uint64
}

// GroupHealth is the latest word from a group.
type GroupHealth struct {
	// Leader is zero unless a live node says that it leads the group.
	Leader wire.NodeID
	// Report is zero if there has been none.
	Report layout.GroupReport
}

// Overview encodes what this replica knows, for [DecodeOverview].
func (d *Driver) Overview(m *Machine, now time.Duration) []byte {
	s := m.state
	if s == nil {
		return nil
	}
	d.track(s, now)
	dst := codec.AppendUvarints(codec.AppendBytes(nil, s.layout.Append(nil)), s.shape, uint64(s.lastGroup))
	dst = codec.AppendList(codec.AppendList(dst, s.plans, appendPlan), s.splits, appendSplit)
	for _, n := range s.layout.Nodes {
		// A node that has had no chance to report yet gets the benefit of the doubt.
		silence := d.silence(n.ID, now)
		dst = codec.AppendBool(dst, d.live(n.ID, now) || silence < 2*layout.ReportInterval)
		var version uint64
		if heard := d.nodes[n.ID]; heard != nil {
			version = heard.last.MapVersion
		}
		dst = codec.AppendUvarints(dst, uint64(silence), version)
	}
	for _, g := range s.layout.Groups {
		dst = d.report(g.ID).Append(codec.AppendUvarints(dst, uint64(d.leader(g.ID, now))))
	}
	return dst
}

// DecodeOverview decodes what [Driver.Overview] returned. It fails if the machine was empty.
func DecodeOverview(b []byte) (*Overview, error) {
	if len(b) == 0 {
		return nil, errNotFounded
	}
	in := codec.NewReader(b)
	m, err := layout.DecodeMap(in.Bytes())
	if err != nil {
		return nil, fmt.Errorf("overview: %w", err)
	}
	o := &Overview{
		Map: m, shape: in.Uvarint(), lastGroup: layout.ReadID[wire.GroupID](&in), Plans: codec.ReadList(&in, readPlan),
		Splits: codec.ReadList(&in, readSplit),
		Nodes:  make(map[wire.NodeID]NodeHealth, len(m.Nodes)), Groups: make(map[wire.GroupID]GroupHealth, len(m.Groups)),
	}
	for _, n := range m.Nodes {
		o.Nodes[n.ID] = NodeHealth{in.Bool(), time.Duration(in.Uvarint()), in.Uvarint()}
	}
	for _, g := range m.Groups {
		health := GroupHealth{layout.ReadID[wire.NodeID](&in), layout.ReadGroupReport(&in)}
		if m.Node(health.Leader) == nil {
			health.Leader = 0
		}
		o.Groups[g.ID] = health
	}
	if err := in.Finish(); err != nil {
		return nil, fmt.Errorf("overview: %w", err)
	}
	for i := range o.Plans {
		o.addProgress(&o.Plans[i])
	}
	return o, nil
}

func (o *Overview) addProgress(p *shardctl.Plan) {
	if p.Steps == nil {
		p.Steps = []shardctl.Step{} // In JSON that is a list, where nil is not.
	}
	for i := range p.Steps {
		switch step := &p.Steps[i]; {
		case step.State == shardctl.StepDone:
			p.Done++
		case step.State == shardctl.StepSkipped:
			p.Skipped++
		case step.State == shardctl.StepRunning && step.Kind == shardctl.StepMoveSlots:
			from := wire.GroupID(step.Shard)
			if move, moving := moveOf(o.Map, from), o.Groups[from].Report.Moving; move != nil && move.ID == moving.Move {
				step.Copied, step.Total = moving.Copied, moving.Total
			}
		}
	}
}
