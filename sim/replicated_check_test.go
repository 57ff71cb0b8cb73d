package sim

import (
	"errors"
	"strings"
	"testing"

	"github.com/patchouli/patchouli/internal/cluster/router"
	"github.com/patchouli/patchouli/linearizability"
)

type namedOp string

func (o namedOp) Encode() []byte { return []byte(o) }
func (o namedOp) IsRead() bool   { return o != "add" }

// counting is a subject with no cluster to speak of, whose model counts writes.
func counting() *replicatedSubject[int, namedOp] {
	model := Replicated[int, namedOp]{Step: func(n int, op namedOp, reply []byte) (int, bool) {
		if op == "add" {
			n++
		}
		return n, len(reply) == n
	}}
	return model.bind(&cluster{}).(*replicatedSubject[int, namedOp])
}

func TestASearchThatGivesUpFails(t *testing.T) {
	s := counting()
	var reads []*record
	for client := range 40 {
		reads = append(reads, s.ledger.open(client, namedOp("read")))
	}
	for _, r := range reads {
		s.ledger.close(r, nil, nil)
	}
	s.ledger.close(s.ledger.open(0, namedOp("read")), []byte("wrong"), nil)
	if err := s.check(); !errors.Is(err, linearizability.ErrExhausted) {
		t.Fatalf("got %v", err)
	}
}

func TestAnUnknownOutcomeCountsIfItWasApplied(t *testing.T) {
	for reply, linearizable := range map[string]bool{"": false, "1": true, "12": false} {
		s := counting()
		lost, late := s.ledger.open(0, namedOp("add")), s.ledger.open(1, namedOp("add"))
		s.ledger.close(lost, nil, &router.Failure{Uncertain: true})
		s.ledger.close(late, nil, &router.Failure{Uncertain: true})
		s.ledger.noteApplied(late, 7, []byte("1"))
		s.ledger.close(s.ledger.open(0, namedOp("read")), []byte(reply), nil)

		var page strings.Builder
		err, drawErr := errors.Join(s.failure, s.check()), s.draw(&page)
		if linearizable && err != nil || !linearizable && !errors.Is(err, linearizability.ErrNotLinearizable) {
			t.Errorf("a read of %q: %v", reply, err)
		}
		if drawn := drawErr == nil && strings.Contains(page.String(), "add -"); drawn == linearizable {
			t.Errorf("a read of %q: drawn is %v, with the error %v", reply, drawn, drawErr)
		}
	}
}

func TestTheLedgerHoldsTheClusterToItsWord(t *testing.T) {
	refusal := &router.Failure{Reason: "overloaded"}
	for want, events := range map[string]func(*ledger, *record){
		"applied twice":         func(l *ledger, r *record) { l.noteApplied(r, 1, nil); l.noteApplied(r, 2, nil) },
		"its client was told":   func(l *ledger, r *record) { l.noteApplied(r, 1, nil); l.close(r, nil, refusal) },
		"was not applied":       func(l *ledger, r *record) { l.close(r, nil, refusal); l.noteApplied(r, 1, nil) },
		"which no replica gave": func(l *ledger, r *record) { l.close(r, nil, nil) },
	} {
		s := counting()
		if events(s.ledger, s.ledger.open(0, namedOp("add"))); s.failure == nil || !strings.Contains(s.failure.Error(), want) {
			t.Errorf("got %v, want %q", s.failure, want)
		}
	}
}

// Porcupine's page shows a state as HTML.
func TestAUsersStateIsDrawnAsText(t *testing.T) {
	model := new(modelSearch[string, namedOp]).model()
	if got := model.DescribeState("<b>"); got != "&lt;b&gt;" {
		t.Errorf("got %q", got)
	}
}

func TestAStateMayBeAnInterface(t *testing.T) {
	check := func(state any) error {
		model := Replicated[any, namedOp]{Step: func(any, namedOp, []byte) (any, bool) { return state, true }}
		s := model.bind(&cluster{}).(*replicatedSubject[any, namedOp])
		for range 2 {
			s.ledger.close(s.ledger.open(0, namedOp("read")), nil, nil)
		}
		return s.check()
	}
	if err := errors.Join(check(nil), check(7)); err != nil {
		t.Error(err)
	}
	if err := check([]int{7}); err == nil || !strings.Contains(err.Error(), "[]int") {
		t.Errorf("a state that cannot be compared gave %v", err)
	}
}
