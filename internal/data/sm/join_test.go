package sm

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/txn"
)

// An unlessVoid is a relay whose script needs data before it makes its calls.
type unlessVoid struct{ relay }

func (u unlessVoid) Eval(inv *request.Invocation) ([]byte, error) {
	if _, err := inv.Data.Call(commandIn("0", "get", "undeclared")); err != nil || inv.Data.Void() {
		return reply.AppendOK(nil), err
	}
	return u.relay.Eval(inv)
}

func scriptOf(calls request.Request) request.Request {
	script, _ := asScript(calls)
	return script
}

// ride runs scripts as a convoy does: together, or else each alone.
func (n *testNode) ride(scripts ...request.Request) (replies []string) {
	var members []*txn.Program
	for _, script := range scripts {
		p, err := n.program(script)
		if err != nil {
			n.t.Fatalf("%v", err)
		}
		members = append(members, p)
	}
	execute := func(p *txn.Program) []byte {
		c := txn.NewCoordinator(n, &n.origin, n.Uint64())
		result, err := c.Execute(p, func([]txn.Use) error { return nil })
		if err := errors.Join(err, c.Finish()); err != nil {
			n.t.Fatalf("%v", err)
		}
		return result
	}
	together := execute(txn.Join(members))
	in := codec.NewReader(together)
	for _, p := range members {
		encoded := in.Bytes()
		if len(together) == 0 {
			encoded = execute(p)
		}
		v, _ := reply.Decode(encoded)
		replies = append(replies, render(v))
	}
	return replies
}

func TestAScriptMayFlushBesideOneThatLists(t *testing.T) {
	n := splitCluster(t, 1, 4000)
	n.expect("set a 1", "OK")
	flush := single("eval", "", "0")
	flush.Interpreter = unlessVoid{relay{request: single("flushdb")}}
	if got := strings.Join(n.ride(scriptOf(single("dbsize")), flush), " "); got != "1 OK" {
		t.Errorf("they gave %s", got)
	}
	n.expect("exists a", "0")
}

func TestAScriptThatWritesTooMuchFailsAlone(t *testing.T) {
	const size = 1 << 20
	n := splitCluster(t, 1, 4000)
	greedy := repeated(maxTransactionWritten/size+2, "setrange", "b", strconv.Itoa(size), "v")
	got := n.ride(scriptOf(greedy), scriptOf(single("incr", "b")))
	if got[0] != errScriptWritesTooMuch.Error() || got[1] != "1" {
		t.Errorf("they gave %.200q", got)
	}
}
