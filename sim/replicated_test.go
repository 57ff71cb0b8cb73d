package sim_test

import (
	"bytes"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/patchouli/patchouli/raftnode"
	"github.com/patchouli/patchouli/sim"
)

// A swap stores a value and returns the one before. With no value it is a read.
type swap struct{ key, value string }

func (s swap) Encode() []byte { return []byte(s.key + "=" + s.value) }
func (s swap) IsRead() bool   { return s.value == "" }

type registerMachine map[string]string

func newRegisters() raftnode.StateMachine { return registerMachine{} }

func (m registerMachine) Apply(op raftnode.Op) []byte {
	key, value, _ := strings.Cut(string(op.Data), "=")
	before := m[key]
	m[key] = value
	return []byte(before)
}

func (m registerMachine) Read(op raftnode.Op) []byte {
	return []byte(m[strings.TrimSuffix(string(op.Data), "=")])
}

func (m registerMachine) Snapshot() iter.Seq2[[]byte, []byte] {
	frozen := maps.Clone(m)
	return func(yield func(key, value []byte) bool) {
		for _, key := range slices.Sorted(maps.Keys(frozen)) {
			if !yield([]byte(key), []byte(frozen[key])) {
				return
			}
		}
	}
}

func (m registerMachine) Restore(key, value []byte) error {
	m[string(key)] = string(value)
	return nil
}

func registers(newMachine func() raftnode.StateMachine) sim.Replicated[string, swap] {
	return sim.Replicated[string, swap]{
		New: newMachine,
		Draw: func(r *rand.Rand) swap {
			return swap{strconv.Itoa(r.IntN(4)), []string{"", strconv.Itoa(r.Int())}[r.IntN(2)]}
		},
		Step: func(value string, op swap, reply []byte) (string, bool) {
			if op.IsRead() {
				return value, string(reply) == value
			}
			return op.value, string(reply) == value
		},
		Partition: func(op swap) string { return op.key },
	}
}

// A cachingMachine never forgets what it has read.
type cachingMachine struct {
	registerMachine
	cache map[string][]byte
}

func (m cachingMachine) Read(op raftnode.Op) []byte {
	if _, ok := m.cache[string(op.Data)]; !ok {
		m.cache[string(op.Data)] = m.registerMachine.Read(op)
	}
	return m.cache[string(op.Data)]
}

// An evictingMachine makes room by dropping whichever key its map names first.
type evictingMachine struct{ registerMachine }

func (m evictingMachine) Apply(op raftnode.Op) []byte {
	for key := range m.registerMachine {
		if len(m.registerMachine) > 3 {
			delete(m.registerMachine, key)
		}
	}
	return m.registerMachine.Apply(op)
}

type panickingMachine struct{ registerMachine }

func (panickingMachine) Apply(raftnode.Op) []byte { panic("oops") }

// A vainMachine's hash is its own address.
type vainMachine struct{ registerMachine }

func (m vainMachine) Hash() uint64 {
	address, _ := strconv.ParseUint(fmt.Sprintf("%p", m.registerMachine), 0, 64)
	return address
}

// An alarmMachine has a deadline a second after it first hears the time.
type alarmMachine struct {
	registerMachine
	at time.Time
}

func (m *alarmMachine) NextDeadline() (time.Time, bool) { return m.at, !m.at.IsZero() }

func (m *alarmMachine) Advance(now time.Time) {
	if m.at.IsZero() {
		m.at = now.Add(time.Second)
	} else if !now.Before(m.at) {
		panic("the alarm rang")
	}
}

func TestAMachinesFailureIsExplained(t *testing.T) {
	for want, newMachine := range map[string]func() raftnode.StateMachine{
		`not linearizable in part "\d": the model does not allow \{key:\d value:\} -> "\d*" in state \d+`: func() raftnode.StateMachine {
			return cachingMachine{registerMachine{}, map[string][]byte{}}
		},
		`replicas diverged: \{key:\d value:\d+\} gave`:  func() raftnode.StateMachine { return evictingMachine{registerMachine{}} },
		`replicas diverged: node \w+ has another state`: func() raftnode.StateMachine { return vainMachine{registerMachine{}} },
		`(?s)panicked: oops.*replicated_test.go`:        func() raftnode.StateMachine { return panickingMachine{registerMachine{}} },
		`the alarm rang`:                                func() raftnode.StateMachine { return &alarmMachine{registerMachine: registerMachine{}} },
	} {
		failsWith(t, registers(newMachine), want)
	}
}

func TestABrokenReplicatedIsExplained(t *testing.T) {
	type workload = sim.Replicated[string, swap]
	for want, spoil := range map[string]func(*workload){
		"needs New, Draw and Step": func(w *workload) { w.Step = nil },
		"panic: in Draw":           func(w *workload) { w.Draw = func(*rand.Rand) swap { panic("in Draw") } },
		"panic: in Step":           func(w *workload) { w.Step = func(string, swap, []byte) (string, bool) { panic("in Step") } },
		"panic: in Partition":      func(w *workload) { w.Partition = func(swap) string { panic("in Partition") } },
		"not linearizable: ":       func(w *workload) { w.Partition = nil },
	} {
		w := registers(newRegisters)
		spoil(&w)
		failsWith(t, w, want)
	}
}

func TestAMachineKeepsItsOneShard(t *testing.T) {
	script := &sim.Script{Nodes: 3, Shards: 4}
	for i, kind := range []string{"add a shard", "move slots", "remove a shard", "rebalance", "transfer leadership"} {
		script.Faults = append(script.Faults, sim.Fault{Kind: kind, At: time.Duration(3+i) * time.Second})
	}
	var trace strings.Builder
	result := sim.Run(sim.Options{Duration: 10 * time.Second, Workload: registers(newRegisters), Script: script, Trace: &trace})
	succeeds(t, result.Err)
	planned := result.Coverage["plan: add-shards"] + result.Coverage["plan: move-slots"] + result.Coverage["plan: remove-shard"]
	if refused := strings.Count(trace.String(), "not planned"); planned > 0 || refused < 3 {
		t.Errorf("%d changes of shards were planned, and %d refused", planned, refused)
	}
}

// A borrowingMachine keeps the slices that it is given by Apply, or else by Restore.
type borrowingMachine struct {
	values  map[string][]byte
	inApply bool
}

func (m borrowingMachine) Apply(op raftnode.Op) []byte {
	key, value, _ := bytes.Cut(op.Data, []byte("="))
	if !m.inApply {
		value = bytes.Clone(value)
	}
	before := m.values[string(key)]
	m.values[string(key)] = value
	return before
}

func (m borrowingMachine) Read(op raftnode.Op) []byte {
	return m.values[strings.TrimSuffix(string(op.Data), "=")]
}

func (m borrowingMachine) Snapshot() iter.Seq2[[]byte, []byte] {
	copied := registerMachine{}
	for key, value := range m.values {
		copied[key] = string(value)
	}
	return copied.Snapshot()
}

func (m borrowingMachine) Restore(key, value []byte) error {
	if m.inApply {
		value = bytes.Clone(value)
	}
	m.values[string(key)] = value
	return nil
}

func TestAMachineMustCopyWhatItKeeps(t *testing.T) {
	for _, inApply := range []bool{true, false} {
		w := registers(func() raftnode.StateMachine { return borrowingMachine{map[string][]byte{}, inApply} })
		script := &sim.Script{Nodes: 1, Faults: []sim.Fault{{Kind: "crash", At: 4 * time.Second}, {Kind: "crash", At: 8 * time.Second}}}
		var err error
		for seed := uint64(0); err == nil && seed < 10; seed++ { // not every seed takes a snapshot
			err = sim.Run(sim.Options{Seed: seed, Duration: 10 * time.Second, Workload: w, Script: script}).Err
		}
		if err == nil || !strings.Contains(err.Error(), "copied") {
			t.Errorf("with inApply %v: got %v", inApply, err)
		}
	}
}
