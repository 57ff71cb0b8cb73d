package control

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/shardctl"
)

// An operation starts with one of these. The numbers are stored: add to the end.
const (
	opFound byte = iota + 1
	opEdits
	opSubmit
	opPause
	opResume
	opCancel
	opConfigure
	opRevise
	opSplitting
)

// A reply starts with one of these.
const (
	replyAccepted byte = iota + 1
	replyOutdated
	replyRefused
)

// ErrOutdated says that a plan was not accepted because the cluster's layout has changed
// since its overview was taken. Plan again from a new one.
var ErrOutdated = errors.New("the cluster's layout changed while the plan was being made")

// Submit returns the operation that starts a plan which was made from this overview.
func (o *Overview) Submit(p shardctl.Plan) []byte {
	return appendPlan(p, codec.AppendUvarints([]byte{opSubmit}, o.shape))
}

// Pause returns the operation that pauses a plan. Replicas that are being copied go on.
func Pause(planID uint64) []byte { return codec.AppendUvarints([]byte{opPause}, planID) }

// Resume returns the operation that lets a paused plan go on.
func Resume(planID uint64) []byte { return codec.AppendUvarints([]byte{opResume}, planID) }

// Cancel returns the operation that gives a plan up. Nodes that the plan closed are
// opened again, and shards that it made are deleted if they are still empty.
func Cancel(planID uint64) []byte { return codec.AppendUvarints([]byte{opCancel}, planID) }

// Configure returns the operation that changes the settings which are not nil: the bytes
// a second that one move may copy, and the silence after which a node's replicas are
// made anew elsewhere, where zero means never.
func Configure(moveRate *int64, replaceAfter *time.Duration) []byte {
	return appendOptional(appendOptional([]byte{opConfigure}, moveRate), replaceAfter)
}

func appendOptional[T ~int | ~int64](dst []byte, value *T) []byte {
	if dst = codec.AppendBool(dst, value != nil); value != nil {
		dst = binary.AppendVarint(dst, int64(*value))
	}
	return dst
}

func readOptional[T ~int64](in *codec.Reader, value *T) {
	if in.Bool() {
		*value = T(in.Varint())
	}
}

// ParseReply reads what [Machine.Apply] returned. The ID is that of the plan which the
// operation was about, if any. An error means that nothing was changed.
func ParseReply(reply []byte) (planID uint64, err error) {
	in := codec.NewReader(reply)
	switch in.Byte() {
	case replyAccepted:
		if planID = in.Uvarint(); in.Finish() == nil {
			return planID, nil
		}
	case replyOutdated:
		return 0, ErrOutdated
	case replyRefused:
		return 0, errors.New(string(in.Rest()))
	}
	return 0, fmt.Errorf("the controller's reply: %w", codec.ErrMalformed)
}

func formatReply(planID uint64, err error) []byte {
	switch {
	case err == nil:
		return codec.AppendUvarints([]byte{replyAccepted}, planID)
	case errors.Is(err, ErrOutdated):
		return []byte{replyOutdated}
	}
	return append([]byte{replyRefused}, err.Error()...)
}

// run applies an operation to a draft, which the caller drops if it fails or if in has.
func (s *state) run(op byte, in *codec.Reader) (planID uint64, err error) {
	switch op {
	case opEdits:
		if in.Uvarint() != s.revision {
			return 0, ErrOutdated
		}
		for in.Len() > 0 && err == nil {
			if e := readEdit(in); in.Err() == nil {
				err = s.edit(e)
			}
		}
		return 0, err
	case opSubmit:
		return s.submit(in.Uvarint(), readPlan(in))
	case opPause, opResume, opCancel:
		planID = in.Uvarint()
		return planID, s.steer(op, planID)
	case opRevise:
		return 0, s.revise(layout.ReadDocument(in))
	case opSplitting:
		return 0, s.setSplitting(readSplitting(in))
	case opConfigure:
		settings := &s.layout.Settings
		old := *settings
		readOptional(in, &settings.MoveRate)
		readOptional(in, &settings.ReplaceAfter)
		s.mapChanged = *settings != old
		return 0, checkSettings(*settings)
	}
	return 0, fmt.Errorf("the controller knows no operation %d", op)
}

// submit starts a plan. Whether a step can run is checked when its turn comes, but nodes
// are closed and opened at once, so that no repair adds to one that is being emptied.
func (s *state) submit(shape uint64, p shardctl.Plan) (uint64, error) {
	if err := checkNoPlan(s.plans); err != nil {
		return 0, err
	}
	if shape != s.shape {
		return 0, ErrOutdated
	}
	if p.State != shardctl.PlanPlanned || len(p.Steps) > maxSteps {
		return 0, fmt.Errorf("a plan must be new, and have at most %d steps", maxSteps)
	}
	s.lastPlan++
	p.ID, p.State = s.lastPlan, shardctl.PlanDone
	for i := range p.Steps {
		switch step := &p.Steps[i]; {
		case step.State != shardctl.StepWaiting:
			return 0, errors.New("a new plan's steps must all be waiting")
		case step.Kind == shardctl.StepDrain:
			step.State = shardctl.StepDone
			s.mark(step.Node, layout.Draining)
		case step.Kind == shardctl.StepUndrain:
			step.State = shardctl.StepDone
			s.mark(step.Node, layout.Active)
		default:
			p.State = shardctl.PlanRunning
		}
	}
	s.plans, s.shapeChanged = keepLast(s.plans, p, keptPlans), true
	s.liftCancellation(p)
	return p.ID, nil
}

func (s *state) mark(name string, state layout.NodeState) {
	if n := s.layout.NodeNamed(name); n != nil && n.State != state {
		n.State = state
		s.reshape()
	}
}

// steer pauses, resumes or cancels a plan. To ask for what is already so is no error.
func (s *state) steer(op byte, id uint64) error {
	i := slices.IndexFunc(s.plans, func(p shardctl.Plan) bool { return p.ID == id })
	if i < 0 {
		return fmt.Errorf("there is no plan %d", id)
	}
	p := &s.plans[i]
	switch {
	case op == opCancel && (p.State == shardctl.PlanCancelling || p.State == shardctl.PlanCancelled):
		return nil
	case p.State != shardctl.PlanRunning && p.State != shardctl.PlanPaused:
		return fmt.Errorf("plan %d is already %s", id, p.State)
	case op == opPause:
		p.State = shardctl.PlanPaused
	case op == opResume:
		p.State = shardctl.PlanRunning
	default:
		s.cancel(p)
	}
	for i := range s.layout.Moves {
		if move := &s.layout.Moves[i]; !move.Cancelled && (op == opCancel || move.Paused != (op == opPause)) {
			move.Paused, move.Cancelled, s.mapChanged = op == opPause, op == opCancel, true
		}
	}
	return nil
}

const reasonCancelled = "the plan was cancelled"

func (s *state) cancel(p *shardctl.Plan) {
	p.State = shardctl.PlanCancelling
	for i := range p.Steps {
		if step := &p.Steps[i]; step.Kind == shardctl.StepDrain {
			s.mark(step.Node, layout.Active)
		} else if step.State == shardctl.StepWaiting {
			step.State, step.Reason = shardctl.StepSkipped, reasonCancelled
		}
	}
}
