package sm

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/base/slots"
)

// epoch is when every test's machine starts, in Unix milliseconds.
const epoch = 1_000_000_000_000

// A tester is a *testing.T, a *testing.B or a *rapid.T.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

func started() *Machine {
	m := New(0)
	m.Advance(epoch)
	return m
}

func commandIn(namespace string, words ...string) request.Command {
	c := request.Command{Namespace: namespace}
	for _, word := range words {
		c.Args = append(c.Args, []byte(word))
	}
	return c
}

func single(words ...string) request.Request {
	return request.Request{Commands: []request.Command{commandIn(request.DefaultNamespace, words...)}}
}

func encodeRun(t tester, requests ...request.Request) (run []byte) {
	t.Helper()
	for i := range requests {
		var err error
		if run, _, err = Encode(run, &requests[i]); err != nil {
			t.Fatalf("encoding request %d: %v", i, err)
		}
	}
	return run
}

type outcome struct {
	verdict request.Verdict
	reply   reply.Value
	encoded []byte      // the reply
	around  slots.Range // of Moved
	to      uint64      // of Moved, or the buckets of Spread
}

func decodeOutcomes(t tester, result []byte) (all []outcome) {
	t.Helper()
	for in := codec.NewReader(result); in.Len() > 0; {
		o := outcome{verdict: request.Verdict(in.Byte())}
		if o.verdict == request.Answered {
			var err error
			o.encoded = in.Bytes()
			if o.reply, err = reply.Decode(o.encoded); err != nil {
				t.Fatalf("reply %d: %v", len(all), err)
			}
		}
		switch o.verdict {
		case request.Moved:
			o.around, o.to = slots.ReadRange(&in), in.Uvarint()
		case request.Spread:
			o.to = in.Uvarint()
		case request.Locked:
			in.Uvarint()
			in.Uvarint()
		default:
		}
		all = append(all, o)
	}
	return all
}

func (o outcome) String() string {
	switch o.verdict {
	case request.Answered:
		return render(o.reply)
	case request.Later:
		return "(later)"
	case request.NeedsLog:
		return "(needs log)"
	case request.Moved:
		return fmt.Sprintf("(%v moved to %d)", o.around, o.to)
	case request.Frozen:
		return "(frozen)"
	case request.Scattered:
		return "(scattered)"
	default:
		return fmt.Sprintf("(verdict %d)", o.verdict)
	}
}

func render(v reply.Value) string {
	switch v.Kind {
	case reply.Status, reply.Error:
		return string(v.Bytes)
	case reply.Int:
		return strconv.FormatInt(v.Int, 10)
	case reply.Bulk:
		return strconv.Quote(string(v.Bytes))
	case reply.Double:
		return "," + string(v.Bytes)
	case reply.Null:
		return "null"
	case reply.NullArray:
		return "null array"
	}
	items := make([]string, len(v.Items))
	for i, item := range v.Items {
		items[i] = render(item)
	}
	label := map[reply.Kind]string{reply.Set: "set", reply.Map: "map", reply.Pairs: "pairs"}[v.Kind]
	return label + "[" + strings.Join(items, " ") + "]"
}

// do applies one command in the default namespace.
func do(t tester, m *Machine, words ...string) outcome {
	t.Helper()
	return decodeOutcomes(t, m.Apply(nil, encodeRun(t, single(words...)), 1))[0]
}

func expect(t tester, m *Machine, want string, words ...string) {
	t.Helper()
	if got := do(t, m, words...).String(); got != want {
		t.Fatalf("%.40q gave %.200s, want %s", words[:min(len(words), 6)], got, want)
	}
}

func numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = prefix + strconv.Itoa(i)
	}
	return names
}

// drain advances, without letting time pass, until nothing is pending. It
// returns how many steps that took.
func drain(t tester, m *Machine) (steps int) {
	t.Helper()
	for ; steps < 10_000; steps++ {
		if at, ok := m.NextDeadline(); !ok || at > m.store.Now() {
			return steps
		}
		m.Advance(0)
	}
	t.Fatalf("work is still pending after %d steps", steps)
	return steps
}

func snapshotRows(m *Machine) (all [][2]string) {
	for key, value := range m.Snapshot() {
		all = append(all, [2]string{string(key), string(value)})
	}
	return all
}

func restored(t tester, m *Machine) *Machine {
	t.Helper()
	clone := New(12345)
	for key, value := range m.Snapshot() {
		if err := clone.Restore(key, value); err != nil {
			t.Fatalf("restoring: %v", err)
		}
	}
	return clone
}
