package resp

import (
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/patchouli/patchouli/internal/verify/fuzzing"
)

// An event is a command, or an error with the name of its command if that is known.
type event struct {
	args []string
	err  error
}

// eventsOf feeds the pieces to a parser, through a buffer that it compacts as a connection does.
func eventsOf(pieces ...[]byte) (events []event) {
	var p Parser
	var buffer []byte
	for _, piece := range pieces {
		buffer = append(buffer, piece...)
		for pending := buffer; ; {
			args, n, err := p.Next(pending, nil)
			if pending = pending[n:]; errors.Is(err, ErrIncomplete) {
				buffer = slices.Delete(buffer, 0, len(buffer)-len(pending))
				break
			}
			e := event{err: err}
			for _, arg := range args {
				e.args = append(e.args, string(arg))
			}
			events = append(events, e)
			if _, fatal := errors.AsType[ProtocolError](err); fatal {
				return events
			}
		}
	}
	return events
}

func FuzzParser(f *testing.F) {
	for _, seed := range []string{
		encode("SET", "", "a\r\nb") + encode("GET", "k"),
		"*0\r\n*-1\r\n \t\r\nPING\n",
		`a"b c" '\'' "\x41\n\q"` + "\r\n\"open\n",
		"*2000000\r\n$3\r\nDEL\r\n$1\r\na\r\n",
		"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$40000000\r\nv",
		"*1000000\r\n$30000000\r\n",
		"*1\r\n$1\r\nabc",
	} {
		f.Add([]byte(seed), []byte{0, 4, 1})
	}
	f.Fuzz(func(t *testing.T, in, sizes []byte) {
		var whole []event
		fuzzing.Bounded(t, 0, in, func() { whole = eventsOf(in) })
		if split := eventsOf(fuzzing.Split(in, sizes)...); !reflect.DeepEqual(whole, split) {
			t.Fatalf("whole it gives %v, and in pieces %v", whole, split)
		}
		for _, e := range whole {
			if e.err != nil {
				continue
			}
			if again := eventsOf([]byte(encode(e.args...))); !reflect.DeepEqual(again, []event{e}) {
				t.Fatalf("%q came back as %v", e.args, again)
			}
		}
	})
}
