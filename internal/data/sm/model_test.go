package sm_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/sm"
	"github.com/patchouli/patchouli/internal/verify/workload"
	"github.com/patchouli/patchouli/linearizability"
)

// TestMachineAgreesWithModel sends one request at a time, with a perfect clock,
// and has the checker's model judge every reply.
func TestMachineAgreesWithModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := &modelRun{t: t, machine: sm.New(0), commandSource: commandSource{now: 1_800_000_000_000}}
		// Each step grows from a number of its own, so shrinking can drop any one.
		salt := rapid.Uint64().Draw(t, "salt")
		t.Repeat(map[string]func(*rapid.T){"steps": func(t *rapid.T) {
			for _, seed := range rapid.SliceOfN(rapid.Uint64(), 1, 30).Draw(t, "seeds") {
				r.Rand = rand.New(rand.NewPCG(salt, seed))
				r.step()
			}
		}})
		r.readEverything()
		if err := linearizability.Check(r.history, linearizability.Options{}); err != nil {
			for _, op := range r.history {
				t.Logf("%d ms: %v -> %v", op.CallTime.UnixMilli(), op.Request, op.Reply)
			}
			t.Fatal(err)
		}
	})
}

func TestModelTestSendsEveryCommand(t *testing.T) {
	sent := []string{"NAMESPACES", "QUOTA", "NSQUOTA", "SETQUOTA", "EVICTIONS"} // not data commands, and not modelled
	sent = append(sent, "SPREAD", "BUCKETS")                                    // which take a coordinator; the simulator sends them
	sent = append(sent, "OBJECT", "MEMORY")                                     // which describe how data is stored
	for _, template := range modelTemplates {
		sent = append(sent, strings.Split(strings.Fields(template)[0], "|")...)
	}
	for _, c := range sm.Commands() {
		if c.Group != "scripting" && !slices.Contains(sent, strings.ToUpper(c.Name)) {
			t.Errorf("no template for %s", c.Name)
		}
	}
}

// A modelRun drives a machine as a node would, and keeps the history.
type modelRun struct {
	commandSource
	t       *rapid.T
	machine *sm.Machine
	history []linearizability.Operation
	// earlier holds reads and their replies, to be used as conditions.
	earlier []request.Condition
}

func (r *modelRun) step() {
	switch n := r.IntN(100); {
	case n < 8:
		r.now += []int64{1, 9, 10, 20, 500, 1000}[r.IntN(6)]
	case n < 9:
		r.machine.Advance(r.now)
	case n < 11:
		r.restart()
	case n < 12:
		r.scanAll()
	case n < 18:
		r.single(modelCommand(modelNamespaces[0], "KEYVERSION", r.oneOf(modelKeys)))
	case n < 30:
		r.transaction()
	default:
		r.single(r.command())
	}
}

func (r *modelRun) restart() {
	restored := sm.New(0)
	for key, value := range r.machine.Snapshot() {
		if err := restored.Restore(key, value); err != nil {
			r.t.Fatal(err)
		}
	}
	r.machine = restored
}

func (r *modelRun) single(c request.Command) linearizability.Reply {
	req := request.Request{Commands: []request.Command{c}}
	readOnly := r.send(&req)
	answer := r.history[len(r.history)-1].Reply
	// The model knows an error by its first word, so it cannot tell whether a second ERR is the same.
	if readOnly && (answer.Kind != linearizability.Error || !strings.HasPrefix(answer.Text, "ERR")) {
		r.earlier = append(r.earlier, request.Condition{Command: c, Want: req.Reply})
	}
	return answer
}

func (r *modelRun) transaction() {
	req := request.Request{Transaction: true, AllOrNothing: r.IntN(2) == 0}
	for range r.IntN(5) {
		req.Commands = append(req.Commands, r.command())
	}
	for range min(r.IntN(3), len(r.earlier)) {
		c := r.earlier[len(r.earlier)-1-r.IntN(min(len(r.earlier), 5))]
		c.Negated = r.IntN(4) == 0
		req.Conditions = append(req.Conditions, c)
	}
	r.send(&req)
}

// scanAll follows a SCAN to its end, with other commands between the pages.
func (r *modelRun) scanAll() {
	cursor := "0"
	for range 100 {
		page := r.single(modelCommand(modelNamespaces[0], "SCAN", cursor, "COUNT", "1"))
		if len(page.Items) == 0 || page.Items[0].Text == "0" {
			return
		}
		cursor = page.Items[0].Text
		r.single(r.command())
	}
	r.t.Fatal("SCAN does not end")
}

func (r *modelRun) readEverything() {
	r.Rand = rand.New(rand.NewPCG(0, 0))
	for _, namespace := range modelNamespaces {
		for _, key := range modelKeys {
			for _, read := range []string{"GET", "HGETALL", "SMEMBERS", "PTTL", "KEYVERSION"} {
				r.single(modelCommand(namespace, read, key))
			}
			r.single(modelCommand(namespace, "LRANGE", key, "0", "-1"))
			r.single(modelCommand(namespace, "ZRANGE", key, "0", "-1", "WITHSCORES"))
		}
	}
}

func (r *modelRun) send(req *request.Request) (readOnly bool) {
	readOnly = answerAlone(r.t, r.machine, req, r.now, r.Uint64())
	at := workload.Moment{Order: int64(len(r.history)), Time: time.UnixMilli(r.now)}
	r.history = append(r.history, workload.Operation(req, at, at))
	return readOnly
}

// answerAlone answers a request: from Read if it can, else through the log.
func answerAlone(t *rapid.T, m *sm.Machine, req *request.Request, now int64, seed uint64) (readOnly bool) {
	run, route, err := sm.Encode(nil, req)
	if err != nil {
		req.Reply = reply.AppendError(nil, err.Error())
		return false
	}
	result := []byte{byte(request.NeedsLog)}
	if route.ReadOnly {
		result = m.Read(nil, run, now, seed)
	}
	if request.Verdict(result[0]) == request.NeedsLog {
		m.Advance(now)
		result = m.Apply(nil, run, seed)
	}
	in := codec.NewReader(result)
	verdict := request.Verdict(in.Byte())
	if req.Reply = in.Bytes(); verdict != request.Answered || in.Finish() != nil {
		t.Fatalf("a lone request got the result %q", result)
	}
	return route.ReadOnly
}
